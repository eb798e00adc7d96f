// Checks of what a caller passes. A value that is converted on its way to the core could make two
// different steps look alike, so it is refused instead.
import type { Content, PluginStep, RemoteOptions, Step } from "./api.js";

/** A mistake in a call that only the core can find. Unlike trouble in the cache, it reaches the caller. */
export class WrongCall extends TypeError {}

export function checkText(what: string, text: unknown): void {
  if (typeof text !== "string") throw new TypeError(`autocache: ${what} must be a string`);
  if (!text.isWellFormed()) throw new TypeError(`autocache: ${what} holds half of a surrogate pair`);
}

export function checkAmount(what: string, amount: number): void {
  if (!Number.isSafeInteger(amount) || amount < 0) {
    throw new RangeError(`autocache: ${what} must be a whole number, 0 or more, and is ${amount}`);
  }
}

/** Allows only one way to write each path. Otherwise a file that exists could be observed as absent under an alias. */
export function checkPath(path: string): void {
  checkText("a path", path);
  if (/(^|\/)\.{0,2}(\/|$)/.test(path)) {
    throw new TypeError(
      `autocache: the path \`${path}\` must be relative, with no empty, \`.\` or \`..\` part`,
    );
  }
  // The core leaves these out of a listing.
  if (/(^|\/)\.autocache-staged-/.test(path)) {
    throw new TypeError(`autocache: the path \`${path}\` has a name that is reserved`);
  }
}

/** A misspelt field would be left out of the key. */
export function checkFields(what: string, value: object, known: readonly string[]): void {
  const unknown = Object.keys(value).find((field) => !known.includes(field));
  if (unknown !== undefined) {
    throw new TypeError(`autocache: ${what} has no field \`${unknown}\`; it has ${known.join(", ")}`);
  }
}

function checkContent(what: string, content: unknown): asserts content is Content {
  if (typeof content !== "string" && !(content instanceof Uint8Array)) {
    throw new TypeError(`autocache: ${what} must be a string or a Uint8Array`);
  }
}

/** The entries of an object of named contents. A `Map` is refused, because it would look like an empty object. */
export function checkedEntries(what: string, contents: unknown): [string, Content][] {
  if (Object.prototype.toString.call(contents) !== "[object Object]") {
    throw new TypeError(`autocache: ${what} must be a plain object of strings and Uint8Arrays`);
  }
  return Object.entries(contents as Record<string, unknown>).map(([name, content]) => {
    checkText(`a name in ${what}`, name);
    checkContent(`\`${name}\` in ${what}`, content);
    return [name, content];
  });
}

export function checkStep(step: Partial<Step> | PluginStep): void {
  const own = "plugin" in step ? ["plugin"] : ["tool", "source"];
  checkFields("a step", step, ["name", ...own, "arguments", "files", "signal", "onWait"]);
  checkText("a step's name", step.name);
  for (const argument of step.arguments ?? []) checkText("an argument", argument);
  if ("plugin" in step) {
    checkText("plugin", step.plugin);
    return;
  }
  checkText("tool.name", step.tool?.name);
  checkContent("tool.identity", step.tool?.identity);
  checkFields("a tool", step.tool, ["name", "identity"]);
  if (typeof step.tool.identity === "string") checkText("tool.identity", step.tool.identity);
}

export function checkRemote(remote: RemoteOptions): void {
  checkFields("a remote", remote, ["url", "trustedKeys", "timeoutMs"]);
  if (!(remote.url instanceof URL)) checkText("remote.url", remote.url);
  checkAmount("remote.timeoutMs", remote.timeoutMs ?? 0);
  // A missing key must not come to mean trusting everyone.
  if ("trustedKeys" in remote && !(Array.isArray(remote.trustedKeys) && remote.trustedKeys.length > 0)) {
    throw new TypeError("autocache: remote.trustedKeys must be a list of at least one key");
  }
  for (const key of remote.trustedKeys ?? []) checkText("a trusted key", key);
}
