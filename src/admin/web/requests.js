// The journal: every request, accepted or refused.

import { PAGE_SIZE, get } from './api.js';
import { CONNECTORS, bytes, counted, duration, number, versioned } from './format.js';
import { choice, exportButton, field, pager, queryForm } from './forms.js';
import { live } from './live.js';
import { badge, card, href, link, row, table, time } from './widgets.js';

/** @param {JournalEntry} request */
export function outcomeBadge({ reason, pending, repeat }) {
  if (reason) return badge('bad', reason);
  return pending ? badge('info', 'Working') : badge('good', repeat ? 'Repeat' : 'Accepted');
}

/** @param {JournalEntry[]} oldestFirst */
export function requestTable(oldestFirst) {
  return table(
    oldestFirst.toReversed(),
    [
      ['Request', (request) => link(href(`requests/${request.number}`), `#${request.number}`), 'fit'],
      ['Time', ({ at }) => time(at)],
      ['Node', ({ node }) => node, 'name'],
      ['Service operation', versioned, 'name'],
      ['Connector', ({ connector }) => CONNECTORS[connector]],
      ['Outcome', (request) => row(outcomeBadge(request), request.lint.length > 0 && badge('warn', counted(request.lint.length, 'warning')))],
      ['Size', ({ body_size }) => bytes(body_size), 'number'],
      ['Took', ({ duration_ms }) => duration_ms !== null && duration(duration_ms), 'number'],
    ],
    { empty: 'No request matches.', key: (request) => String(request.number) },
  );
}

/** @param {Route} route */
export async function requests(route) {
  const { node, operation, outcome, before } = route.query;
  const filter = { node, operation, outcome };
  const reasons = Object.keys((await get('stats')).refused).map((reason) => [reason, `Refused: ${reason}`]);
  const filters = queryForm('requests', {}, [
    field('Node', 'node', filter),
    field('Service operation', 'operation', filter),
    choice('Outcome', 'outcome', filter, { '': 'Any', accepted: 'Accepted', refused: 'Refused', ...Object.fromEntries(reasons) }),
  ]);
  const load = () => get('requests', { ...filter, before, limit: PAGE_SIZE, max_body: 0 });
  const list = live(route.signal, load, ({ requests: page, total, evicted }) => {
    const summary = `${page.length} of ${counted(total, 'request')}, newest first.${evicted ? ` The journal has dropped ${number(evicted)} older ones.` : ''}`;
    return [requestTable(page), pager(route, 'before', total > page.length ? page[0].number : null, summary)];
  });
  return card('Journal', [filters, list], exportButton('requests', filter));
}
