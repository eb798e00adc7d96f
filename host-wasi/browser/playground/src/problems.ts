/** An error or a warning from the compiler. */
export interface Problem {
  readonly file: string;
  readonly line: number;
  /** In bytes of UTF-8, from 1. */
  readonly column: number;
  readonly severity: "error" | "warning";
  readonly message: string;
}

const DIAGNOSTIC = /^(?! *\d* \|)(?:\.\/)?(.+?):(\d+):(\d+): (?:fatal )?(error|warning): (.*)$/gm;

/** The problems in what clang printed. One in a header counts once, however many sources include it. */
export function problemsIn(log: string): Problem[] {
  const problems = new Map<string, Problem>();
  for (const [, file = "", line, column, severity, message = ""] of log.matchAll(DIAGNOSTIC)) {
    const problem: Problem = {
      file,
      line: Number(line),
      column: Number(column),
      severity: severity === "error" ? "error" : "warning",
      message,
    };
    problems.set(JSON.stringify(problem), problem);
  }
  return [...problems.values()];
}
