import { expect } from "@playwright/test";
import { expand, FILES, hit, miss } from "./expand.js";
import { open, test } from "./sites.js";

test("a step hits after a reload, and is counted and explained", async ({ tab }) => {
  expect(await expand(tab)).toEqual(miss("first-run"));
  await tab.reload();
  expect(await expand(tab)).toEqual(hit());
  expect(await expand(tab, { main: "c" }, { name: "other" })).toEqual(miss("first-run", "c"));
  const [stats, all, one, none] = await tab.evaluate(async () => {
    const cache = await kit.openCache();
    return Promise.all([cache.stats(), cache.explain(), cache.explain("expand"), cache.explain("none")]);
  });
  expect(stats).toMatchObject({ hits: 1, misses: 2, bypasses: 0, entries: 2, maxSizeBytes: 500e6 });
  expect(all.map(({ name, reasons }) => [name, reasons[0]?.message])).toEqual([
    ["other", "first run"],
    ["expand", undefined],
  ]);
  expect([one, none]).toEqual([[{ name: "expand", outcome: "hit", reasons: [] }], []]);
});

for (const [what, files, change, expected] of [
  ["the source changes", { ...FILES, main: "#x" }, {}, miss("file-changed main", "one")],
  ["a header changes", { ...FILES, "system/x": "two" }, {}, miss("file-changed system/x", "a two b")],
  ["a new file shadows a header", { ...FILES, "local/x": "two" }, {}, miss("file-added local/x", "a two b")],
  ["a header is renamed", { main: FILES.main, "system/y": "one" }, {}, miss("file-removed system/x", "a  b")],
  ["the tool changes", FILES, { tool: { name: "expander", identity: "2" } }, miss("tool-changed expander")],
  ["an argument is added", FILES, { arguments: ["-O2"] }, miss("argument-added -O2")],
  ["a file that was not read changes", { ...FILES, other: "new" }, {}, hit()],
] as const) {
  test(`${what}, and changes back`, async ({ tab }) => {
    await expand(tab);
    expect(await expand(tab, files, change)).toEqual(expected);
    expect(await expand(tab, files, change)).toEqual(hit(expected.out));
    expect(await expand(tab)).toEqual(hit());
  });
}

test("the source's path and the order of arguments are in the key", async ({ tab }) => {
  const files = { main: "same", twin: "same" };
  await expand(tab, files, { arguments: ["-DX", "-UX"] });
  expect(await expand(tab, files, { arguments: ["-UX", "-DX"] })).toEqual(
    miss("arguments-reordered -UX", "same"),
  );
  expect(await expand(tab, files, { arguments: ["-UX", "-DX"], source: "twin" })).toMatchObject({
    ran: true,
  });
});

test("a listing stands for a folder's names and nothing else", async ({ tab }) => {
  const results = await tab.evaluate(async () => {
    const cache = await kit.openCache();
    const list = async (files: Record<string, string>) => {
      const step = { name: "list", tool: kit.tool, files };
      const { outcome, outputs } = await cache.run(step, (work) => ({ out: String(work.list("src")) }));
      return `${outcome} ${kit.text(outputs.out)}`;
    };
    return [
      await list({}),
      await list({ "src/b": "", "src/a/x": "" }),
      await list({ "src/b": "edited", "src/a/y": "", top: "" }),
      await list({ "src/c": "", "src/a/x": "" }),
    ];
  });
  expect(results).toEqual(["miss undefined", "miss a,b", "hit a,b", "miss a,c"]);
});

test("bytes that change during a run, or after it, reach neither the work nor the store", async ({ tab }) => {
  const results = await tab.evaluate(async () => {
    const cache = await kit.openCache();
    const copy = (input: Uint8Array) =>
      cache.run({ name: "copy", tool: kit.tool, files: { input } }, (work) => {
        work.read("input")?.fill(7);
        return { out: work.read("input") ?? "" };
      });
    const input = Uint8Array.of(1);
    const running = copy(input);
    input[0] = 2;
    const results = [await running, await copy(input), await copy(Uint8Array.of(1))];
    return results.map(({ outcome, outputs }) => [outcome, outputs.out?.[0]]);
  });
  expect(results).toEqual([
    ["miss", 1],
    ["miss", 2],
    ["hit", 1],
  ]);
});

test("outputs come back whole, whatever their names and sizes", async ({ tab }) => {
  const result = await tab.evaluate(async () => {
    const cache = await kit.openCache();
    const large = Uint8Array.from({ length: 20e6 }, (_, at) => at % 251);
    const run = () =>
      cache.run({ name: "", tool: kit.tool }, () => ({ ["__proto__"]: "p", "../é": "", large }));
    await run();
    const { outcome, outputs } = await run();
    const sizes = Object.entries(outputs).map(([name, bytes]) => `${name} ${bytes.length}`);
    return [outcome, ...sizes, outputs.large?.every((byte, at) => byte === large[at])];
  });
  expect(result).toEqual(["hit", "__proto__ 1", "../é 0", "large 20000000", true]);
});

for (const kind of ["failed", "interrupted"]) {
  test(`a run that is ${kind} rejects and is not stored`, async ({ tab }) => {
    const result = await tab.evaluate(async (kind) => {
      const cache = await kit.openCache();
      const stop = new AbortController();
      const step = { name: "step", tool: kit.tool };
      const error = await cache
        .run({ ...step, signal: stop.signal }, () => {
          if (kind === "failed") throw new Error("no");
          stop.abort(new Error("no"));
          return { out: "half" };
        })
        .catch(String);
      const [report] = await cache.explain();
      const { outcome } = await cache.run(step, () => ({ out: "whole" }));
      return [error, report?.reasons.at(-1)?.kind, outcome, (await cache.stats()).bypasses];
    }, kind);
    expect(result).toEqual(["Error: no", kind, "miss", 1]);
  });
}

test("a wrong call is refused by name", async ({ tab }) => {
  const errors = await tab.evaluate(async () => {
    const cache = await kit.openCache();
    const run = (change: object, outputs: unknown = {}) =>
      cache.run({ name: "step", tool: kit.tool, ...change }, () => outputs as Record<string, string>);
    const calls = [
      kit.openCache({ name: "a/b" }),
      kit.openCache({ maxSize: -1 }),
      run({ tool: { name: "tool" } }),
      run({ arguments: ["\ud800"] }),
      run({ files: new Map() }),
      run({ files: { "./a": "" } }),
      run({ files: { a: "", "a/b": "" } }),
      run({ source: "gone" }),
      run({}, { out: 5 }),
      run({ args: ["-O2"] }),
      run({ files: { "a/.autocache-staged-b": "" } }),
      new Promise((resolve) => {
        void cache.run({ name: "late", tool: kit.tool }, (work) => {
          setTimeout(() => {
            resolve(Promise.resolve().then(() => work.read("late")));
          });
          return {};
        });
      }),
    ];
    return Promise.all(calls.map((call) => call.then(() => "accepted", String)));
  });
  const causes = [
    "`a/b`",
    "maxSize",
    "tool.identity",
    "surrogate",
    "plain object",
    "`./a`",
    "both",
    "`gone`",
    "`out`",
    "`args`",
    "reserved",
    "after the work had returned",
  ];
  expect(errors).toEqual(causes.map((cause): unknown => expect.stringContaining(cause)));
});

test("a worker stores what a page then hits", async ({ tab }) => {
  const results = await tab.evaluate(async () => {
    const inWorker = await new Promise((resolve) => {
      kit.startWorker().onmessage = ({ data }) => {
        resolve(data);
      };
    });
    const cache = await kit.openCache();
    const { outcome, outputs } = await cache.run({ name: "shared", tool: kit.tool }, () => ({
      out: "from a page",
    }));
    return [inWorker, [outcome, kit.text(outputs.out)]];
  });
  expect(results).toEqual([
    ["miss", "from a worker"],
    ["hit", "from a worker"],
  ]);
});

test("tabs that miss at once run each step once, and lose no count", async ({ tab, context, kitUrl }) => {
  const tabs = [tab, await open(context, kitUrl), await open(context, kitUrl)];
  const runs = await Promise.all(
    tabs.map((tab) =>
      tab.evaluate(async () => {
        const cache = await kit.openCache();
        const steps = Array.from({ length: 20 }, (_, at) => kit.expand(cache, { main: String(at) }));
        const results = await Promise.all(steps);
        await cache.stats();
        return results.filter(({ ran }) => ran).length;
      }),
    ),
  );
  expect(runs.reduce((sum, count) => sum + count)).toBe(20);
  expect(await tab.evaluate(async () => (await kit.openCache()).stats())).toMatchObject({
    hits: 40,
    misses: 20,
  });
});

test("the wait for a step that never ends is bounded", async ({ tab }) => {
  const outcome = await tab.evaluate(async () => {
    const cache = await kit.openCache({ lockWaitMs: 50 });
    const step = { name: "step", tool: kit.tool };
    await new Promise((started) => void cache.run(step, () => new Promise(started)));
    return (await cache.run(step, () => ({}))).outcome;
  });
  expect(outcome).toBe("miss");
});

test("a miss is compared with the last run, and not with an older one of the same source", async ({
  tab,
}) => {
  await expand(tab);
  await expand(tab, { main: "#x", "system/x": "one" });
  await expand(tab, { main: "#x", "system/x": "two" });
  expect(await expand(tab, { ...FILES, "system/x": "two" })).toEqual(miss("file-changed main", "a two b"));
});

test("get runs nothing, and remove takes one result with its bytes", async ({ tab }) => {
  const results = await tab.evaluate(async () => {
    const cache = await kit.openCache();
    const step = (input: string) => ({ name: "copy", tool: kit.tool, files: { input } });
    const get = async (input: string) => kit.text((await cache.get(step(input)))?.outputs.out);
    const before = await get("a");
    for (const input of "ab") await cache.run(step(input), (work) => ({ out: work.read("input") ?? "" }));
    const found = await get("b");
    const removed = [await cache.remove(step("b")), await cache.remove(step("b"))];
    const after = [await get("a"), await get("b")];
    const { hits, misses, entries } = await cache.stats();
    return { before, found, removed, after, counts: [hits, misses, entries, (await kit.blobs()).length] };
  });
  expect(results).toEqual({
    before: "",
    found: "b",
    removed: [true, false],
    after: ["a", ""],
    counts: [2, 2, 1, 1],
  });
});
