// Builds the sample with `autocache plugin` when the site is built, and publishes the results as static files.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Plugin } from "vite";
import { compileCommand, linkCommand, MADE, objectOf, OUT, sourcesIn } from "./src/commands.ts";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const COMPILER = here("../node_modules/@yowasp/clang/gen");

/** Adds the folder `cache` to the site, and defines the constants with which the page reads it. */
export function prebuiltSample(): Plugin {
  let objects = new Map<string, Uint8Array>();
  return {
    name: "prebuilt-sample",
    apply: "build",
    config() {
      const scratch = mkdtempSync(join(tmpdir(), "autocache-playground-"));
      try {
        const { description, publicKey, remote } = buildSample(scratch);
        objects = new Map(readdirSync(remote).map((name) => [name, readFileSync(join(remote, name))]));
        return { define: { COMPILER: JSON.stringify(description), SITE_KEY: JSON.stringify(publicKey) } };
      } finally {
        rmSync(scratch, { recursive: true, force: true });
      }
    },
    generateBundle() {
      for (const [name, source] of objects)
        this.emitFile({ type: "asset", fileName: `cache/${name}`, source });
    },
  };
}

function buildSample(scratch: string): { description: string; publicKey: string; remote: string } {
  const [project, system, remote] = [join(scratch, "project"), join(scratch, "usr"), join(scratch, "remote")];
  cpSync(here("sample"), project, { recursive: true });
  mkdirSync(system);
  execFileSync("tar", ["-xf", join(COMPILER, "llvm-resources.tar"), "-C", system]);

  // None of the user's own settings apply. The store is kept, since it has the compiler's machine code.
  const env: Record<string, string | undefined> = {
    PATH: process.env.PATH,
    HOME: scratch,
    AUTO_CACHE_DIR: here("../node_modules/.cache/autocache"),
  };
  const autocache = (...words: string[]) =>
    execFileSync("autocache", words, {
      cwd: project,
      env,
      encoding: "utf8",
      stdio: ["ignore", "pipe", "inherit"],
    }).trim();
  const publicKey = autocache("keygen", "../site.key");
  env.AUTO_CACHE_SIGNING_KEY = readFileSync(join(scratch, "site.key"), "utf8");
  env.AUTO_CACHE_REMOTE = pathToFileURL(remote).href;

  const plugin = [
    "plugin",
    "--whole",
    `${system}::/usr`,
    "--out",
    OUT,
    "--env",
    `PAGE=${pageDigest()}`,
    join(COMPILER, "llvm.core.wasm"),
  ];
  const make = (command: string[], name: string) => {
    autocache(...plugin, "--", ...command);
    renameSync(join(project, MADE), join(project, name));
    // The page has no outputs from an earlier step either.
    rmSync(join(project, OUT), { recursive: true });
  };
  const sources = sourcesIn(readdirSync(project));
  for (const source of sources) make(compileCommand(source), objectOf(source));
  make(linkCommand(sources.map(objectOf)), "program.wasm");
  autocache("push");
  return { description: autocache(...plugin, "--describe"), publicKey, remote };
}

/** Covers the code with which the page runs the compiler, since the page stores its own results under the same keys. */
function pageDigest(): string {
  const hash = createHash("sha256");
  for (const file of [join(COMPILER, "bundle.js"), here("src/compiler.worker.ts"), here("src/steps.ts")]) {
    hash.update(readFileSync(file));
  }
  return hash.digest("hex");
}
