import type { Perform, Reason, Step } from "./api.js";
import { bytesOf, EMPTY, type Bytes } from "./bytes.js";
import { nanoseconds, now } from "./clock.js";
import { MODE, type Core, type Part, type Run, type Step as Fingerprinted } from "./core.js";
import { Snapshot } from "./snapshot.js";
import { checkedEntries, checkPath, checkStep } from "./validate.js";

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
  readonly #tool: { name: string; identity: Bytes };
  readonly #arguments: readonly string[];
  readonly #source: string | undefined;

  constructor(step: Step) {
    checkStep(step);
    this.name = step.name;
    this.files = new Snapshot(step.files ?? {});
    this.signal = step.signal;
    this.#tool = { name: step.tool.name, identity: bytesOf(step.tool.identity) };
    this.#arguments = [...(step.arguments ?? [])];
    this.#source = step.source;
    if (step.source !== undefined && this.files.kind(step.source) !== "file") {
      throw new TypeError(`autocache: the source \`${step.source}\` is not among the step's files`);
    }
  }

  keyed({ keys }: Core): Keyed {
    const part = (label: string, value: string): Part => ({ label, name: EMPTY, value: bytesOf(value) });
    const sources = this.#source === undefined ? [] : [this.#source];
    const step = {
      content: keys.content((this.#source !== undefined && this.files.read(this.#source)) || EMPTY),
      inputs: sources.map((path) => this.files.observe(keys, path, "read")),
      context: [
        part("front-end", "browser"),
        { label: "tool", name: bytesOf(this.#tool.name), value: keys.digest(this.#tool.identity) },
        ...sources.map((path) => part("source's path", path)),
        ...this.#arguments.map((argument) => part("argument", argument)),
      ],
      dependencies: [],
    };
    return { key: keys.key(keys.fingerprint(step.content, step.context, step.dependencies)), step };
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
  record({ keys }: Core, keyed: Keyed, { outputs, durationMs, accesses }: Finished): Run {
    return {
      ...keyed,
      labels: { name: this.name, project: "", kind: "", callerKey: "", source: "" },
      created: now(),
      duration: nanoseconds(durationMs),
      observations: (["read", "list"] as const).flatMap((access) =>
        [...accesses[access]]
          .filter((path) => access === "list" || path !== this.#source)
          .sort()
          .map((path) => this.files.observe(keys, path, access)),
      ),
      artifacts: outputs.map(([name, bytes]) => ({
        name,
        blob: { digest: keys.digest(bytes), size: BigInt(bytes.length) },
        mode: MODE,
      })),
      transcript: { order: [] },
      effects: EMPTY,
    };
  }
}
