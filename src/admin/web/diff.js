// The difference between two bodies.

import { h } from './dom.js';
import { counted } from './format.js';
import { muted } from './widgets.js';

const CONTEXT = 2;
const CONTEXT_CHARS = 1000;
const MAX_LINES = 1000;
/** Past this many comparisons, the changed stretch is shown as replaced whole. */
const MAX_WORK = 4_000_000;

/** @typedef {{tag: 'div' | 'del' | 'ins', text: string}} Line */

/** XML often comes on one line, so adjacent tags count as lines too. @param {string} text */
const linesOf = (text) => text.split(/(?<=\n)|(?<=>)(?=<)/);

/** @param {Line['tag']} tag @param {string[]} texts @returns {Line[]} */
const tagged = (tag, texts) => texts.map((text) => ({ tag, text }));

/** By the longest common subsequence. @param {string[]} before @param {string[]} after */
function aligned(before, after) {
  if (before.length * after.length > MAX_WORK) return [...tagged('del', before), ...tagged('ins', after)];
  const width = after.length + 1;
  const common = new Uint16Array((before.length + 1) * width);
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] = before[i] === after[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  let [i, j] = [0, 0];
  while (i < before.length && j < after.length) {
    if (before[i] === after[j]) {
      lines.push({ tag: 'div', text: before[i++] });
      j++;
    } else if (common[(i + 1) * width + j] >= common[i * width + j + 1]) {
      lines.push({ tag: 'del', text: before[i++] });
    } else {
      lines.push({ tag: 'ins', text: after[j++] });
    }
  }
  return [...lines, ...tagged('del', before.slice(i)), ...tagged('ins', after.slice(j))];
}

/** @param {string[]} before @param {string[]} after */
function compared(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const middle = aligned(before.slice(start, before.length - end), after.slice(start, after.length - end));
  return [...tagged('div', before.slice(0, start)), ...middle, ...tagged('div', before.slice(before.length - end))];
}

/** Both texts without most of what they begin and end with alike, which spares the work on a large body. @param {string} before @param {string} after */
function nearTheChange(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before.charCodeAt(start) === after.charCodeAt(start)) start++;
  while (start + end < shorter && before.charCodeAt(before.length - 1 - end) === after.charCodeAt(after.length - 1 - end)) end++;

  const [from, to] = [Math.max(0, start - CONTEXT_CHARS), Math.max(0, end - CONTEXT_CHARS)];
  return [before, after].map((text) => `${from ? '⋯' : ''}${text.slice(from, text.length - to)}${to ? '⋯' : ''}`);
}

/** @param {string} before @param {string} after */
export function difference(before, after) {
  if (before === after) return muted('Nothing is changed.');
  const [old, fresh] = nearTheChange(before, after).map(linesOf);
  const lines = compared(old, fresh);
  const isNearChange = lines.map((_, at) => lines.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).some(({ tag }) => tag !== 'div'));
  const shown = lines.flatMap((line, at) => {
    if (isNearChange[at]) return [line];
    return at === 0 || isNearChange[at - 1] ? tagged('div', ['⋯']) : [];
  });
  return [
    h('pre', { class: 'diff', tabindex: 0 }, shown.slice(0, MAX_LINES).map(({ tag, text }) => h(tag, {}, text))),
    shown.length > MAX_LINES && muted(`The difference goes on for ${counted(shown.length - MAX_LINES, 'more line')}.`),
  ];
}
