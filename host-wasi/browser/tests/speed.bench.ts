// The figures of `cargo xtask bench browser`. Each goes to a file of JSON in `test-results/`.
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, type Page } from "@playwright/test";
import { build } from "vite";
import { makeProject } from "./packed.js";
import { expectOutput, withoutSiteResults } from "./playground.js";
import { inScratch, open, PACKAGE, test as base } from "./sites.js";

const test = base.extend<{ visit: <T>(url: string, use: (page: Page) => Promise<T>) => Promise<T> }>({
  /** In a new profile on disk. Playwright's usual contexts keep their storage in memory. */
  visit: ({ playwright, launchOptions }, use) =>
    use((url, use) =>
      inScratch(async (profile) => {
        const context = await playwright.chromium.launchPersistentContext(profile, launchOptions);
        try {
          return await use(await open(context, url));
        } finally {
          await context.close();
        }
      }),
    ),
});

async function report(name: string, figures: object): Promise<void> {
  await mkdir(join(PACKAGE, "test-results"), { recursive: true });
  await writeFile(join(PACKAGE, `test-results/${name}.json`), JSON.stringify(figures));
}

function median(values: number[]): number {
  return values.toSorted((one, other) => one - other)[values.length >> 1] ?? NaN;
}

/** From the click until the status has changed. */
async function timeBuild(page: Page, expected: string): Promise<number> {
  await expect(page.locator("#entries")).toHaveText(/\d/);
  const [ms, status] = await page.evaluate(async () => {
    const status = document.getElementById("status") as HTMLElement;
    const start = performance.now();
    document.getElementById("build")?.click();
    await new Promise((changed) => {
      new MutationObserver(changed).observe(status, { childList: true });
    });
    return [performance.now() - start, status.textContent] as const;
  });
  expect(status).toBe(expected);
  await expectOutput(page, "9592 primes");
  return ms;
}

test("a first build from the site's results, and one after a reload, beside one that compiles", async ({
  visit,
  playgroundUrl,
}) => {
  const [compiling, first, reloaded]: [number[], number[], number[]] = [[], [], []];
  let bytes = 0;
  for (let profile = 0; profile < 3; profile++) {
    await visit("about:blank", async (page) => {
      await withoutSiteResults(page.context());
      await page.goto(playgroundUrl);
      compiling.push(await timeBuild(page, "0 cached, 5 built"));
    });
    await visit("about:blank", async (page) => {
      const sizes: Promise<number>[] = [];
      page.context().on("response", (response) => sizes.push(response.body().then(({ length }) => length)));
      await page.goto(playgroundUrl);
      first.push(await timeBuild(page, "5 cached, 0 built"));
      page.context().removeAllListeners("response");
      bytes = (await Promise.all(sizes)).reduce((sum, size) => sum + size);
      for (let round = 0; round < 5; round++) {
        await page.reload();
        reloaded.push(await timeBuild(page, "5 cached, 0 built"));
      }
    });
  }
  await report("first", { ours_ms: median(first), peer_ms: median(compiling), bytes });
  await report("reload", { ours_ms: median(reloaded), peer_ms: median(compiling) });
});

// One result that is copied into the index, and one that is read from its blob.
for (const size of [10_000, 100_000]) {
  test(`one hit of ${size} bytes among 1,000 entries, beside a bare read of IndexedDB`, async ({
    visit,
    kitUrl,
  }) => {
    const [ours, peer] = await visit(kitUrl, async (page) => {
      const prepare = (size: number) => {
        const entries = Array.from({ length: 1000 }, (_, at) => {
          const files = { "main.c": `int main(void) { return ${at}; }`, "util.h": "#pragma once" };
          return {
            step: { name: String(at), tool: kit.tool, arguments: ["-O2"], files, source: "main.c" },
            at,
          };
        });
        return { entries, size };
      };
      await page.evaluate(
        async ({ entries, size }) => {
          const cache = await kit.openCache();
          const bare = await kit.openDB("bare", 1, {
            upgrade: (index) => void index.createObjectStore("bytes"),
          });
          for (const { step, at } of entries) {
            // Random, since IndexedDB compresses what it can.
            const out = new Uint8Array(size);
            for (let from = 0; from < size; from += 10_000)
              crypto.getRandomValues(out.subarray(from, from + 10_000));
            await cache.run(step, (work) => (work.read("util.h") ? { out } : { out: "" }));
            await bare.put("bytes", out, at);
          }
        },
        await page.evaluate(prepare, size),
      );

      // Each entry is read once, by a page that has not met it. The clock is coarse, so batches are timed.
      await page.reload();
      return page.evaluate(
        async ({ entries, size }) => {
          const BATCH = 40;
          const cache = await kit.openCache();
          const bare = await new Promise<IDBDatabase>((opened) => {
            indexedDB.open("bare").onsuccess = ({ target }) => {
              opened((target as IDBOpenDBRequest).result);
            };
          });
          type Read = (entry: (typeof entries)[number]) => Promise<Uint8Array | undefined>;
          const hit: Read = async ({ step }) =>
            (await cache.run(step, () => Promise.reject(new Error("a miss")))).outputs.out;
          const read: Read = ({ at }) =>
            new Promise((done) => {
              const request = bare.transaction("bytes").objectStore("bytes").get(at);
              request.onsuccess = () => {
                done(request.result as Uint8Array);
              };
            });
          const time = async (side: Read, from: number) => {
            const start = performance.now();
            for (const entry of entries.slice(from, from + BATCH)) {
              if ((await side(entry))?.length !== size) throw new Error("the wrong bytes came back");
            }
            const each = (performance.now() - start) / BATCH;
            // Waits for the counts to be written, so that the other side does not pay for that.
            await cache.explain("0");
            return each;
          };
          const times: [number[], number[]] = [[], []];
          for (let from = 0; from < entries.length; from += BATCH) {
            times[0].push(await time(hit, from));
            times[1].push(await time(read, from));
          }
          return times;
        },
        await page.evaluate(prepare, size),
      );
    });
    await report(`hit-${size / 1000}`, { ours_ms: median(ours), peer_ms: median(peer) });
  });
}

test("what the package adds to a site", () =>
  inScratch(async (root) => {
    await makeProject(root);
    await build({ root, logLevel: "warn" });
    const assets = join(root, "dist/assets");
    const names = await readdir(assets);
    expect(names.some((name) => name.endsWith(".wasm"))).toBe(true);
    const sizes = await Promise.all(
      names.map(async (name) => gzipSync(await readFile(join(assets, name))).length),
    );
    await report("size", { bytes: sizes.reduce((sum, size) => sum + size) });
  }));
