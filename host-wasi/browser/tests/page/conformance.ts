// Works out each of the vectors that every host is held to, with the package's own core and files.
import type vectors from "../../../../tests/suite/conformance/golden.json";
import { bytesOf, EMPTY, fromHex, hex } from "../../src/bytes.js";
import { nanoseconds } from "../../src/clock.js";
import { loadCore, type Core, type Dependency } from "../../src/core.js";
import { Snapshot } from "../../src/snapshot.js";

export type Golden = typeof vectors;

const DAY_MS = 24 * 60 * 60 * 1000;

/** `golden`, with each expected value replaced by the one found here. */
export async function answers(golden: Golden) {
  const core = await loadCore();
  const { keys } = core;
  return {
    hashes: golden.hashes.map(({ length }) => {
      const source = Uint8Array.from({ length }, (_, at) => at % 251);
      return { length, digest: hex(keys.digest(source)), content: hex(keys.content(source)) };
    }),
    listings: golden.listings.map(({ names }) => ({ names, hash: hex(keys.listing(names.map(bytesOf))) })),
    keys: golden.keys.map(({ source, context, dependencies }) => {
      const levels = keys.fingerprint(
        keys.content(bytesOf(source)),
        context.map(([label = "", name = "", value = ""]) => ({
          label,
          name: bytesOf(name),
          value: bytesOf(value),
        })),
        dependencies.map(([name = "", tag, hash = ""]): Dependency => ({
          name: bytesOf(name),
          hash: { tag: tag === "interface" ? "interface" : "fingerprint", val: fromHex(hash) },
        })),
      );
      const found = [levels.content, levels.context, levels.dependencies].map(hex);
      return { source, context, dependencies, levels: found, key: hex(keys.key(levels)) };
    }),
    record: record(core, golden.record),
    gc: gc(core, golden.gc),
  };
}

function record(core: Core, golden: Golden["record"]) {
  const [key, candidates] = [fromHex(golden.key), fromHex(golden.document)];
  const [first] = core.records.candidates(key, candidates).intact;
  if (!first) throw new Error("the document holds no record");
  return {
    key: hex(first.run.key),
    document: hex(core.records.admit(EMPTY, first.run).document),
    verdicts: golden.verdicts.map(({ files }) => {
      // A folder is `null` there, and here follows from the files in it.
      const regular = Object.entries(files).filter((file): file is [string, string] => file[1] !== null);
      const lookup = { key, candidates, fences: EMPTY, now: 0n, surroundings: EMPTY };
      const snapshot = new Snapshot(Object.fromEntries(regular));
      const { matched, rejected } = core.reading(snapshot, () => core.records.select(lookup));
      const reasons = rejected.flatMap(({ reasons }) => reasons).map(({ kind, subject }) => [kind, subject]);
      if (Boolean(matched) !== (reasons.length === 0))
        throw new Error("a verdict is at odds with its reasons");
      return { files, reasons };
    }),
  };
}

function gc(core: Core, golden: Golden["gc"]) {
  const usage = {
    blobs: BigUint64Array.from(golden.blobs, BigInt),
    entries: golden.entries.map(({ days, blobs }) => ({
      ...{ kind: "", created: 0n, uses: 0n, duration: 0n, size: 0n, recordSize: 0n },
      lastUsed: -nanoseconds(days * DAY_MS),
      blobs: Uint32Array.from(blobs),
    })),
  };
  const plans = golden.plans.map(({ max_size, protect_recent }) => {
    const plan = core.gc.plan(usage, { maxSize: BigInt(max_size), protectRecent: protect_recent, now: 0n });
    return { max_size, protect_recent, evict: [...plan.evict], size_after: Number(plan.sizeAfter) };
  });
  return { ...golden, plans };
}
