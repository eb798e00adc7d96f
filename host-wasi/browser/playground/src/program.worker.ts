// Runs the built program. It sees no files, and an empty standard input.
import { ConsoleStdout, File, OpenFile, WASI } from "@bjorn3/browser_wasi_shim";

export type Reply = { readonly printed: string } | { readonly ending: string };

/** Keeps a program that prints in a loop from freezing the page. */
const MAX_OUTPUT_BYTES = 100_000;

function reply(message: Reply): void {
  postMessage(message);
}

async function run(program: Uint8Array<ArrayBuffer>): Promise<string> {
  let room = MAX_OUTPUT_BYTES;
  const stream = () => {
    const decoder = new TextDecoder();
    return new ConsoleStdout((bytes) => {
      if (room < 0 || bytes.length === 0) return;
      reply({ printed: decoder.decode(bytes.subarray(0, room), { stream: true }) });
      room -= bytes.length;
      if (room < 0) reply({ printed: `\n[Output past ${MAX_OUTPUT_BYTES / 1000} KB is not shown.]\n` });
    });
  };
  const wasi = new WASI(["program"], [], [new OpenFile(new File([])), stream(), stream()], { debug: false });
  const { instance } = await WebAssembly.instantiate(program, { wasi_snapshot_preview1: wasi.wasiImport });
  return `Exited with status ${wasi.start(instance as unknown as Parameters<WASI["start"]>[0])}`;
}

addEventListener("message", ({ data }: MessageEvent<Uint8Array<ArrayBuffer>>) => {
  void run(data)
    .catch((error: unknown) => {
      reply({ printed: `\n${String(error)}\n` });
      return "Crashed";
    })
    .then((ending) => {
      reply({ ending });
    });
});
