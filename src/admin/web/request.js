// One request: what it said of itself, what it resolved to, and what it was told.

import { PREVIEW_BYTES, hasStore, lookUp, mayAct } from './api.js';
import { bodyCard, hiddenBody } from './body.js';
import { resolution } from './catalog.js';
import { curlOf } from './curl.js';
import { h } from './dom.js';
import { CONNECTORS, TYPES, capitalized, duration, versioned } from './format.js';
import { nextTurn, reshow } from './live.js';
import { outcomeBadge } from './requests.js';
import { button, card, code, copyButton, facts, href, link, muted, notice, save, table, time } from './widgets.js';

/** @type {Record<string, string>} */
const SOURCES = {
  wrapper: 'IBRequest or IBInfo wrapper',
  token: 'WS-Security token',
  action: 'SOAPAction',
  header: 'HTTP header',
  query: 'Query string',
  form: 'Form field',
  path: 'URL path',
};

/** @param {RequestDetail} request */
function summary(request) {
  const { transaction_id: id, type, reason, duration_ms } = request;
  const isStored = hasStore() && !reason && type?.endsWith('A');
  return facts({
    Outcome: outcomeBadge(request),
    Node: request.node,
    'Service operation': versioned(request),
    Type: type && TYPES[type],
    Received: time(request.at),
    Connector: CONNECTORS[request.connector],
    Peer: request.peer,
    'HTTP status': request.http_status,
    Took: duration_ms !== null && duration(duration_ms),
    'Broken on purpose': request.break,
    Segments: request.segments > 1 && request.segments,
    'External message ID': request.external_message_id,
    'Transaction ID': isStored ? link(href(`messages/${id}`), id, 'mono') : h('span', { class: 'mono' }, id),
  });
}

/** @param {RequestDetail} request */
function bodies(request) {
  const { body, body_size, body_truncated, segments, sent, wire, wire_size, reply } = request;
  if (body === null) return hiddenBody('Body');

  const isUnread = !segments && (sent !== null || wire_size > 0 || request.reason === 'too-large');
  const isCutWhenRefused = body_truncated && request.reason !== null;
  const joined = segments > 1 && notice('info', `Its ${segments} segments are shown one after another.`);
  const title = sent === null ? 'Body' : 'Body as decoded';
  return [
    wire !== null && bodyCard('HTTP body', { text: wire, size: wire_size, truncated: request.wire_truncated }),
    sent !== null && bodyCard('Body as sent', { text: sent, truncated: request.sent_truncated }),
    isUnread
      ? card(title, muted(request.reason ? 'The request was refused before a message could be read from it.' : 'It holds no message.'))
      : bodyCard(title, { text: body, size: isCutWhenRefused ? undefined : body_size, truncated: body_truncated }, { above: joined }),
    reply !== null && bodyCard('Reply', { text: reply, truncated: request.reply_truncated }),
  ];
}

/** @param {RequestDetail} request */
async function sendAgain(request) {
  if (!mayAct()) return hiddenBody('Send it again');
  const { text, notes, file } = curlOf(request, await lookUp('requests/{id}/resend', String(request.number)));
  const tools = [file && button('Download the body', () => save(file.name, file.blob)), copyButton('Copy as curl', text)];
  return card('Send it again', [code(text), notes.map((note) => notice('info', note))], tools);
}

/** Draws the view again once the request has its answer. @param {string} id @param {AbortSignal} signal */
async function followUntilAnswered(id, signal) {
  for (let isPending = true; isPending && !signal.aborted; ) {
    await nextTurn();
    isPending = await lookUp('requests/{id}', id, { max_body: 0 }).then(({ pending }) => pending, ({ status }) => status === 0);
  }
  if (!signal.aborted) reshow();
}

/** @param {Route} route */
export async function request({ id, signal }) {
  const shown = await lookUp('requests/{id}', id, { max_body: PREVIEW_BYTES });
  if (shown.pending) followUntilAnswered(id, signal);

  const credentials = table(
    shown.credentials,
    [['Name', ({ name }) => name], ['Value', ({ value }) => value, 'name mono'], ['Came from', ({ source }) => SOURCES[source] ?? source]],
    { empty: 'The request carried no credentials.' },
  );
  const lint = table(shown.lint, [['Rule', ({ rule }) => rule, 'fit'], ['Warning', ({ explanation }) => explanation, 'prose']], { empty: 'No warnings.' });
  const head = [`${shown.method} ${shown.url}`, ...shown.headers.map((pair) => pair.join(': '))].join('\n');
  return [
    shown.explanation && notice('bad', h('strong', {}, 'Refused. '), capitalized(shown.explanation)),
    card(`Request #${shown.number}`, summary(shown)),
    h('div', { class: 'pair' }, card('Credentials', credentials), card('Lint', lint)),
    card(shown.transaction ? 'Transaction' : 'Near misses', resolution(shown)),
    bodies(shown),
    h('div', { class: 'pair' }, card('Headers', code(head)), await sendAgain(shown)),
  ];
}
