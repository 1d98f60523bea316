// An action says what it will touch and how many, touches just those, and happens once.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { UNKNOWN_DEPARTMENT, becomes, button, hasRows, job, launchBrowser, link, shows, start, statuses, visit } from './fixture.js';

const browser = await launchBrowser();
after(() => browser.close());

const failing = (emplid) => job(emplid, UNKNOWN_DEPARTMENT);
const draft = (page) => page.getByRole('textbox', { name: 'Body' });
const recorded = async (api) => (await api('actions?oldest_first=true')).actions.map(({ action }) => action);

/** Starts with one contract in Error, and gives its id too. */
async function withFailure(t, body = failing('KU1'), options = {}) {
  const rig = await start(t, browser, options);
  await rig.send(body);
  await becomes(() => statuses(rig.api), ['error']);
  return { ...rig, id: (await rig.api('messages?kind=publication')).items[0].id };
}

async function saveAs(page, name) {
  await page.getByLabel('Your name').fill(name);
  await button(page, 'Save').click();
}

test("cancelling a node's undelivered contracts leaves those that it sent", async (t) => {
  const nodes = '{ name = "A", url = "TARGET" }, { name = "B", url = "TARGET" },';
  const transactions = ['A IA', 'A OA', 'B IA', 'B OA'].map((words) => words.split(' ')).map(([node, type]) => `{ node = "${node}", operation = "NOTE", version = "v1", type = "${type}" },`).join('');
  const { page, open, send, api } = await start(t, browser, { nodes, transactions });
  for (const From of ['A', 'A', 'A', 'B', 'B']) await send(failing('KU1'), { From, OperationName: 'NOTE.v1' });
  await becomes(() => statuses(api, 'status=error'), ['error', 'error']);

  await open('nodes');
  await link(page.getByRole('row').filter({ has: link(page, 'A') }), '2').click();
  await button(page, 'Select all 2 that match').click();
  await button(page.getByRole('group', { name: 'Act on the selection' }), 'Cancel').click();
  await shows(page.getByRole('dialog'), 'Contracts: 2 to A.');
  await button(page, 'Yes, cancel').click();

  await shows(page, '2 items cancelled.');
  assert.deepEqual(await statuses(api), ['error', 'new', 'new', 'cancelled', 'cancelled']);
});

test('all that match are counted, named, and no more than the list had', async (t) => {
  const { page, open, region, send, api } = await withFailure(t);
  const list = region('Publication contracts');
  await send(job('KU2'));
  await open('messages?kind=publication&to=payroll&status=new');
  await button(list, 'Select all 1 that match').click();
  await send(job('KU3'));

  await button(list, 'Cancel').click();
  await shows(page.getByRole('dialog'), 'Cancel 1 item?');
  await shows(page.getByRole('dialog'), 'They match: publication contracts, status New, to payroll.');
  await send(job('KU4'));
  await button(page, 'Yes, cancel').click();

  await shows(page, '1 item cancelled.');
  assert.deepEqual(await statuses(api), ['error', 'cancelled', 'new', 'new']);
  await becomes(() => page.evaluate(() => document.querySelector('main').contains(document.activeElement)), true);
});

test('nothing can be acted on while a field is typed in and not searched', async (t) => {
  const { page, open, region } = await withFailure(t);
  const list = region('Publication contracts');
  await open('messages?kind=publication');
  await button(list, 'Select all 1 that match').click();

  await page.getByLabel('Queue', { exact: true }).fill('OTHER');

  await shows(list, 'Choose Search before you select');
  assert.equal(await button(list, 'Cancel').count(), 0);
  assert.ok(await page.getByLabel('Select this page').isDisabled());
});

test('the list stands still while rows are selected', async (t) => {
  const { page, open, region, send } = await withFailure(t);
  const list = region('Publication contracts');
  await open('messages?kind=publication');
  await page.getByLabel('Select this page').check();

  await send(job('KU2'));
  for (let poll = 0; poll < 2; poll++) await page.waitForResponse(/api\/messages\?/);
  await hasRows(list, 1);

  await button(list, 'Select none').click();
  await hasRows(list, 2);
});

test('of two people who edit one message, the second is stopped and the first sees the outcome', async (t) => {
  const first = await withFailure(t);
  const second = await visit(first.context, first);
  for (const { open } of [first, second]) await open(`messages/${first.id}/edit`);
  await draft(second.page).fill(job('KU1', '20000'));
  await draft(first.page).fill(job('KU1', '10000'));
  await saveAs(first.page, 'FIRST');
  await shows(first.region('Difference from the original'), '10000');

  await saveAs(second.page, 'SECOND');
  await shows(second.page.getByRole('alert'), 'FIRST edited this body');
  assert.equal((await first.api(`messages/${first.id}/body`)).text, job('KU1', '10000'));

  await button(second.page, 'Compare my draft with their body').click();
  await shows(second.region('Difference').locator('del'), '10000');
  await saveAs(second.page, 'SECOND');
  await shows(first.region('Body'), '20000');
});

test('an edit is not saved while one of two passwords is still stars', async (t) => {
  const original = `<U><Password>one</Password><B><PASSWORD>two</PASSWORD></B><DEPTID>${UNKNOWN_DEPARTMENT}</DEPTID></U>`;
  const mended = original.replace(UNKNOWN_DEPARTMENT, '10300');
  const { page, open, id, delivered } = await withFailure(t, original);
  await open(`messages/${id}/edit`);
  assert.doesNotMatch(await draft(page).inputValue(), /one|two/);

  await draft(page).fill(mended.replace('two', '***'));
  await page.getByLabel('Resubmit after saving').check();
  await saveAs(page, 'operator');
  await shows(page.getByRole('alert'), 'Type the password in their place');

  await draft(page).fill(mended);
  await button(page, 'Save').click();
  await becomes(() => delivered, [mended]);
});

test('a double click acts once, however soon the gateway answers', async (t) => {
  const { page, open, region, api } = await withFailure(t);
  /** The second click comes when `isDone` holds, which is the worst case. */
  const clickTwice = async (target, isDone) => {
    await target.hover();
    for (const clickCount of [1, 2]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
      await isDone();
    }
  };
  const isIdle = () => page.locator('[aria-busy]').waitFor({ state: 'detached' });

  await open();
  await clickTwice(button(region('Needs a person'), 'Resubmit'), () => becomes(() => recorded(api), ['resubmit']).then(isIdle));
  await open('queues');
  await clickTwice(button(page, 'Pause queue BULK_LOAD'), () => button(page, 'Resume queue BULK_LOAD').waitFor().then(isIdle));
  await clickTwice(button(page, 'Resume queue BULK_LOAD'), () => button(page, 'Pause queue BULK_LOAD').waitFor().then(isIdle));
  await open('send?from=CAMPUS&operation=BULK_LOAD.v1');
  await clickTwice(button(page, 'Send'), () => shows(page, 'Accepted').then(isIdle));

  assert.deepEqual(await recorded(api), ['resubmit', 'pause', 'resume']);
  assert.equal((await api('requests?operation=BULK_LOAD')).total, 1);
});

test('a resubmit out of order asks first', async (t) => {
  const { page, open, region, send, api, id } = await withFailure(t);
  await send(job('KU2'));
  await api('actions', { action: 'cancel', ids: [id] });
  await becomes(() => statuses(api), ['cancelled', 'done']);

  await open(`messages/${id}`);
  await button(region('Why it is here'), 'Resubmit').click();
  await shows(page.getByRole('dialog'), '1 item is out of order');
  await button(page, 'Go back').click();

  assert.deepEqual(await recorded(api), ['cancel']);
});

test('the editor keeps a draft, and asks before it saves a malformed body', async (t) => {
  const { page, open, id } = await withFailure(t);
  await open(`messages/${id}/edit`);
  await draft(page).fill('<unclosed>');
  await link(page, 'Back to the message').click();
  await link(page, 'Edit').first().click();
  assert.equal(await draft(page).inputValue(), '<unclosed>');

  await saveAs(page, 'operator');

  await shows(page.getByRole('dialog'), 'The original is well-formed XML');
});

test('an item in Retry is tried now', async (t) => {
  const { page, open, region, send, api, target, delivered } = await start(t, browser, { config: '[delivery]\nretry_delay = "1h"' });
  target.status = 503;
  const id = await send(job('KU1'));
  await becomes(() => statuses(api), ['retry']);
  target.status = 200;

  await open(`messages/${id}`);
  await button(region('Path'), 'Try now').click();

  await shows(page, 'Delivered.');
  assert.deepEqual(delivered, [job('KU1')]);
});

test('archiving takes an age, and tells what it archives from what it deletes', async (t) => {
  const { page, open, send, api } = await start(t, browser, { config: '[[queue]]\nname = "BULK_LOAD"\narchive = false' });
  await send(job('KU1'));
  await send('<LOAD/>', { OperationName: 'BULK_LOAD.v1' });
  await becomes(() => statuses(api), ['done']);
  await open('dispatchers');
  await button(page, 'Archive now').click();
  await shows(page, 'No finished message is older than 7days');

  await page.getByLabel('Older than').fill('0s');
  await button(page, 'Archive now').click();
  await shows(page.getByRole('dialog'), 'Archive 1 message?');
  await button(page, 'Yes, archive').click();

  await shows(page, '1 message archived. 1 message of queues with archive = false deleted.');
});

test('an operator acts under their own name, and a typed name ends with the sign-in', async (t) => {
  const config = '[admin]\ntoken = "shared"\n[[operator]]\nname = "OPERATOR1"\ntoken = "own"\nrole = "operate"';
  const { page, open } = await start(t, browser, { config });
  const signIn = async (token) => {
    await page.getByLabel('Token').fill(token);
    await button(page, 'Sign in').click();
  };
  await open('queues');
  await signIn('shared');
  await page.getByLabel('Record actions as').fill('somebody');
  await button(page, 'Sign out').click();
  await signIn('shared');
  assert.equal(await page.getByLabel('Record actions as').inputValue(), '');

  await button(page, 'Sign out').click();
  await signIn('own');
  await button(page, 'Pause queue BULK_LOAD').click();
  await link(page, 'Audit trail').click();
  await hasRows(page, 1, /OPERATOR1.*Pause/);
  assert.equal(await link(page, 'Send a message').count(), 0);
});
