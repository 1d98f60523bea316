const { afterAll, beforeAll, expect, jest: timers, test } = require("@jest/globals");
const { start } = require("psigw");

const { send } = require("./sender.js");

let psigw;
beforeAll(async () => {
  psigw = await start({ config: "../psigw.toml" });
}, 60_000);
afterAll(() => psigw.stop());

test("the person arrives", async () => {
  await send(psigw.url, "HIRE.v1", "<ID>7</ID>");

  await psigw.verify({ operation: "HIRE", xpath: "//ID = 7", count: 1 });
  await expect(psigw.verify({ operation: "HIRE", count: 2 })).rejects.toThrow("HIRE");
}, 60_000);

test("rows are plain objects, and fake timers do not stall the client", async () => {
  timers.useFakeTimers();
  const rows = await psigw.records("PERSON");
  timers.useRealTimers();

  expect(rows).toStrictEqual([{ EMPLID: "KU0001", NAME: "Example One", FTE: 0.5, HIRE_DT: "2015-08-17" }]);
}, 60_000);
