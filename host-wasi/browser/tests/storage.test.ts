import { expect, type Page } from "@playwright/test";
import type { Row } from "../src/store/row.js";
import { expand, hit, miss } from "./expand.js";
import { open, test } from "./sites.js";

const TROUBLE = {
  outcome: "bypass",
  ran: true,
  out: "a one b",
  why: expect.arrayContaining(["cache-trouble"]),
};

function countBlobs(tab: Page): Promise<number> {
  return tab.evaluate(async () => (await kit.blobs()).length);
}

/** Flips a bit in each row of the index: in its record, or in its copies of small outputs. */
function flip(tab: Page, part: "document" | "copies"): Promise<void> {
  return tab.evaluate(async (part) => {
    const index = await kit.openDB("autocache-default");
    for (const key of await index.getAllKeys("records")) {
      const row = (await index.get("records", key)) as Row;
      for (const bytes of [row[part]].flat()) bytes[bytes.length - 2] = (bytes.at(-2) ?? 0) ^ 1;
      await index.put("records", row, key);
    }
  }, part);
}

test("a damaged copy gives way to its blob", async ({ tab }) => {
  await expand(tab);
  await flip(tab, "copies");
  expect(await expand(tab)).toEqual(hit());
});

for (const [what, bytes] of [
  ["altered", "a ONE b"],
  ["cut short", "a o"],
  ["deleted", null],
] as const) {
  test(`a blob that is ${what}, with no good copy, is a miss that repairs it`, async ({ tab }) => {
    await expand(tab);
    await flip(tab, "copies");
    await tab.evaluate(async (bytes) => {
      for (const file of await kit.blobs()) {
        const stream = await file.createWritable();
        await stream.write(bytes ?? "");
        await stream.close();
        if (bytes === null) await (await kit.blobFolder()).removeEntry(file.name);
      }
    }, bytes);
    expect(await expand(tab)).toEqual(miss("damaged"));
    await flip(tab, "copies");
    expect(await expand(tab)).toEqual(hit());
  });
}

test("a record with a flipped bit is a miss that repairs it", async ({ tab }) => {
  await expand(tab);
  await flip(tab, "document");
  expect(await expand(tab)).toEqual(miss("damaged"));
  expect(await expand(tab)).toEqual(hit());
});

test("junk in every table is a miss, and a collection removes it", async ({ tab }) => {
  await expand(tab);
  const stats = await tab.evaluate(async () => {
    const index = await kit.openDB("autocache-default");
    for (const table of index.objectStoreNames) {
      for (const key of [...(await index.getAllKeys(table)), "stray", 5])
        await index.put(table, { junk: 1 }, key);
    }
    const cache = await kit.openCache();
    await cache.prune();
    return [(await cache.stats()).entries, await cache.explain(), await index.count("records")];
  });
  expect(stats).toEqual([0, [], 0]);
  expect(await expand(tab)).toEqual(miss("first-run"));
  expect(await expand(tab)).toEqual(hit());
});

test("an index without its tables is made again", async ({ tab }) => {
  await tab.evaluate(async () => {
    (await kit.openDB("autocache-default", 1)).close();
  });
  expect(await expand(tab)).toEqual(miss("first-run"));
  expect(await expand(tab)).toEqual(hit());
});

test("the index of a later release is left alone", async ({ tab }) => {
  await tab.evaluate(async () => {
    (await kit.openDB("autocache-default", 2)).close();
  });
  expect(await expand(tab)).toEqual(TROUBLE);
  expect(await tab.evaluate(() => indexedDB.databases())).toEqual([
    { name: "autocache-default", version: 2 },
  ]);
});

test("storage that the browser evicts under an open cache is a miss @chromium", async ({
  tab,
  context,
  kitUrl,
}) => {
  await expand(tab);
  const browser = await context.newCDPSession(tab);
  await browser.send("Storage.clearDataForOrigin", { origin: new URL(kitUrl).origin, storageTypes: "all" });
  expect(await expand(tab)).toEqual(miss("first-run"));
  expect(await expand(tab)).toEqual(hit());
});

test("with storage full a step runs, and with room again it is stored @chromium", async ({
  tab,
  context,
  kitUrl,
}) => {
  const browser = await context.newCDPSession(tab);
  const { origin } = new URL(kitUrl);
  await browser.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 1 });
  expect(await expand(tab)).toEqual(TROUBLE);
  await browser.send("Storage.overrideQuotaForOrigin", { origin });
  expect(await expand(tab)).toMatchObject({ outcome: "miss" });
  expect(await expand(tab)).toEqual(hit());
});

for (const denied of [
  "IDBFactory.prototype.open",
  "StorageManager.prototype.getDirectory",
  "LockManager.prototype.request",
]) {
  test(`a step runs when ${denied} is denied`, async ({ tab }) => {
    await tab.evaluate(`void (${denied} = () => { throw new DOMException("denied", "SecurityError"); })`);
    expect(await expand(tab)).toEqual(TROUBLE);
  });
}

test("a step runs when the component does not arrive, and is cached once it does", async ({ tab }) => {
  await tab.route("**/*.wasm", (route) => route.abort());
  expect(await expand(tab)).toEqual(TROUBLE);
  await tab.unrouteAll();
  expect(await expand(tab)).toMatchObject({ outcome: "miss" });
  expect(await expand(tab)).toEqual(hit());
});

test("a tab that closes in mid-write leaves a miss, and no lock", async ({ tab, context, kitUrl }) => {
  const dying = await open(context, kitUrl);
  await dying.evaluate(async () => {
    const cache = await kit.openCache();
    await new Promise((written) => {
      FileSystemWritableFileStream.prototype.close = () => new Promise(written);
      void kit.expand(cache, { main: "a #x b", "system/x": "one" });
    });
  });
  const waiting = expand(tab);
  await dying.close();
  expect(await waiting).toEqual(miss("first-run"));
  await tab.evaluate(async () => (await kit.openCache()).prune());
  expect(await expand(tab)).toEqual(hit());
  expect(await countBlobs(tab)).toBe(1);
});

test("over its limit the cache evicts what was used longest ago", async ({ tab }) => {
  const result = await tab.evaluate(async () => {
    const cache = await kit.openCache({ maxSize: 350_000 });
    const run = async (name: string, size = 100_000) => {
      await new Promise((resolve) => setTimeout(resolve, 2));
      const { outcome, why } = await kit.expand(cache, { main: name.repeat(size) }, { name });
      return [outcome, ...why].join(" ");
    };
    for (const name of "abcad") await run(name);
    const { entries, sizeBytes } = await cache.stats();
    const blobs = (await kit.blobs()).length;
    return [entries, blobs, sizeBytes < 350_000, await run("a"), await run("e", 400_000), await run("b")];
  });
  expect(result).toEqual([3, 3, true, "hit", "bypass first-run too-large", "miss evicted"]);
});

test("prune counts a shared blob once, and clear leaves other caches alone", async ({ tab }) => {
  const result = await tab.evaluate(async () => {
    const [cache, other] = [await kit.openCache(), await kit.openCache({ name: "other" })];
    const files = { main: "x".repeat(100_000) };
    for (const word of "ab") await kit.expand(cache, files, { arguments: [word] });
    await kit.expand(other, files);
    const pruned = await cache.prune({ maxSize: 0 });
    await kit.expand(cache, files);
    await cache.clear();
    return { pruned, stats: await cache.stats(), other: (await kit.expand(other, files)).outcome };
  });
  expect(result).toMatchObject({
    pruned: { entries: 2 },
    stats: { entries: 0, sizeBytes: 0, misses: 0 },
    other: "hit",
  });
  expect(Math.floor(result.pruned.freedBytes / 100_000)).toBe(1);
  expect(await countBlobs(tab)).toBe(0);
});

test("every result is right while another tab prunes and clears", async ({ tab, context, kitUrl }) => {
  const sweeper = await open(context, kitUrl);
  await sweeper.evaluate(async () => {
    const cache = await kit.openCache();
    void (async () => {
      for (let round = 0; ; round++) await (round % 4 ? cache.prune({ maxSize: 500 }) : cache.clear());
    })().catch(() => undefined);
  });
  for (let round = 0; round < 40; round++) {
    const word = String(round % 3);
    const result = await expand(tab, { main: "#x", "system/x": word });
    expect(result).toMatchObject({ out: word, outcome: expect.stringMatching(/hit|miss/) });
  }
});

test("a cache that cannot open says why", async ({ tab }) => {
  const problem = () => tab.evaluate(async () => (await kit.openCache()).problem?.message);
  expect(await problem()).toBeUndefined();
  await tab.evaluate(() => {
    StorageManager.prototype.getDirectory = () => Promise.reject(new DOMException("", "SecurityError"));
  });
  expect(await problem()).toContain("private window");
  await tab.evaluate(() => Reflect.deleteProperty(globalThis, "FileSystemWritableFileStream"));
  expect(await problem()).toContain("Safari 26");
});
