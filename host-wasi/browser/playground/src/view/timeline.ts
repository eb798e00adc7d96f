import { REASONS } from "../../../generated/reasons.js";
import type { Span } from "../build.js";
import { byId, element } from "./dom.js";
import { duration, size } from "./units.js";

const LABELS: Record<Span["state"], string> = {
  running: "running",
  loading: "waiting",
  tab: "waiting",
  remote: "waiting",
  hit: "cached",
  miss: "built",
  bypass: "built",
  failed: "failed",
  stopped: "stopped",
};

const list = byId("timeline", HTMLElement);
const progress = byId("progress", HTMLProgressElement);

export function showProgress(done: number, total: number): void {
  if (total > 0) progress.value = done / total;
  else progress.removeAttribute("value");
  byId("loaded", HTMLElement).textContent = total > 0 ? `${size(done)} of ${size(total)}` : "connecting";
}

/** Draws each step as a bar on one axis, which runs from the build's start to its end so far. */
export function showTimeline(spans: readonly Span[]): void {
  const start = spans[0]?.start ?? 0;
  const end = spans.at(-1)?.end ?? performance.now();
  const share = (ms: number) => `${(100 * ms) / Math.max(end - start, 0.1)}%`;

  const rows = spans.map((span) => {
    const took = (span.end ?? end) - span.start;
    const waited = span.state === "loading" ? took : (span.loaded ?? span.start) - span.start;
    const bar = element("span", "span");
    bar.style.left = `min(${share(span.start - start)}, 100% - 3px)`;
    bar.style.width = share(took);
    bar.style.setProperty("--waited", `${(100 * waited) / Math.max(took, 0.1)}%`);
    return element(
      "li",
      span.state,
      element("span", "name", span.name),
      element("span", "outcome", LABELS[span.state]),
      element("span", "track", bar),
      element("span", "time", duration(took)),
      element("span", "why", ...why(span)),
    );
  });
  list.replaceChildren(...rows);
  byId("elapsed", HTMLElement).textContent = spans.length > 0 ? duration(end - start) : "";
  byId("loading", HTMLElement).hidden = !spans.some(({ state }) => state === "loading");
}

function why({ state, reasons, timeSavedMs, isRemote, loaded, start }: Span): (Node | string)[] {
  if (state === "hit") return [`${isRemote ? "built with the site; " : ""}saved ${duration(timeSavedMs)}`];
  if (state === "tab") return ["another tab is building this"];
  if (state === "remote") return ["asking the site for a result"];
  // The core's message would name the folder `.`, which the playground never shows.
  const notes = reasons.map(({ kind, message }) =>
    kind === REASONS.namesChanged.kind
      ? "a file was added, removed or renamed"
      : message.replace("the remote's result", "the site's result"),
  );
  if (loaded !== undefined) notes.push(`the compiler took ${duration(loaded - start)} to load`);
  return notes
    .join("; ")
    .split(/`([^`]+)`/)
    .map((piece, at) => (at % 2 === 1 ? element("code", "", piece) : piece));
}
