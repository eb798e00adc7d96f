import type { Content } from "./api.js";
import { bytesOf, type Bytes } from "./bytes.js";
import { MODE, type Core, type Observation, type State } from "./core.js";
import { checkedEntries, checkPath } from "./validate.js";

/** A copy of a step's files, taken when `run` is called. It does not change, however long the step runs. */
export class Snapshot {
  readonly #files = new Map<string, Content>();
  readonly #folders = new Map([["", new Set<string>()]]);
  readonly #digests = new Map<string, Uint8Array>();

  constructor(files: Readonly<Record<string, Content>>) {
    for (const [path, content] of checkedEntries("a step's files", files)) {
      checkPath(path);
      this.#files.set(path, typeof content === "string" ? content : bytesOf(content));
      let folder = "";
      for (const name of path.split("/")) {
        this.#folders.set(folder, (this.#folders.get(folder) ?? new Set<string>()).add(name));
        folder = folder === "" ? name : `${folder}/${name}`;
      }
    }
    for (const folder of this.#folders.keys()) {
      if (this.#files.has(folder))
        throw new TypeError(`autocache: \`${folder}\` is both a file and a folder`);
    }
  }

  kind(path: string): "file" | "folder" | undefined {
    if (this.#files.has(path)) return "file";
    return this.#folders.has(path) ? "folder" : undefined;
  }

  read(path: string): Bytes | undefined {
    const content = this.#files.get(path);
    return content === undefined ? undefined : bytesOf(content);
  }

  names(folder: string): string[] | undefined {
    const names = this.#folders.get(folder);
    return names && [...names].sort();
  }

  digest(keys: Core["keys"], path: string): Uint8Array | undefined {
    const known = this.#digests.get(path);
    const bytes = known ? undefined : this.read(path);
    if (bytes) this.#digests.set(path, keys.digest(bytes));
    return this.#digests.get(path);
  }

  /** What reading or listing `path` finds. */
  observe(keys: Core["keys"], path: string, access: "read" | "list"): Observation {
    const [digest, names] = [this.digest(keys, path), this.names(path)];
    let state: State = { tag: "absent" };
    if (digest) state = { tag: "file", val: { digest, mode: MODE } };
    else if (names && access === "list") state = { tag: "listing", val: keys.listing(names.map(bytesOf)) };
    else if (names) state = { tag: "folder" };
    return { path: bytesOf(path), state };
  }
}
