import { start } from "psigw";
import { afterAll, expect, test } from "vitest";

import { send } from "./sender.js";

const gateway = await start({ config: "../psigw.toml" });
afterAll(() => gateway.stop());

test("the sender gets the stub's reply", { timeout: 60_000 }, async () => {
  const psigw = gateway.space();
  await psigw.stub({ operation: "GET_PERSON", body: "<PERSON/>" });

  expect(await send(psigw.url, "GET_PERSON.v1")).toContain("<PERSON/>");
  await psigw.verify({ operation: "GET_PERSON", count: 1, noRefusals: true });
});

test("a misspelt key is caught by the types, and by the gateway", { timeout: 60_000 }, async () => {
  // @ts-expect-error The key is `count`.
  await expect(gateway.verify({ operation: "HIRE", cuont: 1 })).rejects.toThrow("cuont");
});
