// The records behind the gateway, as one space sees them.

import { PAGE_SIZE, get, lookUp, mayAct } from './api.js';
import { number } from './format.js';
import { browse, numberedPager, offsetOf, pager, textFilter } from './lists.js';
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
    ['Record', ({ name }) => (mayAct() ? link(href(`records/${name}`), name) : name), 'name', ({ name }) => name],
    ['Parent', ({ parent }) => parent],
    ['Keys', ({ keys }) => keys.join(', '), 'name'],
    ['Fields', ({ fields }) => number(fields.length), 'number'],
    ['Rows', ({ count }) => number(count), 'number', ({ count }) => count],
  ];
  const empty = 'The config has no records. Add a [[record]], or start psigw with --data.';
  const list = live(route.signal, load, ([{ records: all, written }, { spaces }]) => [
    spaceTabs('records', spaces),
    browse(route, all, columns, { noun: 'record', empty, key: ({ name }) => name, text: ({ name }) => name }),
    all.length > 0 && origin(written),
  ]);
  return card('Records', [textFilter(route, 'Name'), list]);
}

/** @param {Route} route */
export async function record(route) {
  const name = decodeURIComponent(route.id).toUpperCase();
  const offset = offsetOf(route);
  const load = () => Promise.all([get('records'), get('spaces'), lookUp('records/{id}', name, { search: route.query.q, offset, limit: PAGE_SIZE })]);
  const list = live(route.signal, load, ([{ records: all, written }, { spaces }, { rows }]) => {
    const summary = all.find((each) => each.name === name);
    if (!summary) return notice('warn', 'The config no longer has this record.');

    /** @type {Column<RecordRow>[]} */
    const columns = summary.fields.map((field) => [field.name, (row) => String(row[field.name]), field.type === 'NUMBER' ? 'number' : 'name']);
    return [
      spaceTabs(route.path, spaces),
      table(rows, columns, { empty: summary.count ? 'No row matches.' : 'It has no rows.', isWide: true }),
      origin(written),
      route.query.q
        ? pager(route, { shown: rows.length, next: rows.length < PAGE_SIZE ? null : offset + PAGE_SIZE, noun: 'row' })
        : numberedPager(route, rows.length, summary.count, 'row'),
    ];
  });
  return card(name, [textFilter(route, 'Any value'), list]);
}
