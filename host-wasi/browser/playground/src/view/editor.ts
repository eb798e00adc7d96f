import { indentWithTab, redo, undo } from "@codemirror/commands";
import { cpp } from "@codemirror/lang-cpp";
import { HighlightStyle, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorState, type Transaction } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";
import type { Problem } from "../problems.js";
import type { Project } from "../project.js";
import { isOutside, outsideEdit, separateOutsideEdits } from "./history.js";
import { haveMarksChanged, marks, offsetOf, setProblems } from "./marks.js";

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.processingInstruction], color: "var(--keyword)" },
  { tag: [tags.typeName, tags.standard(tags.typeName)], color: "var(--type)" },
  { tag: [tags.string, tags.character, tags.special(tags.string)], color: "var(--string)" },
  { tag: [tags.number, tags.bool, tags.null, tags.escape], color: "var(--number)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { padding: "10px 0" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none", paddingLeft: "8px" },
  ".cm-activeLine, .cm-activeLineGutter": { background: "none" },
  "&.cm-focused .cm-activeLine": { background: "var(--hover)" },
  ".cm-cursor": { borderLeftColor: "var(--text)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: "var(--selection)",
  },
  ".cm-tooltip, .cm-panels, .cm-textfield, .cm-button, .cm-foldPlaceholder": {
    background: "var(--page)",
    color: "var(--text)",
    borderColor: "var(--line)",
  },
});

/** Shows one file of the project at a time. Each keeps its own selection, history and marks. */
export class Editor {
  /** Called when marks of the open file have moved or gone. */
  onMarksChange: () => void = () => undefined;
  readonly #project: Project;
  readonly #view: EditorView;
  /** Those of the files that are not shown. */
  readonly #states = new Map<string, EditorState>();
  #name: string | undefined;

  constructor(parent: HTMLElement, project: Project) {
    this.#project = project;
    this.#view = new EditorView({ parent });
  }

  /** Shows the file `name`, with any change that was made outside the editor. */
  open(name: string): void {
    if (name !== this.#name) {
      if (this.#name !== undefined) this.#states.set(this.#name, this.#view.state);
      const state = this.#states.get(name) ?? this.#newState(name);
      this.#states.delete(name);
      this.#name = name;
      this.#view.setState(state);
    }
    for (const kept of this.#states.keys())
      if (this.#project.read(kept) === undefined) this.#states.delete(kept);
    this.#view.dispatch(this.#caughtUp(name, this.#view.state));
  }

  rename(from: string, to: string): void {
    const state = this.#states.get(from);
    if (state) this.#states.set(to, state);
    if (this.#name === from) this.#name = to;
  }

  /** Marks the problems of a build of `compiled`, on the lines that have not been edited since. */
  mark(problems: readonly Problem[], compiled: Readonly<Record<string, string>>): void {
    for (const name of this.#project.names) {
      const effects = setProblems.of({
        problems: problems.filter(({ place }) => place?.file === name),
        compiled: compiled[name] ?? "",
      });
      if (name === this.#name) this.#view.dispatch({ effects });
      else {
        const { state } = this.#caughtUp(name, this.#states.get(name) ?? this.#newState(name));
        this.#states.set(name, state.update({ effects }).state);
      }
    }
  }

  /** The line that a problem's mark is on now, if it still has one. */
  lineOf(problem: Problem): number | undefined {
    const file = problem.place?.file ?? "";
    const state = file === this.#name ? this.#view.state : this.#states.get(file);
    const offset = state && offsetOf(state, problem);
    return offset === undefined ? undefined : state?.doc.lineAt(offset).number;
  }

  focus(at?: Problem): void {
    const anchor = at && offsetOf(this.#view.state, at);
    if (anchor !== undefined) {
      // The top of a narrow window is under the page's header.
      this.#view.dispatch({
        selection: { anchor },
        effects: EditorView.scrollIntoView(anchor, { y: "center" }),
      });
    }
    this.#view.focus();
  }

  blur(): void {
    this.#view.contentDOM.blur();
  }

  undo(): void {
    undo(this.#view);
  }

  redo(): void {
    redo(this.#view);
  }

  #caughtUp(name: string, state: EditorState): Transaction {
    return outsideEdit(state, this.#project.read(name) ?? "");
  }

  #newState(name: string): EditorState {
    return EditorState.create({
      doc: this.#project.read(name),
      extensions: [
        basicSetup,
        keymap.of([indentWithTab]),
        indentUnit.of("    "),
        cpp(),
        syntaxHighlighting(colours),
        theme,
        marks,
        separateOutsideEdits,
        EditorView.contentAttributes.of(() => ({ "aria-label": `Source of ${this.#name ?? name}` })),
        EditorView.updateListener.of((update) => {
          const { transactions, state } = update;
          const isOwnEdit = transactions.some((one) => one.docChanged && !isOutside(one));
          if (isOwnEdit) this.#project.write(this.#name ?? name, state.doc.toString());
          if (haveMarksChanged(update)) this.onMarksChange();
        }),
      ],
    });
  }
}
