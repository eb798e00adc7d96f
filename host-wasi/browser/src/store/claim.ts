import type { Step } from "../api.js";

/** A claim that nobody holds is granted well within this. */
const NOTICEABLE_MS = 200;

/**
 * Waits until no other tab, worker or call holds `name`, and returns the function that lets go of it.
 * The browser frees the claims of a tab that closes. A claim only saves work, so a wait that ends
 * any other way is no error: the caller goes on without it.
 */
export async function claim(
  name: string,
  waitMs: number,
  { signal, onWait }: Pick<Step, "signal" | "onWait">,
): Promise<() => void> {
  const telling = setTimeout(() => onWait?.("tab"), NOTICEABLE_MS);
  const giveUp = AbortSignal.any([AbortSignal.timeout(waitMs), ...(signal ? [signal] : [])]);
  try {
    return await new Promise((granted, refused) => {
      navigator.locks.request(name, { signal: giveUp }, () => new Promise<void>(granted)).catch(refused);
    });
  } catch {
    return () => undefined;
  } finally {
    clearTimeout(telling);
  }
}
