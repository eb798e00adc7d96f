// Joins the project, the cache, the compiler and the page.
import { openCache, type Cache } from "../../src/index.js";
import { build, type Span } from "./build.js";
import { Compiler } from "./compiler.js";
import { problemsIn } from "./problems.js";
import { runProgram } from "./program.js";
import { Project } from "./project.js";
import { byId, enable, onClick } from "./view/dom.js";
import { Editor } from "./view/editor.js";
import { FileList } from "./view/files.js";
import {
  clearOutput,
  print,
  printMessages,
  revealOutput,
  showEnding,
  withdrawMessages,
} from "./view/output.js";
import { ProblemList } from "./view/problems.js";
import { showStats } from "./view/stats.js";
import { showProgress, showTimeline } from "./view/timeline.js";

const REDRAW_MS = 100;

/** The key that signed the results in the site's folder `cache`. */
declare const SITE_KEY: string;

const opening = openCache({ name: "playground", remote: { url: "cache", trustedKeys: [SITE_KEY] } });
const compiler = new Compiler();
const project = new Project((error) => {
  notify(
    error === undefined ? "" : "This browser's storage is full or turned off: a reload will lose your edits.",
  );
});
const editor = new Editor(byId("editor", HTMLElement), project);
const files = new FileList(project, editor, notify);
const problems = new ProblemList(editor, files);
const status = byId("status", HTMLElement);

/** Ends the build or the program that is running. */
let running: AbortController | undefined;
/** The build in progress: its files, and whether another build is to follow it. */
let building: { readonly snapshot: Readonly<Record<string, string>>; isSuperseded: boolean } | undefined;
/** Whether the latest build's problems may be about files that are no longer there. */
let areProblemsStale = false;

project.onChangeOtherThanTyping = () => {
  areProblemsStale = true;
  withdrawProblems();
};

const buildButton = onClick("build", requestBuild);
const stopButton = onClick("stop", () => {
  if (building) building.isSuperseded = false;
  running?.abort();
});
onClick("undo", () => {
  editor.undo();
});
onClick("redo", () => {
  editor.redo();
});
onClick("clear", async () => {
  const cache = await opening;
  await cache.clear().catch((error: unknown) => {
    notify(`The cache could not be cleared: ${String(error)}`);
  });
  await showStats(cache);
});
addEventListener(
  "keydown",
  (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.stopPropagation();
    buildButton.click();
  },
  // Handle the keys before the editor does, since it binds them too.
  { capture: true },
);
addEventListener("focus", () => void opening.then(showStats));
void opening.then(showStats);

/** A build in progress is left to finish, since stopping it would throw away the compiler and its download. */
async function requestBuild(): Promise<void> {
  if (!building) return buildAndRun();
  if (running?.signal.aborted || areProblemsStale || !project.equals(building.snapshot)) {
    building.isSuperseded = true;
    status.textContent = "Building… Your changes are next.";
  }
}

async function buildAndRun(): Promise<void> {
  running?.abort();
  const own = (running = new AbortController());
  enable(stopButton, true);
  clearOutput();

  const snapshot = project.snapshot();
  areProblemsStale = false;
  const current = (building = { snapshot, isSuperseded: false as boolean });
  const program = await buildProject(snapshot, own.signal);
  building = undefined;
  // The next build starts before the page is drawn again, so this one's results are never seen.
  if (current.isSuperseded) return buildAndRun();

  // Someone who has gone on editing keeps the editor in view.
  if (project.equals(snapshot) && !own.signal.aborted) revealOutput();
  void opening.then(showStats);
  let ending = "Not run";
  if (program && !own.signal.aborted) {
    showEnding("Running…");
    ending = await runProgram(program, own.signal, print);
  }
  if (running !== own) return;
  showEnding(ending);
  enable(stopButton, false);
}

async function buildProject(
  snapshot: Readonly<Record<string, string>>,
  signal: AbortSignal,
): Promise<Uint8Array | undefined> {
  const spans: Span[] = [];
  const draw = () => {
    showTimeline(spans);
  };
  status.textContent = "Building…";
  problems.clear();
  draw();
  const redrawing = setInterval(draw, REDRAW_MS);

  let program: Uint8Array | undefined;
  try {
    program = await build(
      { cache: await opened(signal), compiler, signal, spans, onProgress: showProgress },
      snapshot,
    );
  } catch (error) {
    if (!signal.aborted) print(`${error instanceof Error ? error.message : String(error)}\n`);
  }

  clearInterval(redrawing);
  draw();
  const log = spans.map(({ log }) => log).join("");
  printMessages(log);
  problems.show(problemsIn(log), snapshot);
  if (areProblemsStale) withdrawProblems();
  status.textContent = !program && signal.aborted ? "Stopped" : summary(spans);
  return program;
}

/** The cache, unless the build is stopped while the cache's own code is still being downloaded. */
function opened(signal: AbortSignal): Promise<Cache> {
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", reject);
    opening.then(resolve, reject);
  });
}

function summary(spans: readonly Span[]): string {
  const count = (...states: Span["state"][]) => spans.filter(({ state }) => states.includes(state)).length;
  const failed = count("failed") > 0 ? `, ${count("failed")} failed` : "";
  return `${count("hit")} cached, ${count("miss", "bypass")} built${failed}`;
}

function withdrawProblems(): void {
  problems.clear();
  withdrawMessages();
}

function notify(text: string): void {
  const notice = byId("notice", HTMLElement);
  if (notice.textContent !== text) notice.textContent = text;
  notice.hidden = text === "";
}
