// The definitions, and which transaction a request would resolve to.

import { PAGE_SIZE, get } from './api.js';
import { h } from './dom.js';
import { TYPES, capitalized, counted, versioned } from './format.js';
import { choice, field, pager, queryForm } from './forms.js';
import { badge, card, failure, notice, table } from './widgets.js';

/** @type {[string, (transaction: Transaction) => Child][]} */
const TRANSACTION_COLUMNS = [
  ['Node', ({ node }) => (node === '*' ? 'Any node' : node)],
  ['Service operation', versioned],
  ['Type', ({ type }) => `${type} · ${TYPES[type]}`],
  ['External name', ({ external_name }) => external_name],
  ['Effective', ({ effective }) => effective],
];

/** The transaction that was chosen, and why each other one was not. @param {{transaction: Transaction | null, candidates: Candidate[]}} resolved */
export function resolution({ transaction, candidates }) {
  const rows = transaction ? [{ transaction, objection: null }, ...candidates.filter(({ objection }) => objection)] : candidates;
  /** @type {Column<Candidate>[]} */
  const columns = TRANSACTION_COLUMNS.map(([title, cell]) => [title, (candidate) => cell(candidate.transaction)]);
  /** @param {Candidate} candidate */
  const verdict = ({ objection }) => (objection ? capitalized(objection) : badge('good', transaction ? 'Chosen' : 'Fits'));
  return table(rows, [...columns, ['Verdict', verdict, 'prose']], { empty: 'No transaction comes close.' });
}

/** @param {Query} question */
async function answer(question) {
  const resolved = await get('resolve', question);
  const { transaction, targets, reason, explanation } = resolved;
  const onward = targets.length ? ` It goes on to ${targets.join(', ')}.` : '';
  const verdict = transaction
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

/** @param {Route} route */
export async function catalog(route) {
  const { node, operation, type, version, search = '' } = route.query;
  const [question, offset] = [{ node, operation, type, version }, Number(route.query.offset ?? 0)];
  const { transactions, operations, total } = await get('catalog', { search, offset, limit: PAGE_SIZE });
  const fields = [
    field('Node', 'node', question, { placeholder: 'ANONYMOUS' }),
    field('Name', 'operation', question, { required: true, placeholder: 'Operation or external name' }),
    choice('Type', 'type', question, { '': 'Not given', async: 'Asynchronous', sync: 'Synchronous' }),
    field('Version', 'version', question),
  ];
  /** @type {Column<Transaction>[]} */
  const columns = [
    ...TRANSACTION_COLUMNS,
    ['Status', ({ active }) => (active ? badge('good', 'Active') : badge('plain', 'Inactive'))],
    ['Log', ({ log }) => capitalized(log)],
  ];
  const defined = operations.filter(({ name }) => transactions.some((transaction) => transaction.operation === name));
  return [
    card('Which transaction would it resolve to?', [queryForm('catalog', { search }, fields, 'Resolve'), operation && (await answer(question).catch(failure))]),
    card('Transactions', [
      queryForm('catalog', question, field('Node or operation', 'search', { search })),
      table(transactions, columns, { empty: 'No transaction matches.' }),
      pager(route, 'offset', offset + PAGE_SIZE < total ? offset + PAGE_SIZE : null, `${transactions.length} of ${counted(total, 'transaction')}.`),
    ]),
    defined.length > 0 && card('Their service operations', operationTable(defined)),
  ];
}
