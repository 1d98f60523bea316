import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import { deflateSync, inflateSync } from 'node:zlib';
import { UNKNOWN_DEPARTMENT, button, downloaded, hasRows, job, launchBrowser, link, shows, start } from './fixture.js';

const browser = await launchBrowser();
after(() => browser.close());

const runInShell = (command) => promisify(execFile)('sh', ['-c', command]);
const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());
const heading = (page, name) => page.getByRole('heading', { level: 1, name, exact: true }).waitFor();

test('a blocked lane is found, edited, resubmitted, and drains in order', async (t) => {
  const { page, open, region, send, delivered } = await start(t, browser);
  for (const body of [job('KU1', UNKNOWN_DEPARTMENT), job('KU2'), job('KU3')]) await send(body);

  await open();
  const attention = region('Needs a person');
  await shows(attention, 'PAYROLL');
  await shows(attention, 'Department 99999 does not exist');

  await link(page.getByRole('row', { name: 'Publication contracts' }), '2 New').click();
  await hasRows(region('Publication contracts'), 2);
  // The filter leaves the blocker out of the list, but not off the page.
  await link(attention, 'Edit').click();

  await page.getByRole('textbox', { name: 'Body' }).fill(job('KU1', '10300'));
  await region('Difference').locator('del').waitFor();
  assert.deepEqual(await region('Difference').locator('del').allTextContents(), ['<DEPTID IsChanged="Y">99999</DEPTID>']);
  assert.deepEqual(await region('Difference').locator('ins').allTextContents(), ['<DEPTID IsChanged="Y">10300</DEPTID>']);
  await page.getByLabel('Your name').fill('operator');
  await button(page, 'Save').click();

  await shows(region('Difference from the original'), 'Edited by operator');
  assert.deepEqual(delivered, []);
  await button(region('Why it is here'), 'Resubmit').click();
  await shows(region('Attempts and actions'), 'Delivered.');
  await hasRows(region('Attempts and actions'), 1, 'target-error');

  await open('messages?kind=publication');
  await hasRows(page, 3, 'Done');
  assert.deepEqual(delivered, [job('KU1', '10300'), job('KU2'), job('KU3')]);
  await link(page, 'Overview').click();
  await shows(page, 'Nothing needs a person.');
});

test('a refusal is explained, and its curl command repeats it without the password', async (t) => {
  const { page, open, region, send } = await start(t, browser);
  await open('requests');
  await shows(page, 'No request matches.');
  await send(job('KU1'));
  await send(job("O'Neil $(echo x)"), { From: 'PSFT_FIN', Password: 'n0de-secret', OperationName: 'PERSON_SYNC.v2' });
  await hasRows(page, 2);

  await page.getByLabel('Outcome').selectOption('refused');
  await button(page, 'Search').click();
  await hasRows(page, 0, 'Accepted');
  await link(page, '#2').click();
  await shows(page.locator('.notice.bad'), /PSFT_FIN.*PERSON_SYNC/);
  await hasRows(region('Credentials'), 1, /From.*PSFT_FIN.*HTTP header/);
  await hasRows(region('Near misses'), 1, /PSFT_FIN.*PERSON_SYNC\.v1/);
  await shows(region('Reply'), 'IBResponse');
  assert.doesNotMatch(await page.content(), /n0de-secret/);

  await button(page, 'Copy as curl').click();
  await shows(page, 'Copied.');
  await runInShell(`SECRET_1=n0de-secret\n${await clipboard(page)}`);
  await open('requests/3');
  await shows(region('Request #3'), 'no-transaction');
  assert.equal(await region('Body').locator('pre').textContent(), job("O'Neil $(echo x)"));
});

test('markup in a payload, a header or a URL stays text', async (t) => {
  const { page, open, region, send } = await start(t, browser);
  const markup = '<img src=x onerror=alert(1)><script>alert(2)</script>';
  const staysText = async (scope) => {
    await shows(scope, markup);
    assert.equal(await page.locator('main img, main script').count(), 0);
  };
  const id = await send(job(`<![CDATA[${markup}]]>`), { SubQueue: markup });
  await send(markup, { From: markup });

  await open(`messages/${id}`);
  await staysText(region('Path'));
  for (const reading of ['Text', 'Indented', 'Table']) {
    await button(page, reading).click();
    await staysText(region('Body'));
  }
  assert.deepEqual(await region('Body').locator('td').allTextContents(), ['1', markup, '10200']);
  const views = { '': 'Latest refusals', messages: 'Operation instances', requests: 'Journal', 'requests/2': 'Credentials' };
  for (const [view, name] of Object.entries(views)) {
    await open(view);
    await staysText(region(name));
  }
  await open(`catalog?node=${encodeURIComponent(markup)}&operation=PERSON_SYNC`);
  await staysText(region('Which transaction would it resolve to?'));
});

test('a token signs in, and a read-only one sees no bodies and takes no actions', async (t) => {
  const config = '[admin]\ntoken = "full-token-0123456789"\nread_token = "read-token-0123456789"\n';
  const { page, open, region, send } = await start(t, browser, { config });
  const id = await send(job('KU-PRIVATE', UNKNOWN_DEPARTMENT));
  const signIn = async (token) => {
    await page.getByLabel('Token').fill(token);
    await button(page, 'Sign in').click();
  };
  await open();
  await signIn('wrong');
  await shows(page.getByRole('alert'), 'The admin token is wrong');

  await signIn('read-token-0123456789');
  await shows(region('Needs a person'), 'PAYROLL');
  assert.equal(await page.getByRole('main').getByRole('button').count(), 0);
  assert.equal(await link(page, 'Send a message').count(), 0);
  for (const [view, loaded] of [[`messages/${id}`, 'Path'], ['requests/1', 'Credentials']]) {
    await open(view);
    await region(loaded).waitFor();
    await shows(page, 'A read-only token sees no bodies.');
    assert.doesNotMatch(await page.content(), /KU-PRIVATE|>Resubmit</);
  }

  await button(page, 'Sign out').click();
  await signIn('full-token-0123456789');
  await shows(region('Body'), 'KU-PRIVATE');
  await page.reload();
  await shows(region('Body'), 'KU-PRIVATE');
  await open('messages');
  assert.match(await downloaded(page, button(region('Operation instances'), 'Export CSV')), new RegExp(`^\uFEFF"id","kind".*\n"${id}"`));
});

test('an empty gateway shows a command that sends the first message', async (t) => {
  const { page, open, region } = await start(t, browser);
  await open();
  await runInShell(await region('Send the first message').locator('pre').textContent());
  await link(page.getByRole('row', { name: 'Operation instances' }), '1 Done').waitFor();
  await shows(page.locator('figure.traffic'), '1 since the start');
  assert.equal(await region('Send the first message').count(), 0);
});

test('the keyboard alone cancels a blocker, and keeps its place while the page updates', async (t) => {
  const { page, open, region, send, delivered } = await start(t, browser);
  const isFocused = (locator) => locator.evaluate((element) => element === document.activeElement);
  const tabTo = async (locator) => {
    for (let presses = 0; !(await isFocused(locator)); presses++) {
      assert.ok(presses < 40, 'Tab does not reach it');
      await page.keyboard.press('Tab');
    }
  };
  const press = async (locator) => {
    await tabTo(locator);
    await page.keyboard.press('Enter');
  };
  await send(job('KU1', UNKNOWN_DEPARTMENT));
  await open();
  await press(button(page, 'Skip to the content'));
  const cancel = button(region('Needs a person'), 'Cancel');
  await tabTo(cancel);
  await send(job('KU2'));
  await link(page.getByRole('row', { name: 'Publication contracts' }), '1 New').waitFor();
  assert.ok(await isFocused(cancel));

  await page.keyboard.press('Enter');
  await press(button(page.getByRole('dialog'), 'Yes, cancel'));
  await press(link(page.getByRole('row', { name: 'Publication contracts' }), '1 Done'));
  await heading(page, 'Asynchronous services');
  assert.ok(await isFocused(page.getByRole('heading', { level: 1 })));
  assert.deepEqual(delivered, [job('KU2')]);
});

test('a 50 MB body is previewed, downloads whole, and cannot be saved cut short', async (t) => {
  const { page, open, region, send } = await start(t, browser);
  const body = job(UNKNOWN_DEPARTMENT + 'x'.repeat(50 * 1024 * 1024));
  await send(body);
  await open();
  const answerSizes = [];
  page.on('response', (response) => answerSizes.push(Number(response.headers()['content-length'] ?? 0)));

  await link(page, 'Edit').click({ timeout: 90_000 });
  await shows(page, 'psigw monitor edit');
  assert.equal(await button(page, 'Save').count(), 0);
  await open('requests/1');
  await shows(region('Body'), 'Only the start of this');
  await open();
  await link(page, 'Details').click();
  await shows(region('Body'), 'Only the start of this 50 MiB body');
  const largest = Math.max(...answerSizes);
  assert.ok(largest > 0 && largest < 2 * 1024 * 1024, `the largest answer had ${largest} bytes`);
  assert.equal((await downloaded(page, button(page, 'Download'))).length, body.length);
});

test('a paused queue is paged, held and released in bulk, and resumed', async (t) => {
  const { page, open, region, send, delivered } = await start(t, browser);
  await open('queues');
  await button(page, 'Pause queue PERSON_SYNC').click();
  await hasRows(page, 1, 'Paused');
  const bodies = Array.from({ length: 52 }, (_, index) => job(`KU${index}`));
  for (const body of bodies) await send(body);

  await open('messages');
  const list = region('Operation instances');
  await hasRows(list, 50, 'New');
  await link(page, 'Next page').click();
  await hasRows(list, 2);
  await page.getByLabel('Select this page').check();
  await button(list, 'Hold').click();
  await button(page, 'Yes, hold').click();
  await hasRows(list, 2, 'Hold');
  await link(page, 'Previous page').click();
  await hasRows(list, 50, 'New');
  await button(list, 'Select all 52 that match').click();
  await button(list, 'Release').click();
  await button(page, 'Yes, release').click();
  await shows(page, '2 items released.');

  await button(region('Needs a person'), 'Resume queue PERSON_SYNC').click();
  await open('');
  await link(page.getByRole('row', { name: 'Publication contracts' }), '52 Done').waitFor();
  assert.deepEqual(delivered, bodies);
  await open('audit');
  await link(page.getByRole('row', { name: 'Release' }), '2 items').click();
  await hasRows(page, 2, 'was Hold');
});

test('a node is pinged, and a dispatcher is paused', async (t) => {
  const { page, open, region, send } = await start(t, browser);
  await open('nodes');
  await button(page, 'Ping PAYROLL').click();
  await shows(page.getByRole('status').locator('.good'), 'PAYROLL');
  await open('dispatchers');
  await button(page, 'Pause dispatcher PSPUBDSP').click();
  await hasRows(page, 1, 'Paused');
  await send(job('KU1'));
  await open();
  await shows(region('Needs a person'), 'the dispatcher PSPUBDSP is stopped');
});

test('a test message is sent, and found in the synchronous log', async (t) => {
  const { page, open, region } = await start(t, browser);
  await open('send');
  await page.getByLabel('From node').fill('CAMPUS');
  await page.getByLabel('Service operation').fill('GET_BALANCE.v1');
  await button(page, 'Send').click();
  await shows(region('Reply'), '120.5');
  await open('calls');
  await region('Logged calls').locator('tbody a').click();
  await shows(region('Request'), 'KU0007');
  await shows(region('Response'), '120.5');
});

test('a compressed message in an envelope is shown as sent and as decoded, and can be sent again', async (t) => {
  const { page, open, region, delivered } = await start(t, browser);
  await open('send?from=CAMPUS&operation=PERSON_SYNC.v1');
  await page.getByLabel('Connector').selectOption('peoplesoft');
  await page.getByRole('textbox', { name: 'Body' }).fill(job('KU1'));
  await page.getByLabel('Compress the body').check();
  await button(page, 'Send').click();
  await shows(page, 'Accepted');
  await open('requests/1');
  await hasRows(region('Credentials'), 1, /From.*CAMPUS.*wrapper/);
  const sent = await region('Body as sent').locator('pre').textContent();
  assert.equal(inflateSync(Buffer.from(sent, 'base64')).toString(), job('KU1'));
  await shows(region('Body as decoded'), 'KU1');
  await runInShell(await region('Send it again').locator('pre').textContent());
  await open('messages?kind=publication');
  await hasRows(page, 2, 'Done');
  assert.deepEqual(delivered, [job('KU1'), job('KU1')]);
});

test('the catalog resolves a name, and the decoder reads BASE64', async (t) => {
  const { page, open, region } = await start(t, browser);
  await open('catalog');
  await page.getByLabel('Node', { exact: true }).fill('CAMPUS');
  await page.getByLabel('Name', { exact: true }).fill('PERSON_SYNC');
  await button(page, 'Resolve').click();
  await shows(page, 'Resolves to PERSON_SYNC.v1, inbound async. It goes on to PAYROLL.');

  await open('decode');
  await page.getByLabel('BASE64').fill(deflateSync(job('KU1')).toString('base64'));
  await button(page, 'Decode').click();
  assert.match(await region('Decoded body').locator('pre').textContent(), /\n +<EMPLID>KU1/);
  await button(page, 'Text').click();
  assert.equal(await region('Decoded body').locator('pre').textContent(), job('KU1'));
});

test('a space shows its own requests, with no store, until the gateway stops', async (t) => {
  const { page, open, send, stop } = await start(t, browser, { store: 'none' });
  await send(job('KU1'));
  await send('<LOAD/>', { OperationName: 'BULK_LOAD.v1' }, '/s/t1');
  await open('messages', '/s/t1');
  await shows(page, 'it keeps no messages');
  await link(page, 'Requests').click();
  await hasRows(page, 1, 'BULK_LOAD');
  await hasRows(page, 1);
  await stop();
  await shows(page.getByRole('alert'), 'The gateway does not answer');
});

test('a record shows its rows as text, and each space its own', async (t) => {
  const { page, open, region } = await start(t, browser);
  await open('records');
  const rows = [{ DEPTID: 'D30', DESCR: 'Grounds' }];
  await fetch(new URL('/s/t1/api/records/DEPT', page.url()), { method: 'PUT', body: JSON.stringify({ rows }) });

  await link(region('Records'), 'DEPT').click();
  await hasRows(region('DEPT'), 1, '<b>Library</b>');
  await hasRows(region('DEPT'), 2);
  await page.getByLabel('Any value').fill('payROLL');
  await button(page, 'Search').click();
  await hasRows(region('DEPT'), 0, 'Library');
  await hasRows(region('DEPT'), 1, 'Payroll');

  await link(region('DEPT'), 't1').click();
  await hasRows(region('DEPT'), 1, 'Grounds');
  await shows(region('DEPT'), 'rows of its own');
});

test('no view is wider than a phone, and what is tapped is large enough', async (t) => {
  const { page, open, send } = await start(t, browser);
  const id = await send(job('KU1', UNKNOWN_DEPARTMENT));
  await page.setViewportSize({ width: 360, height: 740 });
  for (const view of ['', 'requests', 'requests/1', 'messages', `messages/${id}`, 'calls', 'records', 'records/DEPT', 'queues', 'nodes', 'dispatchers', 'catalog', 'audit', 'search?q=KU1', 'replay', 'send', 'decode']) {
    await page.goto('about:blank');
    await open(view);
    await page.locator('main .card').first().waitFor();
    await page.locator('main .loading').first().waitFor({ state: 'detached' });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, `#/${view}`);
    const heights = await page.locator('a:visible, button:visible').evaluateAll((all) => all.filter((each) => !each.closest('p, dd, .notice, .skip, .row > span')).map((each) => [each.textContent, each.offsetHeight]));
    assert.deepEqual(heights.filter(([, height]) => height < 44), [], `#/${view}`);
  }
});

test('a contract shows its original beside what is sent, and what was filtered out', async (t) => {
  const outbound = (node, keys) => `{ node = "${node}", operation = "ROSTER", version = "v1", type = "OA", ${keys} },`;
  const transactions = [
    '{ node = "CAMPUS", operation = "ROSTER", version = "v1", type = "IA" },',
    outbound('PAYROLL', `split = "/M/*", transform = [{ command = ["tr", "x", "y"] }], request = { method = "PUT", path = "{{ xpath('/P') }}" }`),
    outbound('PSFT_FIN', 'when = { xpath = "//FUND" }'),
  ].join('\n');
  const { open, region, send } = await start(t, browser, { transactions });
  const id = await send('<M><P>x1</P><Filter>on leave</Filter></M>', { OperationName: 'ROSTER.v1' });

  await open(`messages/${id}`);
  await shows(region('Path'), 'the XPath //FUND is false');
  await shows(region('Attempts and actions'), 'on leave');

  await link(region('Path'), 'PAYROLL').click();
  await shows(region('Request 1'), 'PUT x1');
  await shows(region('Request 1'), '<P>y1</P>');
  await shows(region('What is sent'), 'on leave');
  await shows(region('Body'), '<P>x1</P>');
});
