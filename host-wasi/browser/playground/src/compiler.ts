import type { Compiled, Reply, Request } from "./compiler.worker.js";

export type Progress = (done: number, total: number) => void;

/** The page's side of the compiler's worker, which starts only when a step needs it. */
export class Compiler {
  #worker: Worker | undefined;

  get isLoaded(): boolean {
    return this.#worker !== undefined;
  }

  async load(signal: AbortSignal, progress: Progress): Promise<void> {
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
    try {
      return await new Promise((resolve, reject) => {
        const fail = (cause: string) => {
          reject(
            new Error(`The compiler could not ${request === "load" ? "be loaded" : "finish"}: ${cause}`),
          );
        };
        const stop = () => {
          fail("it was stopped");
        };
        signal.addEventListener("abort", stop, { signal: listening.signal });
        worker.onerror = (event) => {
          fail(event.message || "its script did not arrive");
        };
        worker.onmessage = ({ data }: MessageEvent<Reply>) => {
          if (data.type === "progress") progress?.(data.done, data.total);
          else if (data.type === "done") resolve(data.compiled);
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
    }
  }
}
