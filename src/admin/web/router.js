// Every view has its own URL, after the #.

import { audit, dispatchers, nodes, queues } from './administration.js';
import { hasStore, mayAct } from './api.js';
import { call, calls } from './calls.js';
import { catalog } from './catalog.js';
import { fill, h } from './dom.js';
import { edit } from './edit.js';
import { message } from './message.js';
import { messages } from './messages.js';
import { overview } from './overview.js';
import { record, records } from './records.js';
import { request } from './request.js';
import { requests } from './requests.js';
import { decode, send } from './tools.js';
import { failure, href, link, notice } from './widgets.js';

/** A page with a `group` is in the menu. @type {Page[]} */
export const PAGES = [
  { path: '', title: 'Overview', group: 'Monitor', view: overview },
  { path: 'requests', title: 'Requests', group: 'Monitor', view: requests },
  { path: 'requests/{id}', title: 'Request details', view: request },
  { path: 'messages', title: 'Asynchronous services', group: 'Monitor', view: messages, needsStore: true },
  { path: 'messages/{id}', title: 'Asynchronous details', view: message, needsStore: true },
  { path: 'messages/{id}/edit', title: 'Edit the body', view: edit, needsStore: true, acts: true },
  { path: 'calls', title: 'Synchronous services', group: 'Monitor', view: calls, needsStore: true },
  { path: 'calls/{id}', title: 'Synchronous details', view: call, needsStore: true },
  { path: 'records', title: 'Records', group: 'Monitor', view: records },
  { path: 'records/{id}', title: 'Rows', view: record },
  { path: 'queues', title: 'Queues', group: 'Administration', view: queues, needsStore: true },
  { path: 'nodes', title: 'Nodes', group: 'Administration', view: nodes },
  { path: 'dispatchers', title: 'Dispatchers', group: 'Administration', view: dispatchers, needsStore: true },
  { path: 'catalog', title: 'Catalog', group: 'Administration', view: catalog },
  { path: 'audit', title: 'Audit trail', group: 'Administration', view: audit, needsStore: true },
  { path: 'send', title: 'Send a message', group: 'Tools', view: send, acts: true },
  { path: 'decode', title: 'Decode', group: 'Tools', view: decode, acts: true },
];

/** @type {Page} */
const NOT_FOUND = { path: '', title: 'No such page', view: () => notice('warn', 'This address names no view. ', link(href(''), 'Go to the overview')) };

/** Why a page is of no use here, if so. @param {Page} page */
export function obstacle({ needsStore, acts }) {
  if (needsStore && !hasStore()) return 'This gateway runs with --store none, so it keeps no messages. Requests shows what arrived.';
  return acts && !mayAct() ? 'A read-only token takes no actions.' : null;
}

/** Shows the view that the URL names in `main`, now and whenever it changes. @param {HTMLElement} main @param {(section: string) => void} onSection */
export function route(main, onSection) {
  let leaving = new AbortController();
  /** @type {string | undefined} */
  let lastPath;
  const show = async () => {
    leaving.abort();
    const { signal } = (leaving = new AbortController());
    const [, path = '', search = ''] = location.hash.match(/^#\/?([^?]*)(.*)/) ?? [];
    const [section, id = '', ...rest] = path.split('/');
    const page = PAGES.find((each) => each.path === (id ? [section, '{id}', ...rest].join('/') : section)) ?? NOT_FOUND;
    const query = Object.fromEntries(new URLSearchParams(search));
    const render = async () => (obstacle(page) ? notice('info', obstacle(page)) : page.view({ path, id, query, signal }));
    const content = await render().catch(failure);
    if (signal.aborted) return;

    const parent = id && PAGES.find((each) => each.path === section);
    const heading = h('h1', { tabindex: -1 }, page.title);
    const fieldInUse = path === lastPath && document.activeElement?.getAttribute('name');
    fill(main, h('div', {}, parent && link(href(section), `‹ ${parent.title}`), heading), content);
    document.title = `${page.title} · psigw`;
    onSection(section);
    const sameField = fieldInUse && document.getElementsByName(fieldInUse)[0];
    if (lastPath !== undefined) (sameField || heading).focus({ preventScroll: true });
    if (!sameField) scrollTo(0, 0);
    lastPath = path;
  };
  addEventListener('hashchange', show);
  show();
}
