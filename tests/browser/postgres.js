// A PostgreSQL server of one test's own.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { chown, mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

/** PostgreSQL does not run as root, so root's tests run it as this user. */
const NOBODY = 65534;
/** Debian keeps the server's programs off the PATH. */
const DEBIAN = '/usr/lib/postgresql';

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Gives the URL of an empty database. */
export async function startPostgres(t) {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : [];
  const programs = [...versions, ...process.env.PATH.split(delimiter)].find((folder) => existsSync(join(folder, 'initdb')));
  assert.ok(programs, "PostgreSQL's initdb is not installed");

  const cwd = await mkdtemp(join(tmpdir(), 'psigw-postgres-'));
  const uid = process.getuid() || NOBODY;
  await chown(cwd, uid, -1);
  const run = (program, ...words) => promisify(execFile)(join(programs, program), ['-D', 'data', ...words], { cwd, uid });

  const port = await freePort();
  await run('initdb', '-U', 'psigw', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync');
  await run('pg_ctl', '-l', 'log', '-w', '-o', `-p ${port} -h 127.0.0.1 -k ''`, 'start');
  t.after(() => run('pg_ctl', '-m', 'immediate', 'stop').then(() => rm(cwd, { recursive: true })));
  return `postgres://psigw@127.0.0.1:${port}/postgres`;
}
