// Where a source defines and uses each symbol, read from the LLVM IR that the compiler makes of it.
// The IR holds only references that become code, and its debug information has the line of each.
import type { Place } from "./problems.js";

export interface Symbols {
  definition(name: string): Place | undefined;
  /** The first use. That of a symbol in an initializer is at the variable which it initializes. */
  use(name: string): Place | undefined;
}

/** A line of IR that names symbols: a definition of a function or a variable, or an instruction. */
interface Statement {
  readonly defines: string | undefined;
  readonly uses: readonly string[];
  readonly place: Place | undefined;
}

/** The numbered records of debug information, such as `!DILocation(line: 3, column: 5, scope: !7)`. */
type Records = ReadonlyMap<string | undefined, string | undefined>;

/** A symbol, or a string, inside which `@` means nothing. */
const SYMBOL = /@(?:"([^"]*)"|([-\w.$]+))|"[^"]*"/g;

/** The name that a symbol has in C. For WebAssembly, the compiler gives `main` one of several others. */
export function nameOf(symbol: string): string {
  return /^__(main_void|main_argc_argv|original_main)$/.test(symbol) ? "main" : symbol;
}

export function symbolsIn(ir: string): Symbols {
  const lines = ir.split("\n");
  const records: Records = new Map(
    lines.filter((line) => line.startsWith("!")).map((line) => [line.split(" ", 1)[0], line]),
  );
  const statements = lines
    .filter((line) => /^(define |@| )/.test(line) && line.includes("@"))
    .map((line) => statement(line, records));

  const uses = (name: string): Place[] =>
    statements
      .filter(({ uses }) => uses.includes(name))
      // The compiler moves a local array's initializer into a variable of its own, which has no place.
      .flatMap(
        ({ place, defines }) => place ?? (defines?.includes(".") && defines !== name ? uses(defines) : []),
      );
  return {
    definition: (name) => statements.find(({ defines, place }) => defines === name && place)?.place,
    use: (name) => uses(name).sort((one, other) => one.line - other.line || one.column - other.column)[0],
  };
}

function statement(line: string, records: Records): Statement {
  const names = [...line.matchAll(SYMBOL)]
    .flatMap(([, quoted, plain]) => quoted ?? plain ?? [])
    .map((symbol) => nameOf(unescaped(symbol)));
  const defines = line.startsWith(" ") ? undefined : names.shift();
  return { defines, uses: names, place: placeOf(/^.*!dbg (!\d+)/s.exec(line)?.[1], records) };
}

function placeOf(id: string | undefined, records: Records): Place | undefined {
  const field = (id: string | undefined, name: string): string | undefined =>
    new RegExp(`[( ]${name}: ("[^"]*"|!?\\d+)`).exec(records.get(id) ?? "")?.[1];
  const record = field(id, "var") ?? id;
  const file = field(field(record, "file") ?? field(field(record, "scope"), "file"), "filename");
  const line = Number(field(record, "line") ?? 0);
  if (file === undefined || line === 0) return undefined;
  return { file: unescaped(file.slice(1, -1)), line, column: Number(field(record, "column") ?? 1) };
}

/** IR writes a byte that is not printable ASCII as `\C3`, where a URL has `%C3`. */
function unescaped(text: string): string {
  try {
    return decodeURIComponent(text.replaceAll("%", "%25").replaceAll("\\", "%"));
  } catch {
    return text;
  }
}
