// A build: each source is compiled, then the objects are linked, all through the cache.
import type { Cache, Outcome, Reason, StepResult } from "../../src/index.js";
import { MADE, objectOf, sourcesIn } from "./commands.js";
import type { Compiler, Progress } from "./compiler.js";
import { explainLinkErrors } from "./linker.js";
import { compile, link, listSymbols, Rejected, STDERR, type Recipe } from "./steps.js";
import { symbolsIn, type Symbols } from "./symbols.js";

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
  return run(builder, link(objects), (log, update) => explainLink(builder, files, log, update));
}

type Update = (change: Partial<Span>) => void;

/** Runs a step with a span of its own on the timeline. */
async function run(
  builder: Builder,
  recipe: Recipe,
  explain: (log: string, update: Update) => string | Promise<string> = (log) => log,
): Promise<Uint8Array<ArrayBuffer> | undefined> {
  const { signal } = builder;
  signal.throwIfAborted();
  const span: Span = {
    name: recipe.step.name,
    start: performance.now(),
    state: "running",
    reasons: [],
    timeSavedMs: 0,
    log: "",
  };
  const update: Update = (change) => Object.assign(span, change);
  builder.spans.push(span);

  try {
    const { outcome, reasons, timeSavedMs, isRemote, outputs } = await runCached(builder, recipe, update);
    const log = await explain(new TextDecoder().decode(outputs[STDERR]), update);
    signal.throwIfAborted();
    update({ state: outcome, reasons, timeSavedMs, isRemote, log, end: performance.now() });
    return outputs[MADE];
  } catch (error) {
    if (error instanceof Rejected) update({ log: await explain(error.message, update) });
    update({ state: signal.aborted ? "stopped" : "failed", end: performance.now() });
    if (error instanceof Rejected) return undefined;
    throw error;
  }
}

function runCached(
  { cache, compiler, signal, onProgress }: Builder,
  recipe: Recipe,
  update: Update,
): Promise<StepResult> {
  const onWait = (state: Span["state"]): void => {
    update({ state });
  };
  return cache.run({ ...recipe.step, signal, onWait }, async (work) => {
    update({ state: "running", reasons: work.reasons });
    if (!compiler.isLoaded) {
      update({ state: "loading" });
      await compiler.load(signal, onProgress);
      update({ state: "running", loaded: performance.now() });
      work.restartClock();
    }
    return recipe.perform(work, (request) => compiler.run(request, signal));
  });
}

/** The steps that find the lines for the linker's messages count as part of the link, and show only their waits. */
function explainLink(
  builder: Builder,
  files: Readonly<Record<string, string>>,
  log: string,
  update: Update,
): Promise<string> {
  const showWait: Update = ({ state = "running" }) => {
    update({ state });
  };
  const known = new Map<string, Symbols | undefined>();
  const symbolsOf = async (source: string): Promise<Symbols | undefined> => {
    if (!known.has(source)) {
      // If this fails, the linker's message is still shown, without a line.
      const result = await runCached(builder, listSymbols(source, files), showWait).catch(() => undefined);
      known.set(source, result && symbolsIn(new TextDecoder().decode(result.outputs[MADE])));
    }
    return known.get(source);
  };
  return explainLinkErrors(log, { files, symbolsOf });
}
