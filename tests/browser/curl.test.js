// Each copied command is run, and the journal's two entries are compared.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { request as httpRequest } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import { deflateSync, gzipSync } from 'node:zlib';
import { button, downloaded, job, launchBrowser, shows, start } from './fixture.js';

const browser = await launchBrowser();
after(() => browser.close());

const HTTP = '/PSIGW/HttpListeningConnector';
const CAMPUS = { From: 'CAMPUS', OperationName: 'PERSON_SYNC.v1' };
const PASSWORD = 'n0de-secret';
const SIGNED = `<ExternalOperationName>PERSON_SYNC.v1</ExternalOperationName><From><RequestingNode>PSFT_FIN</RequestingNode><Password>${PASSWORD}</Password></From>`;

function mime(info, sections) {
  const part = (id, content) => `--B\r\nContent-ID: ${id}\r\n\r\n${content}\r\n`;
  const listed = sections.map((_, index) => `<ContentSection><ID>S${index}</ID></ContentSection>`).join('');
  return `${part('IBInfo', `<IBInfo>${info}<ContentSections>${listed}</ContentSections></IBInfo>`)}${sections.map((text, index) => part(`S${index}`, text)).join('')}--B--\r\n`;
}

const inMime = (info, sections) => ({ path: '/PSIGW/PeopleSoftListeningConnector', headers: { 'Content-Type': 'multipart/related; boundary=B' }, body: mime(info, sections) });

const REQUESTS = {
  'text that a shell would act on': { headers: CAMPUS, body: `@${job("O'Neil $(echo x) `y` \\n 100%s")}\n` },
  'a refused body in gzip': { headers: { ...CAMPUS, From: 'NOBODY', 'Content-Encoding': 'gzip' }, body: gzipSync(job('KU1')) },
  'a damaged compressed body': { headers: { ...CAMPUS, 'Content-Encoding': 'base64(deflate)' }, body: deflateSync(job('KU1')).toString('base64').slice(0, 60) },
  'bytes that are not UTF-8': { headers: { ...CAMPUS, 'Content-Type': 'text/xml; charset=ISO-8859-1' }, body: Buffer.from('<a>Muñoz\t\\1\r\n</a>', 'latin1') },
  'a broken envelope': { body: '<IBRequest><From><RequestingNode>CAMPUS</From>' },
  'two MIME segments with a password': { ...inMime(SIGNED, [job('KU1'), job('KU2')]), secrets: [PASSWORD] },
  'a refused MIME request': { ...inMime(SIGNED.replace('v1', 'v9'), [job('KU1')]), secrets: [PASSWORD] },
  'a password in the query': { path: `${HTTP}?From=PSFT_FIN&Password=${PASSWORD}&OperationName=PERSON_SYNC.v1`, body: job('KU1'), secrets: [PASSWORD] },
  'a user who signs in': { headers: { ...CAMPUS, Authorization: `Basic ${btoa('USER1:a b')}` }, body: job('KU1'), secrets: ['a b'] },
  'a GET with no body': { method: 'GET', path: '/PSIGW/RESTListeningConnector/PSFT_HR/NOTHING.v1/a[1]' },
  'a body too large for a command': { headers: CAMPUS, body: job('x'.repeat(100_000)), isInFile: true },
};

/** With no header but those that are given, in the space that a header names. */
async function sendExactly(origin, { method = 'POST', path = HTTP, headers = {}, body }) {
  const request = httpRequest(origin + path, { method, headers: { ...headers, 'X-Psigw-Space': 't1' } });
  const [response] = await once(request.end(body), 'response');
  await once(response.resume(), 'end');
}

/** What the sender decided of a request, and what came of it. */
async function entry(api, number) {
  const { method, url, headers, credentials, body, segments, reason, wire_size } = await api(`requests/${number}`, undefined, '/s/t1');
  const { pieces } = await api(`requests/${number}/resend`, undefined, '/s/t1');
  return { method, url, headers: headers.filter(([name]) => name !== 'connection').sort(), credentials, body, segments, reason, wire_size, pieces };
}

test('a copied command sends the same request', async (t) => {
  const { page, open, region, api, senders } = await start(t, browser);
  const cwd = await mkdtemp(join(tmpdir(), 'psigw-curl-'));
  t.after(() => rm(cwd, { recursive: true }));

  for (const [name, request] of Object.entries(REQUESTS)) {
    await t.test(name, async () => {
      await sendExactly(senders, request);
      const [{ number }] = (await api('requests?limit=1', undefined, '/s/t1')).requests;
      await open(`requests/${number}`, '/s/t1');
      await region(`Request #${number}`).waitFor();
      assert.ok(!(await page.content()).includes(PASSWORD));
      if (request.isInFile) await writeFile(join(cwd, `request-${number}.body`), await downloaded(page, button(page, 'Download the body')));

      const command = await region('Send it again').locator('pre').textContent();
      const run = (variables) => promisify(execFile)('sh', ['-c', command], { cwd, env: { PATH: process.env.PATH, ...variables } });
      if (request.secrets) await assert.rejects(run({}), /SECRET_1/);
      await run(Object.fromEntries((request.secrets ?? []).map((secret, index) => [`SECRET_${index + 1}`, secret])));

      assert.deepEqual(await entry(api, number + 1), await entry(api, number));
    });
  }
});

test('a command that cannot be the same says what differs', async (t) => {
  const { open, region, senders } = await start(t, browser);
  await sendExactly(senders, { headers: { 'Content-Encoding': 'gzip' }, body: gzipSync(`<IBRequest>${SIGNED}</IBRequest>`) });

  await open('requests/1', '/s/t1');

  await shows(region('Send it again'), 'The body came compressed, and is given unzipped');
});
