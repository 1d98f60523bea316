// A contract's stored body beside what its routings make of it.

import { NO_TIMEOUT, PREVIEW_BYTES, lookUp } from './api.js';
import { bodyCard } from './body.js';
import { h } from './dom.js';
import { card, facts, failure, muted, notice } from './widgets.js';

/** @param {PreviewedRequest} request @param {number} index */
function requestCard({ address, headers, body }, index) {
  const title = `Request ${index + 1}`;
  const details = facts({ To: address, ...Object.fromEntries(headers) });
  return bodyCard(title, body, { above: (address !== null || headers.length > 0) && details });
}

/** @param {Preview} preview */
function sent({ requests, truncated, filtered, error }) {
  const about = card('What is sent', [
    muted("As today's config makes it from the stored body."),
    filtered && notice('info', filtered),
    error && notice('bad', error),
    truncated && notice('info', `Only the first ${requests.length} requests are shown.`),
  ]);
  return [about, requests.map(requestCard)];
}

/**
 * `original` at once, since a step may take long. What is sent joins it, unless that is the same.
 * @param {string} id @param {Child} original
 */
export function besideWhatIsSent(id, original) {
  const view = h('div', { class: 'pair' }, h('div', { class: 'stack side' }, original));
  /** @param {Child} other */
  const add = (other) => view.append(h('div', { class: 'stack side' }, other));
  lookUp('messages/{id}/preview', id, { max_body: PREVIEW_BYTES }, NO_TIMEOUT).then(
    (preview) => preview.has_rules && add(sent(preview)),
    (error) => add(failure(error)),
  );
  return view;
}
