// A page never shows as true what it does not know to be.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { UNKNOWN_DEPARTMENT, becomes, button, hasRows, job, launchBrowser, link, shows, start, startGateway, statuses, visit } from './fixture.js';
import { startPostgres } from './postgres.js';

const browser = await launchBrowser();
after(() => browser.close());

test('a frozen gateway is noticed on a scrolled page, and a view opened meanwhile recovers', async (t) => {
  const { page, open, region, send, signal } = await start(t, browser);
  for (let number = 0; number < 40; number++) await send('<LOAD/>', { OperationName: 'BULK_LOAD.v1' });
  await open('messages');
  await hasRows(page, 40);
  await link(page, 'Healthy').waitFor();
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));

  signal('SIGSTOP');
  const notice = page.getByRole('alert').filter({ hasText: 'This page is as it was at' });
  await notice.waitFor();
  const { y, height } = await notice.boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height && (await page.evaluate(() => scrollY)) > 0);
  await shows(page.getByRole('banner'), 'No answer');

  await link(page, 'Requests').click();
  await shows(page.getByRole('main').getByRole('alert'), 'The gateway does not answer');
  signal('SIGCONT');
  await hasRows(region('Journal'), 40);
  await link(page, 'Healthy').waitFor();
  await notice.waitFor({ state: 'detached' });
});

for (const [status, behaviour] of [[503, 'answers 503'], [null, 'hangs']]) {
  test(`a node that ${behaviour} is shown as failing`, async (t) => {
    const { page, open, region, send, target } = await start(t, browser, { config: '[delivery]\nretry_delay = "1h"\ntimeout = "1h"' });
    target.status = status;
    await send(job('KU1'));

    await open('nodes');
    await hasRows(page, 1, /PAYROLL.*Failing/);
    await link(page, 'Deliveries fail').click();
    await shows(region('Paused or failing'), 'PAYROLL');
  });
}

test('a pause shows before anything waits, and no queue reads as running under it', async (t) => {
  const { page, open, region, api } = await start(t, browser);
  await api('pause', { scope: 'domain' });

  await open();
  await shows(region('Paused or failing'), 'the domain is paused');
  await link(page, 'Queues').click();
  await hasRows(page, 2, 'Domain paused');
  await hasRows(page, 0, 'Running');
});

test('what needs a person is counted past the first page', async (t) => {
  const { page, open, region, send } = await start(t, browser, { config: '[[queue]]\nname = "PERSON_SYNC"\nordered = false' });
  for (let number = 0; number < 60; number++) await send(job(`KU${number}`, UNKNOWN_DEPARTMENT));

  await open('messages');
  await link(region('Needs a person'), '57 others').click();
  await link(page, '60 to PAYROLL').waitFor();
});

test('the lists follow a reload', async (t) => {
  const { page, open, reload } = await start(t, browser);
  await open('nodes');
  await hasRows(page, 3);

  await reload((config) => config.replace('node = [', 'node = [{ name = "NEWCOMER" },'));

  await hasRows(page, 1, 'NEWCOMER');
});

test('a request that is Working shows its answer when it has one', async (t) => {
  const { open, region, send, api, target } = await start(t, browser, {
    config: '[delivery]\ntimeout = "8s"',
    transactions: '{ node = "CAMPUS", operation = "ASK", version = "v1", type = "IS" }, { node = "PAYROLL", operation = "ASK", version = "v1", type = "OS" },',
  });
  target.status = null;
  await open();
  const asked = send('<ASK/>', { OperationName: 'ASK.v1' });
  await becomes(async () => (await api('requests')).total, 1);

  await open('requests/1');

  await shows(region('Request #1'), 'target-timeout');
  await asked;
});

test('two gateways on PostgreSQL show one store, and the one that is left carries on', async (t) => {
  const store = await startPostgres(t);
  const one = await start(t, browser, { store, config: '[[operation]]\nname = "PERSON_SYNC"\nsearch_by = ["EMPLID"]\n[delivery]\nlease = "3s"' });
  const other = await visit(one.context, await startGateway(t, one.config, store));
  await one.send(job('KU1', UNKNOWN_DEPARTMENT));
  await one.send(job('KU2'));
  await other.open('dispatchers');
  await hasRows(other.region('Domain status'), 2);

  // Both are asked to cancel the same blocker, and only the first does.
  for (const { page, open, region } of [one, other]) {
    await open();
    await button(region('Needs a person'), 'Cancel').click();
    await shows(page.getByRole('dialog'), 'Cancel 1 item?');
  }
  await button(one.page, 'Yes, cancel').click();
  await shows(one.page, '1 item cancelled.');
  await button(other.page, 'Yes, cancel').click();
  await shows(other.page, '0 items cancelled. 1 refused');
  await becomes(() => statuses(other.api), ['cancelled', 'done']);

  await one.stop();
  await shows(one.page.getByRole('banner'), 'No answer');
  await other.open('search?q=KU2');
  await hasRows(other.region('By id or key'), 1, /PAYROLL.*Done/);
  await other.open('dispatchers');
  await hasRows(other.region('Domain status'), 1);
});
