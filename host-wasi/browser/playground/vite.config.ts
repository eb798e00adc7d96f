import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";
import { prebuiltSample } from "./prebuild.ts";

export default defineConfig({
  root: fileURLToPath(new URL(".", import.meta.url)),
  base: "./",
  appType: "mpa",
  plugins: [prebuiltSample()],
  worker: { format: "es", rolldownOptions: { external: ["node:fs/promises"] } },
  // Each asset is a file named by its content, so an open page never meets the compiler of a later site.
  build: { assetsInlineLimit: 0, reportCompressedSize: false, chunkSizeWarningLimit: 1000 },
});
