// Runs clang and its linker, one request at a time.
import { Exit, runLLVM, type Tree } from "@yowasp/clang";
import { OUT } from "./commands.js";

const PROGRESS_MS = 100;

export type Request = "load" | { readonly arguments: readonly string[]; readonly files: Tree };

export interface Compiled {
  readonly succeeded: boolean;
  readonly stdout: string;
  readonly stderr: string;
  /** The files that it wrote to its output folder. */
  readonly made: Readonly<Record<string, Uint8Array>>;
}

export type Reply =
  | { readonly type: "progress"; readonly done: number; readonly total: number }
  | { readonly type: "done"; readonly compiled: Compiled }
  | { readonly type: "crashed"; readonly message: string };

function reply(message: Reply): void {
  postMessage(message);
}

async function load(): Promise<Compiled> {
  let [told, missing] = [-Infinity, 0];
  await runLLVM(undefined, undefined, {
    fetchProgress({ doneLength: done, totalLength: total }) {
      missing = total - done;
      if (performance.now() - told < PROGRESS_MS && missing > 0) return;
      told = performance.now();
      reply({ type: "progress", done, total });
    },
  });
  // An error page in place of the system's headers would be read as an empty archive.
  if (missing !== 0) throw new Error("a file has the wrong size");
  return { succeeded: true, stdout: "", stderr: "", made: {} };
}

async function serve(request: Request): Promise<Compiled> {
  if (request === "load") return load();

  const printed = { stdout: "", stderr: "" };
  const into = (stream: keyof typeof printed) => {
    const decoder = new TextDecoder();
    return (bytes: Uint8Array | null) => {
      if (bytes) printed[stream] += decoder.decode(bytes, { stream: true });
    };
  };
  try {
    // In a worker there is nothing to yield to.
    const options = {
      stdout: into("stdout"),
      stderr: into("stderr"),
      decodeASCII: false,
      synchronously: true,
    };
    const tree = await runLLVM([...request.arguments], { ...request.files, [OUT]: {} }, options);
    return { succeeded: true, ...printed, made: tree?.[OUT] as Compiled["made"] };
  } catch (error) {
    if (error instanceof Exit) return { succeeded: false, ...printed, made: {} };
    if (!(error instanceof WebAssembly.RuntimeError)) throw error;
    // Each request has an instance of its own, so a crash spoils only this one, and is an error like any other.
    const stderr = `${printed.stderr}error: ${request.arguments[0] ?? ""} crashed: ${error.message}\n`;
    return { succeeded: false, ...printed, stderr, made: {} };
  }
}

addEventListener("message", ({ data }: MessageEvent<Request>) => {
  serve(data).then(
    (compiled) => {
      reply({ type: "done", compiled });
    },
    (error: unknown) => {
      reply({ type: "crashed", message: String(error) });
    },
  );
});
