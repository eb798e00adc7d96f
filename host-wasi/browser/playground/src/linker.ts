// Rewrites what the linker says about objects as what the compiler would say about sources.

export const NO_MAIN = "error: there is no function `main`, where a program starts\n";

const UNDEFINED = /^wasm-ld: error: (.+)\.o: undefined symbol: (.+)$/gm;
const DUPLICATE =
  /^wasm-ld: error: duplicate symbol: (.+)\n>>> defined in (.+)\.o\n>>> defined in (.+)\.o$/gm;
const MISMATCH =
  /^wasm-ld: (error|warning): function signature mismatch: (.+)\n>>> defined as .* in (.+)\.o\n>>> defined as .* in (.+)\.o$/gm;
/** Comments, strings and characters, in which a name is not a name. */
const TEXT = /\/\/.*|\/\*[^]*?\*\/|"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*'/g;

type Sources = Readonly<Record<string, string>>;

/** `trace` is what the linker printed of the two symbols that `main` may have. */
export function lacksMain(trace: string): boolean {
  return !/\.o: definition of __main_/.test(trace);
}

export function explainLinkErrors(log: string, sources: Sources): string {
  const line = (stem: string, symbol: string, role: Role, message: string) =>
    `${locate(`${stem}.c`, nameOf(symbol), role, sources)}: ${message.replace("{}", () => nameOf(symbol))}`;
  const both = (one: string, other: string, say: (here: string, there: string) => string) =>
    `${say(one, other)}\n${say(other, one)}`;
  const lines = log
    .replace(UNDEFINED, (_, stem: string, symbol: string) =>
      line(stem, symbol, "use", "error: `{}` is used here, but no file defines it"),
    )
    .replace(DUPLICATE, (_, symbol: string, one: string, other: string) =>
      both(one, other, (here, there) =>
        line(here, symbol, "definition", `error: \`{}\` is also defined in ${there}.c`),
      ),
    )
    .replace(MISMATCH, (_, severity: string, symbol: string, one: string, other: string) =>
      both(one, other, (here, there) =>
        line(here, symbol, "definition", `${severity}: \`{}\` has another type in ${there}.c`),
      ),
    );
  // The linker repeats an error for each use, and `main` has several symbols.
  return [...new Set(lines.split(/(?<=\n)/))].join("");
}

function nameOf(symbol: string): string {
  return /^__(main_void|main_argc_argv|original_main)$/.test(symbol) ? "main" : symbol;
}

type Role = "use" | "definition";

/** `file:line:column` of the best mention of `name`: in the source, or else in a header that defines it or hides it in a macro. */
function locate(source: string, name: string, role: Role, sources: Sources): string {
  const files = [source, ...Object.keys(sources).filter((file) => file.endsWith(".h"))];
  const all = files.flatMap((file) => mentions(sources[file] ?? "", name).map((one) => ({ file, ...one })));
  const best = all.find((one) => one.role === role) ?? all[0];
  return best ? `${best.file}:${best.line}:${best.column}` : `${source}:1:1`;
}

/** Columns count bytes, as the compiler's do. A mention with no role is a declaration. */
function mentions(text: string, name: string): { line: number; column: number; role: Role | undefined }[] {
  const code = text.replace(TEXT, (skipped) => skipped.replace(/[^\n]/g, " "));
  const found = [];
  let depth = 0;
  for (const { 0: token, index } of code.matchAll(/[{}]|[\p{ID_Continue}$]+/gu)) {
    depth += Number(token === "{") - Number(token === "}");
    if (token !== name) continue;
    const lines = text.slice(0, index).split("\n");
    const start = code.slice(code.lastIndexOf("\n", index) + 1, index);
    const isDeclaration = /\bextern\b/.test(start) || /^\s*\([^{;]*;/.test(code.slice(index + name.length));
    const isUse = depth > 0 || /[=#]/.test(start);
    const role: Role | undefined = isUse ? "use" : isDeclaration ? undefined : "definition";
    found.push({ line: lines.length, column: new TextEncoder().encode(lines.at(-1)).length + 1, role });
  }
  return found;
}
