import { expect, type Page } from "@playwright/test";
import { contrasts } from "./contrast.js";
import {
  build,
  built,
  expectOutput,
  holdSiteResults,
  name,
  press,
  problems,
  remove,
  restore,
  sample,
  step,
  undo,
  withoutSiteResults,
  write,
} from "./playground.js";
import { open, test } from "./sites.js";

const PRIMES = "There are 9592 primes below 100000.";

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

  test("the first build is all hits, and downloads no compiler", async ({ playgroundUrl }) => {
    await expect(page.getByRole("status")).toHaveText("Ready");
    expect(await build(page)).toBe("5 cached, 0 built");
    await expectOutput(page, PRIMES);
    await expect(step(page, "main.c")).toContainText("built with the site");
    expect(requests.filter((url) => /llvm|compiler/.test(url) || !url.startsWith(playgroundUrl))).toEqual([]);
  });

  test("after a reload every step hits, and no compiler loads", async () => {
    requests.length = 0;
    await page.reload();
    expect(await build(page)).toBe("5 cached, 0 built");
    await expectOutput(page, PRIMES);
    expect(requests.filter((url) => /llvm|compiler|\/cache\//.test(url))).toEqual([]);
  });

  test("an edit survives a reload, and loads the compiler for its source and the link", async ({
    playgroundUrl,
  }) => {
    await write(page, "main.c", sample("main.c").replace("100000", "100"));
    await page.reload();
    await press(page, "Build");
    await expect(page.getByRole("progressbar")).toBeVisible();
    await expect(page.getByRole("status")).toHaveText("Building…");
    expect(await built(page)).toBe("3 cached, 2 built");
    expect(requests.some((url) => url.includes("llvm"))).toBe(true);
    expect(requests.filter((url) => !url.startsWith(playgroundUrl))).toEqual([]);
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
    await expect(step(page, "primes.c")).toContainText("cached");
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

  test("reasons compare with the last build", async () => {
    await write(page, "main.c", `${sample("main.c")}// edited\n`);
    await build(page);
    await write(page, "util.h", `${sample("util.h")}// edited\n`);
    await build(page);
    await undo(page, "main.c");
    await build(page);
    await expect(step(page, "main.c").locator(".why")).toHaveText("main.c changed");
    await write(page, "util.h", sample("util.h"));
  });

  test("a mark is on its word, moves with it, and goes when its line is mended", async () => {
    const marks = page.locator(".cm-lintRange-error");
    await write(page, "primes.c", 'char *text = "héllo 🙂"; int a = first;\nint b = second;');
    await build(page);
    await expect(marks).toHaveText(["first", "second"]);
    await page.getByRole("button", { name: /^primes.c:1 error/ }).click();
    await page.keyboard.press("Shift+End");
    await page.keyboard.insertText("1;\n\n");
    await press(page, "main.c");
    await press(page, "primes.c");
    await expect(marks).toHaveText(["second"]);
    await write(page, "primes.c", sample("primes.c"));
  });

  test("in a narrow window a problem's line comes into view, with a hint on leaving the editor", async () => {
    await page.setViewportSize({ width: 380, height: 640 });
    await write(page, "primes.c", `int a = missing;${"\n".repeat(80)}`);
    await build(page);
    await expect(problems(page)).toBeInViewport({ ratio: 1 });
    await page.getByRole("button", { name: /^primes.c:1 error/ }).click();
    await expect(page.getByText("leaves the editor")).toBeVisible();
    const isOnTop = (mark: Element) => {
      const { x, y } = mark.getBoundingClientRect();
      return mark.closest(".cm-editor")?.contains(document.elementFromPoint(x + 2, y + 2));
    };
    await expect.poll(() => page.locator(".cm-lintRange-error").evaluate(isOnTop)).toBe(true);
    await write(page, "primes.c", sample("primes.c"));
    await page.setViewportSize({ width: 1280, height: 720 });
  });

  test("every label has a contrast of 4.5, in light and dark", async () => {
    await write(page, "main.c", `${sample("main.c")}// contrast\n`);
    await write(page, "primes.c", "#error");
    expect(await build(page)).toBe("2 cached, 1 built, 1 failed");
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      const labels = page.locator(".outcome, .why, .aside, .quiet, .primary, dt, .keys, #problems b");
      expect(Math.min(...(await labels.evaluateAll(contrasts)))).toBeGreaterThanOrEqual(4.5);
    }
    for (const file of ["main.c", "primes.c"]) await write(page, file, sample(file));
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
    expect(await build(page)).toBe("3 cached, 2 built");
    await expectOutput(page, "There are 99998 primes");
    await name(page, "Rename", "unused.h");
    await build(page);
    await expectOutput(page, PRIMES);
    await remove(page, "unused.h");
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
    await restore(page);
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
    const below = (log: Element) => log.scrollHeight - log.scrollTop - log.clientHeight;
    expect(await page.getByRole("log").evaluate(below)).toBeLessThan(4);
    await press(page, "Stop");
    await expect(page.getByRole("region", { name: "Output" })).toContainText("Stopped");
    await write(page, "main.c", sample("main.c"));
  });

  test("the compiler in the page makes the objects that the site's build made", async () => {
    await write(page, "util.c", `${sample("util.c")}// the same code\n`);
    expect(await build(page)).toBe("4 cached, 1 built");
    await expect(step(page, "link")).toContainText("cached");
    await write(page, "util.c", sample("util.c"));
  });

  test("clearing the cache empties it", async () => {
    await press(page, "Clear cache");
    await expect(page.getByRole("region", { name: "Cache" })).toContainText(/Cache size\s*0 B/);
    await withoutSiteResults(page.context());
    expect(await build(page)).toBe("0 cached, 5 built");
    await expect(step(page, "main.c")).toContainText("first run");
  });
});

for (const [how, request] of [
  ["Ctrl+Enter", (page: Page) => page.keyboard.press("Control+Enter")],
  ["the button", (page: Page) => press(page, "Build")],
] as const) {
  test(`${how} during a build runs the latest text`, async ({ context, playgroundUrl }) => {
    const downloads: string[] = [];
    context.on("request", (request) => downloads.push(request.url()));
    const release = await holdSiteResults(context);
    const page = await open(context, playgroundUrl);
    for (const limit of ["10", "100", "1000"]) {
      await write(page, "main.c", sample("main.c").replace("100000", limit));
      await request(page);
    }
    await expect(page.getByRole("status")).toHaveText("Building… Your changes are next.");
    release();
    expect(await built(page)).toBe("3 cached, 2 built");
    await expectOutput(page, "There are 168 primes below 1000.");
    await expect(page.getByRole("log")).not.toContainText("below 10.");
    expect(downloads.filter((url) => url.includes("compiler.worker"))).toHaveLength(1);
  });
}

test("asking twice for the same text builds it once", async ({ context, playgroundUrl }) => {
  const release = await holdSiteResults(context);
  const page = await open(context, playgroundUrl);
  await page.getByRole("button", { name: "Build" }).dblclick();
  release();
  await expectOutput(page, PRIMES);
  await expect(step(page, "main.c")).toContainText("built with the site");
});

test("Stop also cancels the build that was to follow", async ({ context, playgroundUrl }) => {
  await context.route("**/llvm*", () => undefined);
  const page = await open(context, playgroundUrl);
  for (const text of ["int first;", "int second;"]) {
    await write(page, "main.c", text);
    await press(page, "Build");
  }
  await press(page, "Stop");
  await expect(page.getByRole("status")).toHaveText("Stopped");
});

test("two tabs that build at once share the work and the edits", async ({ context, playgroundUrl }) => {
  const tabs = [await open(context, playgroundUrl), await open(context, playgroundUrl)] as const;
  await write(tabs[0], "main.c", sample("main.c").replace("100000", "10"));
  await expect(tabs[1].getByRole("textbox")).toContainText("LIMIT 10int");
  const statuses = await Promise.all(tabs.map(build));
  expect(statuses.reduce((sum, status) => sum + Number(/(\d) built/.exec(status ?? "")?.[1]), 0)).toBe(2);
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

  await withoutSiteResults(context);
  await context.route("**/llvm*", (route) => route.abort());
  expect(await build(page)).toBe("0 cached, 0 built, 1 failed");
  await expectOutput(page, "The compiler could not be downloaded. Check your connection");
  await context.route("**/llvm*", () => undefined);
  await press(page, "Build");
  await expect(page.getByRole("progressbar")).toBeVisible();
  await press(page, "Stop");
  await expect(page.getByRole("status")).toHaveText("Stopped");

  await context.unrouteAll({ behavior: "ignoreErrors" });
  await context.route("**/cache/*", (route) => route.abort());
  expect(await build(page)).toBe("0 cached, 5 built");
  await expectOutput(page, PRIMES);
  await expect(step(page, "link")).toContainText("the cache could not be used");
});

test.describe("at 380 px", () => {
  test.use({ viewport: { width: 380, height: 640 } });

  test("a build brings the output into view", async ({ context, playgroundUrl }) => {
    const page = await open(context, playgroundUrl);
    await expect(page.getByRole("log")).not.toBeInViewport();
    await build(page);
    await expectOutput(page, PRIMES);
    await expect(page.getByRole("region", { name: "Output" })).toBeInViewport({ ratio: 0.99 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(380);
  });

  test("a build does not take the editor from someone who is typing", async ({ context, playgroundUrl }) => {
    const release = await holdSiteResults(context);
    const page = await open(context, playgroundUrl);
    await press(page, "Build");
    await write(page, "main.c", "// typing");
    release();
    await expectOutput(page, PRIMES);
    await expect(page.getByText("// typing")).toBeInViewport();
    await expect(page.getByRole("log")).not.toBeInViewport();
  });
});
