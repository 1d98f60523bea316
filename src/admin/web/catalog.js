// The definitions, and which transaction a request would resolve to.

import { PAGE_SIZE, get } from './api.js';
import { h } from './dom.js';
import { TYPES, capitalized, versioned } from './format.js';
import { choice, field, queryForm } from './forms.js';
import { SORTED_THERE, numberedPager, offsetOf, sortingOf } from './lists.js';
import { live } from './live.js';
import { badge, card, notice, table } from './widgets.js';

/** What the API calls the columns that it can sort by. @type {Values} */
const ORDERS = { Node: 'node', 'Service operation': 'operation', Type: 'type' };

/** @type {[string, (transaction: Transaction) => Child][]} */
const TRANSACTION_COLUMNS = [
  ['Node', ({ node }) => (node === '*' ? 'Any node' : node)],
  ['Service operation', versioned],
  ['Type', ({ type }) => `${type} · ${TYPES[type]}`],
  ['External name', ({ external_name }) => external_name],
  ['Effective', ({ effective }) => effective],
];

/** The transaction that was chosen, and why each other one was not. @param {{transaction: Transaction | null, candidates: Candidate[], reason: string | null}} resolved */
export function resolution({ transaction, candidates, reason }) {
  const rows = transaction ? [{ transaction, objection: null }, ...candidates.filter(({ objection }) => objection)] : candidates;
  /** @type {Column<Candidate>[]} */
  const columns = TRANSACTION_COLUMNS.map(([title, cell]) => [title, (candidate) => cell(candidate.transaction)]);
  /** @param {Candidate} candidate */
  const verdict = ({ objection }) => (objection ? capitalized(objection) : badge(reason ? 'warn' : 'good', reason ? 'Chosen, and then refused' : 'Chosen'));
  return table(rows, [...columns, ['Verdict', verdict, 'prose']], { empty: 'No transaction comes close.' });
}

/** @param {Reads['resolve']} resolved */
function answer(resolved) {
  const { transaction, targets, reason, explanation } = resolved;
  const onward = targets.length ? ` It goes on to ${targets.join(', ')}.` : '';
  const verdict = transaction && !reason
    ? notice('good', h('strong', {}, `Resolves to ${versioned(transaction)}, ${TYPES[transaction.type].toLowerCase()}.`), onward)
    : notice('bad', h('strong', {}, `Refused as ${reason}. `), capitalized(explanation ?? ''));
  return [verdict, resolution(resolved)];
}

/** @param {Operation[]} operations */
const operationTable = (operations) =>
  table(operations, [
    ['Service operation', ({ name }) => name],
    ['Service', ({ service }) => service],
    ['Default version', ({ default_version }) => default_version],
    ['Queue', ({ queue }) => queue],
    ['Handlers', ({ handlers }) => handlers.map(({ name }) => name).join(', '), 'name'],
    ['REST', ({ rest }) => rest && `${rest.method} ${rest.templates.join(', ')}`, 'name mono'],
    ['Users', ({ users }) => users?.join(', ') ?? 'Anyone', 'name'],
  ]);

/** @type {View} */
export function catalog(route) {
  const { node, operation, type, version, search = '', sort } = route.query;
  const question = { node, operation, type, version };
  const sorting = sortingOf(route, '');
  const fields = [
    field('Node', 'node', question, { placeholder: 'ANONYMOUS' }),
    field('Name', 'operation', question, { required: true, placeholder: 'Operation or external name' }),
    choice('Type', 'type', question, { '': 'Not given', async: 'Asynchronous', sync: 'Synchronous' }),
    field('Version', 'version', question),
  ];
  /** @type {Column<Transaction>[]} */
  const columns = [
    ...TRANSACTION_COLUMNS.map(([title, cell]) => /** @type {Column<Transaction>} */ ([title, cell, '', ORDERS[title] && SORTED_THERE])),
    ['Status', ({ active }) => (active ? badge('good', 'Active') : badge('plain', 'Inactive'))],
    ['Log', ({ log }) => capitalized(log)],
  ];

  const load = () => get('catalog', { search, sort: ORDERS[sorting.by], descending: sorting.isDescending, offset: offsetOf(route), limit: PAGE_SIZE });
  const list = live(route.signal, load, ({ transactions, operations, total }) => {
    const defined = operations.filter(({ name }) => transactions.some((transaction) => transaction.operation === name));
    return [
      table(transactions, columns, { empty: 'No transaction matches.', sorting }),
      numberedPager(route, transactions.length, total, 'transaction'),
      defined.length > 0 && [h('h3', {}, 'Their service operations'), operationTable(defined)],
    ];
  });
  const resolved = operation && live(route.signal, () => get('resolve', question), answer);
  return [
    card('Which transaction would it resolve to?', [queryForm('catalog', { search, sort }, fields, 'Resolve'), resolved]),
    card('Transactions', [queryForm('catalog', { ...question, sort }, field('Node or operation', 'search', { search })), list]),
  ];
}
