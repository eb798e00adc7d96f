// Runs one step: look up, else claim it, look up again, ask the remote, do the work and store it.
import type { Outcome, Perform, Reason, StepResult } from "./api.js";
import type { Attempt, Finished } from "./attempt.js";
import { EMPTY, hex } from "./bytes.js";
import { Lookup, type Host } from "./lookup.js";
import { reason, trouble } from "./reasons.js";
import { claim } from "./store/claim.js";
import type { Store } from "./store/store.js";
import { WrongCall } from "./validate.js";

export async function runStep(host: Host, attempt: Attempt, perform: Perform): Promise<StepResult> {
  const { store } = host;
  let release: (() => void) | undefined;
  const inStore = async (lookup: Lookup): Promise<StepResult | Reason[]> => {
    const first = await lookup.inStore();
    if (!Array.isArray(first)) return first;
    release = await claim(`${store.name}/${hex(lookup.keyed.key)}`, host.lockWaitMs, attempt);
    const second = await lookup.inStore();
    if (!Array.isArray(second)) return second;
    const previous = await store.latestRun(attempt.name);
    return lookup.core.records.explain(lookup.keyed.step, previous?.lastRun ?? EMPTY, second);
  };

  try {
    let storing: Lookup | undefined;
    let reasons: Reason[];
    try {
      const lookup = (storing = await Lookup.of(host, attempt));
      const local = await inStore(lookup).catch((error: unknown) => {
        storing = undefined;
        return [trouble(error)];
      });
      if (!Array.isArray(local)) return local;
      const remote = await lookup.onRemote();
      if (!Array.isArray(remote)) return remote;
      reasons = lookup.core.remote.explain(local, remote);
    } catch (error) {
      if (error instanceof WrongCall) throw error;
      [storing, reasons] = [undefined, attempt.signal?.aborted ? [] : [trouble(error)]];
    }
    return await miss(store, attempt, storing, perform, reasons).finally(() => store.journal.flush());
  } finally {
    release?.();
  }
}

/** The hit that `runStep` would return, without its wait for another tab. */
export async function getStep(host: Host, attempt: Attempt): Promise<StepResult | undefined> {
  try {
    const lookup = await Lookup.of(host, attempt);
    const local = await lookup.inStore().catch(() => []);
    const found = Array.isArray(local) ? await lookup.onRemote() : local;
    return Array.isArray(found) ? undefined : found;
  } catch (error) {
    if (error instanceof WrongCall) throw error;
    return undefined;
  }
}

/** Does the work and stores the result. With no `lookup` the cache has failed, and nothing is stored. */
async function miss(
  store: Store,
  attempt: Attempt,
  lookup: Lookup | undefined,
  perform: Perform,
  whyItRuns: readonly Reason[],
): Promise<StepResult> {
  const conclude = (outcome: Outcome, lastRun: Uint8Array, ...whyNotStored: Reason[]) => {
    const report = { name: attempt.name, outcome, reasons: [...whyItRuns, ...whyNotStored] };
    store.journal.append({ report, lastRun, timeSavedMs: 0 });
    return report;
  };
  const notStored = lookup?.core.records.lastRun(lookup.keyed.step, undefined) ?? EMPTY;

  let finished: Finished;
  try {
    attempt.signal?.throwIfAborted();
    finished = await attempt.perform(perform, whyItRuns);
    attempt.signal?.throwIfAborted();
  } catch (error) {
    conclude("bypass", notStored, reason(attempt.signal?.aborted ? "interrupted" : "failed", error));
    throw error;
  }

  const stored = lookup && (await save(lookup, finished).catch(trouble));
  const report =
    stored instanceof Uint8Array
      ? conclude("miss", stored)
      : conclude("bypass", notStored, ...(stored ? [stored] : []));
  return { ...report, outputs: Object.fromEntries(finished.outputs), timeSavedMs: 0, isRemote: false };
}

/** Stores the run. Returns the core's last-run document, or the reason why the run was not stored. */
async function save(
  { host, core, attempt, keyed }: Lookup,
  finished: Finished,
): Promise<Uint8Array | Reason> {
  const contents = finished.outputs.map(([, bytes]) => bytes);
  const id = await host.store.commit(core, attempt.record(core, keyed, finished), contents);
  return id ? core.records.lastRun(keyed.step, id) : reason("tooLarge");
}
