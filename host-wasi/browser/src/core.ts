// Loads the core component, which makes every decision.
import { instantiate, type ImportObject, type Root } from "../generated/core.js";
import type { FileError, FileStat, Result } from "../generated/interfaces/autocache-cache-files.js";
import { bytesOf, textOf } from "./bytes.js";
import type { Snapshot } from "./snapshot.js";

export type * from "../generated/interfaces/autocache-cache-types.js";
export type {
  Blob,
  Candidate,
  Rejection,
  Run,
  Verdict,
} from "../generated/interfaces/autocache-cache-records.js";
export type { Stored, Usage } from "../generated/interfaces/autocache-cache-gc.js";

/** A page's files have no permission bits. */
export const MODE = 0o644;

/** After this long, a step runs without the component. */
const DOWNLOAD_MS = 20_000;

export interface Core extends Pick<Root, "keys" | "records" | "gc" | "plugins" | "remote"> {
  /** Gives `files` to the core for one call that reads files. */
  reading<T>(files: Snapshot, call: () => T): T;
}

let loaded: Promise<Core> | undefined;

/** The one core of this page or worker. After a failed download or a trap, the next call makes a new one. */
export function loadCore(): Promise<Core> {
  loaded ??= load().catch((error: unknown) => {
    loaded = undefined;
    throw error;
  });
  return loaded;
}

async function load(): Promise<Core> {
  // Each URL is a literal, so that a bundler finds the files.
  const modules = new Map([
    ["core.core.wasm", compile(new URL("../generated/core.core.wasm", import.meta.url))],
    ["core.core2.wasm", compile(new URL("../generated/core.core2.wasm", import.meta.url))],
    ["core.core3.wasm", compile(new URL("../generated/core.core3.wasm", import.meta.url))],
  ]);
  await Promise.all(modules.values());

  let current: Snapshot | undefined;
  const each =
    <T>(answer: (files: Snapshot, path: string) => T | undefined) =>
    (paths: Uint8Array[]): Result<T, FileError>[] =>
      paths.map((path) => {
        const val = current && answer(current, textOf(path));
        return val === undefined ? { tag: "err", val: { tag: "absent" } } : { tag: "ok", val };
      });
  const files: ImportObject["autocache:cache/files@1.0.0"] = {
    stat: each(stat),
    names: each((files, path) => files.names(path)?.map(bytesOf)),
    digest: each((files, path) => files.digest(hasher.keys, path)),
    readLink: each<Uint8Array>(() => undefined),
  };
  const start = (): Root | Promise<Root> =>
    instantiate(
      (name) => modules.get(name) ?? Promise.reject(new Error(`the component has no module ${name}`)),
      { "autocache:cache/files": files } as unknown as ImportObject,
      undefined,
      { onTrap: () => (loaded = undefined) },
    );
  // An import may not call back into its own instance. A second instance does the hashing, so a lookup can
  // hash only the files that it asks about.
  const [decider, hasher]: [Root, Root] = await Promise.all([start(), start()]);

  return {
    keys: hasher.keys,
    records: decider.records,
    gc: decider.gc,
    plugins: decider.plugins,
    remote: decider.remote,
    reading(files, call) {
      current = files;
      try {
        return call();
      } finally {
        current = undefined;
      }
    },
  };
}

async function compile(url: URL): Promise<WebAssembly.Module> {
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_MS) });
  if (!response.ok) throw new Error(`${url.href} answered ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

/** With no ctime there are no fences, so sizes and times are never looked at. */
function stat(files: Snapshot, path: string): FileStat | undefined {
  const kind = files.kind(path);
  return kind && { kind, mode: MODE, size: 0n, mtime: 0n };
}
