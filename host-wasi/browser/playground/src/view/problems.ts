import type { Problem } from "../problems.js";
import { byId, element } from "./dom.js";
import type { Editor } from "./editor.js";
import type { FileList } from "./files.js";

/** The list of a build's problems. One in a project's file follows its mark in the editor, and goes with it. */
export class ProblemList {
  readonly #editor: Editor;
  readonly #files: FileList;
  #problems: readonly Problem[] = [];
  #compiled: Readonly<Record<string, string>> = {};

  constructor(editor: Editor, files: FileList) {
    this.#editor = editor;
    this.#files = files;
    editor.onMarksChange = () => {
      this.#draw();
    };
  }

  /** Shows the problems of a build of the files `compiled`. */
  show(problems: readonly Problem[], compiled: Readonly<Record<string, string>>): void {
    this.#problems = problems;
    this.#compiled = compiled;
    this.#editor.mark(problems, compiled);
    this.#draw();
  }

  clear(): void {
    if (this.#problems.length > 0) this.show([], {});
  }

  #draw(): void {
    const entries = this.#problems.flatMap((problem) => this.#entry(problem) ?? []);
    byId("problems", HTMLElement).replaceChildren(...entries.map((entry) => element("li", "", entry)));
  }

  #entry(problem: Problem): HTMLElement | undefined {
    const { place, severity, message } = problem;
    if (!place) return element("p", severity, element("b", "", `${severity}:`), ` ${message}`);
    const words = (line: number): (Node | string)[] => [
      element("b", "", `${place.file}:${line}`),
      ` ${severity}: ${message}`,
    ];
    if (!Object.hasOwn(this.#compiled, place.file)) return element("p", severity, ...words(place.line));

    const line = this.#editor.lineOf(problem);
    if (line === undefined) return undefined;
    const button = element("button", severity, ...words(line));
    button.onclick = () => {
      this.#files.open(place.file);
      this.#editor.focus(problem);
    };
    return button;
  }
}
