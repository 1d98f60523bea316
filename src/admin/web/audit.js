// The record of who did what.

import { PAGE_SIZE, get } from './api.js';
import { capitalized, counted } from './format.js';
import { choice, field, periodFields, periodOf, queryForm } from './forms.js';
import { SORTED_THERE, cursorOf, exportButton, pager, sortingOf } from './lists.js';
import { live } from './live.js';
import { card, href, idLink, link, table, time } from './widgets.js';

const ACTIONS = ['resubmit', 'cancel', 'hold', 'release', 'retry', 'edit', 'replay', 'pause', 'resume', 'archive', 'reindex', 'reload'];

/** @type {Column<ActionRecord>[]} */
const COLUMNS = [
  ['Time', ({ at }) => time(at), 'fit', SORTED_THERE],
  ['Who', ({ by }) => by, 'name'],
  ['Action', ({ action }) => capitalized(action), 'whole'],
  ['Subject', ({ subject }) => (/^[\da-f-]{36}$/.test(subject) ? idLink('messages', subject) : subject)],
  ['Detail', ({ id, items, detail }) => (items ? link(href('audit', { bulk: id }), counted(items, 'item')) : detail), 'prose'],
];

/** @type {View} */
export function audit(route) {
  const { query, signal } = route;
  const { action, search, bulk } = query;
  // An item's id is only in its own record, which a bulk action's would hide.
  const filter = { action, search, bulk, ...periodOf(query), grouped: !/[\da-f]{8}/i.test(search ?? '') };
  const sorting = sortingOf(route, '-Time');
  const filters = queryForm('audit', { bulk, sort: query.sort }, [
    field('Who, subject or detail', 'search', query),
    choice('Action', 'action', query, { '': 'Any', ...Object.fromEntries(ACTIONS.map((word) => [word, capitalized(word)])) }),
    periodFields(query),
  ]);

  const load = () => get('actions', { ...filter, after: cursorOf(route), oldest_first: !sorting.isDescending, count: true, limit: PAGE_SIZE });
  const list = live(signal, load, ({ actions, next, total }) => [
    table(actions, COLUMNS, { empty: 'No action matches.', key: ({ id }) => id, sorting }),
    pager(route, { shown: actions.length, total, next, noun: 'action' }),
  ]);
  return card(bulk ? 'The items of one action' : 'Actions', [filters, list], [bulk && link(href('audit'), 'All actions'), exportButton('actions', filter)]);
}
