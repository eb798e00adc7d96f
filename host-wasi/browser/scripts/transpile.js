// Turns the core component into an ES module and its declarations, in `generated/`.
import { execFileSync } from "node:child_process";
import { rm } from "node:fs/promises";
import { env } from "node:process";
import { TextDecoder, TextEncoder } from "node:util";
import { transpile, writeFiles } from "@bytecodealliance/jco-transpile";

// A task that has just built the component says where it is.
const component =
  env.AUTO_CACHE_COMPONENT ??
  execFileSync("cargo", ["xtask", "component"], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  }).trim();

const { files } = await transpile(component, {
  name: "core",
  outDir: "generated",
  instantiation: "async",
  minify: true,
  nodejsCompat: false,
  wasiShim: false,
  perfSyncFastPath: true,
});
// No engine knows this directive, and it makes every caller's bundler warn.
const bindings = new TextDecoder().decode(files["generated/core.js"]);
files["generated/core.js"] = new TextEncoder().encode(bindings.replace(/^"use components";/, ""));

for (const folder of ["generated", "dist"]) await rm(folder, { recursive: true, force: true });
await writeFiles(files);
