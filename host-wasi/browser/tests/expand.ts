// The test page's tiny compiler, called from a test.
import type { Page } from "@playwright/test";
import type { Step } from "../src/index.js";

export const FILES = { main: "a #x b", "system/x": "one" };

export function expand(tab: Page, files: Record<string, string> = FILES, change: Partial<Step> = {}) {
  const call = JSON.stringify([files, change]);
  return tab.evaluate(async (call) => {
    const [files, change] = JSON.parse(call) as [Record<string, string>, Partial<Step>];
    // One cache for the life of the page, so that it lives through what a test does to its storage.
    const page = globalThis as { cache?: ReturnType<typeof kit.openCache> };
    return kit.expand(await (page.cache ??= kit.openCache()), files, change);
  }, call);
}

export const hit = (out = "a one b") => ({ outcome: "hit", ran: false, out, why: [] });
export const miss = (why: string, out = "a one b") => ({ outcome: "miss", ran: true, out, why: [why] });
