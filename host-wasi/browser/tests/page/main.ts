// Puts the package, and a few things to do with it, where `page.evaluate` finds them.
import { openDB } from "idb";
import { openCache, type Cache, type Step } from "../../src/index.js";
import { answers } from "./conformance.js";
import * as fixture from "./fixture.js";

const text = (bytes?: Uint8Array) => new TextDecoder().decode(bytes);

/**
 * A tiny compiler: each word of `main` that starts with `#` is replaced by the file of that name,
 * from `local/` if it is there and else from `system/`.
 */
async function expand(cache: Cache, files: Record<string, string>, change: Partial<Step> = {}) {
  const step = {
    name: "expand",
    tool: { name: "expander", identity: "1" },
    source: "main",
    files,
    ...change,
  };
  const { outputs, ...seen } = await fixture.observe(cache, step, (work) => {
    const include = (_: string, name: string) =>
      text(work.read(`local/${name}`) ?? work.read(`system/${name}`));
    return { out: text(work.read(step.source)).replace(/#(\w+)/g, include) };
  });
  return { ...seen, out: text(outputs.out) };
}

async function blobs() {
  const files = [];
  for await (const file of (await fixture.blobFolder()).values()) if (file.kind === "file") files.push(file);
  return files;
}

const tools = {
  openCache,
  openDB,
  answers,
  expand,
  fixture,
  text,
  blobFolder: fixture.blobFolder,
  blobs,
  tool: { name: "tool", identity: "1" },
  startWorker: () => new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }),
};

declare global {
  var kit: typeof tools;
}
globalThis.kit = tools;
