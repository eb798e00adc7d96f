import { indentWithTab } from "@codemirror/commands";
import { cpp } from "@codemirror/lang-cpp";
import { HighlightStyle, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { EditorState, type Text } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";
import type { Problem } from "../problems.js";
import type { Project } from "../project.js";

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

/** Shows one file of the project at a time. Each keeps its own selection and history. */
export class Editor {
  readonly #project: Project;
  readonly #view: EditorView;
  readonly #states = new Map<string, EditorState>();
  #problems: readonly Problem[] = [];
  #name: string | undefined;

  constructor(parent: HTMLElement, project: Project) {
    this.#project = project;
    this.#view = new EditorView({ parent });
  }

  /** Shows the file `name`. It reloads the text if the file was changed outside the editor. */
  open(name: string): void {
    const text = this.#project.read(name) ?? "";
    if (this.#name !== undefined) this.#states.set(this.#name, this.#view.state);
    const kept = this.#states.get(name);
    const state = kept?.doc.toString() === text ? kept : this.#newState(name, text);
    if (state === this.#view.state) return;
    this.#name = name;
    this.#view.setState(state);
    this.mark(this.#problems);
  }

  mark(problems: readonly Problem[]): void {
    this.#problems = problems;
    const { state } = this.#view;
    const diagnostics = problems
      .filter(({ file }) => file === this.#name)
      .map((problem) => {
        const from = position(state.doc, problem);
        return {
          from,
          to: state.wordAt(from)?.to ?? from,
          severity: problem.severity,
          message: problem.message,
        };
      });
    this.#view.dispatch(setDiagnostics(state, diagnostics));
  }

  focus(at?: Problem): void {
    if (at)
      this.#view.dispatch({
        selection: { anchor: position(this.#view.state.doc, at) },
        scrollIntoView: true,
      });
    this.#view.focus();
  }

  #newState(name: string, doc: string): EditorState {
    return EditorState.create({
      doc,
      extensions: [
        basicSetup,
        keymap.of([indentWithTab]),
        indentUnit.of("    "),
        cpp(),
        syntaxHighlighting(colours),
        theme,
        EditorView.contentAttributes.of({ "aria-label": `Source of ${name}` }),
        EditorView.updateListener.of(({ docChanged, state }) => {
          if (docChanged) this.#project.write(name, state.doc.toString());
        }),
      ],
    });
  }
}

/** The offset of a problem, clamped because the file may have shrunk since it was compiled. */
function position(doc: Text, { line, column }: Problem): number {
  const { from, to } = doc.line(Math.max(1, Math.min(line, doc.lines)));
  return Math.min(from + Math.max(0, column - 1), to);
}
