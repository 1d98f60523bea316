// Parts of the page that follow the gateway.

import { h, patch } from './dom.js';
import { failure } from './widgets.js';

export const POLL_MS = 2000;
/** After a slow load, a part rests this many times as long, so that it cannot keep the store busy. */
const REST_FACTOR = 4;
const MAX_REST_MS = 30_000;

const changes = new EventTarget();

/** Has the router draw the whole view anew, where it stands. */
export const reshow = () => dispatchEvent(new Event('reshow'));

/** Has every live part load again now. */
export const refresh = () => changes.dispatchEvent(new Event('change'));

document.addEventListener('visibilitychange', () => document.hidden || refresh());

/** Resolves after the next wait, or sooner on a refresh. A hidden tab waits until it is shown. @param {() => boolean} isRested */
export function nextTurn(isRested = () => true) {
  return new Promise((resolve) => {
    const timer = setInterval(() => document.hidden || !isRested() || finish(), POLL_MS);
    const finish = () => {
      clearInterval(timer);
      changes.removeEventListener('change', finish);
      resolve(undefined);
    };
    changes.addEventListener('change', finish);
  });
}

/** Runs `change`. If that takes away the control that had the focus, the focus stays near. @param {HTMLElement} part @param {() => void} change */
function keepingFocus(part, change) {
  const focused = document.activeElement;
  const hadFocus = part.contains(focused);
  change();
  if (!hadFocus || (focused?.isConnected && !focused.matches(':disabled'))) return;
  (part.hasChildNodes() ? part : document.querySelector('main'))?.focus({ preventScroll: true });
}

/**
 * Shows what `load` gives, again and again until `signal` aborts. After a failure the last good answer stays in view, dimmed.
 * @template T @param {AbortSignal} signal @param {() => Promise<T>} load @param {(data: T, redraw: () => void) => Child} render
 * @param {() => boolean} isHeld While this holds, what is shown stands still.
 */
export function live(signal, load, render, isHeld = () => false) {
  const trouble = h('div', { class: 'stack' });
  const content = h('div', { class: 'stack', tabindex: -1 }, h('p', { class: 'muted loading' }, 'Loading…'));
  let redraw = () => patch(content, null);

  const update = async () => {
    try {
      const data = await load();
      if (!isHeld()) redraw = () => keepingFocus(content, () => patch(content, render(data, redraw)));
      patch(trouble, null);
    } catch (error) {
      patch(trouble, failure(error));
    }
    content.classList.toggle('stale', trouble.hasChildNodes());
    redraw();
  };
  (async () => {
    while (!signal.aborted) {
      // Taken before the load, so that a refresh during it is not lost.
      let restedAt = Infinity;
      const [turn, started] = [nextTurn(() => performance.now() >= restedAt), performance.now()];
      await update();

      const took = trouble.hasChildNodes() ? 0 : performance.now() - started;
      restedAt = performance.now() + Math.min(REST_FACTOR * took, MAX_REST_MS);
      await turn;
    }
  })();
  return h('div', { class: 'stack' }, trouble, content);
}
