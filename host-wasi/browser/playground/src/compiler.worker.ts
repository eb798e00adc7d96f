// Runs clang, one request at a time.
import { commands, Exit, type Tree } from "@yowasp/clang";

export type Request = "load" | { readonly arguments: readonly string[]; readonly files: Tree };

export interface Compiled {
  readonly succeeded: boolean;
  /** What clang printed. */
  readonly log: string;
  /** The files that it wrote to the folder `out`. */
  readonly made: Readonly<Record<string, Uint8Array>>;
}

export type Reply =
  | { readonly type: "progress"; readonly done: number; readonly total: number }
  | { readonly type: "done"; readonly compiled: Compiled }
  | { readonly type: "crashed"; readonly message: string };

function reply(message: Reply): void {
  postMessage(message);
}

async function serve(request: Request): Promise<Compiled> {
  if (request === "load") {
    let told = 0;
    await commands.clang(undefined, undefined, {
      fetchProgress({ doneLength: done, totalLength: total }) {
        if (done - told < total / 100 && done < total) return;
        told = done;
        reply({ type: "progress", done, total });
      },
    });
    return { succeeded: true, log: "", made: {} };
  }

  const decoder = new TextDecoder();
  let log = "";
  const print = (bytes: Uint8Array | null) => {
    if (bytes) log += decoder.decode(bytes, { stream: true });
  };
  try {
    // In a worker there is nothing to yield to.
    const options = { stdout: print, stderr: print, decodeASCII: false, synchronously: true };
    const tree = await commands.clang([...request.arguments], { ...request.files, out: {} }, options);
    return { succeeded: true, log, made: tree?.out as Compiled["made"] };
  } catch (error) {
    if (error instanceof Exit) return { succeeded: false, log, made: {} };
    throw error;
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
