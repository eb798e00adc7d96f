// A build: each source is compiled, then the objects are linked, all through the cache.
import type { Cache, Outcome, Reason } from "../../src/index.js";
import type { Compiler, Progress } from "./compiler.js";
import { compile, link, type Recipe } from "./steps.js";

/** A step on the timeline. Times are those of `performance.now()`. */
export interface Span {
  readonly name: string;
  readonly start: number;
  end?: number;
  /** When the compiler had loaded, if this step had to wait for it. */
  loaded?: number;
  state: "running" | "loading" | "failed" | "stopped" | Outcome;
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

class Rejected extends Error {}

/** Returns the program, or `undefined` after a compile or link error. It throws if stopped, or on any other failure. */
export async function build(
  builder: Builder,
  files: Readonly<Record<string, string>>,
): Promise<Uint8Array<ArrayBuffer> | undefined> {
  const sources = Object.keys(files)
    .filter((name) => name.endsWith(".c"))
    .sort();
  if (sources.length === 0) throw new Error("There is nothing to compile: add a file whose name ends in .c.");

  const objects: Record<string, Uint8Array> = {};
  for (const source of sources) {
    const object = await run(builder, compile(source, files));
    if (object) objects[source.replace(/c$/, "o")] = object;
  }
  return Object.keys(objects).length === sources.length ? run(builder, link(objects)) : undefined;
}

async function run(builder: Builder, recipe: Recipe): Promise<Uint8Array<ArrayBuffer> | undefined> {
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
    const { outcome, reasons, timeSavedMs, outputs } = await cache.run(
      { ...recipe.step, signal },
      async (work) => {
        update({ reasons: work.reasons });
        if (!compiler.isLoaded) {
          update({ state: "loading" });
          await compiler.load(signal, builder.onProgress);
          update({ state: "running", loaded: performance.now() });
          work.restartClock();
        }
        return recipe.perform(work, async (request) => {
          const compiled = await compiler.run(request, signal);
          span.log = compiled.log;
          if (!compiled.succeeded) throw new Rejected("the compiler reported an error");
          return compiled;
        });
      },
    );
    update({
      state: outcome,
      reasons,
      timeSavedMs,
      log: new TextDecoder().decode(outputs.log),
      end: performance.now(),
    });
    return outputs.made;
  } catch (error) {
    update({ state: signal.aborted ? "stopped" : "failed", end: performance.now() });
    if (error instanceof Rejected) return undefined;
    throw error;
  }
}
