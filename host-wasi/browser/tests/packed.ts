import { execFileSync } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PACKAGE } from "./sites.js";

const PAGE = `<!doctype html><body><script type="module" src="./main.ts"></script></body>`;

const MAIN = `
import { openCache, type Outcome } from "@autocache/browser";

const cache = await openCache();
const step = { name: "shout", tool: { name: "shout", identity: "1" }, files: { word: "hello" } };
const result = await cache.run(step, (work) => ({ out: new TextDecoder().decode(work.read("word")).toUpperCase() }));
const outcome: Outcome = result.outcome;
document.body.textContent = outcome + " " + new TextDecoder().decode(result.outputs.out);
`;

/** Makes a project in `folder` that has installed the packed package, and shows how one step went. */
export async function makeProject(folder: string): Promise<void> {
  const npm = (...words: string[]) =>
    execFileSync("npm", [...words, "--silent"], { cwd: folder, encoding: "utf8" });
  await writeFile(join(folder, "package.json"), `{ "private": true, "type": "module" }`);
  await writeFile(join(folder, "index.html"), PAGE);
  await writeFile(join(folder, "main.ts"), MAIN);
  npm("install", "--prefer-offline", `./${npm("pack", "--ignore-scripts", PACKAGE).trim()}`);
}
