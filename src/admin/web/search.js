// Finding a message, and seeing whether and when it reached each target.

import { get, lookUp, mayAct } from './api.js';
import { fill, h } from './dom.js';
import { counted, localTime, versioned } from './format.js';
import { form } from './forms.js';
import { live, reshow } from './live.js';
import { badge, button, card, failure, href, idLink, link, muted, notice, row, statusBadge, table, time } from './widgets.js';

const MESSAGES_A_PAGE = 20;
const ID = /^[\da-f-]{36}$/i;

/** @typedef {{target: Child, state: Child, at: string, detail: Child}} Stop */

/** The box that every page has. */
export function searchBox() {
  const input = h('input', { name: 'q', type: 'search', required: true, pattern: '.*\\S.*', 'aria-label': 'Find a message', placeholder: 'An id, a key or any text', autocomplete: 'off' });
  /** @param {Record<string, string>} values */
  const go = ({ q }) => {
    const target = href('search', { q: q.trim() });
    if (location.hash === target) reshow();
    else location.hash = target;
  };
  const box = form('find', go, input, h('button', {}, 'Find'));
  box.role = 'search';
  return box;
}

/** @param {Message} message @returns {Stop[]} */
function stopsOf({ instance, contracts, turned_away }) {
  const stops = [
    ...contracts.map(({ id, target, status, updated, errors, filtered }) => ({
      target: link(href(`messages/${id}`), target),
      state: row(statusBadge(status), filtered && badge('plain', 'Filtered')),
      at: updated,
      detail: ['error', 'timeout', 'retry'].includes(status) ? errors.at(-1)?.explanation : filtered,
    })),
    ...turned_away.map(({ node, explanation }) => ({ target: node ?? 'Every target', state: badge('plain', 'Filtered out'), at: instance.created, detail: explanation })),
  ];
  return stops.length ? stops : [{ target: `Queue ${instance.queue}`, state: statusBadge(instance.status), at: instance.updated, detail: 'It has no contracts yet.' }];
}

/** @param {Message} message */
function way(message) {
  const { instance, header } = message;
  const title = row(
    link(href(`messages/${instance.id}`), h('strong', {}, versioned(instance))),
    h('span', {}, `from ${instance.sender}, received `, time(instance.created)),
    header.replay_of && h('span', {}, 'as a replay of ', idLink('messages', header.replay_of)),
    instance.archived && badge('plain', 'Archived'),
  );
  /** @type {Column<Stop>[]} */
  const columns = [['Target', ({ target }) => target, 'fifth'], ['Status', ({ state }) => state, 'fifth'], ['Since', ({ at }) => time(at), 'fifth'], ['Detail', ({ detail }) => detail, 'prose']];
  return h('article', { class: 'stack way', 'data-key': instance.id }, title, table(stopsOf(message), columns));
}

/** @param {Query} query */
const find = (query) => get('messages', { ...query, kind: 'instance', with_messages: true, limit: MESSAGES_A_PAGE });

/** @param {Route} route @param {() => void} onNothing */
function fromIndex({ query, signal }, onNothing) {
  const { q = '', after } = query;
  const load = async () => {
    const call = ID.test(q) && lookUp('calls/{id}', q, { max_body: 0 }).catch(() => null);
    return { page: await find({ search: q, after }), isCall: Boolean(await call) };
  };
  return live(signal, load, ({ page: { messages = [], next }, isCall }) => {
    if (!messages.length && !isCall && !after) onNothing();
    return [
      isCall && notice('info', link(href(`calls/${q}`), 'A logged synchronous call has this id.')),
      messages.map(way),
      !messages.length && !isCall && h('p', { class: 'empty' }, `No ${after ? 'older ' : ''}message has this id, ExternalMessageID, subqueue or search_by value.`),
      row(after && link(href('search', { q }), 'Newest', 'button'), next && link(href('search', { q, after: next }), 'Older messages', 'button')),
    ];
  });
}

/** A scan of the bodies, newest first. It pauses at each page of results. @param {Route} route */
function fromBodies({ query, signal }) {
  const [results, state] = [h('div', { class: 'stack' }), h('div', { class: 'stack', 'aria-live': 'polite' })];
  /** @type {{after?: string, reached?: string, read: number, isAtEnd: boolean}} */
  const scan = { read: 0, isAtEnd: false };
  let [isStarted, isRunning, isStopped] = [false, false, false];

  /** @param {Child} [trouble] */
  const show = (trouble) => {
    const extent = `${counted(scan.read, 'message')} read${scan.reached ? `, back to ${localTime(scan.reached)}` : ''}`;
    const words = scan.isAtEnd ? `${extent}. That is all of them, and ${results.childElementCount} had this text.` : `${extent}. Older ones have not been read yet.`;
    const control = isRunning ? button('Stop', () => (isStopped = true)) : button(isStarted ? 'Go on' : 'Search the text of every body', run, { class: 'primary' });
    fill(state, trouble, row(isStarted && h('span', { class: 'muted' }, words), !scan.isAtEnd && control));
  };

  const step = async () => {
    const { messages = [], next, scanned } = await find({ contains: query.q, after: scan.after });
    results.append(...messages.map(way));
    Object.assign(scan, { after: next, isAtEnd: !next, read: scan.read + (scanned?.messages ?? 0), reached: scanned?.reached ?? scan.reached });
    return messages.length;
  };

  async function run() {
    [isStarted, isRunning, isStopped] = [true, true, false];
    let trouble;
    try {
      for (let found = 0; !found && !scan.isAtEnd && !isStopped && !signal.aborted; ) {
        show();
        found = await step();
      }
    } catch (error) {
      trouble = failure(error);
    }
    isRunning = false;
    show(trouble);
  }

  show();
  return { view: [results, state], start: () => isStarted || run() };
}

/** @type {View} */
export function search(route) {
  const { q } = route.query;
  if (!q) return notice('info', 'Type an id, a key or any text in the box at the top.');
  const bodies = mayAct() ? fromBodies(route) : { view: muted('A read-only token cannot search bodies.'), start: () => {} };
  return [h('p', {}, 'For ', h('strong', {}, q), ', newest first, with the archive.'), card('By id or key', fromIndex(route, bodies.start)), card('By text', bodies.view)];
}
