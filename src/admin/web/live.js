// Parts of the page that follow the gateway.

import { h, patch } from './dom.js';
import { failure } from './widgets.js';

export const POLL_MS = 2000;

const changes = new EventTarget();

/** Has every live part load again now. */
export const refresh = () => changes.dispatchEvent(new Event('change'));

/** Resolves after the next wait, or sooner on a refresh. A hidden tab waits until it is shown. */
export function nextTurn() {
  return new Promise((resolve) => {
    const timer = setInterval(() => document.hidden || finish(), POLL_MS);
    const finish = () => {
      clearInterval(timer);
      changes.removeEventListener('change', finish);
      resolve(undefined);
    };
    changes.addEventListener('change', finish);
  });
}

/**
 * Shows what `load` gives, again and again until `signal` aborts. A failure leaves the last good answer in view.
 * @template T @param {AbortSignal} signal @param {() => Promise<T>} load @param {(data: T, redraw: () => void) => Child} render
 */
export function live(signal, load, render) {
  const trouble = h('div', { class: 'stack' });
  const content = h('div', { class: 'stack' }, h('p', { class: 'muted loading' }, 'Loading…'));
  let redraw = () => patch(content, null);
  (async () => {
    while (!signal.aborted) {
      // Taken before the load, so that a refresh during it is not lost.
      const turn = nextTurn();
      try {
        const data = await load();
        redraw = () => patch(content, render(data, redraw));
        patch(trouble, null);
      } catch (error) {
        patch(trouble, failure(error));
      }
      redraw();
      await turn;
    }
  })();
  return h('div', { class: 'stack' }, trouble, content);
}
