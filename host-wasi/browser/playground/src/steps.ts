// What a compile and a link are: their keys, what they observe, and what they make.
import type { Content, Step, Work } from "../../src/index.js";
import type { Compiled, Request } from "./compiler.worker.js";

/** Computed when the site is built, so that a lookup needs no compiler. */
declare const COMPILER_DIGEST: string;

const tool = { name: "clang", identity: COMPILER_DIGEST };

const COMPILE = [
  ...["-O2", "-Wall", "-I.", "-MD", "-MF", "out/read", "-MT", "object"],
  // These flags remove two inputs that a dependency file cannot name: files read by `.incbin`, and the clock.
  ...["-fno-gnu-inline-asm", "-Xclang", "-source-date-epoch", "-Xclang", "0"],
];
const LINK = ["-Wl,--stack-first,-z,stack-size=1048576,--strip-debug"];

/** Runs the compiler. It throws unless that succeeds. */
export type Clang = (request: Exclude<Request, "load">) => Promise<Compiled>;

export interface Recipe {
  readonly step: Step;
  /** Its outputs are `made`, and `log` if the compiler printed anything. */
  perform(work: Work, clang: Clang): Promise<Record<string, Content>>;
}

export function compile(source: string, files: Readonly<Record<string, string>>): Recipe {
  const step = { name: source, tool, arguments: [...COMPILE, "-c", source, "-o", "out/made"], files, source };
  return {
    step,
    async perform(work, clang) {
      const compiled = await clang({ arguments: step.arguments, files });
      // A new name may come before a header on the search path, or change what `__has_include` says.
      work.list();
      for (const name of namesRead(output(compiled, "read"))) if (Object.hasOwn(files, name)) work.read(name);
      return outputs(compiled);
    },
  };
}

export function link(objects: Readonly<Record<string, Uint8Array>>): Recipe {
  const names = Object.keys(objects);
  const step = { name: "link", tool, arguments: [...LINK, ...names, "-o", "out/made"], files: objects };
  return {
    step,
    async perform(work, clang) {
      for (const name of names) work.read(name);
      return outputs(await clang({ arguments: step.arguments, files: objects }));
    },
  };
}

/**
 * The file name of each path in a dependency file. A project has no folders, so this finds its files however
 * an `#include` wrote their paths. The compiler's digest covers the system's headers.
 */
function namesRead(rule: Uint8Array): string[] {
  const words = new TextDecoder().decode(rule).match(/(?:\\[ #]|[^ \n\\])+/g) ?? [];
  return words.map((word) => word.replace(/\\([ #])|\$(\$)/g, "$1$2").replace(/^.*\//s, ""));
}

function output({ made }: Compiled, name: string): Uint8Array {
  const bytes = made[name];
  if (!bytes) throw new Error(`The compiler did not write out/${name}.`);
  return bytes;
}

function outputs(compiled: Compiled): Record<string, Content> {
  return { made: output(compiled, "made"), ...(compiled.log && { log: compiled.log }) };
}
