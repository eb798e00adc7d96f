// The playground's list of problems: what is in it, where each leads, and when it goes.
import { expect, type Page } from "@playwright/test";
import {
  build,
  built,
  holdSiteResults,
  name,
  press,
  problems,
  remove,
  restore,
  sample,
  source,
  write,
} from "./playground.js";
import { open, test } from "./sites.js";

const undefinedAt = (place: string, name = "missing"): string =>
  `${place} error: \`${name}\` is used here, but no file defines it`;
const wrongMainAt = (place: string): string =>
  `${place} error: a program cannot start at this \`main\`: declare it as \`int main(void)\` or \`int main(int argc, char **argv)\``;
const MANY = Array.from({ length: 25 }, (_, at) => `missing${at}`);

/** What is wrong, the lines of `main.c`, and the problems that they have. */
const LINK_PROBLEMS: [string, string[], (string | RegExp)[]][] = [
  [
    "an undefined function whose name is on earlier lines",
    [
      "struct pair { int missing; };",
      "int twice(int missing) { return 2 * missing; }",
      "int missing(void);",
      "int main(void) {",
      "#if 0",
      "    missing();",
      "#endif",
      "    if (0) missing();",
      '    struct pair pair = { .missing = sizeof missing() + *"@missing" };',
      "    return pair.missing + missing();",
      "}",
    ],
    [undefinedAt("main.c:10")],
  ],
  [
    "an undefined function that a macro names",
    ["#define CALL(x) miss##x()", "int missing(void);", "int main(void) {", "    return CALL(ing);", "}"],
    [undefinedAt("main.c:4")],
  ],
  [
    "an undefined variable, and undefined functions in tables",
    [
      "extern int café; int first(void), second(void);",
      "int (*table[])(void) = { first, 0 };",
      "int main(int argc, char **argv) {",
      "    int (*local[])(void) = { second, second, 0 };",
      "    return café + table[argc]() + local[argc]();",
      "}",
    ],
    [undefinedAt("main.c:5", "café"), undefinedAt("main.c:2", "first"), undefinedAt("main.c:4", "second")],
  ],
  [
    "more undefined functions than the linker would report by itself",
    ["int main(void) {", ...MANY.map((name) => `void ${name}(void); ${name}();`), "}"],
    MANY.map((name, at) => undefinedAt(`main.c:${at + 2}`, name)),
  ],
  [
    "a function that is defined twice",
    [
      "struct size { int scale; };",
      "double scale(int, int, double, double);",
      "double scale(int a, int b, double c, double d) { return 0; }",
      "int main(void) {}",
    ],
    [
      "main.c:3 error: `scale` is also defined in util.c",
      "util.c:12 error: `scale` is also defined in main.c",
    ],
  ],
  [
    "a function that the C library defines too",
    ["int main(void) {}", "void _start(void) {}"],
    ["main.c:2 error: `_start` is also defined in the C library"],
  ],
  [
    "a crash of the linker",
    ["extern int scale;", "int main(void) { return scale; }"],
    [/^error: the linker crashed, as it does when a name is a variable/],
  ],
  [
    "a function that is used as a variable",
    ["extern int print_title;", "int main(void) { return print_title; }"],
    [
      "main.c:2 error: `print_title` has another type in util.c",
      "util.c:5 error: `print_title` has another type in main.c",
    ],
  ],
  [
    "a main that returns nothing",
    ["// main", "void main() {}"],
    [/^main.c:2 warning: return type/, wrongMainAt("main.c:2")],
  ],
  [
    "a main that takes arguments and returns nothing",
    ["", "void main(int argc, char **argv) {}"],
    [/^main.c:2 warning: return type/, wrongMainAt("main.c:2")],
  ],
  [
    "a main that is static",
    ["", "static int main(void) { return 0; }"],
    [/^main.c:2 error: 'main' should not be declared static/],
  ],
  [
    "an inline function that needs another definition",
    [
      "inline int get(int n) { return n < 2 ? n : get(n - 1) + get(n - 2); }",
      "int main(int argc, char **argv) { return get(argc); }",
    ],
    ["main.c:1 error: `get` is used here, but it is only defined `inline`: make it `static inline`"],
  ],
  [
    "no main",
    ["int start(int main) { return main; }"],
    ["error: there is no function `main`, where a program starts"],
  ],
];

// Loading the compiler is slow, so these share one page.
test.describe("with the compiler loaded", () => {
  let page: Page;

  test.beforeAll(async ({ browser, playgroundUrl }) => {
    page = await open(await browser.newContext(), playgroundUrl);
  });
  test.afterAll(() => page.context().close());
  test.afterEach(async () => {
    await restore(page);
    expect(await page.pageErrors()).toEqual([]);
  });

  for (const [what, lines, expected] of LINK_PROBLEMS) {
    test(`the list of problems has ${what}`, async () => {
      await write(page, "main.c", lines.join("\n"));
      expect(await build(page)).toMatch(/1 failed$/);
      await expect(problems(page)).toHaveText(expected);
      await expect(page.getByRole("log")).not.toContainText("wasm-ld");
    });
  }

  test("an undefined function in a header is marked there", async () => {
    await name(page, "New file", "é 100%.h");
    await write(page, "é 100%.h", "int missing(void);\nstatic int get(void) { return missing(); }");
    await write(page, "main.c", '#include "é 100%.h"\nint main(void) { return get(); }');
    await build(page);
    await press(page, undefinedAt("é 100%.h:2"));
    await expect(page.locator(".cm-lintRange-error")).toHaveText(["missing"]);
  });

  test("a cached link's warning has the lines of today's sources, and needs no compiler", async ({
    playgroundUrl,
  }) => {
    const text = "int scale(void);\nint main(void) { return scale(); }";
    const warnings = (line: number): string[] => [
      `main.c:${line} warning: \`scale\` has another type in util.c`,
      "util.c:12 warning: `scale` has another type in main.c",
    ];
    await write(page, "main.c", text);
    await build(page);
    await expect(problems(page)).toHaveText(warnings(2));
    await write(page, "main.c", `\n${text}`);
    expect(await build(page)).toBe("4 cached, 1 built");
    await expect(problems(page)).toHaveText(warnings(3));

    const other = await open(page.context(), playgroundUrl);
    await build(other);
    await expect(problems(other)).toHaveText(warnings(3));
    expect((await other.requests()).filter((request) => /llvm|compiler/.test(request.url()))).toEqual([]);
    await other.close();
  });

  test("a problem follows its line, and goes when the line is edited", async () => {
    await write(page, "primes.c", "int a = first;\nint b = second;");
    await build(page);
    await source(page).press("ControlOrMeta+Home");
    await page.keyboard.insertText("\n// ");
    await expect(problems(page)).toHaveText([/^primes.c:3 error: .*second/]);
  });

  for (const [what, change] of [
    ["a restore", restore],
    ["a renaming", (tab: Page) => name(tab, "Rename", "other.c")],
    ["the deletion of their file", (tab: Page) => remove(tab, "main.c")],
    ["the deletion of another file", (tab: Page) => remove(tab, "util.h")],
    ["a new file", (tab: Page) => name(tab, "New file", "absent.h")],
  ] as const) {
    for (const where of ["this tab", "another tab"]) {
      test(`problems go after ${what} in ${where}`, async ({ playgroundUrl }) => {
        await write(page, "main.c", `#include "absent.h"\n${sample("main.c")}`);
        await build(page);
        await expect(problems(page)).toHaveText([/^main.c:1 error/]);
        const tab = where === "this tab" ? page : await open(page.context(), playgroundUrl);
        await change(tab);
        await expect(problems(page)).toHaveCount(0);
        await expect(page.locator(".cm-lintRange")).toHaveCount(0);
        await expect(page.getByRole("log")).toHaveText("The files have changed since this build.");
        if (tab !== page) await tab.close();
      });
    }
  }
});

test("a build that a restore overtakes lists no problems", async ({ context, playgroundUrl }) => {
  const release = await holdSiteResults(context);
  const page = await open(context, playgroundUrl);
  await write(page, "main.c", "#error old");
  await press(page, "Build");
  await restore(page);
  release();
  expect(await built(page)).toMatch(/1 failed$/);
  await expect(problems(page)).toHaveCount(0);
  await expect(page.getByRole("log")).toHaveText("The files have changed since this build.");
});
