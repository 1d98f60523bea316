// Fields, filters and paging. A filter lives in the URL, so every list can be linked to.

import { getCsv } from './api.js';
import { h } from './dom.js';
import { number } from './format.js';
import { busyWith, button, href, link, row, save } from './widgets.js';

const MAX_CSV_ROWS = 10_000;

/** @param {string} label @param {HTMLElement} control */
export const labelled = (label, control) => h('label', {}, h('span', {}, label), control);

/** @param {string} label @param {string} name @param {Values} values @param {Attributes} attributes */
export function field(label, name, values = {}, attributes = {}) {
  return labelled(label, h('input', { name, value: values[name], autocomplete: 'off', spellcheck: 'false', ...attributes }));
}

/** @param {string} label @param {string} name @param {Values} values @param {Record<string, string>} choices */
export function choice(label, name, values, choices) {
  const chosen = values[name];
  // A link may carry a value that the list does not offer.
  const all = Object.entries(chosen ? { ...choices, [chosen]: choices[chosen] ?? chosen } : choices);
  return labelled(label, h('select', { name }, all.map(([value, text]) => h('option', { value, selected: value === chosen }, text))));
}

/** @param {string} label @param {string} name @param {Values} values */
export function checkbox(label, name, values = {}) {
  return h('label', { class: 'check' }, h('input', { type: 'checkbox', name, value: 'true', checked: values[name] === 'true' }), label);
}

/** @param {string} name @param {Attributes} attributes @param {string} [text] */
export const textArea = (name, attributes, text) => h('textarea', { name, spellcheck: 'false', rows: 10, ...attributes }, text);

/** @param {string} label */
export const submit = (label) => h('button', { class: 'primary' }, label);

/** @param {string} style @param {(values: Record<string, string>) => unknown} work @param {Child[]} children */
export function form(style, work, ...children) {
  const element = h('form', { class: style }, children);
  element.onsubmit = (event) => {
    event.preventDefault();
    const values = [...new FormData(element)].map(([name, value]) => [name, String(value)]);
    busyWith(element, () => work(Object.fromEntries(values)));
  };
  return element;
}

/** A form whose values go into the URL, beside those `kept`. @param {string} path @param {Query} kept @param {Child} fields */
export function queryForm(path, kept, fields, label = 'Search') {
  /** @param {Record<string, string>} values */
  const go = (values) => {
    const trimmed = Object.entries(values).map(([name, value]) => [name, value.trim()]);
    location.hash = href(path, { ...kept, ...Object.fromEntries(trimmed) });
  };
  return form('fields', go, fields, row(submit(label), link(href(path, kept), 'Clear', 'button')));
}

/** @param {Values} query */
export const periodFields = (query) => [
  field('Since', 'since', query, { placeholder: '2h, or a date', title: 'A span before now, or a time in UTC such as 2026-03-25 or 2026-03-25T14:00' }),
  field('Until', 'until', query),
];

/** @param {string} path @param {Query} filter */
export function exportButton(path, filter) {
  const work = async () => save(`psigw-${path}.csv`, await getCsv(path, { ...filter, limit: MAX_CSV_ROWS }));
  return button('Export CSV', work, { title: `The newest ${number(MAX_CSV_ROWS)} rows that match` });
}

/** @param {Route} route @param {string} cursor The parameter that says where a page starts. @param {string | number | null} next @param {string} summary */
export function pager({ path, query }, cursor, next, summary) {
  return h(
    'footer',
    {},
    h('span', { class: 'muted' }, summary),
    row(
      query[cursor] && link(href(path, { ...query, [cursor]: null }), 'First page', 'button'),
      next !== null && link(href(path, { ...query, [cursor]: next }), 'Next page', 'button'),
    ),
  );
}
