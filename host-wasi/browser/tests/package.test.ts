import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { build, createServer } from "vite";
import { makeProject } from "./packed.js";
import { inScratch, open, PACKAGE, serving, test } from "./sites.js";

test("packed and installed in a fresh Vite project, the package gets a hit", ({ context }) =>
  inScratch(async (root) => {
    const visit = async (url: string) => {
      const page = await open(context, url);
      await expect(page.locator("body")).toHaveText("miss HELLO");
      await page.reload();
      await expect(page.locator("body")).toHaveText("hit HELLO");
      await page.close();
    };
    await makeProject(root);
    execFileSync(join(PACKAGE, "node_modules/.bin/tsc"), ["--strict", "--noEmit", "main.ts"], {
      cwd: root,
      stdio: "inherit",
    });

    const script = `const cache = await (await import("@autocache/browser")).openCache();
      const { outcome } = await cache.run({ name: "", tool: { name: "", identity: "" } }, () => ({}));
      console.log(outcome, cache.problem.message);`;
    const underNode = execFileSync("node", ["--input-type=module", "--eval", script], {
      cwd: root,
      encoding: "utf8",
    });
    expect(underNode).toMatch(/^bypass .*not Node/);

    await build({ root, logLevel: "warn" });
    await serving({ root }, visit);

    const server = await createServer({ root, logLevel: "warn", server: { host: "127.0.0.1", port: 0 } });
    try {
      await visit((await server.listen()).resolvedUrls?.local[0] ?? "");
    } finally {
      await server.close();
    }
  }));
