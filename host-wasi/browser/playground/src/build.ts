// A build: each source is compiled, then the objects are linked, all through the cache.
import type { Cache, Outcome, Reason } from "../../src/index.js";
import { MADE, objectOf, sourcesIn } from "./commands.js";
import type { Compiler, Progress } from "./compiler.js";
import { explainLinkErrors } from "./linker.js";
import { compile, link, Rejected, STDERR, type Recipe } from "./steps.js";

/** A step on the timeline. Times are those of `performance.now()`. */
export interface Span {
  readonly name: string;
  readonly start: number;
  end?: number;
  /** When the compiler had loaded, if this step had to wait for it. */
  loaded?: number;
  /** `loading`, `tab` and `remote` are waits: for the compiler, another tab and the site's results. */
  state: "running" | "loading" | "tab" | "remote" | "failed" | "stopped" | Outcome;
  isRemote?: boolean;
  reasons: readonly Reason[];
  timeSavedMs: number;
  /** What the compiler printed. */
  log: string;
}

export interface Builder {
  readonly cache: Cache;
  readonly compiler: Compiler;
  readonly signal: AbortSignal;
  /** Grows as steps start. */
  readonly spans: Span[];
  readonly onProgress: Progress;
}

/** Returns the program, or `undefined` after a compile or link error. It throws if stopped, or on any other failure. */
export async function build(
  builder: Builder,
  files: Readonly<Record<string, string>>,
): Promise<Uint8Array<ArrayBuffer> | undefined> {
  const sources = sourcesIn(Object.keys(files));
  if (sources.length === 0) throw new Error("There is nothing to compile: add a file whose name ends in .c.");

  const objects: Record<string, Uint8Array> = {};
  for (const source of sources) {
    const object = await run(builder, compile(source, files));
    if (object) objects[objectOf(source)] = object;
  }
  if (Object.keys(objects).length < sources.length) return undefined;
  // A cached link may be of sources whose lines have since moved, so its messages are rewritten each time.
  return run(builder, link(objects), (log) => explainLinkErrors(log, files));
}

async function run(
  builder: Builder,
  recipe: Recipe,
  explain = (log: string) => log,
): Promise<Uint8Array<ArrayBuffer> | undefined> {
  const { cache, compiler, signal } = builder;
  signal.throwIfAborted();
  const span: Span = {
    name: recipe.step.name,
    start: performance.now(),
    state: "running",
    reasons: [],
    timeSavedMs: 0,
    log: "",
  };
  const update = (change: Partial<Span>) => Object.assign(span, change);
  builder.spans.push(span);

  try {
    const { outcome, reasons, timeSavedMs, isRemote, outputs } = await cache.run(
      { ...recipe.step, signal, onWait: (state) => update({ state }) },
      async (work) => {
        update({ state: "running", reasons: work.reasons });
        if (!compiler.isLoaded) {
          update({ state: "loading" });
          await compiler.load(signal, builder.onProgress);
          update({ state: "running", loaded: performance.now() });
          work.restartClock();
        }
        return recipe.perform(work, (request) => compiler.run(request, signal));
      },
    );
    const log = explain(new TextDecoder().decode(outputs[STDERR]));
    update({ state: outcome, reasons, timeSavedMs, isRemote, log, end: performance.now() });
    return outputs[MADE];
  } catch (error) {
    update({ state: signal.aborted ? "stopped" : "failed", end: performance.now() });
    if (!(error instanceof Rejected)) throw error;
    update({ log: explain(error.message) });
    return undefined;
  }
}
