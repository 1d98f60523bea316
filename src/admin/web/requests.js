// The journal: every request, accepted or refused.

import { PAGE_SIZE, get } from './api.js';
import { CONNECTORS, bytes, counted, duration, number, versioned } from './format.js';
import { choice, field, queryForm } from './forms.js';
import { SORTED_THERE, cursorOf, exportButton, offsetOf, pager, sortingOf } from './lists.js';
import { live } from './live.js';
import { badge, card, href, link, muted, row, table, time } from './widgets.js';

/** @param {JournalEntry} request */
export function outcomeBadge({ reason, pending, repeat }) {
  if (reason) return badge('bad', reason);
  return pending ? badge('info', 'Working') : badge('good', repeat ? 'Repeat' : 'Accepted');
}

/** @param {JournalEntry[]} rows @param {Sorting} [sorting] */
export function requestTable(rows, sorting) {
  return table(
    rows,
    [
      ['Request', (request) => link(href(`requests/${request.number}`), `#${request.number}`), 'fit'],
      ['Time', ({ at }) => time(at), 'fit', SORTED_THERE],
      ['Node', ({ node }) => node, 'name'],
      ['Service operation', versioned, 'name'],
      ['Connector', ({ connector }) => CONNECTORS[connector]],
      ['Outcome', (request) => row(outcomeBadge(request), request.lint.length > 0 && badge('warn', counted(request.lint.length, 'warning')))],
      ['Size', ({ body_size }) => bytes(body_size), 'number'],
      ['Took', ({ duration_ms }) => duration_ms !== null && duration(duration_ms), 'number'],
    ],
    { empty: 'No request matches.', key: (request) => String(request.number), sorting },
  );
}

/** @param {Route} route */
export async function requests(route) {
  const { node, operation, outcome, sort } = route.query;
  const filter = { node, operation, outcome };
  const sorting = sortingOf(route, '-Time');
  const reasons = Object.keys((await get('stats')).refused).map((reason) => [reason, `Refused: ${reason}`]);
  const filters = queryForm('requests', { sort }, [
    field('Node', 'node', filter),
    field('Service operation', 'operation', filter),
    choice('Outcome', 'outcome', filter, { '': 'Any', accepted: 'Accepted', refused: 'Refused', ...Object.fromEntries(reasons) }),
  ]);

  const start = sorting.isDescending ? { before: cursorOf(route) } : { after: cursorOf(route) ?? 0 };
  const load = () => get('requests', { ...filter, ...start, any_case: true, limit: PAGE_SIZE, max_body: 0 });
  const list = live(route.signal, load, ({ requests: oldestFirst, total: rest, evicted }) => {
    const rows = sorting.isDescending ? oldestFirst.toReversed() : oldestFirst;
    const next = rest > rows.length ? (rows.at(-1)?.number ?? null) : null;
    return [
      requestTable(rows, sorting),
      pager(route, { shown: rows.length, total: { count: offsetOf(route) + rest, exact: true }, next, noun: 'request' }),
      evicted > 0 && muted(`The journal has dropped ${number(evicted)} older ones.`),
    ];
  });
  return card('Journal', [filters, list], exportButton('requests', { ...filter, any_case: true }, false));
}
