// A gateway, a target node and a Chromium page for each test.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { chromium } from 'playwright-core';

const BINARY = process.env.PSIGW ?? fileURLToPath(new URL('../../target/debug/psigw', import.meta.url));

/** The department that the target node rejects. */
export const UNKNOWN_DEPARTMENT = '99999';

// A gateway with no store refuses an outbound transaction.
const OUTBOUND = '{ node = "PAYROLL", operation = "PERSON_SYNC", version = "v1", type = "OA" },';

const catalog = (targetUrl, store, transactions, nodes) => `
node = [
  ${nodes.replaceAll('TARGET', targetUrl)}
  { name = "CAMPUS" },
  { name = "PSFT_FIN", kind = "peoplesoft", password = "n0de-secret" },
  { name = "PAYROLL", url = "${targetUrl}" },
]
transaction = [
  ${transactions}
  { node = "CAMPUS", operation = "PERSON_SYNC", version = "v1", type = "IA" },
  { node = "PSFT_FIN", operation = "PERSON_SYNC", version = "v1", type = "IA" },
  ${store === 'none' ? '' : OUTBOUND}
  { node = "CAMPUS", operation = "BULK_LOAD", version = "v1", type = "IA" },
  { node = "*", operation = "GET_BALANCE", version = "v1", type = "IS", log = "detail" },
]
stub = [{ operation = "GET_BALANCE", body = "<BALANCE>120.5</BALANCE>" }]
record = [{ name = "DEPT", rows = "DEPTID,DESCR\\nD10,<b>Library</b>\\nD20,Payroll" }]

[gateway]
local_node = "PSFT_HR"
`;

/** A rowset with one JOB row. */
export const job = (emplid, department = '10200') =>
  `<?xml version="1.0"?>\n<PERSON_SYNC><MsgData><Transaction><JOB class="R"><EMPLID>${emplid}</EMPLID>` +
  `<DEPTID IsChanged="Y">${department}</DEPTID></JOB></Transaction></MsgData></PERSON_SYNC>`;

export function launchBrowser() {
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium')).find(existsSync);
  assert.ok(executablePath, 'chromium is not on PATH');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

async function startTarget(t) {
  /** A test may set `status`. With null, the target never answers. */
  const target = { delivered: [], status: 200 };
  const { delivered } = target;
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (body.includes(UNKNOWN_DEPARTMENT)) return response.writeHead(400).end(`Department ${UNKNOWN_DEPARTMENT} does not exist`);
    if (target.status !== 200) return target.status && response.writeHead(target.status).end();
    if (body) delivered.push(body);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return Object.assign(target, { url: `http://127.0.0.1:${server.address().port}/` });
}

export async function startGateway(t, config, store) {
  const folder = await mkdtemp(join(tmpdir(), 'psigw-browser-'));
  const file = join(folder, 'psigw.toml');
  await writeFile(file, config);
  const options = ['--config', file, '--store', store, '--listen', '127.0.0.1:0', '--admin', '127.0.0.1:0'];
  const child = spawn(BINARY, ['serve', ...options], { stdio: ['ignore', 'pipe', 'pipe'] });
  const log = text(child.stderr);
  await once(child, 'spawn');
  const exited = once(child, 'exit');
  const stop = () => {
    child.kill('SIGKILL');
    return exited;
  };
  const reload = async (change) => {
    await writeFile(`${file}.new`, change(config));
    await rename(`${file}.new`, file);
  };
  t.after(() => stop().then(() => rm(folder, { recursive: true })));
  for await (const line of createInterface({ input: child.stdout })) {
    const ready = line.match(/senders (\S+) admin (\S+)/);
    if (ready) return { senders: new URL(ready[1]).origin, admin: new URL(ready[2]).origin, stop, reload, config, signal: (name) => child.kill(name) };
  }
  assert.fail(`psigw did not start: ${await log}`);
}

/** Starts everything that the test `t` needs. The test fails if the page throws or breaks its security policy. */
export async function start(t, browser, { config = '', store = 'memory', transactions = '', nodes = '', timezoneId } = {}) {
  const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'], timezoneId });
  context.setDefaultTimeout(60_000);
  t.after(() => context.close());
  const faults = [];
  context.on('weberror', (thrown) => faults.push(thrown.error().message));
  context.on('console', (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()));
  t.after(() => assert.deepEqual(faults, []));

  const target = await startTarget(t);
  const gateway = await startGateway(t, catalog(target.url, store, transactions, nodes) + config, store);
  return { ...(await visit(context, gateway)), context, target, delivered: target.delivered };
}

/** A new page, and the ways to use `gateway` with it and beside it. */
export async function visit(context, gateway) {
  const { senders, admin } = gateway;
  const page = await context.newPage();
  return {
    ...gateway,
    page,
    open: (view = '', prefix = '') => page.goto(`${admin}${prefix}/#/${view}`),
    region: (name) => page.getByRole('region', { name, exact: true }),
    /** Posts as a sender does, and gives the transaction's id. */
    async send(body, headers = {}, prefix = '') {
      const all = { From: 'CAMPUS', OperationName: 'PERSON_SYNC.v1', 'Content-Type': 'text/xml', ...headers };
      const response = await fetch(`${senders}${prefix}/PSIGW/HttpListeningConnector`, { method: 'POST', headers: all, body });
      await response.arrayBuffer();
      return response.headers.get('TransactionID');
    },
    /** A GET, or with a body a POST, that must succeed. */
    async api(path, body, prefix = '') {
      const response = await fetch(`${admin}${prefix}/api/${path}`, body && { method: 'POST', body: JSON.stringify(body) });
      assert.ok(response.ok, await response.clone().text());
      return response.json();
    },
  };
}

/** Fails unless `read` comes to give `wanted`. The deadline only keeps a broken test from hanging. */
export async function becomes(read, wanted) {
  const deadline = Date.now() + 60_000;
  while (Date.now() < deadline && !isDeepStrictEqual(await read(), wanted)) await sleep(50);
  assert.deepEqual(await read(), wanted);
}

/** The statuses of the publication contracts that match `filter`, oldest first. */
export const statuses = async (api, filter = '') => (await api(`messages?kind=publication&oldest_first=true&${filter}`)).items.map(({ status }) => status);

export async function find(page, text) {
  await page.getByRole('searchbox', { name: 'Find a message' }).fill(text);
  await page.keyboard.press('Enter');
}

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const link = (scope, name) => scope.getByRole('link', { name, exact: true });

/** Fails unless `scope` comes to show `wanted`. */
export const shows = (scope, wanted) => scope.getByText(wanted).first().waitFor();

/** Fails unless `scope` comes to have exactly `count` table rows that hold `wanted`. */
export async function hasRows(scope, count, wanted = '') {
  const rows = scope.locator('tbody tr', { hasText: wanted });
  if (count > 0) await rows.nth(count - 1).waitFor();
  await rows.nth(count).waitFor({ state: 'detached' });
}

export async function downloaded(page, trigger) {
  const [download] = await Promise.all([page.waitForEvent('download'), trigger.click()]);
  return (await buffer(await download.createReadStream())).toString();
}
