// Words and numbers, as an administrator knows them.

/** In the order of a message's life. @type {Record<Status, string>} */
export const STATUSES = {
  new: 'New',
  started: 'Started',
  working: 'Working',
  done: 'Done',
  retry: 'Retry',
  error: 'Error',
  timeout: 'Timeout',
  edited: 'Edited',
  hold: 'Hold',
  cancelled: 'Cancelled',
};

/** @type {Record<Kind, {one: string, many: string, dispatcher: string, target: string}>} */
export const KINDS = {
  instance: { one: 'Operation instance', many: 'Operation instances', dispatcher: 'PSBRKDSP', target: '' },
  publication: { one: 'Publication contract', many: 'Publication contracts', dispatcher: 'PSPUBDSP', target: 'Subscribing node' },
  subscription: { one: 'Subscription contract', many: 'Subscription contracts', dispatcher: 'PSSUBDSP', target: 'Handler' },
};

/** @type {Record<string, string>} */
export const TYPES = { IA: 'Inbound async', IS: 'Inbound sync', OA: 'Outbound async', OS: 'Outbound sync' };

/** @type {Record<string, string>} */
export const CONNECTORS = { http: 'HTTP', peoplesoft: 'PeopleSoft', ps81: 'PeopleSoft 8.1', soap: 'SOAP', rest: 'REST' };

/** @template {string} K @template V @param {Record<K, V>} record */
export const entries = (record) => /** @type {[K, V][]} */ (Object.entries(record));

/** @param {number} value */
export const number = (value) => value.toLocaleString('en-US', { maximumFractionDigits: value < 100 ? 1 : 0 });

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return `${size} B`;
  return size < 1024 ** 2 ? `${number(size / 1024)} KiB` : `${number(size / 1024 ** 2)} MiB`;
}

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`);

/** In the browser's time zone. Swedish happens to write ISO order. @param {string} timestamp */
export const localTime = (timestamp) => new Date(timestamp).toLocaleString('sv-SE');

/** @param {{operation: string | null, version: string | null}} named */
export const versioned = ({ operation, version }) => [operation, version].filter(Boolean).join('.');

/** @param {Count[]} counts @param {(count: Count) => boolean} isMeant */
export const total = (counts, isMeant) => counts.filter(isMeant).reduce((sum, { count }) => sum + count, 0);

/** @param {Count} count */
export const isUnfinished = ({ status }) => !['done', 'cancelled'].includes(status);

/** It waits for a person. @param {Count} count */
export const isBlocked = ({ status }) => ['error', 'timeout', 'edited', 'hold'].includes(status);

/** Such as "3 to A, 500 to B". @param {Record<string, number>} counts @param {string} word */
export const countsInWords = (counts, word) => entries(counts).map(([name, count]) => `${number(count)} ${word} ${name}`).join(', ');
