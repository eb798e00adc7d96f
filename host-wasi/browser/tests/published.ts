// A remote that `autocache plugin` filled, served on loopback by a server that can misbehave.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { inScratch, test as base } from "./sites.js";

/** `large` is too large to travel inside its record. */
export const FILES = { "src/small": "one", "src/deep/large": randomBytes(60_000).toString("hex") };
/** The arguments of the probe, a plugin that does what they say. */
export const ORDERS = [
  "ls .",
  "ls src",
  "read usr/header",
  "read absent",
  "copy src/small out/small",
  "copy src/deep/large out/large",
];
export const LINKS = ["ln small out/link"];

export interface Published {
  readonly plugin: string;
  /** The same plugin, with other system headers. */
  readonly otherPlugin: string;
  readonly key: string;
  readonly otherKey: string;
  readonly signed: ReadonlyMap<string, Buffer>;
  readonly unsigned: ReadonlyMap<string, Buffer>;
}

export interface Server {
  readonly url: string;
  readonly requests: string[];
  answer: (name: string, response: ServerResponse) => void;
}

export function serve(objects: ReadonlyMap<string, Buffer>): Server["answer"] {
  return (name, response) => response.writeHead(objects.has(name) ? 200 : 404).end(objects.get(name));
}

function publish(scratch: string): Published {
  const write = (path: string, text: string) => {
    mkdirSync(dirname(join(scratch, path)), { recursive: true });
    writeFileSync(join(scratch, path), text);
  };
  for (const [path, text] of Object.entries(FILES)) write(`project/${path}`, text);
  write("usr/header", "system");
  const env: Record<string, string | undefined> = { PATH: process.env.PATH, HOME: scratch };
  const autocache = (...words: string[]) =>
    execFileSync("autocache", words, { cwd: join(scratch, "project"), env, encoding: "utf8" }).trim();
  const plugin = ["plugin", "--whole", "../usr", "--out", "out", process.env.AUTOCACHE_PROBE ?? ""];
  const push = (name: string) => {
    const remote = join(scratch, name);
    env.AUTO_CACHE_REMOTE = pathToFileURL(remote).href;
    for (const orders of [ORDERS, LINKS]) autocache(...plugin, "--", ...orders);
    autocache("push");
    execFileSync("rm", ["-r", join(scratch, "project/out")]);
    return new Map(readdirSync(remote).map((name) => [name, readFileSync(join(remote, name))]));
  };
  const [key, otherKey] = [autocache("keygen", "../key"), autocache("keygen", "../other")];
  const unsigned = push("unsigned");
  env.AUTO_CACHE_SIGNING_KEY = readFileSync(join(scratch, "key"), "utf8");
  const [signed, description] = [push("signed"), autocache(...plugin, "--describe")];
  write("usr/header", "edited");
  return {
    plugin: description,
    otherPlugin: autocache(...plugin, "--describe"),
    key,
    otherKey,
    signed,
    unsigned,
  };
}

export const test = base.extend<{ server: Server }, { published: Published }>({
  published: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    ({}, use) => inScratch((scratch) => use(publish(scratch))),
    { scope: "worker", timeout: 180_000 },
  ],
  server: async ({ published }, use) => {
    const http = createServer(({ url = "" }, response) => {
      server.requests.push(url);
      server.answer(url.replace("/cache/", ""), response.setHeader("Access-Control-Allow-Origin", "*"));
    });
    await new Promise<void>((listening) => http.listen(0, "127.0.0.1", listening));
    const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/cache`;
    const server: Server = { url, requests: [], answer: serve(published.signed) };
    await use(server);
    http.close().closeAllConnections();
  },
});
