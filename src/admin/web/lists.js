// What every list can do: be searched, sorted, paged and exported. All of that lives in the URL.

import { PAGE_SIZE, getCsv } from './api.js';
import { h } from './dom.js';
import { counted, number } from './format.js';
import { field, queryForm } from './forms.js';
import { button, href, link, row, save, table, toast } from './widgets.js';

const CSV_PAGE_ROWS = 5000;
/** Tells Excel that the file is UTF-8. */
const BOM = '\uFEFF';

/** In a column's place for its order: the gateway sorts by it. */
export const SORTED_THERE = () => 0;

/** Where each page after the first began, up to the one that is shown. @param {Route} route */
const cursorsOf = ({ query }) => query.pages?.split(',') ?? [];

/** Where the page that is shown begins. @param {Route} route */
export const cursorOf = (route) => cursorsOf(route).at(-1);

/** How many rows the pages before it have. @param {Route} route */
export const offsetOf = (route) => cursorsOf(route).length * PAGE_SIZE;

/** @param {Route} route @param {string} usual The title of the column that is sorted by at first, after a minus for descending. @returns {Sorting} */
export function sortingOf({ path, query }, usual) {
  const chosen = query.sort ?? usual;
  return {
    by: chosen.replace(/^-/, ''),
    isDescending: chosen.startsWith('-'),
    href: (title) => href(path, { ...query, pages: null, sort: chosen === title ? `-${title}` : title }),
  };
}

/** @param {Route} route @param {{shown: number, total?: Total, next: string | number | null, noun: string}} page */
export function pager(route, { shown, total, next, noun }) {
  const [cursors, offset] = [cursorsOf(route), offsetOf(route)];
  /** @param {(string | number)[]} pages @param {string} label */
  const step = (pages, label) => link(href(route.path, { ...route.query, pages: pages.join(',') }), label, 'button');
  const whole = total && ` of ${total.exact ? '' : 'at least '}${counted(total.count, noun)}`;
  const isLast = next === null || (total?.exact && !cursors.length && shown >= total.count);

  return h(
    'footer',
    {},
    h('span', { class: 'muted' }, shown > 0 && `${number(offset + 1)} to ${number(offset + shown)}${whole ?? ''}`),
    row(
      cursors.length > 1 && step([], 'First page'),
      cursors.length > 0 && step(cursors.slice(0, -1), 'Previous page'),
      !isLast && step([...cursors, next], 'Next page'),
    ),
  );
}

/** For a list that is paged by position. @param {Route} route @param {number} shown @param {number} count @param {string} noun */
export function numberedPager(route, shown, count, noun) {
  const end = offsetOf(route) + PAGE_SIZE;
  return pager(route, { shown, total: { count, exact: true }, next: end < count ? end : null, noun });
}

/** The form whose text `browse` looks for. @param {Route} route @param {string} label */
export const textFilter = ({ path, query }, label) => queryForm(path, { sort: query.sort }, field(label, 'q', query));

/**
 * Searches, sorts and pages a list that the page has whole. It is sorted by its first column at first.
 * @template R @param {Route} route @param {R[]} rows @param {Column<R>[]} columns
 * @param {{noun: string, key: (row: R) => string, text: (row: R) => string, empty?: string}} options
 */
export function browse(route, rows, columns, { noun, key, text, empty }) {
  const wanted = route.query.q?.toLowerCase() ?? '';
  const sorting = sortingOf(route, String(columns[0][0]));
  const order = columns.find(([title]) => title === sorting.by)?.[3] ?? key;
  /** @param {R} one @param {R} other */
  const compare = (one, other) => String(order(one)).localeCompare(String(order(other)), 'en', { numeric: true });

  const found = rows.filter((each) => text(each).toLowerCase().includes(wanted));
  found.sort((one, other) => (sorting.isDescending ? compare(other, one) : compare(one, other)));
  const page = found.slice(offsetOf(route), offsetOf(route) + PAGE_SIZE);
  return [table(page, columns, { key, sorting, empty: rows.length ? `No ${noun} matches.` : empty }), numberedPager(route, page.length, found.length, noun)];
}

/** Every row that matches. No cell holds a line break, and a row's first is its id. @param {string} path @param {Query} filter */
async function csvPages(path, filter) {
  const pages = [];
  for (let after, count = 0; ; ) {
    const [header, ...rows] = (await getCsv(path, { ...filter, after, limit: CSV_PAGE_ROWS })).trimEnd().split('\n');
    pages.push([...(after ? [] : [header]), ...rows].map((line) => `${line}\n`).join(''));
    count += rows.length;
    if (rows.length < CSV_PAGE_ROWS) return pages;
    toast(`Exporting: ${counted(count, 'row')} so far.`, 'info', 'export');
    after = rows.at(-1)?.split('"')[1];
  }
}

/** @param {string} path @param {Query} filter @param {boolean} isPaged If not, the gateway gives all rows at once. */
export function exportButton(path, filter, isPaged = true) {
  return button('Export CSV', async () => {
    const pages = isPaged ? await csvPages(path, filter) : [await getCsv(path, filter)];
    const rows = pages.reduce((sum, page) => sum + page.split('\n').length - 1, -1);
    save(`psigw-${path}.csv`, new Blob([BOM, ...pages], { type: 'text/csv' }));
    toast(`${counted(rows, 'row')} exported.`, 'good', 'export');
  });
}
