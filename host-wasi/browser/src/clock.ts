export function nanoseconds(milliseconds: number): bigint {
  return BigInt(Math.round(milliseconds * 1e3)) * 1000n;
}

export function milliseconds(nanoseconds: bigint): number {
  return Number(nanoseconds) / 1e6;
}

/** The current time in nanoseconds since the Unix epoch, as the core expects it. */
export function now(): bigint {
  return nanoseconds(Date.now());
}
