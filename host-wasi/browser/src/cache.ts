import type { Cache, CacheOptions } from "./api.js";
import { Attempt } from "./attempt.js";
import { loadCore } from "./core.js";
import { Lookup } from "./lookup.js";
import { trouble, unsupported } from "./reasons.js";
import { Remote } from "./remote.js";
import { getStep, runStep } from "./step.js";
import { Store } from "./store/store.js";
import { checkAmount, checkFields } from "./validate.js";

/** Opens a cache of this origin, in a page or a worker. It rejects only for a wrong option. */
export async function openCache(options: CacheOptions = {}): Promise<Cache> {
  checkFields("the options' object", options, ["name", "maxSize", "lockWaitMs", "remote"]);
  const { name = "default", maxSize = 500e6, lockWaitMs = 60e3 } = options;
  if (!/^[\w-]{1,64}$/.test(name)) {
    throw new TypeError(`autocache: the name \`${name}\` must be 1 to 64 letters, digits, \`_\` or \`-\``);
  }
  checkAmount("maxSize", maxSize);
  checkAmount("lockWaitMs", lockWaitMs);

  const store = new Store(`autocache-${name}`, maxSize);
  const host = { store, lockWaitMs, remote: options.remote && new Remote(options.remote, maxSize) };
  const [core, storage] = await Promise.allSettled([loadCore(), store.open()]);
  if (core.status === "fulfilled") host.remote?.trusted(core.value);
  const failure = [storage, core].find((opened) => opened.status === "rejected");
  const supported = <T>(call: () => Promise<T>) => {
    const reason = unsupported();
    return reason ? Promise.reject(new Error(`autocache: ${reason.message}`)) : call();
  };

  return {
    problem: failure ? trouble(failure.reason) : unsupported(),
    run: async (step, perform) => runStep(host, new Attempt(step), perform),
    get: async (step) => getStep(host, new Attempt(step)),
    remove: (step) => supported(async () => (await Lookup.of(host, new Attempt(step))).remove()),
    explain: (name) =>
      supported(async () => {
        if (name === undefined) return store.reports();
        const run = await store.latestRun(name);
        return run ? [run.report] : [];
      }),
    stats: () => supported(async () => store.stats(await loadCore())),
    prune: ({ maxSize = store.maxSize } = {}) =>
      supported(async () => {
        checkAmount("maxSize", maxSize);
        return store.prune(await loadCore(), maxSize);
      }),
    clear: () => supported(() => store.clear()),
  };
}
