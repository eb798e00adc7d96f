import { expect, type Page } from "@playwright/test";
import type { PluginStep, RemoteOptions } from "../src/index.js";
import { FILES, LINKS, ORDERS, serve, test, type Server } from "./published.js";

/** Runs steps in turn, with work that only copies `src/small`. Each gives its outcome, and its reasons or outputs. */
async function run(tab: Page, remote: RemoteOptions, ...steps: (Partial<PluginStep> & { plugin: string })[]) {
  const whole = steps.map((step) => ({ name: "probe", arguments: ORDERS, files: FILES, ...step }));
  return tab.evaluate(
    async (call) => {
      const [remote, steps] = JSON.parse(call) as [RemoteOptions, PluginStep[]];
      const [cache, results] = [await kit.openCache({ remote }), [] as string[]];
      for (const step of steps) {
        const { outcome, isRemote, reasons, outputs } = await cache.run(step, (work) => {
          work.list();
          return { "out/small": work.read("src/small") ?? "" };
        });
        const made = Object.entries(outputs).map(
          ([name, bytes]) => `${name}=${bytes.length > 99 ? bytes.length : kit.text(bytes)}`,
        );
        const details = outcome === "hit" ? made : reasons.map(({ message }) => message);
        results.push(`${isRemote ? "remote " : ""}${outcome}: ${details.join("; ")}`);
      }
      await cache.stats();
      return results;
    },
    JSON.stringify([remote, whole]),
  );
}

const NATIVE =
  "hit: out/large=120000; out/small=one; /dev/stdout=out/ src/ usr/\ndeep/ small\nsystem\nread absent: NOENT\n";

test("a native run is a hit in a page, and then needs no request", async ({ tab, server, published }) => {
  const { plugin, key } = published;
  const remote = { url: server.url, trustedKeys: [published.otherKey, key] };
  expect(await run(tab, remote, { plugin })).toEqual([`remote ${NATIVE}`]);
  expect(server.requests).toHaveLength(2);
  await tab.reload();
  const unread = { ...FILES, "src/deep/unread": "" };
  expect(await run(tab, remote, { plugin }, { plugin, files: unread })).toEqual([NATIVE, NATIVE]);
  expect(server.requests).toHaveLength(2);
});

for (const [what, files, reason] of [
  ["a file differs", { ...FILES, "src/small": "two" }, "`src/small` changed"],
  ["a listed folder has another name", { ...FILES, "src/new": "" }, "the names in `src` changed"],
  ["a file that was sought is there", { ...FILES, absent: "" }, "the names in `.` changed"],
] as const) {
  test(`the remote's result is not used if ${what}, and the page's own then is`, async ({
    tab,
    server,
    published: { plugin },
  }) => {
    expect(await run(tab, { url: server.url }, { plugin, files }, { plugin, files })).toEqual([
      `miss: ${reason} (for the remote's result)`,
      `hit: out/small=${files["src/small"]}`,
    ]);
  });
}

test("a folder that the page does not have is in the key", async ({ tab, server, published }) => {
  const steps = [{ plugin: published.plugin }, { plugin: published.otherPlugin }];
  expect((await run(tab, { url: server.url }, ...steps))[1]).toBe("miss: the dependency `/usr` changed");
});

test("only a trusted key's results are used", async ({ tab, server: { url }, server, published }) => {
  const { plugin, key, otherKey } = published;
  const miss = async (trusted: string, cause: string) => {
    expect(await run(tab, { url, trustedKeys: [trusted] }, { plugin })).toEqual([
      expect.stringMatching(`^miss: .*${cause}`),
    ]);
    await tab.evaluate(async () => (await kit.openCache()).clear());
  };
  await miss(otherKey, "another key signed it");
  server.answer = serve(published.unsigned);
  await miss(key, "it has no signature");
  expect(await run(tab, { url }, { plugin })).toEqual([`remote ${NATIVE}`]);
});

test("a change of the trusted keys applies to what was downloaded before", async ({
  tab,
  server: { url },
  published: { plugin, key, otherKey },
}) => {
  expect(await run(tab, { url }, { plugin })).toEqual([`remote ${NATIVE}`]);
  expect(await run(tab, { url, trustedKeys: [key] }, { plugin })).toEqual([NATIVE]);
  expect(await run(tab, { url, trustedKeys: [otherKey] }, { plugin }, { plugin })).toEqual([
    expect.stringMatching("^miss: .*came from a remote and is not trusted"),
    "hit: out/small=one",
  ]);
});

test("a result that a page cannot hold is refused", async ({ tab, server, published: { plugin } }) => {
  expect(await run(tab, { url: server.url }, { plugin, arguments: LINKS })).toEqual([
    "miss: the remote's result was refused (it does more than write files)",
  ]);
});

const isBlob = (name: string) => name.startsWith("v1-blob");
const faults: Record<string, [string, (objects: ReadonlyMap<string, Buffer>) => Server["answer"]]> = {
  "drops the connection": ["could not be reached", () => (_, response) => response.destroy()],
  fails: ["it answered 500", () => (_, response) => response.writeHead(500).end()],
  "stalls in a body": ["took more than", () => (_, response) => response.write("x")],
  "sends junk": ["damaged records", () => (_, response) => response.end("junk")],
  "sends a page for a missing file": [
    "first run",
    () => (_, response) => response.writeHead(200, { "content-type": "text/html" }).end("<html>"),
  ],
  "has lost a file": [
    "remote has deleted",
    (all) => serve(new Map([...all].filter(([name]) => !isBlob(name)))),
  ],
  "sends an altered file": [
    "a damaged file",
    (all) =>
      serve(
        new Map(
          [...all].map(([name, bytes]) => [
            name,
            isBlob(name) ? Buffer.from(bytes).fill(0x55, 9000, 9010) : bytes,
          ]),
        ),
      ),
  ],
  "sends far too much": [
    "more than an object can hold",
    (all) =>
      serve(new Map([...all].map(([name, bytes]) => [name, isBlob(name) ? Buffer.alloc(1e6) : bytes]))),
  ],
  "sends another key's records": [
    "not a record of this key",
    (all) => {
      const records = [...all].filter(([name]) => name.startsWith("v1-key"));
      return serve(new Map(records.map(([name], at) => [name, records.at(at - 1)?.[1] ?? Buffer.of()])));
    },
  ],
};
for (const [what, [reason, answer]] of Object.entries(faults)) {
  test(`a site that ${what} means a miss with a reason`, async ({ tab, server, published }) => {
    server.answer = answer(published.signed);
    const step = { plugin: published.plugin };
    const results = await run(tab, { url: server.url, timeoutMs: 2000 }, step, step);
    expect(results).toEqual([expect.stringMatching(`^miss: .*${reason}`), "hit: out/small=one"]);
  });
}

test("a site that hangs is waited for once", async ({ tab, server, published: { plugin } }) => {
  server.answer = () => undefined;
  const results = await run(
    tab,
    { url: server.url, timeoutMs: 1000 },
    { plugin },
    { plugin, arguments: LINKS },
  );
  expect(results).toEqual(
    results.map((): unknown => expect.stringContaining("the remote could not be used")),
  );
  expect(server.requests).toHaveLength(1);
});

test("a page with no storage still uses the remote", async ({ tab, server, published: { plugin } }) => {
  const outcomes = await tab.evaluate(
    async ({ url, step }) => {
      IDBFactory.prototype.open = () => {
        throw new DOMException("denied", "SecurityError");
      };
      const cache = await kit.openCache({ remote: { url } });
      return [(await cache.get(step))?.outcome, (await cache.run(step, () => ({}))).outcome];
    },
    { url: server.url, step: { name: "probe", plugin, arguments: ORDERS, files: FILES } },
  );
  expect(outcomes).toEqual(["hit", "hit"]);
});

test("a wrong key or description is refused by name", async ({
  tab,
  server: { url },
  published: { plugin },
}) => {
  await expect(run(tab, { url, trustedKeys: ["3b6a"] }, { plugin })).rejects.toThrow("a trusted key is");
  await expect(run(tab, { url, trustedKeys: [] }, { plugin })).rejects.toThrow("at least one key");
  await expect(run(tab, { url }, { plugin: plugin.slice(0, -2) })).rejects.toThrow("--describe");
});
