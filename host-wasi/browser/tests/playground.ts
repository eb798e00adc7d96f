// The playground, driven as a user drives it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type BrowserContext, type Locator, type Page } from "@playwright/test";
import { PACKAGE } from "./sites.js";

export function sample(name: string): string {
  return readFileSync(join(PACKAGE, "playground/sample", name), "utf8");
}

/** As if the site had been published without its folder `cache`. */
export async function withoutSiteResults(context: BrowserContext): Promise<void> {
  await context.route("**/cache/*", (route) => route.fulfill({ status: 404 }));
}

/** Keeps a first build waiting for the site, until the function that this returns is called. */
export async function holdSiteResults(context: BrowserContext): Promise<() => void> {
  let release = (): void => undefined;
  const released = new Promise<void>((resolve) => (release = resolve));
  await context.route("**/cache/*", (route) => released.then(() => route.continue()));
  return release;
}

export async function press(page: Page, name: string): Promise<void> {
  await page.getByRole("button", { name, exact: true }).click();
}

/** Builds, and returns what the status then reads. */
export async function build(page: Page): Promise<string | null> {
  await press(page, "Build");
  return built(page);
}

export async function built(page: Page): Promise<string | null> {
  await expect(page.getByRole("status")).toHaveText(/cached/);
  return page.getByRole("status").textContent();
}

export async function expectOutput(page: Page, text: string): Promise<void> {
  await expect(page.getByRole("log")).toContainText(text);
}

export function step(page: Page, name: string) {
  const steps = page.getByRole("list", { name: "Timeline" }).getByRole("listitem");
  return steps.filter({ has: page.locator(".name").getByText(name, { exact: true }) });
}

/** Replaces the text of the file `name` in one edit. */
export async function write(page: Page, name: string, text: string): Promise<void> {
  await press(page, name);
  await page.getByRole("textbox", { name: `Source of ${name}` }).press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

export async function undo(page: Page, name: string): Promise<void> {
  await press(page, name);
  await page.getByRole("textbox", { name: `Source of ${name}` }).press("ControlOrMeta+z");
}

/** Presses `button`, and answers its question with a file's name. */
export async function name(page: Page, button: "New file" | "Rename", name: string): Promise<void> {
  await press(page, button);
  await page.getByRole("textbox", { name: "File name" }).fill(name);
  await page.keyboard.press("Enter");
}

export async function remove(page: Page, name: string): Promise<void> {
  await press(page, name);
  await press(page, "Delete");
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
}

export async function restore(page: Page): Promise<void> {
  await press(page, "Restore the sample");
  await press(page, "Replace");
}

/** The editor. */
export function source(page: Page): Locator {
  return page.getByRole("textbox", { name: /^Source/ });
}

/** The text of the file `name` in local storage. */
export function saved(page: Page, name: string): Promise<string | null> {
  return page.evaluate((name) => localStorage.getItem(`autocache-playground/${name}`), name);
}

export function problems(page: Page): Locator {
  return page.getByRole("list", { name: "Problems" }).getByRole("listitem");
}
