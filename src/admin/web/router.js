// Every view has its own URL, after the #.

import { dispatchers, nodes, queues } from './administration.js';
import { ApiError, hasStore, mayAct, mayAdminister, spaceName } from './api.js';
import { audit } from './audit.js';
import { call, calls } from './calls.js';
import { catalog } from './catalog.js';
import { fill, h } from './dom.js';
import { edit } from './edit.js';
import { nextTurn, reshow } from './live.js';
import { message } from './message.js';
import { messages } from './messages.js';
import { overview } from './overview.js';
import { record, records } from './records.js';
import { replay } from './replay.js';
import { request } from './request.js';
import { requests } from './requests.js';
import { search } from './search.js';
import { decode, send } from './tools.js';
import { failure, href, link, muted, notice } from './widgets.js';

/** A page with a `group` is in the menu. @type {Page[]} */
export const PAGES = [
  { path: '', title: 'Overview', group: 'Monitor', view: overview },
  { path: 'requests', title: 'Requests', group: 'Monitor', view: requests, isPerSpace: true },
  { path: 'requests/{id}', title: 'Request details', view: request, isPerSpace: true },
  { path: 'messages', title: 'Asynchronous services', group: 'Monitor', view: messages, needsStore: true },
  { path: 'messages/{id}', title: 'Asynchronous details', view: message, needsStore: true },
  { path: 'messages/{id}/edit', title: 'Edit the body', view: edit, needsStore: true, acts: true },
  { path: 'search', title: 'Search', view: search, needsStore: true },
  { path: 'calls', title: 'Synchronous services', group: 'Monitor', view: calls, needsStore: true },
  { path: 'calls/{id}', title: 'Synchronous details', view: call, needsStore: true },
  { path: 'records', title: 'Records', group: 'Monitor', view: records, isPerSpace: true },
  { path: 'records/{id}', title: 'Rows', view: record, isPerSpace: true },
  { path: 'queues', title: 'Queues', group: 'Administration', view: queues, needsStore: true },
  { path: 'nodes', title: 'Nodes', group: 'Administration', view: nodes },
  { path: 'dispatchers', title: 'Dispatchers', group: 'Administration', view: dispatchers, needsStore: true },
  { path: 'catalog', title: 'Catalog', group: 'Administration', view: catalog },
  { path: 'audit', title: 'Audit trail', group: 'Administration', view: audit, needsStore: true },
  { path: 'replay', title: 'Replay', group: 'Tools', view: replay, needsStore: true, acts: true },
  { path: 'send', title: 'Send a message', group: 'Tools', view: send, isPerSpace: true, acts: true, administers: true },
  { path: 'decode', title: 'Decode', group: 'Tools', view: decode, isPerSpace: true, acts: true },
];

/** @type {Page} */
const NOT_FOUND = { path: '', title: 'No such page', view: () => notice('warn', 'This address names no view. ', link(href(''), 'Go to the overview')) };

/** Why a page is of no use here, if so. @param {Page} page */
export function obstacle({ needsStore, acts, administers }) {
  if (needsStore && !hasStore()) return 'This gateway runs with --store none, so it keeps no messages. Requests shows what arrived.';
  if (acts && !mayAct()) return 'A read-only token takes no actions.';
  return administers && !mayAdminister() ? 'This needs the role admin.' : null;
}

/** How far down each entry of the browser's history was scrolled. @type {Map<string, number>} */
const positions = new Map();

/** Scrolls as the view's parts arrive, until it is far enough down or the user takes over. @param {number} position @param {AbortSignal} signal */
function scrollBackTo(position, signal) {
  const growth = new ResizeObserver(() => {
    scrollTo(0, position);
    if (Math.abs(scrollY - position) < 1 && !document.querySelector('main .loading')) growth.disconnect();
  });
  growth.observe(document.body);
  signal.addEventListener('abort', () => growth.disconnect());
  for (const event of ['wheel', 'pointerdown', 'keydown']) addEventListener(event, () => growth.disconnect(), { signal });
}

function current() {
  const [, path = '', parameters = ''] = location.hash.match(/^#\/?([^?]*)(.*)/) ?? [];
  const [section, id = '', ...rest] = path.split('/');
  const page = PAGES.find((each) => each.path === (id ? [section, '{id}', ...rest].join('/') : section)) ?? NOT_FOUND;
  return { page, section, path, id, query: Object.fromEntries(new URLSearchParams(parameters)) };
}

/** @param {Page} page @param {Page | undefined} parent @param {HTMLElement} heading */
function masthead(page, parent, heading) {
  const shared = page.path ? 'All spaces share this view.' : 'Only the refusals here are those of this space. All spaces share the rest.';
  return h('div', {}, parent && link(href(parent.path), `‹ ${parent.title}`, 'back'), heading, spaceName && !page.isPerSpace && muted(shared));
}

/** Shows the view that the URL names in `main`, now and whenever it changes. @param {HTMLElement} main @param {(section: string) => void} onSection */
export function route(main, onSection) {
  let leaving = new AbortController();
  /** @type {string | undefined} */
  let lastPath;
  let entry = '';

  /** Draws a view that could not be had again and again, until the gateway is back. @param {unknown} error @param {AbortSignal} signal */
  const failed = (error, signal) => {
    if (error instanceof ApiError && (error.status === 0 || error.status >= 500)) nextTurn().then(() => signal.aborted || reshow());
    return failure(error);
  };

  const show = async () => {
    leaving.abort();
    const { signal } = (leaving = new AbortController());
    if (!history.state) history.replaceState(String(Math.random()), '');
    const isSameEntry = entry === history.state;
    positions.set(entry, scrollY);
    entry = history.state;

    const { page, section, ...place } = current();
    const render = async () => (obstacle(page) ? notice('info', obstacle(page)) : page.view({ ...place, signal }));
    const content = await render().catch((error) => failed(error, signal));
    if (signal.aborted) return;

    const heading = h('h1', { tabindex: -1 }, page.title);
    const hadFocus = main.contains(document.activeElement);
    const fieldInUse = hadFocus && place.path === lastPath && document.activeElement?.getAttribute('name');
    fill(main, masthead(page, place.id ? PAGES.find((each) => each.path === section) : undefined, heading), content);
    document.title = `${page.title} · psigw`;
    onSection(section);

    const sameField = fieldInUse && main.querySelector(`[name="${CSS.escape(fieldInUse)}"]`);
    if (lastPath !== undefined && (hadFocus || !isSameEntry)) (sameField instanceof HTMLElement ? sameField : heading).focus({ preventScroll: true });
    const position = positions.get(entry);
    if (position) scrollBackTo(position, signal);
    else if (!sameField) scrollTo(0, 0);
    lastPath = place.path;
  };
  history.scrollRestoration = 'manual';
  addEventListener('hashchange', show);
  addEventListener('reshow', show);
  show();
}
