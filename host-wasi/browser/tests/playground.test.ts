import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { build, built, expectOutput, name, press, step, undo, write } from "./playground.js";
import { open, PACKAGE, test } from "./sites.js";

const PRIMES = "There are 9592 primes below 100000.";
const sample = (name: string) => readFileSync(join(PACKAGE, "playground/sample", name), "utf8");

// Loading the compiler is slow, so these share one page. Each leaves the sample as it found it.
test.describe.serial("one visit", () => {
  let page: Page;
  const requests: string[] = [];
  const errors: string[] = [];

  test.beforeAll(async ({ browser, playgroundUrl }) => {
    const context = await browser.newContext();
    context.on("request", (request) => requests.push(request.url()));
    context.on("weberror", (error) => errors.push(error.error().message));
    page = await open(context, playgroundUrl);
  });
  test.afterAll(() => page.context().close());
  test.afterEach(() => {
    expect(errors).toEqual([]);
  });

  test("the first build loads the compiler, from this origin alone", async ({ playgroundUrl }) => {
    await expect(page.getByRole("status")).toHaveText("Ready");
    await press(page, "Build");
    await expect(page.getByRole("progressbar")).toBeVisible();
    await expect(page.getByRole("status")).toHaveText("Building…");
    expect(await built(page)).toBe("0 cached, 5 built");
    await expectOutput(page, PRIMES);
    await expect(step(page, "main.c")).toContainText("first run");
    expect(requests.some((url) => url.includes("llvm"))).toBe(true);
    expect(requests.filter((url) => !url.startsWith(playgroundUrl))).toEqual([]);
  });

  test("after a reload every step hits, and no compiler loads", async () => {
    requests.length = 0;
    await page.reload();
    expect(await build(page)).toBe("5 cached, 0 built");
    await expectOutput(page, PRIMES);
    expect(requests.filter((url) => /llvm|compiler/.test(url))).toEqual([]);
  });

  test("an edit survives a reload, and rebuilds its source and the link", async () => {
    await write(page, "main.c", sample("main.c").replace("100000", "100"));
    await page.reload();
    expect(await build(page)).toBe("3 cached, 2 built");
    await expectOutput(page, "There are 25 primes below 100.");
    await expect(step(page, "main.c")).toContainText("main.c changed");
    await expect(step(page, "link")).toContainText("main.o changed");
    await write(page, "main.c", sample("main.c"));
  });

  test("a header's edit rebuilds the sources that read it, and undoing it hits", async () => {
    await write(page, "util.h", sample("util.h").replace("44", "30"));
    expect(await build(page)).toBe("1 cached, 4 built");
    await expectOutput(page, `== Primes ${"=".repeat(20)}\nThere`);
    await expect(step(page, "fractal.c")).toContainText("util.h changed");
    await expect(step(page, "primes.c")).toContainText("hit");
    await undo(page, "util.h");
    expect(await build(page)).toBe("5 cached, 0 built");
    await expectOutput(page, `== Primes ${"=".repeat(34)}\nThere`);
  });

  test("an edit during a build belongs to the next build", async () => {
    await write(page, "primes.h", `${sample("primes.h")}// before\n`);
    await press(page, "Build");
    await write(page, "primes.h", "#error during");
    expect(await built(page)).toMatch(/^\d cached, 2 built$/);
    expect(await build(page)).toBe("2 cached, 0 built, 2 failed");
    await write(page, "primes.h", sample("primes.h"));
  });

  test("an error shows by file and line, and leads there", async () => {
    await write(page, "primes.c", "\n\nint broken = missing;\n");
    await press(page, "main.c");
    await page.keyboard.press("Control+Enter");
    expect(await built(page)).toBe("3 cached, 0 built, 1 failed");
    await page.getByRole("button", { name: "primes.c:3 error: use of undeclared identifier" }).click();
    await expect(page.getByRole("textbox", { name: "Source of primes.c" })).toBeFocused();
    await write(page, "primes.c", sample("primes.c"));
  });

  test("a hit repeats the compiler's warnings", async () => {
    await write(page, "primes.c", `#warning mind this\n${sample("primes.c")}`);
    await build(page);
    expect(await build(page)).toBe("5 cached, 0 built");
    await expect(page.getByRole("list", { name: "Problems" })).toContainText("primes.c:1 warning: mind this");
    await write(page, "primes.c", sample("primes.c"));
  });

  test("a new file that shadows a system header is seen, and so is its renaming", async () => {
    await name(page, "New file", "stdbool.h");
    await write(page, "stdbool.h", "#define bool char\n#define true 0\n");
    expect(await build(page)).toBe("0 cached, 5 built");
    await expectOutput(page, "There are 99998 primes");
    await name(page, "Rename", "unused.h");
    expect(await build(page)).toBe("1 cached, 4 built");
    await expectOutput(page, PRIMES);
    await press(page, "Delete");
    await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
    expect(await build(page)).toBe("5 cached, 0 built");
  });

  test("odd names and output stay text, and a header of any name is observed", async () => {
    const odd = "<img src=x> é #$:.h";
    await name(page, "New file", "../up.h");
    await expect(page.getByRole("dialog")).toContainText("no slash");
    await press(page, "Cancel");
    await name(page, "New file", odd);
    await write(page, "main.c", `#include <stdio.h>\n#include "/./${odd}"\nint main(void) { puts(TEXT); }`);
    for (const text of ["<img src=one>", "<img src=two>"]) {
      await write(page, odd, `#define TEXT "${text}"`);
      await build(page);
      await expectOutput(page, text);
    }
    await expect(step(page, "main.c")).toContainText(`${odd} changed`);
    await expect(page.locator("main img[src]")).toHaveCount(0);
    await press(page, "Restore the sample");
    await press(page, "Replace");
    expect(await build(page)).toBe("5 cached, 0 built");
  });

  test("the clock and the assembler give a compile no input that is not observed", async () => {
    await write(page, "main.c", "#include <stdio.h>\nint main(void) { puts(__DATE__ __TIME__); }");
    await build(page);
    await expectOutput(page, "Jan  1 197000:00:00");
    await write(page, "main.c", '__asm__(".incbin \\"util.h\\"");\nint main(void) {}');
    expect(await build(page)).toBe("3 cached, 0 built, 1 failed");
    await expectOutput(page, "inline assembly is disabled");
    await write(page, "main.c", sample("main.c"));
  });

  test("a program that never ends can be stopped", async () => {
    await write(page, "main.c", '#include <stdio.h>\nint main(void) { for (;;) puts("again"); }');
    await build(page);
    await expectOutput(page, "is not shown");
    await press(page, "Stop");
    await expect(page.getByRole("region", { name: "Output" })).toContainText("Stopped");
    await write(page, "main.c", sample("main.c"));
  });

  test("clearing the cache empties it", async () => {
    await press(page, "Clear cache");
    await expect(page.getByRole("region", { name: "Cache" })).toContainText(/Cache size\s*0 B/);
    expect(await build(page)).toBe("0 cached, 5 built");
  });
});

test("two tabs that build at once share the work and the edits", async ({ context, playgroundUrl }) => {
  const tabs = [await open(context, playgroundUrl), await open(context, playgroundUrl)] as const;
  await write(tabs[0], "main.c", sample("main.c").replace("100000", "10"));
  await expect(tabs[1].getByRole("textbox")).toContainText("LIMIT 10int");
  const statuses = await Promise.all(tabs.map(build));
  expect(statuses.reduce((sum, status) => sum + Number(/(\d) built/.exec(status ?? "")?.[1]), 0)).toBe(5);
  for (const tab of tabs) await expectOutput(tab, "There are 4 primes below 10.");
});

test("with no storage, and after a failed and a stopped load of the compiler, a build works", async ({
  context,
  playgroundUrl,
}) => {
  await context.addInitScript(() => {
    const deny = () => {
      throw new DOMException("denied", "SecurityError");
    };
    for (const name of ["localStorage", "indexedDB"]) Object.defineProperty(globalThis, name, { get: deny });
  });
  const page = await open(context, playgroundUrl);
  await expect(page.getByRole("alert")).toContainText("a reload will lose your edits");

  await context.route("**/llvm*", (route) => route.abort());
  expect(await build(page)).toBe("0 cached, 0 built, 1 failed");
  await expectOutput(page, "The compiler could not be loaded");
  await context.route("**/llvm*", () => undefined);
  await press(page, "Build");
  await expect(page.getByRole("progressbar")).toBeVisible();
  await press(page, "Stop");
  await expect(page.getByRole("status")).toHaveText("Stopped");

  await context.unrouteAll({ behavior: "ignoreErrors" });
  expect(await build(page)).toBe("0 cached, 5 built");
  await expectOutput(page, PRIMES);
  await expect(step(page, "link")).toContainText("the cache could not be used");
});
