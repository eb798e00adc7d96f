import type { Cache } from "../../../src/index.js";
import { byId } from "./dom.js";
import { duration, size } from "./units.js";

export async function showStats(cache: Cache): Promise<void> {
  const stats = await cache.stats().catch(() => undefined);
  byId("size", HTMLElement).textContent = stats ? size(stats.sizeBytes) : "unavailable";
  byId("entries", HTMLElement).textContent = stats ? String(stats.entries) : "–";
  byId("saved", HTMLElement).textContent = stats ? duration(stats.timeSavedMs) : "–";
}
