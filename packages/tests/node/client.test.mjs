import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { after, test } from "node:test";

import { PsigwError, start } from "psigw";

import { send } from "./sender.js";

const PERSON = { EMPLID: "KU0001", NAME: "Example One", FTE: 0.5, HIRE_DT: "2015-08-17" };

const gateway = await start({ config: "../psigw.toml" });
after(() => gateway.stop());

test("npx runs the binary, which has the package's version", () => {
  const { version } = createRequire(import.meta.url)("psigw/package.json");

  assert.equal(execSync("npx --no -- psigw --version", { encoding: "utf8" }).trim(), `psigw ${version}`);
});

test("a stub answers in turn, and the user's own keys keep their case", async () => {
  const psigw = gateway.space();
  await psigw.stub({
    operation: "GET_PERSON",
    when: { headers: { OperationName: "GET_PERSON.v1" } },
    sequence: [{ body: "<NAME>Zoë</NAME>", contentType: "text/xml" }, { body: "<NOBODY/>" }],
  });

  assert.match(await send(psigw.url, "GET_PERSON.v1"), /<NAME>Zoë<\/NAME>/);
  assert.match(await send(psigw.url, "GET_PERSON.v1"), /<NOBODY\/>/);
});

test("a fault breaks the connection", async () => {
  const psigw = gateway.space();
  await psigw.fault({ break: "lose-ack", times: 1 });

  await assert.rejects(send(psigw.url, "HIRE.v1"), /fetch failed/);
  await psigw.verify({ operation: "HIRE", count: 1, noRefusals: true });
});

test("a failed verify says what did arrive", async () => {
  const psigw = gateway.space();
  await send(psigw.url, "HIRE.v1", "<ID>KU0008</ID>");

  const verified = psigw.verify({ operation: "HIRE", xpath: "//ID = 'KU0007'" });
  await assert.rejects(verified, { name: "AssertionError", message: /KU0008/ });
});

test("a misspelt operation is warned of, though verify holds", async () => {
  const warned = once(process, "warning");
  await gateway.space().verify({ operation: "HIRED", count: 0 });

  assert.match(String(await warned), /PsigwWarning.*HIRED/);
});

test("requests are listed and filtered, in their own space", async () => {
  const psigw = gateway.space();
  await send(psigw.url, "HIRE.v1", "<ID>7</ID>");
  await send(psigw.url, "FIRE.v1");

  const [hire, ...others] = await psigw.requests({ operation: "HIRE", node: undefined });
  assert.deepEqual([hire.body, hire.httpStatus, others], ["<ID>7</ID>", 200, []]);
  assert.equal((await psigw.requests()).length, 2);
  assert.deepEqual(await gateway.space().requests(), []);
});

test("a report explains a refusal", async () => {
  const psigw = gateway.space();
  await send(psigw.url, "hire.v1");

  assert.match(await psigw.report(), /hire.v1 from PAYROLL by http: refused, no-transaction\n {3}.*the case differs/);
});

test("rows are replaced until a reset", async () => {
  const psigw = gateway.space();
  await psigw.setRecords("PERSON", [{ ...PERSON, FTE: 0.8 }]);
  assert.deepEqual(await psigw.records("PERSON"), [{ ...PERSON, FTE: 0.8 }]);

  await psigw.reset();
  assert.deepEqual(await psigw.records("PERSON"), [PERSON]);
});

test("a closed space is freed", async () => {
  const psigw = gateway.space();
  const isInUse = async () => (await gateway.api("GET", "spaces")).spaces.includes(psigw.url.split("/").pop());
  await send(psigw.url, "HIRE.v1");
  assert.ok(await isInUse());

  await psigw.close();
  assert.ok(!(await isInUse()));
});

test("a published message is delivered", async () => {
  const published = await gateway.space().publish({ operation: "PERSON_SYNC.v1", to: "LAKE", within: "1m" });

  assert.deepEqual(published.targets, ["LAKE"]);
});

test("a full sync has a header, the rows and a trailer", async () => {
  assert.equal(await gateway.space().sync({ record: "PERSON", operation: "PERSON_ROWS.v1" }), 3);
});

test("a sync of changes has a message for each", async () => {
  const changes = "EMPLID,NAME,FTE,HIRE_DT\nKU0001,Renamed,0.5,2015-08-17\n";

  assert.equal(await gateway.space().sync({ record: "PERSON", operation: "PERSON_ROWS.v1", changes }), 1);
});

test("a message that is not delivered fails the test", async () => {
  await gateway.api("POST", "pause", { scope: "node", name: "ASLEEP" });

  const published = gateway.space().publish({ operation: "PERSON_SYNC.v1", to: "ASLEEP", within: "10ms" });
  await assert.rejects(published, { name: "AssertionError", message: /paused/ });
});

test("a failed start says why", async () => {
  await assert.rejects(start({ config: "missing.toml" }), { name: "PsigwError", message: /missing\.toml/ });
});

test("a stopped gateway does not answer", async () => {
  const stopped = await start();
  await stopped.stop();
  await stopped.stop();

  await assert.rejects(stopped.requests(), PsigwError);
});

for (const [ending, end] of [
  ["is killed", (run) => run.kill("SIGKILL")],
  ["never stops it", (run) => run.stdin.end()],
]) {
  test(`the gateway ends with a run that ${ending}`, { timeout: 120_000 }, async () => {
    const script = "require('psigw').start().then((psigw) => console.log(psigw.adminUrl)); process.stdin.resume()";
    const run = spawn(process.execPath, ["--eval", script]);
    const adminUrl = String(await once(run.stdout, "data")).trim();
    const verify = (within) =>
      fetch(`${adminUrl}/api/verify`, { method: "POST", body: JSON.stringify({ no_refusals: true, within }) });
    assert.equal((await (await verify("0s")).json()).ok, true);

    end(run);
    await once(run, "exit");

    // A gateway that lived on would answer this after a minute.
    await assert.rejects(verify("1m"), /fetch failed/);
  });
}
