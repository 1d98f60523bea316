// Shows a body as text, indented, or as the tables of a rowset.

import { fill, h } from './dom.js';
import { bytes, counted } from './format.js';
import { button, card, code, muted, notice, row, table } from './widgets.js';
import { indented, rowsetRecords } from './xml.js';

const MAX_RECORDS = 30;
const MAX_ROWS = 200;
const MAX_FIELDS = 200;

/** @param {string} title */
export const hiddenBody = (title) => card(title, muted('A read-only token sees no bodies.'));

/** @param {[string, RowsetRow[]]} record @param {boolean} isStart Only the start of the body is at hand. */
function recordTable([name, rows], isStart) {
  const shown = rows.slice(0, MAX_ROWS);
  const names = [...new Set(shown.flatMap(({ fields }) => [...fields.keys()]))];
  /** @type {Column<RowsetRow>[]} */
  const columns = names.slice(0, MAX_FIELDS).map((field) => [
    field,
    ({ fields }) => h(fields.get(field)?.isChanged ? 'mark' : 'span', {}, fields.get(field)?.value),
  ]);
  const isCut = shown.length < rows.length || columns.length < names.length;
  const extent = `${counted(rows.length, 'row')}${isStart ? ' in the part that is shown' : ''}${isCut ? `; only the first ${MAX_ROWS} rows and ${MAX_FIELDS} fields are shown` : ''}`;
  return [
    h('h3', {}, name, ' ', h('span', { class: 'muted' }, extent)),
    table(shown, [['Transaction', ({ transaction }) => transaction, 'fit'], ...columns], { isWide: true }),
  ];
}

/** @param {string} text @param {boolean} isStart @returns {[string, () => Child][]} */
function readings(text, isStart) {
  /** @type {[string, () => Child][]} */
  const all = [['Text', () => (text ? code(text) : muted('Empty.'))]];
  if (!text.trimStart().startsWith('<')) return all;
  all.push(['Indented', () => code(indented(text))]);
  const records = [...rowsetRecords(text)];
  const legend = `Marked fields have IsChanged="Y".${records.length > MAX_RECORDS ? ` Only the first ${MAX_RECORDS} records are shown.` : ''}`;
  if (records.length) all.push(['Table', () => [records.slice(0, MAX_RECORDS).map((record) => recordTable(record, isStart)), muted(legend)]]);
  return all;
}

/** @param {string} title @param {Partial<Payload> & {text: string}} body @param {{tools?: Child, above?: Child, isIndented?: boolean}} options */
export function bodyCard(title, { text, size, truncated, content_type }, { tools, above, isIndented } = {}) {
  const view = h('div', { class: 'stack' });
  const all = readings(text, Boolean(truncated));
  const switches = all.map(([label], index) => button(label, () => show(index)));
  /** @param {number} chosen */
  const show = (chosen) => {
    switches.forEach((each, index) => (each.ariaPressed = String(index === chosen)));
    fill(view, all[chosen][1]());
  };
  show(isIndented && all.length > 1 ? 1 : 0);
  const about = [content_type, size !== undefined && bytes(size)].filter(Boolean).join(' · ');
  const cut = truncated && notice('info', `Only the start of this ${size === undefined ? '' : `${bytes(size)} `}body is shown.`);
  const switcher = all.length > 1 && h('div', { class: 'switch', role: 'group', 'aria-label': 'Show as' }, switches);
  return card(title, [above, cut, view], row(h('span', { class: 'muted' }, about), switcher, tools));
}
