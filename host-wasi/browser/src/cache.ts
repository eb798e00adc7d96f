import type { Cache, CacheOptions } from "./api.js";
import { Attempt } from "./attempt.js";
import { loadCore } from "./core.js";
import { runStep } from "./step.js";
import { Store } from "./store/store.js";
import { checkAmount, checkFields } from "./validate.js";

/** Opens a cache of this origin, in a page or a worker. It rejects only for a wrong option. */
export async function openCache(options: CacheOptions = {}): Promise<Cache> {
  checkFields("the options' object", options, ["name", "maxSize", "lockWaitMs"]);
  const { name = "default", maxSize = 500e6, lockWaitMs = 60e3 } = options;
  if (!/^[\w-]{1,64}$/.test(name)) {
    throw new TypeError(`autocache: the name \`${name}\` must be 1 to 64 letters, digits, \`_\` or \`-\``);
  }
  checkAmount("maxSize", maxSize);
  checkAmount("lockWaitMs", lockWaitMs);

  const store = new Store(`autocache-${name}`, maxSize);
  // A failure here is ignored: each step tries again, and reports the failure as a reason.
  await Promise.allSettled([loadCore(), store.open()]);

  return {
    run: async (step, perform) => runStep(store, lockWaitMs, new Attempt(step), perform),
    async explain(name) {
      if (name === undefined) return store.reports();
      const run = await store.latestRun(name);
      return run ? [run.report] : [];
    },
    stats: async () => store.stats(await loadCore()),
    async prune({ maxSize = store.maxSize } = {}) {
      checkAmount("maxSize", maxSize);
      return store.prune(await loadCore(), maxSize);
    },
    clear: () => store.clear(),
  };
}
