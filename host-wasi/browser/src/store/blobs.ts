import { hex, type Bytes } from "../bytes.js";
import type { Blob, Core } from "../core.js";
import { Handle } from "./handle.js";

/**
 * Blobs in the origin private file system, named by their digests. One folder holds them all: the
 * browser keeps its names in a database, and each further level would cost a hit a round trip.
 */
export class Blobs {
  readonly #folder: Handle<FileSystemDirectoryHandle>;

  constructor(name: string) {
    this.#folder = new Handle(async () =>
      (await navigator.storage.getDirectory()).getDirectoryHandle(name, { create: true }),
    );
  }

  open(): Promise<void> {
    return this.#folder.use(() => Promise.resolve());
  }

  /** The blob's bytes, if `copy` or else its file has them intact. */
  async read({ keys }: Core, blob: Blob, copy?: Bytes): Promise<Bytes | undefined> {
    const name = hex(blob.digest);
    if (copy && hex(keys.digest(copy)) === name) return copy;
    const bytes = await this.#folder
      .use(async (folder) => {
        const file = await (await folder.getFileHandle(name)).getFile();
        return BigInt(file.size) === blob.size ? new Uint8Array(await file.arrayBuffer()) : undefined;
      })
      .catch(() => undefined);
    return bytes && hex(keys.digest(bytes)) === name ? bytes : undefined;
  }

  /**
   * The bytes appear only once the stream is closed. A tab that dies before then leaves an empty file, which
   * `read` refuses.
   */
  async write(core: Core, blob: Blob, bytes: Bytes): Promise<void> {
    if (await this.read(core, blob)) return;
    await this.#folder.use(async (folder) => {
      const file = await folder.getFileHandle(hex(blob.digest), { create: true });
      const stream = await file.createWritable();
      await stream.write(bytes);
      await stream.close();
    });
  }

  /** Deletes every file but those `wanted`. No write may be under way. */
  async sweep(wanted: ReadonlySet<string>): Promise<void> {
    await this.#folder.use(async (folder) => {
      const unwanted = [];
      for await (const name of folder.keys()) if (!wanted.has(name)) unwanted.push(name);
      await Promise.all(unwanted.map((name) => folder.removeEntry(name, { recursive: true })));
    });
  }
}
