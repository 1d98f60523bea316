// Search, replay, and lists that can be searched, sorted and paged.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { UNKNOWN_DEPARTMENT, becomes, button, downloaded, find, hasRows, job, launchBrowser, link, shows, start, statuses } from './fixture.js';

const browser = await launchBrowser();
after(() => browser.close());

const INDEXED = '[[operation]]\nname = "PERSON_SYNC"\nsearch_by = ["EMPLID"]';

test('the box on any page finds a message by a key, and shows its way to each target', async (t) => {
  const nodes = '{ name = "BADGES", url = "TARGET" },';
  const transactions = '{ node = "BADGES", operation = "PERSON_SYNC", version = "v1", type = "OA", when = { xpath = "//BADGE" } },';
  const { page, open, region, send, api } = await start(t, browser, { config: INDEXED, nodes, transactions });
  await send(job('KU0042'));
  await send(job('KU0043'));
  await becomes(() => statuses(api), ['done', 'done']);
  await api('archive', { after: '0s' });
  await send(job('KU0042', UNKNOWN_DEPARTMENT));

  await open('queues');
  await find(page, 'ku0042');

  const [newer, older] = [0, 1].map((place) => region('By id or key').getByRole('article').nth(place));
  await hasRows(newer, 1, /PAYROLL.*Error.*does not exist/);
  await hasRows(older, 1, /PAYROLL.*Done\d{4}-\d\d-\d\d \d\d:/);
  await hasRows(older, 1, /BADGES.*Filtered out/);
  await shows(older, 'Archived');
  await hasRows(region('By id or key'), 4);
});

test('a search of the text says how far it got, and goes on', async (t) => {
  const { page, open, region, send } = await start(t, browser);
  for (let number = 0; number < 22; number++) await send(`<LOAD>Muñoz ${number}</LOAD>`, { OperationName: 'BULK_LOAD.v1' });
  await open();

  await find(page, 'MUÑOZ');

  await shows(region('By text'), /messages? read, back to .* Older ones have not been read yet/);
  const [goOn, end] = [button(page, 'Go on'), page.getByText('That is all of them, and 22 had this text.')];
  do await goOn.click();
  while (await goOn.or(end).waitFor().then(() => goOn.isVisible()));
  await shows(region('By text'), '22 messages read');
});

test('a replay is counted first, and then sent in order', async (t) => {
  const { page, open, send, api, delivered } = await start(t, browser);
  const bodies = [job('KU1'), job('KU2')];
  for (const body of bodies) await send(body);
  await becomes(() => statuses(api), ['done', 'done']);

  await open('nodes');
  await link(page, 'Replay to PAYROLL').click();
  await page.getByLabel('Since').fill('1h');
  await button(page, 'Count and replay').click();
  await shows(page.getByRole('dialog'), 'Send 2 messages to PAYROLL again?');
  assert.deepEqual(delivered, bodies);
  await button(page, 'Yes, replay').click();

  await link(page, 'Follow their delivery').click();
  await hasRows(page, 4, 'Done');
  assert.deepEqual(delivered, [...bodies, ...bodies]);
});

test('200 nodes are filtered, sorted and paged, with their buttons and headings in sight', async (t) => {
  const nodes = Array.from({ length: 197 }, (_, number) => `{ name = "A_RATHER_LONG_NODE_NAME_${number}", url = "TARGETa/long/path/of/a/real/service/${number}" },`).join('');
  const { page, open } = await start(t, browser, { nodes });
  await open('nodes');
  await shows(page, '1 to 50 of 200 nodes');
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 1280);

  const far = link(page, 'A_RATHER_LONG_NODE_NAME_40');
  await far.scrollIntoViewIfNeeded();
  const position = await page.evaluate(() => scrollY);
  assert.equal((await page.getByRole('columnheader', { name: 'Status' }).boundingBox()).y, 0);
  await far.click();
  await shows(page, 'No transaction matches.');
  await page.goBack();
  await becomes(() => page.evaluate(() => scrollY), position);

  await link(page, 'Node').click();
  await shows(page.locator('tbody tr').first(), 'PSFT_FIN');
  await link(page, 'Next page').click();
  await shows(page, '51 to 100 of 200 nodes');
  await page.getByLabel('Name, status or target').fill('name_19');
  await button(page, 'Search').click();
  await hasRows(page, 8);
});

test('an empty list says where the filter has matches', async (t) => {
  const { page, open, send, api } = await start(t, browser);
  await send(job('KU1', UNKNOWN_DEPARTMENT));
  await becomes(() => statuses(api), ['error']);

  await open('messages?status=error&operation=person_sync.V1');
  await link(page.locator('.row', { hasText: 'There are matches in' }), 'Publication contracts').click();

  await hasRows(page, 1, 'Error');
});

test('a period is typed in the same time as the list shows', async (t) => {
  const { page, open, send } = await start(t, browser, { timezoneId: 'Pacific/Auckland' });
  await send(job('KU1'));
  await open('messages');
  const shown = await page.locator('tbody time').textContent();

  for (const [name, rows] of [['since', 1], ['until', 0]]) {
    await page.goto('about:blank');
    await open(`messages?${name}=${shown}`);
    await shows(page, rows ? '1 to 1 of 1 item' : 'No operation instance matches.');
  }
});

test('an export has every row, past one page of the API', async (t) => {
  const { page, open, api } = await start(t, browser);
  await api('pause', { scope: 'domain' });
  const changes = ['DEPTID,DESCR', ...Array.from({ length: 5000 }, (_, number) => `N${number},é`)].join('\n');
  const { messages } = await api('records/DEPT/publish', { operation: 'PERSON_SYNC.v1', changes });
  await open('messages');

  const lines = (await downloaded(page, button(page, 'Export CSV'))).trimEnd().split('\n');

  assert.deepEqual([messages, lines.length, new Set(lines).size], [5002, 5003, 5003]);
});
