// The small parts that views share.

import { withQuery } from './api.js';
import { h } from './dom.js';
import { STATUSES, capitalized, localTime, number } from './format.js';

const TOAST_MS = 6000;

export const toasts = h('div', { class: 'toasts', role: 'status' });

/** @param {string} path @param {Query} query */
export const href = (path, query = {}) => withQuery(`#/${path}`, query);

/** @param {string} target @param {Child} label @param {string} [style] */
export const link = (target, label, style) => h('a', { href: target, class: style }, label);

/** The end of an id is the part that differs. @param {string} path @param {string} id */
export const idLink = (path, id) => h('a', { href: href(`${path}/${id}`), class: 'mono', title: id }, `…${id.slice(-8)}`);

/** @param {string} tone @param {Child} label */
export const badge = (tone, label) => h('span', { class: `badge ${tone}` }, label);

/** @type {Partial<Record<Status, string>>} */
const TONES = { done: 'good', error: 'bad', timeout: 'bad', retry: 'warn', edited: 'warn', hold: 'warn', cancelled: 'plain' };

/** @param {Status} status */
export const toneOf = (status) => TONES[status] ?? 'info';

/** @param {Status} status */
export const statusBadge = (status) => badge(toneOf(status), STATUSES[status]);

/** A count that leads to its rows. @param {number} count @param {Status} status @param {Query} query */
export function countLink(count, status, query) {
  if (!count) return h('span', { class: 'zero' }, 0);
  const attributes = { href: href('messages', { ...query, status }), 'aria-label': `${count} ${STATUSES[status]}` };
  return h('a', { ...attributes, class: `badge ${toneOf(status)}` }, number(count));
}

/** @param {string} timestamp */
export const time = (timestamp) => h('time', { datetime: timestamp, title: timestamp }, localTime(timestamp));

/** @param {Child[]} children */
export const row = (...children) => h('div', { class: 'row' }, children);

/** @param {Child[]} children */
export const muted = (...children) => h('p', { class: 'muted' }, children);

/** @param {string} tone @param {Child[]} children */
export const notice = (tone, ...children) => h('div', { class: `notice ${tone}` }, children);

/** @param {unknown} error */
const explained = (error) => capitalized(error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const failure = (error) => h('div', { class: 'notice bad', role: 'alert' }, explained(error));

/** @param {string} text */
export const code = (text) => h('pre', { tabindex: 0 }, text);

/** @param {string} title @param {Child} content @param {Child} [tools] */
export function card(title, content, tools) {
  const header = h('header', {}, h('h2', {}, title), tools && row(tools));
  return h('section', { class: 'card', 'aria-label': title, 'data-key': title }, header, content);
}

/** Labelled values, without the blank ones. @param {Record<string, Child>} values */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return h('dl', { class: 'facts' }, given.map(([name, value]) => h('div', {}, h('dt', {}, name), h('dd', {}, value))));
}

/** @param {Child} title @param {string | undefined} style @param {Sorting | undefined} sorting Given if the column can be sorted by. */
function heading(title, style, sorting) {
  if (!sorting || typeof title !== 'string') return h('th', { scope: 'col', class: style }, title);
  const direction = sorting.by === title && (sorting.isDescending ? 'descending' : 'ascending');
  return h('th', { scope: 'col', class: style, 'aria-sort': direction }, h('a', { href: sorting.href(title), title: `Sort by ${title}` }, title));
}

/**
 * Cells wrap, so that no column is out of sight and the headings can stay in view. A table that `isWide` scrolls instead.
 * @template R @param {R[]} rows @param {Column<R>[]} columns
 * @param {{empty?: Child, key?: (row: R) => string, sorting?: Sorting, isWide?: boolean}} options
 */
export function table(rows, columns, { empty = 'None.', key, sorting, isWide } = {}) {
  if (!rows.length) return h('p', { class: 'empty' }, empty);
  const head = h('tr', {}, columns.map(([title, , style, order]) => heading(title, style, order && sorting)));
  const body = rows.map((each) => {
    const cells = columns.map(([title, cell, style]) => h('td', { class: style, 'data-label': typeof title === 'string' && title }, cell(each)));
    return h('tr', { 'data-key': key?.(each) }, cells);
  });
  return h('div', { class: isWide ? 'scroll' : 'list' }, h('table', {}, h('thead', {}, head), h('tbody', {}, body)));
}

/** @param {string} label @param {[title: string, target: string, isCurrent: boolean][]} choices */
export function tabs(label, choices) {
  const links = choices.map(([title, target, isCurrent]) => h('a', { href: target, 'aria-current': isCurrent && 'page' }, title));
  return h('nav', { class: 'tabs', 'aria-label': label }, links);
}

/** @param {string} text @param {string} [topic] It takes the place of an earlier one on this topic, which it may contradict. */
export function toast(text, tone = 'good', topic) {
  const element = h('div', { class: `notice ${tone}`, 'data-key': topic }, text);
  for (const earlier of toasts.querySelectorAll('div')) if (topic && earlier.dataset.key === topic) earlier.remove();
  toasts.append(element);
  setTimeout(() => element.remove(), tone === 'good' ? TOAST_MS : 2 * TOAST_MS);
}

/**
 * Lets no button take the second click of a double click, or a key that is held down.
 * The first may be done by then, and have left a button with another meaning in its place.
 */
export function ignoreRepeats() {
  /** @param {Event} event @param {boolean} isRepeat @param {string} controls */
  const drop = (event, isRepeat, controls) => {
    if (!isRepeat || !(event.target instanceof Element) || !event.target.closest(controls)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener('click', (event) => drop(event, event.detail > 1, 'button'), true);
  addEventListener('keydown', (event) => drop(event, event.repeat && event.key === 'Enter', 'button, input'), true);
}

/** Runs `work` unless `element` is still busy with it, and reports a failure. @param {HTMLElement} element @param {() => unknown} work */
export async function busyWith(element, work) {
  if (element.ariaBusy) return;
  element.ariaBusy = 'true';
  try {
    await work();
  } catch (error) {
    toast(explained(error), 'bad');
  } finally {
    element.ariaBusy = null;
  }
}

/** @param {string} label @param {() => unknown} work @param {Attributes} attributes */
export function button(label, work, attributes = {}) {
  /** @param {Event} event */
  const onclick = (event) => busyWith(/** @type {HTMLElement} */ (event.currentTarget), work);
  return h('button', { type: 'button', 'data-key': label, onclick, ...attributes }, label);
}

/**
 * Asks before an action. @param {string} question What it touches, and how many. @param {string} answer
 * @param {{details?: (string | false)[], warnings?: string[]}} more @returns {Promise<boolean>}
 */
export function confirmed(question, answer, { details = [], warnings = [] } = {}) {
  const choices = row(button('Go back', () => dialog.close()), button(answer, () => dialog.close('yes'), { class: 'primary' }));
  const words = [h('h2', {}, question), details.map((text) => text && h('p', {}, text)), warnings.map((text) => notice('warn', text))];
  const dialog = h('dialog', { 'aria-label': question }, h('div', { class: 'stack' }, words), choices);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    // An answer must not be given about a view that is gone.
    const leave = () => dialog.close();
    addEventListener('hashchange', leave);
    dialog.onclose = () => {
      removeEventListener('hashchange', leave);
      dialog.remove();
      resolve(dialog.returnValue === 'yes');
    };
  });
}

/** @param {string} label @param {string} text */
export function copyButton(label, text) {
  return button(label, async () => {
    if (!isSecureContext) throw new Error('the browser allows copying only over HTTPS or on localhost. Select the text instead.');
    await navigator.clipboard.writeText(text);
    toast('Copied.');
  });
}

/** @param {string} name @param {Blob} blob */
export function save(name, blob) {
  const url = URL.createObjectURL(blob);
  h('a', { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}
