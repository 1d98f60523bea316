// Sends one node again what it was sent in a period.

import { get, post, postAsActor, withoutBlanks } from './api.js';
import { fill, h } from './dom.js';
import { counted, countsInWords } from './format.js';
import { choice, field, form, periodFields, periodOf, submit, suggestions } from './forms.js';
import { card, confirmed, failure, href, link, muted, notice, row } from './widgets.js';

const MAX_SUGGESTIONS = 500;

/** @param {Record<string, string>} values */
async function countAndReplay({ node, operation, since, until }) {
  const period = { since: since.trim(), until: until.trim() };
  const planned = await post('replay', withoutBlanks({ node, operation: operation.trim(), ...periodOf(period), dry_run: true }));
  if (!planned.count) return notice('warn', `Nothing that matches was delivered to ${node} in that period.`);

  const details = [
    `They were delivered since ${period.since}${period.until && `, until ${period.until}`}: ${countsInWords(planned.operations, 'of')}.`,
    'They go in their first order, under new ids. No other node gets them.',
  ];
  if (!(await confirmed(`Send ${counted(planned.count, 'message')} to ${node} again?`, 'Yes, replay', { details, warnings: planned.warnings }))) return null;

  const { count } = await postAsActor('replay', { plan: planned.plan });
  const contracts = link(href('messages', { kind: 'publication', to: node }), 'Follow their delivery');
  return notice('good', h('strong', {}, `${counted(count, 'message')} queued for ${node}. `), contracts);
}

/** @param {Route} route */
export async function replay({ query }) {
  const { nodes, transactions } = await get('catalog', { limit: MAX_SUGGESTIONS });
  const targets = nodes.filter(({ targets: addresses }) => addresses.length).map(({ name }) => [name, name]);
  if (!targets.length) return notice('info', 'No node has a url or a folder, so there is none to replay to.');

  const outcome = h('div', { class: 'stack', 'aria-live': 'polite' });
  /** @param {Record<string, string>} values */
  const run = async (values) => {
    fill(outcome);
    fill(outcome, await countAndReplay(values).catch(failure));
  };
  const fields = [
    choice('Node', 'node', query, Object.fromEntries(targets)),
    field('Service operation', 'operation', query, { list: 'operations', placeholder: 'All' }),
    periodFields(query, { required: true }),
    row(submit('Count and replay')),
    suggestions('operations', transactions.filter(({ type }) => type === 'OA').map(({ operation }) => operation)),
  ];
  const about = muted('For a system that has lost data, such as one restored from a backup. The archive is included. You see the count before anything is sent.');
  return [card('What to send again', [about, form('fields', run, fields)]), outcome];
}
