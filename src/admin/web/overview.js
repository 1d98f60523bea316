// The front page: first what needs a person, then how traffic flows.

import { findingList } from './actions.js';
import { get, hasStore, mayAdminister, spaceName } from './api.js';
import { charts } from './charts.js';
import { LISTENER, curl } from './curl.js';
import { h } from './dom.js';
import { KINDS, STATUSES, entries, isBlocked, number, total } from './format.js';
import { live } from './live.js';
import { requestTable } from './requests.js';
import { card, code, copyButton, countLink, href, link, muted, notice, row, table } from './widgets.js';

const MAX_LISTED_BLOCKERS = 50;
const TARGETS_SHOWN = 12;
const REFUSALS_SHOWN = 5;
const TRANSACTIONS_SEARCHED = 200;

/** A command that this gateway's own catalog accepts. @param {Catalog} catalog */
function firstMessage({ transactions, nodes }) {
  const inbound = transactions.filter(({ active, type }) => active && type.startsWith('I'));
  /** @param {string} name */
  const hasPassword = (name) => nodes.some((node) => node.name === name && node.authentication.includes('password'));
  const chosen = inbound.find(({ node }) => node !== '*' && !hasPassword(node)) ?? inbound.at(0);
  const node = chosen && chosen.node !== '*' ? chosen.node : (nodes.find(({ name }) => !hasPassword(name))?.name ?? 'MY_NODE');
  const operation = chosen ? (chosen.external_name ?? `${chosen.operation}.${chosen.version}`) : 'MY_OPERATION.v1';
  const headers = [['From', node], ...(hasPassword(node) ? [['Password', '***']] : []), ['OperationName', operation], ['Content-Type', 'text/xml']];
  const path = (spaceName ? `/s/${spaceName}` : '') + LISTENER;
  const { text: command, notes } = curl(path, headers, '<?xml version="1.0"?><HELLO><EMPLID>KU0007</EMPLID></HELLO>');
  return card('Send the first message', [
    h('p', {}, 'Nothing has arrived yet. Run this in a terminal, and the message shows up here.'),
    code(command),
    notes.map((note) => muted(note)),
    row(mayAdminister() && link(href('send', { from: node, operation }), 'Send it from here', 'button primary'), copyButton('Copy command', command)),
  ]);
}

/** Health lists only some of the blocked items, and its counts have them all. @param {Health} health */
export function problemCount({ problems, counts }) {
  const listed = problems.filter(({ id }) => id).length;
  return problems.length - listed + (listed < MAX_LISTED_BLOCKERS ? listed : Math.max(listed, total(counts, isBlocked)));
}

/** Where the blocked items are, the most first. @param {Count[]} counts */
function blockedByTarget(counts) {
  /** @type {Map<string, Count>} */
  const groups = new Map();
  for (const count of counts.filter(isBlocked)) {
    const key = `${count.kind} ${count.target}`;
    groups.set(key, { ...count, count: count.count + (groups.get(key)?.count ?? 0) });
  }
  const links = [...groups.values()].sort((one, other) => other.count - one.count).map(({ kind, target, count }) => {
    const list = href('messages', { kind, to: target, status: 'error,timeout,edited,hold' });
    return link(list, `${number(count)} ${target ? `to ${target}` : 'not yet routed'}`, 'button');
  });
  return row(links.slice(0, TARGETS_SHOWN), links.length > TARGETS_SHOWN && link(href('nodes', { q: 'blocked' }), 'All nodes with blocked items'));
}

/** @param {Health} health */
function attention(health) {
  const { problems, notices, counts } = health;
  const [count, isCalm] = [problemCount(health), !notices.length && !total(counts, isBlocked)];
  const isCut = count > problems.length;
  const extent = h('span', { class: 'muted' }, isCut ? `The oldest and the newest of ${number(count)}` : 'Oldest first');
  return [
    problems.length > 0 && card('Needs a person', [isCut && blockedByTarget(counts), findingList(problems)], extent),
    !problems.length && notice(isCalm ? 'good' : 'info', h('strong', {}, isCalm ? 'Nothing needs a person.' : 'Nothing needs a person yet.'), isCalm && ' Nothing has failed, and nothing is paused.'),
    notices.length > 0 && card('Paused or failing', findingList(notices, { isNotice: true })),
  ];
}

/** @param {Count[]} counts */
function countsByStatus(counts) {
  /** @type {Column<Kind>[]} */
  const columns = entries(STATUSES).map(([status, label]) => [
    label,
    (kind) => countLink(total(counts, (count) => count.kind === kind && count.status === status), status, { kind }),
    'number',
  ]);
  const kinds = entries(KINDS).map(([kind]) => kind);
  return card('Asynchronous services', table(kinds, [['Queue level', (kind) => link(href('messages', { kind }), KINDS[kind].many)], ...columns]));
}

/** The journal starts empty at a restart, and the counts know only the live tables. */
async function hasHistory() {
  if (!hasStore()) return false;
  const [{ items }, { calls }] = await Promise.all([get('messages', { kind: 'instance', archived: true, limit: 1 }), get('calls', { limit: 1 })]);
  return items.length + calls.length > 0;
}

async function load() {
  const [health, refusals, any] = await Promise.all([
    get('health'),
    get('requests', { outcome: 'refused', limit: REFUSALS_SHOWN, max_body: 0 }),
    get('requests', { limit: 0, max_body: 0 }),
  ]);
  const isEmpty = health.ok && !health.notices.length && !any.total && !any.evicted && !health.counts.length && !(await hasHistory());
  return { health, refusals: refusals.requests.toReversed(), catalog: isEmpty && (await get('catalog', { limit: TRANSACTIONS_SEARCHED })) };
}

/** @type {View} */
export function overview({ signal }) {
  return live(signal, load, ({ health, refusals, catalog }) => [
    catalog ? firstMessage(catalog) : attention(health),
    charts(),
    hasStore() && !health.store_away && countsByStatus(health.counts),
    refusals.length > 0 && card('Latest refusals', requestTable(refusals), link(href('requests', { outcome: 'refused' }), 'All refusals')),
  ]);
}
