import { byId, element } from "./dom.js";

const output = byId("output", HTMLElement);
/** The part of the output that the compiler and the linker printed. */
const messages = element("span", "");
let waiting = "";

/** Adds text with the next frame, since a program can print faster than a page can lay it out. */
export function print(text: string): void {
  if (waiting === "") requestAnimationFrame(flush);
  waiting += text;
}

function flush(): void {
  const isAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 4;
  if (waiting !== "") output.append(waiting);
  waiting = "";
  if (isAtEnd) output.scrollTop = output.scrollHeight;
}

export function printMessages(text: string): void {
  flush();
  messages.textContent = text;
  output.append(messages);
}

/** Takes back the messages about files that have since been replaced. */
export function withdrawMessages(): void {
  if (messages.textContent !== "") messages.textContent = "The files have changed since this build.\n";
}

export function showEnding(ending: string): void {
  flush();
  byId("ending", HTMLElement).textContent = ending;
}

export function clearOutput(): void {
  waiting = "";
  messages.textContent = "";
  output.replaceChildren();
  showEnding("");
}

/** In a narrow window the output is below the editor. In a wide one it is always in view, and nothing moves. */
export function revealOutput(): void {
  byId("printed", HTMLElement).scrollIntoView({ block: "nearest" });
}
