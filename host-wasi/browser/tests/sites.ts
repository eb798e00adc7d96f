// Serves the sites under test on loopback, each on a free port.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { test as base, type BrowserContext, type Page } from "@playwright/test";
import { build, preview, type InlineConfig } from "vite";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));

export async function serving(config: InlineConfig, use: (url: string) => Promise<void>): Promise<void> {
  const server = await preview({ ...config, logLevel: "warn", preview: { host: "127.0.0.1", port: 0 } });
  try {
    await use(server.resolvedUrls?.local[0] ?? "");
  } finally {
    await server.close();
  }
}

export async function inScratch<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "autocache-browser-"));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export async function open(context: BrowserContext, url: string): Promise<Page> {
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

export const test = base.extend<{ tab: Page }, { kitUrl: string; playgroundUrl: string }>({
  kitUrl: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) =>
      inScratch(async (outDir) => {
        const root = join(PACKAGE, "tests/page");
        const config: InlineConfig = { root, worker: { format: "es" }, build: { outDir, emptyOutDir: true } };
        await build({ ...config, logLevel: "warn" });
        await serving(config, use);
      }),
    { scope: "worker" },
  ],
  playgroundUrl: [
    // eslint-disable-next-line no-empty-pattern -- As above.
    async ({}, use) => serving({ root: join(PACKAGE, "playground") }, use),
    { scope: "worker" },
  ],
  /** A page that has `kit`, in an origin with empty storage. */
  tab: async ({ context, kitUrl }, use) => {
    await use(await open(context, kitUrl));
  },
});
