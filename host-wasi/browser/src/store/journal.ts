import { add, type Database, type LatestRun } from "./database.js";

/** Long enough to gather a burst of hits, and short enough that a closed tab seldom loses a count. */
const DELAY_MS = 25;

interface Line extends LatestRun {
  /** The id in hex of the record that was hit. */
  readonly used?: string;
  readonly timeSavedMs: number;
}

/** Collects the outcomes of steps and writes them in batches, so that a hit waits for no write. */
export class Journal {
  readonly #database: Database;
  #lines: Line[] = [];
  #written = Promise.resolve();

  constructor(database: Database) {
    this.#database = database;
  }

  append(line: Omit<Line, "time">): void {
    if (this.#lines.push({ ...line, time: time() }) === 1) setTimeout(() => void this.flush(), DELAY_MS);
  }

  /** Never fails. Lost lines lose counts and explanations, but never a stored result. */
  flush(): Promise<void> {
    const lines = this.#lines.splice(0);
    if (lines.length > 0) this.#written = this.#written.then(() => this.#write(lines)).catch(() => undefined);
    return this.#written;
  }

  async #write(lines: readonly Line[]): Promise<void> {
    const sums = { hit: 0, miss: 0, bypass: 0, timeSavedMs: 0 };
    for (const line of lines) {
      sums[line.report.outcome] += 1;
      sums.timeSavedMs += line.timeSavedMs;
    }
    await this.#database.write((transaction) =>
      Promise.all([
        ...lines.flatMap(({ report, lastRun, time, used }) => [
          transaction.objectStore("steps").put({ report, lastRun, time } satisfies LatestRun, report.name),
          ...(used === undefined ? [] : [transaction.objectStore("uses").put(time, used)]),
        ]),
        ...(Object.keys(sums) as (keyof typeof sums)[])
          .filter((total) => sums[total] > 0)
          .map((total) => add(transaction, total, sums[total])),
      ]),
    );
  }
}

let latest = 0;

/** The wall clock, made strictly increasing so that steps in the same millisecond keep their order. */
function time(): number {
  return (latest = Math.max(Date.now(), latest + 0.001));
}
