/** Bytes, or text that is encoded as UTF-8. */
export type Content = string | Uint8Array;

/** How to open a cache. */
export interface CacheOptions {
  /** Caches of different names share nothing. Letters, digits, `_` and `-`. The default is `default`. */
  readonly name?: string;
  /** In bytes. The default is 500 MB. */
  readonly maxSize?: number;
  /** How long to wait for another tab that runs the same step. The default is a minute. */
  readonly lockWaitMs?: number;
  /** Where to look for a `PluginStep` that is not in this origin's storage. */
  readonly remote?: RemoteOptions;
}

/** A remote that native builds have filled, served over HTTP. It is only read. */
export interface RemoteOptions {
  /** Its folder. A relative URL starts at the page or worker. */
  readonly url: string | URL;
  /** Keys as `autocache keygen` prints them. With these, only results that one of them signed are used. */
  readonly trustedKeys?: readonly string[];
  /** How long one download may take, plus a second for each MB of a file. The default is 5 seconds. */
  readonly timeoutMs?: number;
}

/** What is known before a step runs. Whatever else its work depends on must be read through `Work`. */
export interface Step {
  /** A miss is explained by comparison with the last run of this name. The name is not part of the key. */
  readonly name: string;
  /** `identity` must change whenever the tool may behave differently: a digest of its bytes is best. */
  readonly tool: { readonly name: string; readonly identity: Content };
  /** Their order is part of the key. */
  readonly arguments?: readonly string[];
  /** What the work may read, by paths such as `src/main.c`. They are copied when `run` is called. */
  readonly files?: Readonly<Record<string, Content>>;
  /** The path of the step's main input, which must be in `files`. Its whole content is in the key. */
  readonly source?: string;
  /** Ends a wait for another tab. A run during which it fires is not stored. */
  readonly signal?: AbortSignal;
  /** Called if the step has to wait for another tab that runs it, or for the remote. */
  readonly onWait?: (awaited: "tab" | "remote") => void;
}

/**
 * A call of a WASI plugin. It has the key that it has under `autocache plugin`, and its work has to do what the
 * plugin would. Its outputs are the files that it writes, by path, and `/dev/stdout` and `/dev/stderr` if it prints.
 */
export interface PluginStep extends Omit<Step, "tool" | "source"> {
  /** What `autocache plugin --describe` printed. */
  readonly plugin: string;
}

/** Given to the function that does a step's work. The result is reused while all that it read here is unchanged. */
export interface Work {
  /** Why the step runs. */
  readonly reasons: readonly Reason[];
  /** A file's bytes, or `undefined` if there is no such file. */
  read(path: string): Uint8Array<ArrayBuffer> | undefined;
  /** The sorted names in a folder, by default the root, or `undefined` if there is no such folder. */
  list(folder?: string): string[] | undefined;
  /** Excludes the time spent so far, such as on loading the tool, from the time that a hit is said to save. */
  restartClock(): void;
}

/** Does a step's work and returns its outputs by name. If it throws, nothing is stored. */
export type Perform = (
  work: Work,
) => Readonly<Record<string, Content>> | Promise<Readonly<Record<string, Content>>>;

/** A `miss` ran and was stored. A `bypass` ran and was not. */
export type Outcome = "hit" | "miss" | "bypass";

/** Why a step ran, or was not stored. */
export interface Reason {
  /** A name for programs, such as `file-changed`. Expect kinds that you do not know. */
  readonly kind: string;
  /** The path, argument or tool at fault. Empty where there is none. */
  readonly subject: string;
  /** A sentence for people. Its wording may change. */
  readonly message: string;
}

/** How a step went. */
export interface Report {
  readonly name: string;
  readonly outcome: Outcome;
  /** Empty for a hit, and never empty otherwise. */
  readonly reasons: readonly Reason[];
}

/** How a step went, and what it made. */
export interface StepResult extends Report {
  readonly outputs: Record<string, Uint8Array<ArrayBuffer>>;
  /** For a hit, how long the stored run took. Otherwise 0. */
  readonly timeSavedMs: number;
  /** Whether it is a hit that has just been downloaded. */
  readonly isRemote: boolean;
}

/** Counts since the cache was last cleared, over all tabs. */
export interface Stats {
  readonly hits: number;
  readonly misses: number;
  readonly bypasses: number;
  readonly entries: number;
  readonly sizeBytes: number;
  readonly maxSizeBytes: number;
  readonly timeSavedMs: number;
}

/** What `prune` evicted. */
export interface Pruned {
  readonly entries: number;
  readonly freedBytes: number;
}

/** A cache in this origin's storage. A storage failure never makes `run` or `get` fail, but the other calls reject. */
export interface Cache {
  /** Why the cache could not be opened, if it could not. Each step tries again. */
  readonly problem: Reason | undefined;
  /** Returns the step's stored outputs, or else calls `perform` and stores what it returns. */
  run(step: Step | PluginStep, perform: Perform): Promise<StepResult>;
  /** The hit that `run` would return, or `undefined`. Only a hit is counted. */
  get(step: Step | PluginStep): Promise<StepResult | undefined>;
  /** Removes the stored result that the step would hit. Returns whether there was one. */
  remove(step: Step | PluginStep): Promise<boolean>;
  /** The latest run of each step, newest first, or only that of the step `name`. */
  explain(name?: string): Promise<Report[]>;
  stats(): Promise<Stats>;
  /** Evicts the least recently used entries if the cache is over `maxSize`, by default its own limit. */
  prune(options?: { readonly maxSize?: number }): Promise<Pruned>;
  /** Removes every entry, count and report. */
  clear(): Promise<void>;
}
