// Asynchronous services: instances, publication contracts and subscription contracts.

import { findingList } from './actions.js';
import { PAGE_SIZE, get, mayAct } from './api.js';
import { h } from './dom.js';
import { KINDS, STATUSES, counted, entries, versioned } from './format.js';
import { checkbox, choice, field, periodFields, periodOf, queryForm } from './forms.js';
import { SORTED_THERE, cursorOf, exportButton, pager, sortingOf } from './lists.js';
import { live } from './live.js';
import { problemCount } from './overview.js';
import { Selection } from './selection.js';
import { card, href, idLink, link, row, statusBadge, table, tabs, time } from './widgets.js';

const BLOCKERS_SHOWN = 3;

/** @param {Kind} kind @returns {Column<Item>[]} */
function itemColumns(kind) {
  /** @type {Column<Item>[]} */
  const target = kind === 'instance' ? [] : [[KINDS[kind].target, (item) => item.target]];
  return [
    ['Transaction ID', ({ id }) => idLink('messages', id), 'whole'],
    ['Status', ({ status }) => statusBadge(status)],
    ['Service operation', versioned],
    ['Publishing node', ({ sender }) => sender],
    ...target,
    ['Queue', ({ queue }) => queue],
    ['Subqueue', ({ subqueue }) => subqueue, 'name'],
    ['Retries', ({ retries }) => retries, 'number'],
    ['Created', ({ created }) => time(created), 'fit', SORTED_THERE],
  ];
}

/** Stands above every list, so that no filter hides what blocks a lane. @param {Health} health @param {Values} query */
function blockers(health, query) {
  const nodes = [query.to, query.from, query.node];
  /** @param {Finding} finding */
  const relevance = ({ node, operation }) => Number(nodes.includes(node ?? '')) + Number(operation === query.operation);
  const shown = health.problems.toSorted((one, other) => relevance(other) - relevance(one)).slice(0, BLOCKERS_SHOWN);
  const more = problemCount(health) - shown.length;
  const tools = [h('span', { class: 'muted' }, 'Shown whatever the filter'), more > 0 && link(href(''), counted(more, 'other'))];
  return shown.length > 0 && card('Needs a person', findingList(shown), tools);
}

/** What is typed in the filter's fields. An instance has no target. @param {Values} query @param {Kind} kind */
function chosenIn({ status, operation, node, from, to, queue, since, until }, kind) {
  return { status, operation, node, from, to: kind === 'instance' ? undefined : to, queue, since, until };
}

/** @param {Values} chosen @param {Kind} kind */
function inWords({ status, node, ...rest }, kind) {
  const statuses = status?.split(',').map((word) => entries(STATUSES).find(([known]) => known === word)?.[1] ?? word);
  const parts = entries({ status: statuses?.join(' or '), 'from or to': node, ...rest }).filter(([, value]) => value);
  return [KINDS[kind].many.toLowerCase(), ...parts.map((part) => part.join(' '))].join(', ');
}

/** @param {Values} query @param {Kind} kind */
function filterForm(query, kind) {
  return queryForm('messages', { kind, sort: query.sort }, [
    choice('Status', 'status', query, { '': 'Any', 'error,timeout,edited,hold': 'Needs a person', ...STATUSES }),
    field('Service operation', 'operation', query),
    query.node && field('From or to', 'node', query),
    field('From', 'from', query),
    kind !== 'instance' && field('To', 'to', query),
    field('Queue', 'queue', query),
    periodFields(query),
    checkbox('Archived', 'archived', query),
  ]);
}

/** Links to the other tabs, and to the archive or from it, where the same filter finds something. @param {Values} query @param {Kind} kind */
async function matchesElsewhere(query, kind) {
  const isArchive = Boolean(query.archived);
  const places = [
    ...entries(KINDS).filter(([other]) => other !== kind && (other !== 'instance' || !query.to)).map(([other, { many }]) => ({ kind: other, archived: isArchive, label: many })),
    { kind, archived: !isArchive, label: isArchive ? 'The live tables' : 'The archive' },
  ];
  const links = places.map(async ({ kind: other, archived, label }) => {
    const place = { ...chosenIn(query, other), kind: other, archived: archived || null };
    const { items } = await get('messages', { ...place, ...periodOf(query), any_case: true, limit: 1 });
    return items.length ? [{ label, target: href('messages', place) }] : [];
  });
  return (await Promise.all(links)).flat();
}

/** @type {View} */
export function messages(route) {
  const { query, signal } = route;
  const { archived } = query;
  const kind = entries(KINDS).find(([known]) => known === query.kind)?.[0] ?? 'instance';
  const chosen = chosenIn(query, kind);
  const filter = { ...chosen, ...periodOf(query), kind, any_case: true };
  const sorting = sortingOf(route, '-Created');

  const selection = new Selection(filter, inWords(chosen, kind));
  const filters = filterForm(query, kind);
  filters.oninput = () => {
    if (selection.isFilterChanged) return;
    selection.isFilterChanged = true;
    selection.clear();
  };

  /** It can mean a scan of the archive, so it is asked once. @type {{label: string, target: string}[] | undefined} */
  let elsewhere;
  const load = async () => {
    const page = await get('messages', { ...filter, archived, after: cursorOf(route), oldest_first: !sorting.isDescending, count: true, limit: PAGE_SIZE });
    elsewhere = page.items.length ? undefined : (elsewhere ?? (await matchesElsewhere(query, kind)));
    return page;
  };
  /** @param {ItemPage} page @param {() => void} redraw */
  const render = (page, redraw) => {
    const { items, next, total } = page;
    const canSelect = mayAct() && !archived && items.length > 0;
    const columns = [...(canSelect ? [selection.tickColumn(items)] : []), ...itemColumns(kind)];
    selection.redraw = redraw;
    return [
      canSelect && selection.bar(page),
      table(items, columns, { empty: `No ${cursorOf(route) ? 'further ' : ''}${KINDS[kind].one.toLowerCase()} matches.`, key: ({ id }) => id, sorting }),
      elsewhere?.length ? row('There are matches in:', elsewhere.map(({ label, target }) => link(target, label))) : null,
      pager(route, { shown: items.length, total, next, noun: 'item' }),
    ];
  };

  return [
    live(signal, () => get('health'), (health) => blockers(health, query), selection.isActive),
    tabs('Queue level', entries(KINDS).map(([each, { many }]) => [many, href('messages', { ...chosenIn(query, each), archived, kind: each }), each === kind])),
    card(KINDS[kind].many, [filters, live(signal, load, render, selection.isActive)], exportButton('messages', { ...filter, archived })),
  ];
}
