import type { Compiled, Reply, Request } from "./compiler.worker.js";

/** `total` is 0 until it is known. */
export type Progress = (done: number, total: number) => void;

/** A download that makes no progress for this long has failed. */
const STALL_MS = 30_000;
const NOT_LOADED = "The compiler could not be downloaded. Check your connection, and build again.";

/** The page's side of the compiler's worker, which starts only when a step needs it. */
export class Compiler {
  #worker: Worker | undefined;

  get isLoaded(): boolean {
    return this.#worker !== undefined;
  }

  async load(signal: AbortSignal, progress: Progress): Promise<void> {
    progress(0, 0);
    await this.#ask("load", signal, progress);
  }

  run(request: Exclude<Request, "load">, signal: AbortSignal): Promise<Compiled> {
    return this.#ask(request, signal);
  }

  async #ask(request: Request, signal: AbortSignal, progress?: Progress): Promise<Compiled> {
    signal.throwIfAborted();
    const worker = (this.#worker ??= new Worker(new URL("./compiler.worker.ts", import.meta.url), {
      type: "module",
    }));
    const listening = new AbortController();
    let stalling: ReturnType<typeof setTimeout> | undefined;
    try {
      return await new Promise((resolve, reject) => {
        const fail = (cause?: string) => {
          reject(
            new Error(request === "load" ? NOT_LOADED : `The compiler crashed: ${cause ?? "it was stopped"}`),
          );
        };
        const awaitBytes = (isMissingSome: boolean) => {
          clearTimeout(stalling);
          if (isMissingSome) stalling = setTimeout(fail, STALL_MS);
        };
        awaitBytes(request === "load");
        const stop = () => {
          fail();
        };
        signal.addEventListener("abort", stop, { signal: listening.signal });
        worker.onerror = ({ message }) => {
          fail(message);
        };
        worker.onmessage = ({ data }: MessageEvent<Reply>) => {
          if (data.type === "progress") {
            awaitBytes(data.done < data.total);
            progress?.(data.done, data.total);
          } else if (data.type === "done") resolve(data.compiled);
          else fail(data.message);
        };
        worker.postMessage(request);
      });
    } catch (error) {
      worker.terminate();
      this.#worker = undefined;
      throw error;
    } finally {
      listening.abort();
      clearTimeout(stalling);
    }
  }
}
