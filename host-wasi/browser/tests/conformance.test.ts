import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import type { Golden } from "./page/conformance.js";
import { PACKAGE, test } from "./sites.js";

test("the core gives the answers that it gives in the other hosts", async ({ tab }) => {
  const vectors = await readFile(join(PACKAGE, "../../tests/suite/conformance/golden.json"), "utf8");
  const golden = JSON.parse(vectors) as Golden;
  expect(await tab.evaluate((golden) => kit.answers(golden), golden)).toEqual(golden);
});
