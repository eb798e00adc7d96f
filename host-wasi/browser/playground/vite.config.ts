import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

/** Covers every byte that decides what a step makes: the compiler, its libraries, and the code that drives it. */
function compilerDigest(): string {
  const compiler = new URL("../node_modules/@yowasp/clang/gen/", import.meta.url);
  const files = [
    ...readdirSync(compiler)
      .sort()
      .map((name) => new URL(name, compiler)),
    ...["compiler.worker.ts", "steps.ts"].map((name) => new URL(`src/${name}`, import.meta.url)),
  ];
  const digests = files.map((file) => createHash("sha256").update(readFileSync(file)).digest());
  return createHash("sha256").update(Buffer.concat(digests)).digest("hex");
}

export default defineConfig({
  root: fileURLToPath(new URL(".", import.meta.url)),
  base: "./",
  appType: "mpa",
  define: { COMPILER_DIGEST: JSON.stringify(compilerDigest()) },
  worker: { format: "es", rolldownOptions: { external: ["node:fs/promises"] } },
  // Each asset is a file named by its content, so an open page never meets the compiler of a later site.
  build: { assetsInlineLimit: 0, reportCompressedSize: false, chunkSizeWarningLimit: 1000 },
});
