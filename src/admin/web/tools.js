// Sends a test message, and decodes what was pasted.

import { PREVIEW_BYTES, get, post, withoutBlanks } from './api.js';
import { bodyCard } from './body.js';
import { fill, h } from './dom.js';
import { CONNECTORS, capitalized } from './format.js';
import { checkbox, choice, field, form, labelled, submit, suggestions, textArea } from './forms.js';
import { card, failure, href, link, muted, notice, row } from './widgets.js';

const SAMPLE = '<?xml version="1.0"?>\n<HELLO>\n  <EMPLID>KU0007</EMPLID>\n</HELLO>';
const MAX_BODIES = 50;
const MAX_SUGGESTIONS = 500;

/** A form, with the outcome of its last use below it. @param {string} title @param {(values: Record<string, string>) => Promise<Child>} run @param {Child[]} fields */
function tool(title, run, ...fields) {
  const outcome = h('div', { class: 'stack', 'aria-live': 'polite' });
  /** @param {Record<string, string>} values */
  const work = async (values) => {
    fill(outcome, muted('Waiting for the answer…'));
    fill(outcome, await run(values).catch(failure));
  };
  return [card(title, form('stack', work, fields)), outcome];
}

/** A choice of connector, and the fields for the sending node, which a REST request cannot name. @param {Values} query */
function senderFields(query) {
  const connector = choice('Connector', 'connector', {}, CONNECTORS);
  const node = [field('From node', 'from', query, { list: 'nodes' }), field('Node password', 'password', {}, { type: 'password' })];
  const note = h('div', { class: 'stack' });
  connector.onchange = () => {
    const isRest = connector.querySelector('select')?.value === 'rest';
    for (const label of node) label.querySelector('input')?.toggleAttribute('disabled', isRest);
    fill(note, isRest && notice('info', 'A REST request names no sending node, so the node and its password are left out. It signs in as a user, or comes from ANONYMOUS.'));
  };
  return { fields: [connector, node], note };
}

/** @param {Record<string, string>} values */
async function sendMessage({ compress, ...values }) {
  const { ok, http_status: status, reason, explanation, reply } = await post('send', { ...withoutBlanks(values), compress: Boolean(compress) });
  const verdict = ok ? `Accepted, with HTTP ${status}. ` : `${reason ? `Refused as ${reason}` : 'Failed'}. `;
  return [
    notice(ok ? 'good' : 'bad', h('strong', {}, verdict), explanation && `${capitalized(explanation)} `, link(href('requests'), 'See it under Requests')),
    reply && bodyCard('Reply', { text: reply.slice(0, PREVIEW_BYTES), size: reply.length, truncated: reply.length > PREVIEW_BYTES }),
  ];
}

/** @param {Route} route */
export async function send({ query }) {
  const { nodes, transactions } = await get('catalog', { limit: MAX_SUGGESTIONS });
  const sender = senderFields(query);
  return tool(
    'Test message',
    sendMessage,
    muted("It takes the same way as a sender's request, and is delivered like one."),
    h(
      'div',
      { class: 'fields' },
      sender.fields,
      field('Service operation', 'operation', query, { list: 'operations' }),
      choice('Type', 'type', {}, { '': 'Not given', async: 'Asynchronous', sync: 'Synchronous', ping: 'Ping' }),
    ),
    sender.note,
    h(
      'details',
      {},
      h('summary', {}, 'Destination, user and REST'),
      h(
        'div',
        { class: 'fields' },
        field('To node', 'to', {}, { list: 'nodes' }),
        field('User', 'user'),
        field('User password', 'user_password', {}, { type: 'password' }),
        field('REST method', 'method'),
        field('REST path', 'path'),
      ),
    ),
    labelled('Body', textArea('body', {}, SAMPLE)),
    row(submit('Send'), checkbox('Compress the body', 'compress')),
    suggestions('nodes', nodes.map(({ name }) => name)),
    suggestions('operations', transactions.filter(({ type }) => type.startsWith('I')).map(({ operation, version }) => `${operation}.${version}`)),
  );
}

/** @param {Record<string, string>} values */
async function decodeText({ text }) {
  const { bodies } = await post('decode', { text, max_body: PREVIEW_BYTES });
  if (!bodies.length) return notice('warn', 'No body was found in that text.');
  return [
    bodies.length > MAX_BODIES && notice('info', `The first ${MAX_BODIES} of ${bodies.length} bodies are shown. psigw decode prints them all.`),
    bodies.slice(0, MAX_BODIES).map((body, index) => {
      const title = bodies.length > 1 ? `Body ${index + 1} of ${bodies.length}` : 'Decoded body';
      return 'error' in body ? card(title, failure(body.error)) : bodyCard(title, body, { isIndented: body.text.trim().split('\n').length <= 2 });
    }),
  ];
}

/** @type {View} */
export const decode = () =>
  tool('Decoder', decodeText, labelled('BASE64, a gateway log or a MIME capture', textArea('text', { required: true })), row(submit('Decode')));
