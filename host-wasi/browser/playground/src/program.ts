import type { Reply } from "./program.worker.js";

/** Runs a program in a worker of its own, which `signal` ends. Returns how it ended, in words. */
export function runProgram(
  program: Uint8Array,
  signal: AbortSignal,
  print: (text: string) => void,
): Promise<string> {
  const worker = new Worker(new URL("./program.worker.ts", import.meta.url), { type: "module" });
  return new Promise((resolve) => {
    const end = (ending: string) => {
      worker.onmessage = null;
      worker.terminate();
      resolve(ending);
    };
    signal.addEventListener("abort", () => {
      end("Stopped");
    });
    worker.onerror = () => {
      end("Could not be started");
    };
    worker.onmessage = ({ data }: MessageEvent<Reply>) => {
      if ("printed" in data) print(data.printed);
      else end(data.ending);
    };
    worker.postMessage(program);
  });
}
