import { EMPTY, type Bytes } from "../bytes.js";

/**
 * What the index holds for a key. Opening a blob's file takes several times as long as reading the
 * index, so a small result is copied here and a hit on it costs one read.
 */
export interface Row {
  /** The core's document of candidates. */
  readonly document: Uint8Array;
  /** The outputs of the newest candidate, in order, or none. They are checked as blobs are. */
  readonly copies: readonly Bytes[];
}

/** Chromium moves a value of more than 64 KiB into a file of its own. This leaves room for the document. */
const MAX_COPIED_BYTES = 48 * 1024;

export function totalSize(contents: readonly Bytes[]): number {
  return contents.reduce((sum, bytes) => sum + bytes.length, 0);
}

export function copiesOf(contents: readonly Bytes[]): readonly Bytes[] {
  return totalSize(contents) <= MAX_COPIED_BYTES ? contents : [];
}

export function asRow(value: unknown): Row {
  const { document, copies } = (value ?? {}) as Partial<Record<keyof Row, unknown>>;
  return {
    document: document instanceof Uint8Array ? document : EMPTY,
    copies: Array.isArray(copies) ? copies.filter((copy): copy is Bytes => copy instanceof Uint8Array) : [],
  };
}
