// The records behind the gateway, as one space sees them.

import { PAGE_SIZE, get, lookUp, mayAct } from './api.js';
import { counted, number } from './format.js';
import { pager } from './forms.js';
import { live } from './live.js';
import { card, href, link, muted, notice, table, tabs } from './widgets.js';

/** Links to the same view in each space, since a page shows the space in its own address. @param {string} path @param {string[]} names */
function spaceTabs(path, names) {
  const [, root, current = ''] = location.pathname.match(/^(.*?)(?:\/s\/([^/]+))?\/[^/]*$/) ?? [];
  /** @type {[string, string, boolean][]} */
  const choices = ['', ...names].map((name) => [name || 'No space', `${root}${name && `/s/${name}`}/${href(path)}`, name === current]);
  return names.length > 0 && tabs('Spaces', choices);
}

/** @param {boolean} written */
const origin = (written) => muted(written ? 'This space has written, so it has rows of its own until it is reset.' : 'This space sees the rows of the files.');

/** @param {Route} route */
export async function records(route) {
  const load = () => Promise.all([get('records'), get('spaces')]);
  /** @type {Column<RecordSummary>[]} */
  const columns = [
    ['Record', ({ name }) => (mayAct() ? link(href(`records/${name}`), name) : name), 'name'],
    ['Parent', ({ parent }) => parent],
    ['Keys', ({ keys }) => keys.join(', '), 'name'],
    ['Fields', ({ fields }) => number(fields.length), 'number'],
    ['Rows', ({ count }) => number(count), 'number'],
  ];
  const empty = 'The config has no records. Add a [[record]], or start psigw with --data.';
  const list = live(route.signal, load, ([{ records: all, written }, { spaces }]) => [
    spaceTabs('records', spaces),
    table(all, columns, { empty, key: ({ name }) => name }),
    all.length > 0 && origin(written),
  ]);
  return card('Records', list);
}

/** @param {Route} route */
export async function record(route) {
  const name = decodeURIComponent(route.id).toUpperCase();
  const offset = Number(route.query.offset ?? 0);
  const load = () => Promise.all([get('records'), get('spaces'), lookUp('records/{id}', name, { offset, limit: PAGE_SIZE })]);
  const list = live(route.signal, load, ([{ records: all, written }, { spaces }, { rows }]) => {
    const summary = all.find((each) => each.name === name);
    if (!summary) return notice('warn', 'The config no longer has this record.');

    /** @type {Column<RecordRow>[]} */
    const columns = summary.fields.map((field) => [field.name, (row) => String(row[field.name]), field.type === 'NUMBER' ? 'number' : 'name']);
    const next = offset + PAGE_SIZE < summary.count ? offset + PAGE_SIZE : null;
    return [
      spaceTabs(route.path, spaces),
      table(rows, columns, { empty: 'It has no rows.' }),
      origin(written),
      pager(route, 'offset', next, `${rows.length} of ${counted(summary.count, 'row')}, by ${summary.keys.join(', ')}.`),
    ];
  });
  return card(name, list);
}
