// Rewrites what the linker says about objects as what the compiler would say about sources.
import { objectOf, sourcesIn } from "./commands.js";
import type { Place } from "./problems.js";
import { nameOf, type Symbols } from "./symbols.js";

export const NO_MAIN = "error: there is no function `main`, where a program starts\n";
const WRONG_MAIN =
  "error: a program cannot start at this `main`: declare it as `int main(void)` or `int main(int argc, char **argv)`";
/** The linker can fail this assertion before it has named the symbol. */
const WRONG_KIND_CRASH = /^Assertion failed: .*argument of incompatible type.*\nerror: wasm-ld crashed: .*/m;
const WRONG_KIND =
  "error: the linker crashed, as it does when a name is a variable in one file and a function in another";

const UNDEFINED = /^wasm-ld: error: (.+): undefined symbol: (.+)/;
const CONFLICT =
  /^wasm-ld: (error|warning): (duplicate symbol|.+? mismatch): (.+)\n>>> defined (?:as .*? )?in (.+)\n>>> defined (?:as .*? )?in (.+)/;

export interface Sources {
  readonly files: Readonly<Record<string, string>>;
  /** Asks the compiler about a source. Returns `undefined` if it could not be asked. */
  symbolsOf(source: string): Promise<Symbols | undefined>;
}

/** Whether a link that succeeded has no `main` that the C library can call. Such a program would crash at once. */
export function lacksMain({ stdout, stderr }: { stdout: string; stderr: string }): boolean {
  return (
    !/\.o: definition of __main_/.test(stdout) || stderr.includes("signature mismatch: __main_argc_argv\n")
  );
}

/** Gives each of the linker's messages as lines that `problemsIn` reads. */
export async function explainLinkErrors(log: string, sources: Sources): Promise<string> {
  if (log === NO_MAIN) return (await explainMain(sources)) ?? log;
  // The linker repeats an error for each use, and `main` has several symbols.
  const lines = new Set<string>();
  for (const message of new Set(
    log
      .replace(WRONG_KIND_CRASH, WRONG_KIND)
      .split(/\n+(?!>>>)/)
      .filter(Boolean),
  )) {
    const explained = await explain(message, sources);
    if (explained.length === 0) lines.add(`${message.replace(/^wasm-ld: /, "").replaceAll("\n>>>", ";")}\n`);
    for (const line of explained) lines.add(line);
  }
  return [...lines].join("");
}

/** Returns no lines for a message that has no place in the sources. */
async function explain(message: string, sources: Sources): Promise<string[]> {
  const [, user, missing] = UNDEFINED.exec(message) ?? [];
  if (missing !== undefined) return explainUndefined(nameOf(missing), user, sources);

  const [, severity = "", kind, symbol, one, other] = CONFLICT.exec(message) ?? [];
  if (symbol === undefined) return [];
  const name = nameOf(symbol);
  const conflict = kind === "duplicate symbol" ? "is also defined" : "has another type";
  const lines: string[] = [];
  for (const [here, there] of [
    [one, other],
    [other, one],
  ]) {
    const symbols = await symbolsOfObject(here, sources);
    const place = symbols?.definition(name) ?? symbols?.use(name);
    const text = `${severity}: \`${name}\` ${conflict} in ${sourceOf(there, sources) ?? "the C library"}`;
    if (place) lines.push(diagnostic(place, name, text, sources));
  }
  return lines;
}

async function explainUndefined(
  name: string,
  object: string | undefined,
  sources: Sources,
): Promise<string[]> {
  const symbols = await symbolsOfObject(object, sources);
  const place = symbols?.use(name);
  if (!place) return [];
  const lack = symbols?.definition(name)
    ? "it is only defined `inline`: make it `static inline`"
    : "no file defines it";
  return [diagnostic(place, name, `error: \`${name}\` is used here, but ${lack}`, sources)];
}

/** An object of the C library has no source. */
function sourceOf(object: string | undefined, { files }: Sources): string | undefined {
  return sourcesIn(Object.keys(files)).find((source) => objectOf(source) === object);
}

async function symbolsOfObject(object: string | undefined, sources: Sources): Promise<Symbols | undefined> {
  const source = sourceOf(object, sources);
  return source === undefined ? undefined : sources.symbolsOf(source);
}

/** The linker does not see a `main` of the wrong type, but the compiler does. */
async function explainMain(sources: Sources): Promise<string | undefined> {
  for (const source of sourcesIn(Object.keys(sources.files))) {
    const place = (await sources.symbolsOf(source))?.definition("main");
    if (place) return diagnostic(place, "main", WRONG_MAIN, sources);
  }
  return undefined;
}

/** The compiler gives the line of a definition, and the start of an expression. The column moves on from there to the name. */
function diagnostic({ file, line, column }: Place, name: string, text: string, { files }: Sources): string {
  const path = file.replace(/^(\.?\/)+/, "");
  const code = files[path]?.split("\n")[line - 1] ?? "";
  const columns = [...code.matchAll(/[\p{ID_Continue}$]+/gu)]
    .filter(([word]) => word === name)
    .map(({ index }) => new TextEncoder().encode(code.slice(0, index)).length + 1);
  return `${path}:${line}:${columns.find((one) => one >= column) ?? column}: ${text}\n`;
}
