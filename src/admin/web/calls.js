// The log of synchronous calls.

import { PAGE_SIZE, PREVIEW_BYTES, get, lookUp, mayAct } from './api.js';
import { bodyCard, hiddenBody } from './body.js';
import { h } from './dom.js';
import { TYPES, capitalized, duration, versioned } from './format.js';
import { choice, field, periodFields, periodOf, queryForm } from './forms.js';
import { SORTED_THERE, cursorOf, exportButton, pager, sortingOf } from './lists.js';
import { live } from './live.js';
import { card, facts, idLink, muted, notice, statusBadge, table, time } from './widgets.js';

/** @type {Column<Call>[]} */
const DETAILS = [
  ['Status', ({ status }) => statusBadge(status)],
  ['Service operation', versioned],
  ['Type', ({ type }) => TYPES[type]],
  ['Publishing node', ({ sender }) => sender],
  ['Destination', ({ target }) => target],
  ['Started', ({ started }) => time(started), 'fit', SORTED_THERE],
  ['Took', ({ started, ended }) => duration(Date.parse(ended) - Date.parse(started)), 'whole'],
];

/** @type {View} */
export function calls(route) {
  const { query } = route;
  const { status, operation, node, from, to } = query;
  const filter = { status, operation, node, from, to, ...periodOf(query), any_case: true };
  const sorting = sortingOf(route, '-Started');
  const filters = queryForm('calls', { sort: query.sort }, [
    choice('Status', 'status', query, { '': 'Any', done: 'Done', error: 'Error', timeout: 'Timeout' }),
    field('Service operation', 'operation', query),
    node && field('From or to', 'node', query),
    field('From', 'from', query),
    field('To', 'to', query),
    periodFields(query),
  ]);

  const empty = 'No logged call matches. A call is logged only if its transaction has log = "header" or "detail", and its sender was let in.';
  const load = () => get('calls', { ...filter, after: cursorOf(route), oldest_first: !sorting.isDescending, count: true, limit: PAGE_SIZE });
  const list = live(route.signal, load, ({ calls: page, next, total }) => [
    table(page, [['Transaction ID', ({ id }) => idLink('calls', id), 'whole'], ...DETAILS], { empty, key: ({ id }) => id, sorting }),
    pager(route, { shown: page.length, total, next, noun: 'call' }),
  ]);
  return card('Logged calls', [filters, list], exportButton('calls', filter));
}

/** @param {Route} route */
export async function call({ id }) {
  const { call: shown, errors, request, response } = await lookUp('calls/{id}', id, { max_body: PREVIEW_BYTES });
  const details = Object.fromEntries(DETAILS.map(([name, value]) => [name, value(shown)]));
  const unlogged = mayAct() ? card('Bodies', muted('Bodies are kept only if the transaction has log = "detail".')) : hiddenBody('Bodies');
  return [
    errors.map(({ reason, explanation }) => notice('bad', h('strong', {}, `${reason}. `), capitalized(explanation))),
    card('Call', facts({ ...details, 'Transaction ID': h('span', { class: 'mono' }, shown.id) })),
    request && bodyCard('Request', request),
    response && bodyCard('Response', response),
    !request && !response && unlogged,
  ];
}
