// Queues, nodes and dispatchers.

import { failedPings, isAmong, pauseButton, pingButton } from './actions.js';
import { get, getStoreState, hasStore, mayAct, mayAdminister } from './api.js';
import { archiveCard } from './archive.js';
import { h } from './dom.js';
import { KINDS, capitalized, entries, isBlocked, isUnfinished, localTime, number, total } from './format.js';
import { browse, textFilter } from './lists.js';
import { live } from './live.js';
import { badge, card, href, link, muted, row, table } from './widgets.js';

/** @typedef {[tone: string, label: string]} State */

/** @type {Pause} */
const DOMAIN = { scope: 'domain', name: '' };

/** @param {State[]} states */
const badges = (states) => row(states.map(([tone, label]) => badge(tone, label)));

/** @param {State[]} states */
const labels = (states) => states.map(([, label]) => label).join(' ');

/** What stops `own`, which may be more than its own pause. @param {Pause[]} pauses @param {Pause} own @returns {State[]} */
function stoppages(pauses, own) {
  if (isAmong(pauses, own)) return [['warn', 'Paused']];
  if (isAmong(pauses, DOMAIN)) return [['warn', 'Domain paused']];
  if (own.scope === 'domain' || own.scope === 'dispatcher') return [];
  const dispatchers = pauses.filter(({ scope, name }) => scope === 'dispatcher' && (own.scope === 'queue' || name === KINDS.publication.dispatcher));
  return dispatchers.map(({ name }) => ['warn', `${name} stopped`]);
}

/** @param {Pause[]} pauses @param {Pause} own @returns {State[]} */
function runState(pauses, own) {
  const stopped = stoppages(pauses, own);
  return stopped.length ? stopped : [['good', 'Running']];
}

/** @param {number} count @param {Query} query */
const backlogLink = (count, query) =>
  count ? link(href('messages', { ...query, status: 'new,started,working,retry,error,timeout,edited,hold' }), number(count)) : 0;

/** The sum of the counts for each name. @param {Count[]} counts @param {(count: Count) => string} nameOf */
function sums(counts, nameOf) {
  /** @type {Map<string, number>} */
  const byName = new Map();
  for (const count of counts) byName.set(nameOf(count), (byName.get(nameOf(count)) ?? 0) + count.count);
  return (/** @type {string} */ name) => byName.get(name) ?? 0;
}

/** The catalog is read each time too, since a reload changes it. */
const loadAll = () => Promise.all([get('catalog', { limit: 0 }), getStoreState()]);

/** @type {View} */
export function queues(route) {
  const list = live(route.signal, loadAll, ([catalog, { counts, pauses }]) => {
    const defined = new Map(catalog.queues.map((queue) => [queue.name, queue]));
    // Items and pauses outlive their queue's entry in the config.
    const names = new Set([...defined.keys(), ...counts.map(({ queue }) => queue), ...pauses.filter(({ scope }) => scope === 'queue').map(({ name }) => name)]);
    /** @param {string} name */
    const state = (name) => runState(pauses, { scope: 'queue', name });
    /** @type {Column<string>[]} */
    const backlogs = entries(KINDS).map(([kind, { many }]) => {
      const unfinished = sums(counts.filter((count) => count.kind === kind && isUnfinished(count)), ({ queue }) => queue);
      return [many, (queue) => backlogLink(unfinished(queue), { kind, queue }), 'number', unfinished];
    });
    /** @type {Column<string>[]} */
    const columns = [
      ['Queue', (name) => link(href('messages', { queue: name }), name), 'name', String],
      ['Status', (name) => badges(state(name)), '', (name) => labels(state(name))],
      ['Order', (name) => (defined.get(name)?.ordered === false ? 'Unordered' : 'Ordered'), 'whole'],
      ['Partitioned by', (name) => defined.get(name)?.partition_by.join(', ')],
      ...backlogs,
      ['Action', (name) => pauseButton({ scope: 'queue', name }, isAmong(pauses, { scope: 'queue', name })), 'fit'],
    ];
    return browse(route, [...names], columns, { noun: 'queue', key: String, text: (name) => `${name} ${labels(state(name))}` });
  });
  return card('Queue status', [textFilter(route, 'Name or status'), list, muted('The counts are of unfinished items. A paused queue still accepts messages, which wait in New.')]);
}

/** A node is never called up: all that is known is what its deliveries and pings met. @param {CatalogNode} node @param {Health} health @param {number} blocked */
function nodeState({ name, active }, { pauses, nodes_down, notices }, blocked) {
  const pingedAt = failedPings.get(name);
  /** @type {(State | false)[]} */
  const troubles = [
    !active && ['plain', 'Inactive'],
    nodes_down.includes(name) && ['bad', 'Down'],
    notices.some(({ node, fix }) => node === name && !fix) && ['bad', 'Failing'],
    blocked > 0 && ['bad', `${number(blocked)} blocked`],
    pingedAt !== undefined && ['warn', `Ping failed ${localTime(pingedAt).slice(-8)}`],
    ...stoppages(pauses, { scope: 'node', name }),
  ];
  const known = troubles.filter((state) => state !== false);
  return known.length ? known : [/** @type {State} */ (['plain', 'No trouble seen'])];
}

/** @type {View} */
export function nodes(route) {
  const list = live(route.signal, loadAll, ([catalog, health]) => {
    const contracts = health.counts.filter(({ kind }) => kind === 'publication');
    const [undelivered, blocked] = [isUnfinished, isBlocked].map((isMeant) => sums(contracts.filter(isMeant), ({ target }) => target));
    /** @param {CatalogNode} node */
    const state = (node) => nodeState(node, health, blocked(node.name));
    /** @param {CatalogNode} node */
    const tools = ({ name, targets }) => row(
      hasStore() && pauseButton({ scope: 'node', name }, isAmong(health.pauses, { scope: 'node', name })),
      targets.length > 0 && pingButton(name),
      targets.length > 0 && hasStore() && mayAct() && h('a', { href: href('replay', { node: name }), class: 'button', 'aria-label': `Replay to ${name}` }, 'Replay'),
    );
    /** @type {Column<CatalogNode>[]} */
    const columns = [
      ['Node', ({ name }) => row(link(href('catalog', { search: name }), name), name === catalog.local_node && badge('info', 'Local')), 'name whole', ({ name }) => name],
      ['Status', (node) => badges(state(node)), '', (node) => labels(state(node))],
      ['Type', ({ kind }) => (kind === 'peoplesoft' ? 'PeopleSoft' : 'External'), 'whole', ({ kind }) => kind],
      ['Authentication', ({ authentication }) => capitalized(authentication.join(', ') || 'none')],
      ['Target', ({ targets }) => targets.join(', '), 'name mono'],
      ['Undelivered', ({ name }) => backlogLink(undelivered(name), { kind: 'publication', to: name }), 'number', ({ name }) => undelivered(name)],
      ['Actions', tools, 'fit'],
    ];
    return browse(route, catalog.nodes, columns, { noun: 'node', key: ({ name }) => name, text: (node) => `${node.name} ${labels(state(node))} ${node.targets}` });
  });
  return card('Node status', [textFilter(route, 'Name, status or target'), list]);
}

/** @type {View} */
export function dispatchers({ signal }) {
  const status = live(signal, getStoreState, ({ counts, pauses, domains }) => {
    const rows = entries(KINDS).map(([kind, { dispatcher: name, many }]) => ({ kind, many, pause: /** @type {Pause} */ ({ scope: 'dispatcher', name }) }));
    const machines = table(domains, [['Machine', ({ machine }) => machine], ['Application server path', ({ path }) => path, 'name mono'], ['Status', () => badges(runState(pauses, DOMAIN))]]);
    return [
      card('Domain status', machines, pauseButton(DOMAIN, isAmong(pauses, DOMAIN))),
      card('Dispatcher status', table(rows, [
        ['Dispatcher', ({ pause }) => pause.name],
        ['Works on', ({ many }) => many],
        ['Status', ({ pause }) => badges(runState(pauses, pause))],
        ['Unfinished', ({ kind }) => backlogLink(total(counts, (count) => count.kind === kind && isUnfinished(count)), { kind }), 'number'],
        ['Action', ({ pause }) => pauseButton(pause, isAmong(pauses, pause)), 'fit'],
      ])),
    ];
  });
  return [status, mayAdminister() && archiveCard()];
}
