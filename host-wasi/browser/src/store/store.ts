import type { Pruned, Report, Stats } from "../api.js";
import { EMPTY, fromHex, hex, type Bytes } from "../bytes.js";
import { nanoseconds } from "../clock.js";
import type { Core, Run } from "../core.js";
import { Blobs } from "./blobs.js";
import { add, asLatestRun, asNumber, Database, TABLES, type LatestRun, type Total } from "./database.js";
import { Journal } from "./journal.js";
import { asRow, copiesOf, totalSize, type Row } from "./row.js";
import { plan, type Entry } from "./usage.js";

/** `prune` keeps the latest runs of at most this many steps. */
const MAX_LATEST_RUNS = 10_000;

/** Bounds the wait for a tab that the browser has frozen while it was writing. */
const WRITER_WAIT_MS = 30_000;

/**
 * One cache's storage. Readers take no lock. Writers share a lock that `prune` takes exclusively, so that it
 * never deletes a blob whose record is about to be written.
 */
export class Store {
  readonly blobs: Blobs;
  readonly journal: Journal;
  readonly #database: Database;

  constructor(
    readonly name: string,
    readonly maxSize: number,
  ) {
    this.blobs = new Blobs(name);
    this.#database = new Database(name);
    this.journal = new Journal(this.#database);
  }

  /** Opens now what the first step would otherwise wait for. */
  async open(): Promise<void> {
    await Promise.all([this.blobs.open(), this.#database.read(() => Promise.resolve())]);
  }

  async row(key: Uint8Array): Promise<Row> {
    return asRow(await this.#database.read((index) => index.get("records", hex(key))));
  }

  async latestRun(name: string): Promise<LatestRun | undefined> {
    await this.journal.flush();
    return asLatestRun(await this.#database.read((index) => index.get("steps", name)));
  }

  /** Writes the blobs, then the record. Returns its id, or nothing if it alone is over the limit. */
  async commit(core: Core, run: Run, contents: readonly Bytes[]): Promise<Uint8Array | undefined> {
    const { id, size } = core.records.admit(EMPTY, run);
    const copies = copiesOf(contents);
    const alone = plan(
      core,
      [{ id, size: size + BigInt(totalSize(copies)), run, lastUsed: run.created }],
      this.maxSize,
    );
    if (alone.evict.size > 0) return undefined;

    const written = await this.#locked("shared", async () => {
      const written = await this.#database.write((index) => add(index, "written", alone.sizeBefore));
      for (const [at, { blob }] of run.artifacts.entries()) {
        await this.blobs.write(core, blob, contents[at] ?? EMPTY);
      }
      await this.#database.write(async (index) => {
        const [records, key] = [index.objectStore("records"), hex(run.key)];
        const { document } = core.records.admit(asRow(await records.get(key)).document, run);
        await records.put({ document, copies } satisfies Row, key);
      });
      return written;
    });
    // The run is stored even if pruning fails, and the next stored run prunes again.
    if (written > this.maxSize) await this.prune(core, this.maxSize).catch(() => undefined);
    return id;
  }

  /** Removes one record, and the blobs that only it used. */
  async remove(core: Core, key: Uint8Array, id: Uint8Array): Promise<void> {
    await this.#database.write(async (index) => {
      const records = index.objectStore("records");
      const document = core.records.without(key, asRow(await records.get(hex(key))).document, [id]);
      await records.put({ document, copies: [] } satisfies Row, hex(key));
    });
    await this.prune(core, this.maxSize);
  }

  /** Removes records before it deletes their blobs. It also removes damaged records and unused blobs. */
  prune(core: Core, maxSize: number): Promise<Pruned> {
    return this.#locked("exclusive", async () => {
      const [{ documents, entries }, latestRuns] = await Promise.all([
        this.#readIndex(core),
        this.#latestRuns(),
      ]);
      const { evict, sizeBefore, sizeAfter } = plan(core, entries, maxSize);
      const kept = entries.filter((entry) => !evict.has(entry));
      const keptIds = new Set(kept.map(({ id }) => hex(id)));

      await this.#database.write(async (index) => {
        const [records, uses] = [index.objectStore("records"), index.objectStore("uses")];
        const used = await uses.getAllKeys();
        await Promise.all([
          ...documents.flatMap(({ key, row, own, isIntact }): Promise<unknown>[] => {
            const unwanted = own.filter((entry) => evict.has(entry)).map(({ id }) => id);
            if (unwanted.length === own.length) return [records.delete(key)];
            if (unwanted.length === 0 && isIntact) return [];
            const document = core.records.without(fromHex(key), row.document, unwanted);
            const copies = own[0] && evict.has(own[0]) ? [] : row.copies;
            return [records.put({ document, copies } satisfies Row, key)];
          }),
          ...used.filter((id) => !keptIds.has(id)).map((id) => uses.delete(id)),
          ...latestRuns
            .slice(MAX_LATEST_RUNS)
            .map(({ report }) => index.objectStore("steps").delete(report.name)),
          index.objectStore("totals").put(sizeAfter, "written"),
        ]);
      });
      await this.blobs.sweep(
        new Set(kept.flatMap(({ run }) => run.artifacts.map(({ blob }) => hex(blob.digest)))),
      );
      return { entries: evict.size, freedBytes: sizeBefore - sizeAfter };
    });
  }

  clear(): Promise<void> {
    return this.#locked("exclusive", async () => {
      await this.journal.flush();
      await this.#database.write((index) =>
        Promise.all(TABLES.map((table) => index.objectStore(table).clear())),
      );
      await this.blobs.sweep(new Set());
    });
  }

  async reports(): Promise<Report[]> {
    return (await this.#latestRuns()).map(({ report }) => report);
  }

  async stats(core: Core): Promise<Stats> {
    const { entries } = await this.#readIndex(core);
    const total = async (name: Total) =>
      asNumber(await this.#database.read((index) => index.get("totals", name)));
    const [hits, misses, bypasses, timeSavedMs] = await Promise.all([
      total("hit"),
      total("miss"),
      total("bypass"),
      total("timeSavedMs"),
    ]);
    const sizeBytes = plan(core, entries, this.maxSize).sizeBefore;
    return {
      hits,
      misses,
      bypasses,
      entries: entries.length,
      sizeBytes,
      maxSizeBytes: this.maxSize,
      timeSavedMs,
    };
  }

  /** Newest first. */
  async #latestRuns(): Promise<LatestRun[]> {
    await this.journal.flush();
    const values = await this.#database.read((index) => index.getAll("steps"));
    return values.flatMap((value) => asLatestRun(value) ?? []).sort((one, other) => other.time - one.time);
  }

  /** Reads every document and its entries in one transaction. */
  async #readIndex(core: Core) {
    await this.journal.flush();
    const [keys, values, ids, times] = await this.#database.read((index) => {
      const transaction = index.transaction(["records", "uses"]);
      const [records, uses] = [transaction.objectStore("records"), transaction.objectStore("uses")];
      return Promise.all([
        records.getAllKeys(),
        records.getAll(),
        uses.getAllKeys(),
        uses.getAll(),
        transaction.done,
      ]);
    });
    const lastHits = new Map(ids.map((id, at) => [id, nanoseconds(asNumber(times[at]))]));
    const documents = keys.map((key, at) => {
      const row = asRow(values[at]);
      const contents = /^[0-9a-f]{64}$/.test(key)
        ? core.records.candidates(fromHex(key), row.document)
        : undefined;
      const own = (contents?.intact ?? []).map((candidate, age): Entry => ({
        ...candidate,
        size: candidate.size + BigInt(age === 0 ? totalSize(row.copies) : 0),
        lastUsed: lastHits.get(hex(candidate.id)) ?? candidate.run.created,
      }));
      return { key, row, own, isIntact: contents?.damaged === false };
    });
    return { documents, entries: documents.flatMap(({ own }) => own) };
  }

  async #locked<R>(mode: LockMode, action: () => Promise<R>): Promise<R> {
    return await navigator.locks.request(
      this.name,
      { mode, signal: AbortSignal.timeout(WRITER_WAIT_MS) },
      action,
    );
  }
}
