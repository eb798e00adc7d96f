// Runs one step: look up, else claim it, look up again, do the work and store it.
import { REASONS } from "../generated/reasons.js";
import type { Outcome, Perform, Reason, StepResult } from "./api.js";
import type { Attempt, Finished, Keyed } from "./attempt.js";
import { EMPTY, hex, type Bytes } from "./bytes.js";
import { milliseconds, now } from "./clock.js";
import { loadCore, type Core, type Rejection } from "./core.js";
import { claim } from "./store/claim.js";
import type { Store } from "./store/store.js";

interface Context {
  readonly store: Store;
  readonly core: Core;
  readonly attempt: Attempt;
  readonly keyed: Keyed;
}

type LookupResult = { readonly hit: StepResult } | { readonly rejected: Rejection[] };

export async function runStep(
  store: Store,
  lockWaitMs: number,
  attempt: Attempt,
  perform: Perform,
): Promise<StepResult> {
  let release: (() => void) | undefined;
  let context: Context | undefined;
  let reasons: Reason[];
  try {
    const core = await loadCore();
    context = { store, core, attempt, keyed: attempt.keyed(core) };
    const first = await lookUp(context);
    if ("hit" in first) return first.hit;

    release = await claim(`${store.name}/${hex(context.keyed.key)}`, lockWaitMs, attempt.signal);
    const second = await lookUp(context);
    if ("hit" in second) {
      release();
      return second.hit;
    }
    const previous = await store.latestRun(attempt.name);
    reasons = core.records.explain(context.keyed.step, previous?.lastRun ?? EMPTY, second.rejected);
  } catch (error) {
    [context, reasons] = [undefined, [reason("cacheTrouble", error)]];
  }
  try {
    return await miss(store, attempt, context, perform, reasons);
  } finally {
    await store.journal.flush();
    release?.();
  }
}

async function lookUp({ store, core, attempt, keyed }: Context): Promise<LookupResult> {
  const select = (candidates: Uint8Array) =>
    core.select(attempt.files, {
      key: keyed.key,
      candidates,
      fences: EMPTY,
      now: now(),
      surroundings: EMPTY,
    });
  const { document, copies } = await store.row(keyed.key);
  const { matched, rejected } = select(document);
  if (!matched) return { rejected };

  const read = await Promise.all(
    matched.run.artifacts.map(
      async ({ name, blob }, at) => [name, await store.blobs.read(core, blob, copies[at])] as const,
    ),
  );
  if (!read.every((output): output is readonly [string, Bytes] => output[1] !== undefined)) {
    // A blob is missing or damaged. Give the core an unreadable document, to get its reason for a damaged result.
    return { rejected: select(Uint8Array.of(0)).rejected };
  }
  const report = { name: attempt.name, outcome: "hit", reasons: [] } as const;
  const timeSavedMs = milliseconds(matched.run.duration);
  const lastRun = core.records.lastRun(keyed.step, matched.id);
  store.journal.append({ report, lastRun, time: time(), timeSavedMs, used: hex(matched.id) });
  return { hit: { ...report, outputs: Object.fromEntries(read), timeSavedMs } };
}

/** Does the work and stores the result. With no `context` the cache has failed, and nothing is stored. */
async function miss(
  store: Store,
  attempt: Attempt,
  context: Context | undefined,
  perform: Perform,
  whyItRuns: readonly Reason[],
): Promise<StepResult> {
  const conclude = (outcome: Outcome, lastRun: Uint8Array, ...whyNotStored: Reason[]) => {
    const report = { name: attempt.name, outcome, reasons: [...whyItRuns, ...whyNotStored] };
    store.journal.append({ report, lastRun, time: time(), timeSavedMs: 0 });
    return report;
  };
  const notStored = context?.core.records.lastRun(context.keyed.step, undefined) ?? EMPTY;

  let finished: Finished;
  try {
    attempt.signal?.throwIfAborted();
    finished = await attempt.perform(perform, whyItRuns);
    attempt.signal?.throwIfAborted();
  } catch (error) {
    conclude("bypass", notStored, reason(attempt.signal?.aborted ? "interrupted" : "failed", error));
    throw error;
  }

  const stored =
    context && (await save(context, finished).catch((error: unknown) => reason("cacheTrouble", error)));
  const report =
    stored instanceof Uint8Array
      ? conclude("miss", stored)
      : conclude("bypass", notStored, ...(stored ? [stored] : []));
  return { ...report, outputs: Object.fromEntries(finished.outputs), timeSavedMs: 0 };
}

/** Stores the run. Returns the core's last-run document, or the reason why the run was not stored. */
async function save(
  { store, core, attempt, keyed }: Context,
  finished: Finished,
): Promise<Uint8Array | Reason> {
  const contents = finished.outputs.map(([, bytes]) => bytes);
  const id = await store.commit(core, attempt.record(core, keyed, finished), contents);
  return id ? core.records.lastRun(keyed.step, id) : reason("tooLarge");
}

let latest = 0;

/** The wall clock, made strictly increasing so that steps in the same millisecond keep their order. */
function time(): number {
  return (latest = Math.max(Date.now(), latest + 0.001));
}

/** A reason that only the host can detect, with the kind and the words from the core's table. */
function reason(cause: keyof typeof REASONS, error?: unknown): Reason {
  const { kind, message } = REASONS[cause];
  return { kind, subject: "", message: message.replace("{}", () => String(error)) };
}
