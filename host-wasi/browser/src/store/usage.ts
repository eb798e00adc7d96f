import { hex } from "../bytes.js";
import { now } from "../clock.js";
import type { Candidate, Core, Stored } from "../core.js";

export interface Entry extends Candidate {
  readonly lastUsed: bigint;
}

export interface Plan {
  readonly evict: ReadonlySet<Entry>;
  readonly sizeBefore: number;
  readonly sizeAfter: number;
}

/** Asks the core how large `entries` are, and which of them must go to fit `maxSize`. */
export function plan(core: Core, entries: readonly Entry[], maxSize: number): Plan {
  const positions = new Map<string, number>();
  const sizes: bigint[] = [];
  const stored = entries.map(({ run, size, lastUsed }): Stored => {
    const blobs = new Map(run.artifacts.map(({ blob }) => [hex(blob.digest), blob.size]));
    for (const [digest, size] of blobs)
      if (!positions.has(digest)) positions.set(digest, sizes.push(size) - 1);
    return {
      kind: run.labels.kind,
      created: run.created,
      lastUsed,
      uses: 0n,
      duration: run.duration,
      size: [...blobs.values()].reduce((sum, blob) => sum + blob, size),
      recordSize: size,
      blobs: Uint32Array.from(blobs.keys(), (digest) => positions.get(digest) ?? 0),
    };
  });
  const eviction = core.gc.plan(
    { entries: stored, blobs: BigUint64Array.from(sizes) },
    { maxSize: BigInt(maxSize), protectRecent: false, now: now() },
  );
  return {
    evict: new Set([...eviction.evict].flatMap((position) => entries[position] ?? [])),
    sizeBefore: Number(eviction.sizeBefore),
    sizeAfter: Number(eviction.sizeAfter),
  };
}
