// Looks one step up, in the origin's storage or on the remote.
import type { Reason, StepResult } from "./api.js";
import type { Attempt, Keyed } from "./attempt.js";
import { hex, type Bytes } from "./bytes.js";
import { milliseconds } from "./clock.js";
import { loadCore, type Core, type Rejection, type Run, type Verdict } from "./core.js";
import type { Remote } from "./remote.js";
import type { Store } from "./store/store.js";

/** What the steps of one open cache share. */
export interface Host {
  readonly store: Store;
  readonly remote: Remote | undefined;
  readonly lockWaitMs: number;
}

/** A step that has its key. */
export class Lookup {
  readonly keyed: Keyed;

  private constructor(
    readonly host: Host,
    readonly core: Core,
    readonly attempt: Attempt,
  ) {
    this.keyed = attempt.keyed(core);
  }

  static async of(host: Host, attempt: Attempt): Promise<Lookup> {
    return new Lookup(host, await unlessAborted(loadCore(), attempt.signal), attempt);
  }

  /** A hit, or the candidates that did not apply. */
  async inStore(): Promise<StepResult | Rejection[]> {
    const { host, core, attempt, keyed } = this;
    const { document, copies } = await host.store.row(keyed.key);
    const { matched, rejected } = this.#selectTrusted(document);
    if (!matched) return rejected;

    const contents = await Promise.all(
      matched.run.artifacts.map(({ blob }, at) => host.store.blobs.read(core, blob, copies[at])),
    );
    if (contents.every((bytes) => bytes !== undefined))
      return this.#hit(matched.run, matched.id, contents, false);
    // A blob is missing or damaged. Give the core an unreadable document, to get its reason for a damaged result.
    return attempt.select(core, keyed, Uint8Array.of(0)).rejected;
  }

  /** A hit, or the reasons that the remote adds to a miss. Only native builds fill a remote, so it has only plugins' steps. */
  async onRemote(): Promise<StepResult | Reason[]> {
    const { host, core, attempt, keyed } = this;
    if (!host.remote || !attempt.isPlugin) return [];
    const fetched = await host.remote.fetch(core, attempt, keyed);
    if ("reasons" in fetched) return fetched.reasons;
    // The result is good even if it cannot be kept.
    const id = await host.store.commit(core, fetched.run, fetched.contents).catch(() => undefined);
    return this.#hit(fetched.run, id, fetched.contents, true);
  }

  /** Removes every stored result that applies. Returns whether there was one. */
  async remove(): Promise<boolean> {
    const { host, core, attempt, keyed } = this;
    for (let isFirst = true; ; isFirst = false) {
      const { matched } = attempt.select(core, keyed, (await host.store.row(keyed.key)).document);
      if (!matched) return !isFirst;
      await host.store.remove(core, keyed.key, matched.id);
    }
  }

  /** The verdict on a key's candidates, with those that the trusted keys do not allow among the rejected. */
  #selectTrusted(document: Uint8Array): Verdict {
    const { host, core, attempt, keyed } = this;
    const verdict = attempt.select(core, keyed, document);
    // Only a plugin's step is ever downloaded.
    if (!verdict.matched || !attempt.isPlugin) return verdict;
    const { id, run } = verdict.matched;
    const objection = core.remote.objection(run, host.remote?.trusted(core) ?? []);
    if (!objection) return verdict;
    const others = this.#selectTrusted(core.records.without(keyed.key, document, [id]));
    return { ...others, rejected: [{ id, reasons: [objection] }, ...others.rejected] };
  }

  #hit(run: Run, id: Uint8Array | undefined, contents: readonly Bytes[], isRemote: boolean): StepResult {
    const report = { name: this.attempt.name, outcome: "hit", reasons: [] } as const;
    const timeSavedMs = milliseconds(run.duration);
    const lastRun = this.core.records.lastRun(this.keyed.step, id);
    this.host.store.journal.append({ report, lastRun, timeSavedMs, used: id && hex(id) });
    const outputs = contents.map((bytes, at) => [run.artifacts[at]?.name ?? "", bytes] as const);
    return { ...report, outputs: Object.fromEntries(outputs), timeSavedMs, isRemote };
  }
}

function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", reject);
    void promise.then(resolve, reject).finally(() => {
      signal.removeEventListener("abort", reject);
    });
  });
}
