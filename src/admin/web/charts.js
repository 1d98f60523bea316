// Live charts. The gateway keeps only counters, so the history is what this page has seen since it opened.

import { get, hasStore } from './api.js';
import { h, svg } from './dom.js';
import { duration, number } from './format.js';
import { POLL_MS, nextTurn } from './live.js';

const WINDOW_MS = 120_000;
const [WIDTH, HEIGHT] = [300, 80];

/** @typedef {{at: number, traffic: number, refusals: number, latency: number, backlog: number}} Sample */

/** @type {Sample[]} */
let samples = [];
/** @type {Stats | undefined} */
let latest;

/** @param {Stats} stats */
const refusalsOf = (stats) => Object.values(stats.refused).reduce((sum, count) => sum + count, 0);

/** The 95th percentile in milliseconds, interpolated within its bucket. @param {Stats} before @param {Stats} after */
function latencyBetween(before, after) {
  const counts = after.durations.map(({ count }, index) => count - before.durations[index].count);
  const rank = 0.95 * (counts.at(-1) ?? 0);
  if (rank <= 0) return 0;
  const index = counts.findIndex((count) => count >= rank);
  const [low, below] = [after.durations[index - 1]?.seconds ?? 0, counts[index - 1] ?? 0];
  const high = after.durations[index].seconds ?? low;
  return 1000 * (low + ((high - low) * (rank - below)) / (counts[index] - below));
}

/** @param {Stats} stats */
function record(stats) {
  const [before, at] = [latest ?? stats, Date.parse(stats.at)];
  const elapsed = at - Date.parse(before.at);
  // A rate over a moment would be a spike.
  if (latest && elapsed < POLL_MS / 2) return;
  /** Counters fall when the gateway restarts. @param {number} growth */
  const perSecond = (growth) => (elapsed ? (1000 * Math.max(0, growth)) / elapsed : 0);
  const refusals = perSecond(refusalsOf(stats) - refusalsOf(before));
  const traffic = perSecond(stats.accepted - before.accepted) + refusals;
  const sample = { at, traffic, refusals, latency: latencyBetween(before, stats), backlog: stats.backlog ?? 0 };
  samples = [...samples.filter((old) => old.at >= at - WINDOW_MS), sample];
  latest = stats;
}

/** Samples for as long as the page is open, whichever view is shown. */
export async function keepSampling() {
  for (;;) {
    // A failure leaves a gap, and the view says why.
    await get('stats').then(record, () => {});
    await nextTurn();
  }
}

/** @param {string} title @param {Exclude<keyof Sample, 'at'>} measure @param {(value: number) => string} written @param {string} note */
function chart(title, measure, written, note) {
  const last = samples.at(-1);
  const peak = Math.max(0, ...samples.map((sample) => sample[measure]));
  /** @param {Sample} sample */
  const x = ({ at }) => (WIDTH * (1 - ((last?.at ?? at) - at) / WINDOW_MS)).toFixed(1);
  const points = samples.map((sample) => `${x(sample)},${(HEIGHT * (1 - sample[measure] / (1.1 * peak || 1))).toFixed(1)}`).join(' ');
  const plot = svg(
    'svg',
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
    svg('path', { class: 'grid', d: `M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}M0 ${HEIGHT}H${WIDTH}` }),
    last && [svg('polygon', { points: `${x(samples[0])},${HEIGHT} ${points} ${WIDTH},${HEIGHT}` }), svg('polyline', { points })],
  );
  const isKnown = last && (measure !== 'backlog' || latest?.backlog !== null || !hasStore());
  const caption = h('figcaption', {}, h('h2', {}, title), h('strong', {}, isKnown ? written(last?.[measure] ?? 0) : 'Not known'), h('span', { class: 'muted' }, note));
  const axis = h('div', { class: 'axis muted' }, h('span', {}, 'Last 2 minutes'), h('span', {}, `Peak ${written(peak)}`));
  return h('figure', { class: `card chart ${measure}` }, caption, plot, axis);
}

export function charts() {
  /** @param {number} value */
  const rate = (value) => `${number(value)}/s`;
  const refused = latest ? refusalsOf(latest) : 0;
  return h(
    'div',
    { class: 'charts', 'data-key': 'charts' },
    chart('Traffic', 'traffic', rate, `${number((latest?.accepted ?? 0) + refused)} since the start`),
    chart('Refusals', 'refusals', rate, `${number(refused)} since the start`),
    chart('Latency', 'latency', duration, '95th percentile'),
    chart('Backlog', 'backlog', number, 'not yet finished'),
  );
}
