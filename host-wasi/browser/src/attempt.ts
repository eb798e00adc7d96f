import type { Perform, PluginStep, Reason, Step } from "./api.js";
import { bytesOf, EMPTY, type Bytes } from "./bytes.js";
import { nanoseconds, now } from "./clock.js";
import {
  MODE,
  type Core,
  type Observation,
  type Part,
  type Run,
  type Step as Fingerprinted,
  type Verdict,
} from "./core.js";
import { Snapshot } from "./snapshot.js";
import { checkedEntries, checkPath, checkStep, WrongCall } from "./validate.js";

/** A step in the core's types, with its key. */
export interface Keyed {
  readonly key: Uint8Array;
  readonly step: Fingerprinted;
}

/** The result of work that succeeded. */
export interface Finished {
  readonly outputs: readonly (readonly [string, Bytes])[];
  readonly durationMs: number;
  readonly accesses: Readonly<Record<"read" | "list", ReadonlySet<string>>>;
}

/** One call of `run`. It holds a private copy of the caller's step, and converts that to the core's types. */
export class Attempt {
  readonly name: string;
  readonly files: Snapshot;
  readonly signal: AbortSignal | undefined;
  readonly onWait: NonNullable<Step["onWait"]>;
  /** A plugin's description, or else the tool. */
  readonly #tool: string | { name: string; identity: Bytes };
  readonly #arguments: string[];
  readonly #source: string | undefined;

  constructor(step: Step | PluginStep) {
    checkStep(step);
    this.name = step.name;
    this.files = new Snapshot(step.files ?? {});
    this.signal = step.signal;
    this.onWait = step.onWait ?? (() => undefined);
    this.#arguments = [...(step.arguments ?? [])];
    this.#tool =
      "plugin" in step ? step.plugin : { name: step.tool.name, identity: bytesOf(step.tool.identity) };
    this.#source = "plugin" in step ? undefined : step.source;
    if (this.#source !== undefined && this.files.kind(this.#source) !== "file") {
      throw new TypeError(`autocache: the source \`${this.#source}\` is not among the step's files`);
    }
  }

  get isPlugin(): boolean {
    return typeof this.#tool === "string";
  }

  keyed(core: Core): Keyed {
    const { keys, plugins } = core;
    const tool = this.#tool;
    const step = typeof tool === "string" ? plugins.call(tool, this.#arguments) : this.#toolStep(core, tool);
    if (!step) throw new WrongCall("autocache: `plugin` must be what `autocache plugin --describe` printed");
    return { key: keys.key(keys.fingerprint(step.content, step.context, step.dependencies)), step };
  }

  #toolStep({ keys }: Core, tool: { name: string; identity: Bytes }): Fingerprinted {
    const part = (label: string, value: string): Part => ({ label, name: EMPTY, value: bytesOf(value) });
    const sources = this.#source === undefined ? [] : [this.#source];
    return {
      content: keys.content((this.#source !== undefined && this.files.read(this.#source)) || EMPTY),
      inputs: sources.map((path) => this.files.observe(keys, path, "read")),
      context: [
        part("front-end", "browser"),
        { label: "tool", name: bytesOf(tool.name), value: keys.digest(tool.identity) },
        ...sources.map((path) => part("source's path", path)),
        ...this.#arguments.map((argument) => part("argument", argument)),
      ],
      dependencies: [],
    };
  }

  /** Asks the core which of a key's `candidates` applies to the files. */
  select(core: Core, { key, step }: Keyed, candidates: Uint8Array): Verdict {
    const lookup = { key, candidates, fences: EMPTY, now: now(), surroundings: EMPTY };
    return core.reading(this.files, () =>
      this.isPlugin ? core.plugins.select(step, lookup) : core.records.select(lookup),
    );
  }

  /** Does the work, and records the paths that it reads and lists. */
  async perform(perform: Perform, reasons: readonly Reason[]): Promise<Finished> {
    const accesses = { read: new Set<string>(), list: new Set<string>() };
    let start = performance.now();
    let hasEnded = false;
    const logAccess = (access: "read" | "list", path: string) => {
      if (hasEnded) throw new Error(`autocache: \`${path}\` was asked for after the work had returned`);
      accesses[access].add(path);
    };
    const outputs = await perform({
      reasons,
      read: (path) => {
        checkPath(path);
        logAccess("read", path);
        return this.files.read(path);
      },
      list: (folder = "") => {
        if (folder !== "") checkPath(folder);
        logAccess("list", folder);
        return this.files.names(folder);
      },
      restartClock: () => {
        start = performance.now();
      },
    });
    hasEnded = true;
    return {
      durationMs: performance.now() - start,
      outputs: checkedEntries("a step's outputs", outputs).map(([name, content]) => [name, bytesOf(content)]),
      accesses,
    };
  }

  /** The record of a finished run. Its artifacts are in the order of the outputs. */
  record(core: Core, keyed: Keyed, { outputs, durationMs, accesses }: Finished): Run {
    const observe = (path: string, access: "read" | "list"): Observation => {
      const listing = () => core.plugins.listing(keyed.step, bytesOf(path));
      const val = this.isPlugin && access === "list" ? core.reading(this.files, listing) : undefined;
      return val
        ? { path: bytesOf(path), state: { tag: "listing", val } }
        : this.files.observe(core.keys, path, access);
    };
    const run: Run = {
      ...keyed,
      labels: { name: this.name, project: "", kind: "", callerKey: "", source: "" },
      created: now(),
      duration: nanoseconds(durationMs),
      observations: (["read", "list"] as const).flatMap((access) =>
        [...accesses[access]]
          .filter((path) => access === "list" || path !== this.#source)
          .sort()
          .map((path) => observe(path, access)),
      ),
      artifacts: outputs.map(([name, bytes]) => ({
        name,
        blob: { digest: core.keys.digest(bytes), size: BigInt(bytes.length) },
        mode: MODE,
      })),
      transcript: { order: [] },
      effects: EMPTY,
    };
    return this.isPlugin ? core.remote.builtHere(run) : run;
  }
}
