// Downloads a remote's objects. The core names them, and decides what their bytes are worth.
import type { Reason, RemoteOptions } from "./api.js";
import type { Attempt, Keyed } from "./attempt.js";
import { bytesOf, type Bytes } from "./bytes.js";
import { now } from "./clock.js";
import type { Core, Run } from "./core.js";
import { reason } from "./reasons.js";
import { checkRemote, WrongCall } from "./validate.js";

/** A remote that failed is left alone for this long, so that each step of a build does not wait for it again. */
const PAUSE_MS = 30_000;
const BYTES_PER_MS = 1000;

/** A result with the bytes of its artifacts, or why there is none. No reasons mean that the key has no records. */
export type Fetched = { readonly run: Run; readonly contents: Bytes[] } | { readonly reasons: Reason[] };

class Unavailable extends Error {}

export class Remote {
  readonly #url: string;
  readonly #trustedKeys: readonly string[];
  readonly #timeoutMs: number;
  readonly #maxSize: number;
  #pause: { readonly until: number; readonly reason: Reason } | undefined;

  constructor(options: RemoteOptions, maxSize: number) {
    checkRemote(options);
    this.#url = String(options.url);
    this.#trustedKeys = [...(options.trustedKeys ?? [])];
    this.#timeoutMs = options.timeoutMs ?? 5000;
    this.#maxSize = maxSize;
  }

  /** Throws if a key is malformed. */
  trusted(core: Core): Uint8Array[] {
    try {
      return this.#trustedKeys.map((key) => core.remote.publicKey(key.trim()));
    } catch (error) {
      throw new WrongCall(`autocache: ${String(error)}`);
    }
  }

  async fetch(core: Core, attempt: Attempt, keyed: Keyed): Promise<Fetched> {
    if (this.#pause && performance.now() < this.#pause.until) return { reasons: [this.#pause.reason] };
    attempt.onWait("remote");
    const ended = new AbortController();
    const signal = AbortSignal.any([ended.signal, ...(attempt.signal ? [attempt.signal] : [])]);
    try {
      return await this.#fetch(core, attempt, keyed, signal);
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      if (signal.aborted) return { reasons: [] };
      this.#pause = {
        until: performance.now() + PAUSE_MS,
        reason: reason("remoteUnavailable", error.message),
      };
      return { reasons: [this.#pause.reason] };
    } finally {
      ended.abort();
    }
  }

  async #fetch(core: Core, { files }: Attempt, { key, step }: Keyed, signal: AbortSignal): Promise<Fetched> {
    const { remote } = core;
    const reading = { trusted: this.trusted(core), maxSize: BigInt(this.#maxSize), now: now() };
    const records = await this.#download(remote.recordsObject(key), this.#timeoutMs, signal);
    if (!records) return { reasons: [] };
    const choice = core.reading(files, () => remote.choose(step, records, reading));
    if (choice.tag === "declined") return { reasons: choice.val };

    const { run, contents: included } = choice.val;
    const size = run.artifacts.reduce((sum, { blob }) => sum + Number(blob.size), 0);
    const contents = await Promise.all(
      run.artifacts.map(async ({ blob }, at) => {
        if (included[at]) return bytesOf(included[at]);
        const waitMs = this.#timeoutMs + Math.ceil(size / BYTES_PER_MS);
        const object = await this.#download(remote.blobObject(blob), waitMs, signal);
        const bytes = object && remote.unpack(blob, object);
        if (object && !bytes) throw new Unavailable("it sent a damaged file");
        return bytes && bytesOf(bytes);
      }),
    );
    const isWhole = contents.every((bytes) => bytes !== undefined);
    return isWhole ? { run, contents } : { reasons: [reason("remoteExpired")] };
  }

  /** The object's bytes, or `undefined` if the remote has none. */
  async #download(
    { name, limit }: { name: string; limit: bigint },
    waitMs: number,
    signal: AbortSignal,
  ): Promise<Bytes | undefined> {
    const timeout = AbortSignal.timeout(waitMs);
    try {
      const url = new URL(this.#url, location.href);
      url.pathname = url.pathname.replace(/\/?$/, `/${name}`);
      const response = await fetch(url, { cache: "no-store", signal: AbortSignal.any([signal, timeout]) });
      // S3 answers 403 for a missing object, to a reader who may not list the bucket.
      if ([403, 404, 410].includes(response.status)) return undefined;
      if (!response.ok) throw new Unavailable(`it answered ${response.status}`);
      // The host of a single-page site answers with that page for every missing file.
      if (response.headers.get("content-type")?.startsWith("text/html")) return undefined;
      return await bodyOf(response, limit);
    } catch (error) {
      if (error instanceof Unavailable) throw error;
      throw new Unavailable(
        timeout.aborted ? `a download took more than ${waitMs} ms` : "it could not be reached",
      );
    }
  }
}

async function bodyOf({ body }: Response, limit: bigint): Promise<Bytes> {
  const [reader, pieces] = [body?.getReader(), [] as Bytes[]];
  let size = 0;
  for (let next = await reader?.read(); next?.value; next = await reader?.read()) {
    size += next.value.length;
    if (size > limit) throw new Unavailable("it sent more than an object can hold");
    pieces.push(next.value);
  }
  return new Uint8Array(await new Blob(pieces).arrayBuffer());
}
