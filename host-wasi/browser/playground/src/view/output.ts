import { byId } from "./dom.js";

const output = byId("output", HTMLElement);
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

export function showEnding(ending: string): void {
  flush();
  byId("ending", HTMLElement).textContent = ending;
}

export function clearOutput(): void {
  waiting = "";
  output.replaceChildren();
  showEnding("");
}
