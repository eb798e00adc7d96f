// The index, in IndexedDB. Nothing read from it is trusted to have the shape that was written.
import { deleteDB, openDB, type DBSchema, type IDBPDatabase, type IDBPTransaction } from "idb";
import type { Report } from "../api.js";
import { Handle } from "./handle.js";

/** The latest run of a step. */
export interface LatestRun {
  readonly report: Report;
  /** The document from the core's `lastRun`. */
  readonly lastRun: Uint8Array;
  /** Milliseconds since the epoch, with their fraction. */
  readonly time: number;
}

/**
 * The counters. `written` is an upper bound on the store's size: each write adds to it first, and `prune`
 * corrects it.
 */
export type Total = Report["outcome"] | "timeSavedMs" | "written";

interface Schema extends DBSchema {
  /** A `Row`, by the key in hex. */
  records: { key: string; value: unknown };
  /** When a record was last hit, by its id in hex. */
  uses: { key: string; value: unknown };
  /** A `LatestRun`, by the step's name. */
  steps: { key: string; value: unknown };
  totals: { key: Total; value: unknown };
}

export const TABLES = ["records", "uses", "steps", "totals"] as const;
export type Transaction = IDBPTransaction<Schema, typeof TABLES, "readwrite">;

export class Database {
  readonly #connection: Handle<IDBPDatabase<Schema>>;

  constructor(name: string) {
    this.#connection = new Handle(async () => {
      const connection = await connect(name);
      if (TABLES.every((table) => connection.objectStoreNames.contains(table))) return connection;
      await deleteDB(name);
      return connect(name);
    });
  }

  read<R>(action: (connection: IDBPDatabase<Schema>) => Promise<R>): Promise<R> {
    return this.#connection.use(action);
  }

  /** Runs `action` in one transaction. It is not flushed to disk, because damage from a crash only causes a miss. */
  write<R>(action: (transaction: Transaction) => Promise<R>): Promise<R> {
    return this.#connection.use(async (connection) => {
      const transaction = connection.transaction(TABLES, "readwrite", { durability: "relaxed" });
      const [result] = await Promise.all([action(transaction), transaction.done]);
      return result;
    });
  }
}

async function connect(name: string): Promise<IDBPDatabase<Schema>> {
  const connection = await openDB<Schema>(name, 1, {
    upgrade(created) {
      for (const table of TABLES) created.createObjectStore(table);
    },
    blocking() {
      connection.close();
    },
  });
  return connection;
}

/** Adds to a total and returns the sum. */
export async function add(transaction: Transaction, total: Total, amount: number): Promise<number> {
  const totals = transaction.objectStore("totals");
  const sum = asNumber(await totals.get(total)) + amount;
  await totals.put(sum, total);
  return sum;
}

export function asNumber(value: unknown): number {
  return typeof value === "number" && value >= 0 && value <= Number.MAX_SAFE_INTEGER ? value : 0;
}

export function asLatestRun(value: unknown): LatestRun | undefined {
  const run = value as Partial<LatestRun> | null | undefined;
  const isWhole =
    run?.lastRun instanceof Uint8Array && typeof run.time === "number" && Array.isArray(run.report?.reasons);
  return isWhole ? (run as LatestRun) : undefined;
}
