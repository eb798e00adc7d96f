export interface Place {
  readonly file: string;
  readonly line: number;
  /** In bytes of UTF-8, from 1. */
  readonly column: number;
}

/** An error or a warning from the compiler or the linker. */
export interface Problem {
  /** A problem of the whole program, such as a missing `main`, has none. */
  readonly place: Place | undefined;
  readonly severity: "error" | "warning";
  readonly message: string;
}

/** A message starts with its place, the name of a program, or neither. A quoted line of source starts with its number. */
const DIAGNOSTIC =
  /^(?! *\d* \|)(?:(?:\.\/)?(.+?):(\d+):(\d+): |[\w-]+: )?(?:fatal )?(error|warning): (.*)$/gm;

/** The problems in what a build printed. One in a header counts once, however many sources include it. */
export function problemsIn(log: string): Problem[] {
  const problems = new Map<string, Problem>();
  for (const [, file, line, column, severity, message = ""] of log.matchAll(DIAGNOSTIC)) {
    const problem: Problem = {
      place: file === undefined ? undefined : { file, line: Number(line), column: Number(column) },
      severity: severity === "error" ? "error" : "warning",
      message,
    };
    problems.set(JSON.stringify(problem), problem);
  }
  return [...problems.values()];
}
