// Fields and filters. A filter lives in the URL, so every list can be linked to.

import { h } from './dom.js';
import { reshow } from './live.js';
import { busyWith, href, link, row } from './widgets.js';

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
    const target = href(path, { ...kept, ...Object.fromEntries(trimmed) });
    if (location.hash === target) reshow();
    else location.hash = target;
  };
  return form('fields', go, fields, row(submit(label), link(href(path, kept), 'Clear', 'button')));
}

/** @param {Values} query @param {Attributes} since */
export function periodFields(query, since = {}) {
  const title = 'A span before now such as 2h, or your local time such as 2026-03-25 or 2026-03-25 14:00';
  return [field('Since', 'since', query, { placeholder: '2h, or a time', title, ...since }), field('Until', 'until', query, { title })];
}

/** The API reads a time with no zone as UTC, and the page shows local times. @param {string | undefined} text */
function inUtc(text) {
  const [, day, clock = '00:00'] = text?.match(/^(\d{4}-\d\d-\d\d)(?:[T ]+(\d\d(?::\d\d){0,2}(?:\.\d+)?))?$/i) ?? [];
  const time = day && new Date(`${day}T${clock.length === 2 ? `${clock}:00` : clock}`);
  return time && !Number.isNaN(time.getTime()) ? time.toISOString() : text;
}

/** What `periodFields` hold, for the API. @param {Values} query */
export const periodOf = ({ since, until }) => ({ since: inUtc(since), until: inUtc(until) });

/** Offers `values` to the fields whose `list` is `id`. @param {string} id @param {string[]} values */
export const suggestions = (id, values) => h('datalist', { id }, [...new Set(values)].map((value) => h('option', { value })));
