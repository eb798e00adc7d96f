// The playground's files in two tabs, and its waits. None of these loads the compiler.
import { expect, type BrowserContext, type Page } from "@playwright/test";
import { name, press, remove, restore, sample, saved, source, step, undo, write } from "./playground.js";
import { open, test } from "./sites.js";

const names = (tab: Page) => tab.locator("#files button");

async function twoTabs(context: BrowserContext, url: string): Promise<[Page, Page]> {
  return [await open(context, url), await open(context, url)];
}

test("the caret and the history outlive another tab's edit, and a renaming", async ({
  context,
  playgroundUrl,
}) => {
  const [tab, other] = await twoTabs(context, playgroundUrl);
  await write(tab, "main.c", "mine");
  await expect(source(other)).toHaveText("mine");
  await source(other).press("ControlOrMeta+Home");
  await other.keyboard.insertText("theirs ");
  await expect(source(tab)).toHaveText("theirs mine");
  await name(tab, "Rename", "new.c");
  await expect(source(tab)).toBeFocused();
  await tab.keyboard.insertText("!");
  await expect(source(tab)).toHaveText("theirs mine!");
  for (const text of ["theirs mine", "mine", sample("main.c")]) {
    await press(tab, "Undo");
    await expect.poll(() => saved(other, "new.c")).toBe(text);
  }
});

const utilWith = (width: string): string => sample("util.h").replace("44", width);

/** Types over the value of `WIDTH`, and leaves the rest of `util.h` alone. */
async function typeWidth(tab: Page, width: string): Promise<void> {
  await press(tab, "util.h");
  await source(tab).getByText("#define WIDTH").click();
  for (const key of ["End", "Shift+ArrowLeft", "Shift+ArrowLeft"]) await tab.keyboard.press(key);
  await tab.keyboard.insertText(width);
}

for (const shown of ["util.h", "main.c"]) {
  for (const [what, change, width] of [
    ["a restore", (tab: Page) => restore(tab), "44"],
    ["another tab's restore", (_: Page, other: Page) => restore(other), "44"],
    ["another tab's edit", (_: Page, other: Page) => typeWidth(other, "57"), "57"],
  ] as const) {
    test(`undo and redo step over ${what} of util.h, made while ${shown} is open`, async ({
      context,
      playgroundUrl,
    }) => {
      const [tab, other] = await twoTabs(context, playgroundUrl);
      await typeWidth(tab, "30");
      await press(tab, shown);
      await expect.poll(() => saved(other, "util.h")).toBe(utilWith("30"));
      await change(tab, other);
      await press(tab, "util.h");
      await expect(source(tab)).toContainText(`WIDTH ${width}`);
      for (const [button, expected] of [
        ["Undo", "30"],
        ["Undo", "44"],
        ["Redo", "30"],
        ["Redo", width],
      ] as const) {
        await press(tab, button);
        expect(await saved(tab, "util.h")).toBe(utilWith(expected));
      }
    });
  }
}

test("another tab's edit leaves nothing to redo", async ({ context, playgroundUrl }) => {
  const [tab, other] = await twoTabs(context, playgroundUrl);
  await typeWidth(tab, "30");
  await press(tab, "Undo");
  await expect.poll(() => saved(other, "util.h")).toBe(utilWith("44"));
  await typeWidth(other, "57");
  await expect(source(tab)).toContainText("WIDTH 57");
  await press(tab, "Redo");
  expect(await saved(tab, "util.h")).toBe(utilWith("57"));
});

test("a deleted file's history does not pass to the file that a restore brings back", async ({
  context,
  playgroundUrl,
}) => {
  const tab = await open(context, playgroundUrl);
  await typeWidth(tab, "30");
  await remove(tab, "util.h");
  await restore(tab);
  await undo(tab, "util.h");
  expect(await saved(tab, "util.h")).toBe(sample("util.h"));
});

test("a tab follows the renaming of its file", async ({ context, playgroundUrl }) => {
  const [tab, other] = await twoTabs(context, playgroundUrl);
  await source(tab).press("ControlOrMeta+End");
  await name(other, "Rename", "zebra.c");
  await expect(tab.getByRole("heading", { name: "zebra.c" })).toBeVisible();
  await tab.keyboard.insertText("// typed");
  await expect.poll(() => saved(other, "zebra.c")).toBe(`${sample("main.c")}// typed`);
  await expect(names(tab)).toHaveCount(7);
});

test("a file that a new visitor deletes stays deleted, and no typing lands in another", async ({
  context,
  playgroundUrl,
}) => {
  const [tab, other] = await twoTabs(context, playgroundUrl);
  await source(tab).focus();
  await remove(other, "main.c");
  await expect(tab.getByRole("alert")).toHaveText("main.c was deleted in another tab.");
  await expect(source(tab)).not.toBeFocused();
  await write(tab, "util.h", "typed");
  await expect.poll(() => saved(other, "util.h")).toBe("typed");
  expect(await saved(other, "main.c")).toBeNull();
  await expect(names(other)).toHaveCount(6);
});

test("a step that another tab holds says so, and Stop ends the wait", async ({ context, playgroundUrl }) => {
  const [tab, other] = await twoTabs(context, playgroundUrl);
  await context.route("**/llvm*", () => undefined);
  await write(other, "fractal.c", "int edited;");
  await press(other, "Build");
  await expect(other.getByRole("progressbar")).toBeVisible();
  await press(tab, "Build");
  await expect(step(tab, "fractal.c")).toContainText("another tab is building this");
  await press(tab, "Stop");
  await expect(tab.getByRole("status")).toHaveText("Stopped");
});

for (const [what, pattern] of [
  ["the site's results", "**/cache/*"],
  ["the cache's own code", "**/core*.wasm"],
] as const) {
  test(`Stop works while the download of ${what} hangs`, async ({ context, playgroundUrl }) => {
    await context.route(pattern, () => undefined);
    const tab = await open(context, playgroundUrl);
    await press(tab, "Build");
    await press(tab, "Stop");
    await expect(tab.getByRole("status")).toHaveText("Stopped", { timeout: 15_000 });
  });
}

test("a download of the compiler that stalls ends with a message", async ({ context, playgroundUrl }) => {
  await context.clock.install();
  const tab = await open(context, playgroundUrl);
  await context.route("**/llvm*", () => undefined);
  await write(tab, "fractal.c", "int edited;");
  await press(tab, "Build");
  await expect(tab.locator("#loaded")).toContainText("0 B of");
  await context.clock.fastForward(31_000);
  await expect(tab.getByRole("log")).toContainText("The compiler could not be downloaded");
});
