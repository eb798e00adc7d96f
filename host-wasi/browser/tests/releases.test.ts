// What each release's package left in a browser's storage opens whole. `cargo xtask fixture` adds a release.
import { readdirSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, type Page } from "@playwright/test";
import manifest from "../package.json" with { type: "json" };
import { open, PACKAGE, test } from "./sites.js";

const FIXTURES = join(PACKAGE, "tests/fixtures");

type Fixture = Awaited<ReturnType<typeof makeFixture>>;

/** The storage after each sample step has missed and then hit, and what the package said about it. */
function makeFixture(tab: Page) {
  return tab.evaluate(async () => {
    const cache = await kit.openCache();
    const results = await kit.fixture.runSteps(cache);
    await kit.fixture.runSteps(cache);
    const [stats, reports] = [await cache.stats(), await cache.explain()];
    return { results, stats, reports, storage: await kit.fixture.save() };
  });
}

async function expectToOpenWhole(tab: Page, { results, stats, reports, storage }: Fixture): Promise<void> {
  const found = await tab.evaluate(async (storage) => {
    await kit.fixture.load(storage);
    const cache = await kit.openCache();
    return {
      stats: await cache.stats(),
      reports: await cache.explain(),
      pruned: await cache.prune(),
      edited: await kit.fixture.runEditedStep(cache),
      results: await kit.fixture.runSteps(cache),
    };
  }, storage);
  expect(stats).toMatchObject({ entries: 4, misses: 4, hits: 4 });
  expect(found).toMatchObject({
    stats,
    reports,
    pruned: { entries: 0, freedBytes: 0 },
    edited: { outcome: "miss", ran: true, why: ["file-changed include/é.h"] },
    results: results.map(({ outputs }) => ({ outcome: "hit", ran: false, outputs })),
  });
}

for (const name of readdirSync(FIXTURES)) {
  test(`the storage in ${name} opens whole`, async ({ tab }) => {
    const fixture = JSON.parse(gunzipSync(await readFile(join(FIXTURES, name))).toString()) as Fixture;
    await expectToOpenWhole(tab, fixture);
  });
}

test("this version's storage would do as a fixture", async ({ tab, browser, kitUrl }) => {
  const fixture = await makeFixture(tab);
  const elsewhere = await browser.newContext();
  await expectToOpenWhole(await open(elsewhere, kitUrl), fixture);
  await elsewhere.close();
  if (process.env.FIXTURE_UPDATE) {
    await writeFile(join(FIXTURES, `${manifest.version}.json.gz`), gzipSync(JSON.stringify(fixture)));
  }
});
