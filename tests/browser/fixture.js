// A gateway, a target node and a Chromium page for each test.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';

const BINARY = process.env.PSIGW ?? fileURLToPath(new URL('../../target/debug/psigw', import.meta.url));

/** The department that the target node rejects. */
export const UNKNOWN_DEPARTMENT = '99999';

// A gateway with no store refuses an outbound transaction.
const OUTBOUND = '{ node = "PAYROLL", operation = "PERSON_SYNC", version = "v1", type = "OA" },';

const catalog = (targetUrl, store, transactions) => `
node = [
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
  const delivered = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (body.includes(UNKNOWN_DEPARTMENT)) return response.writeHead(400).end(`Department ${UNKNOWN_DEPARTMENT} does not exist`);
    if (body) delivered.push(body);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/`, delivered };
}

async function startGateway(t, config, store) {
  const folder = await mkdtemp(join(tmpdir(), 'psigw-browser-'));
  const file = join(folder, 'psigw.toml');
  await writeFile(file, config);
  const options = ['--config', file, '--store', store, '--listen', '127.0.0.1:0', '--admin', '127.0.0.1:0'];
  const child = spawn(BINARY, ['serve', ...options], { stdio: ['ignore', 'pipe', 'pipe'] });
  const log = text(child.stderr);
  await once(child, 'spawn');
  const exited = once(child, 'exit');
  const stop = () => {
    child.kill();
    return exited;
  };
  t.after(() => stop().then(() => rm(folder, { recursive: true })));
  for await (const line of createInterface({ input: child.stdout })) {
    const ready = line.match(/senders (\S+) admin (\S+)/);
    if (ready) return { senders: new URL(ready[1]).origin, admin: new URL(ready[2]).origin, stop };
  }
  assert.fail(`psigw did not start: ${await log}`);
}

/** Starts everything that the test `t` needs. The test fails if the page throws or breaks its security policy. */
export async function start(t, browser, { config = '', store = 'memory', transactions = '' } = {}) {
  const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'] });
  t.after(() => context.close());
  const target = await startTarget(t);
  const { senders, admin, stop } = await startGateway(t, catalog(target.url, store, transactions) + config, store);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()));
  t.after(() => assert.deepEqual(faults, []));

  return {
    page,
    stop,
    delivered: target.delivered,
    open: (view = '', prefix = '') => page.goto(`${admin}${prefix}/#/${view}`),
    region: (name) => page.getByRole('region', { name, exact: true }),
    /** Posts as a sender does, and gives the transaction's id. */
    async send(body, headers = {}, prefix = '') {
      const all = { From: 'CAMPUS', OperationName: 'PERSON_SYNC.v1', 'Content-Type': 'text/xml', ...headers };
      const response = await fetch(`${senders}${prefix}/PSIGW/HttpListeningConnector`, { method: 'POST', headers: all, body });
      await response.arrayBuffer();
      return response.headers.get('TransactionID');
    },
  };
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
  return text(await download.createReadStream());
}
