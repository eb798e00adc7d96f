// Fills a cache with sample steps, and saves and loads its storage without going through the package.
// The fixtures of past releases hold these steps, so the steps must not change.
import { openDB } from "idb";
import { fromHex, hex } from "../../src/bytes.js";
import type { Cache, Outcome, Perform, Step } from "../../src/index.js";

const STORAGE = "autocache-default";

interface Saved {
  readonly version: number;
  readonly tables: Record<string, [IDBValidKey, unknown][]>;
  readonly files: Record<string, Uint8Array<ArrayBuffer>>;
}

const tool = { name: "sample", identity: "1" };

/** A step that looks for a missing file, reads a header and lists a folder. */
function compile(header: string): [Step, Perform] {
  const files = { "src/main.c": "main", "include/é.h": header, "data/a": "" };
  return [
    { name: "compile", tool, arguments: ["-O2", "-DNAME=é"], source: "src/main.c", files },
    (work) => ({
      "out/main.o": work.read("src/é.h") ?? work.read("include/é.h") ?? "",
      log: String(work.list("data")),
    }),
  ];
}

const STEPS: [Step, Perform][] = [
  compile("one"),
  // A second result of the same key. The first is then only in its blobs.
  compile("two"),
  [{ name: "too large to copy into the index", tool }, () => ({ out: "large ".repeat(10_000), empty: "" })],
  [{ name: "no outputs", tool: { name: "other", identity: Uint8Array.of(0, 255) } }, () => ({})],
];

/** Runs a step, and tells whether its function was called, and for what reasons. */
export async function observe(
  cache: Cache,
  step: Step,
  perform: Perform,
): Promise<{ outcome: Outcome; ran: boolean; why: string[]; outputs: Readonly<Record<string, Uint8Array>> }> {
  let ran = false as boolean;
  const { outcome, reasons, outputs } = await cache.run(step, (work) => {
    ran = true;
    return perform(work);
  });
  return { outcome, ran, why: reasons.map(({ kind, subject }) => `${kind} ${subject}`.trim()), outputs };
}

async function run(cache: Cache, [step, perform]: [Step, Perform]) {
  const { outputs, ...seen } = await observe(cache, step, perform);
  return { ...seen, outputs: Object.entries(outputs).map(([name, bytes]) => [name, hex(bytes)]) };
}

export async function runSteps(cache: Cache) {
  const results = [];
  for (const step of STEPS) results.push(await run(cache, step));
  return results;
}

export function runEditedStep(cache: Cache) {
  return run(cache, compile("three"));
}

/** Every row of the index and every file, as JSON. Bytes are written as `{ "hex": "…" }`. */
export async function save(): Promise<string> {
  const index = await openDB(STORAGE);
  const saved: Saved = { version: index.version, tables: {}, files: {} };
  for (const table of index.objectStoreNames) {
    const [keys, values] = await Promise.all([index.getAllKeys(table), index.getAll(table)]);
    saved.tables[table] = keys.map((key, at) => [key, values[at]]);
  }
  index.close();
  for await (const file of (await blobFolder()).values()) {
    if (file.kind !== "file") throw new Error(`the folder ${file.name} cannot be saved`);
    saved.files[file.name] = new Uint8Array(await (await file.getFile()).arrayBuffer());
  }
  return JSON.stringify(saved, (_, value: unknown) =>
    value instanceof Uint8Array ? { hex: hex(value) } : value,
  );
}

/** Puts what `save` returned into an origin with empty storage. */
export async function load(json: string): Promise<void> {
  const { version, tables, files } = JSON.parse(json, (_, value: { hex?: string } | null) =>
    value?.hex === undefined ? value : fromHex(value.hex),
  ) as Saved;
  const index = await openDB(STORAGE, version, {
    upgrade(created) {
      for (const table of Object.keys(tables)) created.createObjectStore(table);
    },
  });
  for (const [table, rows] of Object.entries(tables)) {
    for (const [key, value] of rows) await index.put(table, value, key);
  }
  index.close();
  for (const [name, bytes] of Object.entries(files)) {
    const stream = await (
      await (await blobFolder({ create: true })).getFileHandle(name, { create: true })
    ).createWritable();
    await stream.write(bytes);
    await stream.close();
  }
}

export async function blobFolder(
  options?: FileSystemGetDirectoryOptions,
): Promise<FileSystemDirectoryHandle> {
  return (await navigator.storage.getDirectory()).getDirectoryHandle(STORAGE, options);
}
