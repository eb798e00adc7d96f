// Writes `generated/`: the core component and the core's miss reasons, as ES modules with declarations.
import { execFileSync } from "node:child_process";
import { rm } from "node:fs/promises";
import { env } from "node:process";
import { TextDecoder, TextEncoder } from "node:util";
import { transpile, writeFiles } from "@bytecodealliance/jco-transpile";

const xtask = (task) =>
  execFileSync("cargo", ["xtask", task], { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] }).trim();

// When `cargo xtask` runs this script it sets both variables, so that cargo is not started again.
const component = env.AUTOCACHE_COMPONENT ?? xtask("component");
const reasons = env.AUTOCACHE_REASONS ?? xtask("reasons");

const { files } = await transpile(component, {
  name: "core",
  outDir: "generated",
  instantiation: "async",
  minify: true,
  nodejsCompat: false,
  wasiShim: false,
  perfSyncFastPath: true,
});
const put = (name, text) => (files[`generated/${name}`] = new TextEncoder().encode(text));
// No JavaScript engine knows this directive, and it makes every caller's bundler warn.
put("core.js", new TextDecoder().decode(files["generated/core.js"]).replace(/^"use components";/, ""));
put("reasons.js", `export const REASONS = ${reasons};\n`);
put("reasons.d.ts", `export declare const REASONS: ${reasons};\n`);

for (const folder of ["generated", "dist"]) await rm(folder, { recursive: true, force: true });
await writeFiles(files);
