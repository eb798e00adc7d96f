// What a compile and a link are: their keys, what they observe, and what they make.
import type { Content, PluginStep, Work } from "../../src/index.js";
import { compileCommand, DEPENDENCIES, linkCommand, OUT, symbolsCommand } from "./commands.js";
import type { Compiled, Request } from "./compiler.worker.js";
import { lacksMain, NO_MAIN } from "./linker.js";

/** The compiler with its headers and libraries, as the site's build described it. A lookup needs nothing else of them. */
declare const COMPILER: string;

export const STDERR = "/dev/stderr";

type Files<T> = Readonly<Record<string, T>>;

/** The compiler reported an error. The message is what it printed. */
export class Rejected extends Error {}

export interface Recipe {
  readonly step: PluginStep;
  perform(work: Work, run: (request: Exclude<Request, "load">) => Promise<Compiled>): Promise<Files<Content>>;
}

export function compile(source: string, files: Files<string>): Recipe {
  return runClang(source, compileCommand(source), files);
}

/** Makes the text that `symbolsIn` reads. Objects have no line numbers, so that a new comment does not cause a link. */
export function listSymbols(source: string, files: Files<string>): Recipe {
  return runClang(`symbols of ${source}`, symbolsCommand(source), files);
}

function runClang(name: string, command: string[], files: Files<string>): Recipe {
  const step = { name, plugin: COMPILER, arguments: command, files };
  return {
    step,
    async perform(work, run) {
      const compiled = await run({ arguments: step.arguments, files });
      if (!compiled.succeeded) throw new Rejected(compiled.stderr);
      const made = outputs(compiled);
      const rule = made[DEPENDENCIES];
      if (!(rule instanceof Uint8Array)) throw new Error("The compiler did not say which files it read.");
      // A new name may come before a header on the search path, or change what `__has_include` says.
      work.list();
      for (const name of namesRead(rule)) if (Object.hasOwn(files, name)) work.read(name);
      return made;
    },
  };
}

export function link(objects: Files<Uint8Array>): Recipe {
  const names = Object.keys(objects);
  const step = { name: "link", plugin: COMPILER, arguments: linkCommand(names), files: objects };
  return {
    step,
    async perform(work, run) {
      for (const name of names) work.read(name);
      const linked = await run({ arguments: step.arguments, files: objects });
      if (!linked.succeeded) throw new Rejected(linked.stderr);
      if (lacksMain(linked)) throw new Rejected(NO_MAIN);
      return outputs(linked);
    },
  };
}

/**
 * The file name of each path in a dependency file. A project has no folders, so this finds its files however
 * an `#include` wrote their paths. The compiler's description covers the system's headers.
 */
function namesRead(rule: Uint8Array): string[] {
  const words = new TextDecoder().decode(rule).match(/(?:\\[ #]|[^ \n\\])+/g) ?? [];
  return words.map((word) => word.replace(/\\([ #])|\$(\$)/g, "$1$2").replace(/^.*\//s, ""));
}

/** The outputs under the names that `autocache plugin` gives them. */
function outputs({ made, stdout, stderr }: Compiled): Files<Content> {
  const files = Object.entries(made).map(([name, bytes]) => [`${OUT}/${name}`, bytes] as const);
  return {
    ...Object.fromEntries(files),
    ...(stdout && { "/dev/stdout": stdout }),
    ...(stderr && { [STDERR]: stderr }),
  };
}
