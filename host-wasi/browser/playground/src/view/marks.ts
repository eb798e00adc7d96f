// The marks of a file's problems. Each moves with its text, and goes when its line is edited.
import { linter, type Diagnostic } from "@codemirror/lint";
import { StateEffect, StateField, type EditorState, type Extension, type Text } from "@codemirror/state";
import type { Problem } from "../problems.js";

interface Mark {
  readonly problem: Problem;
  readonly offset: number;
}

export const setProblems = StateEffect.define<readonly Problem[]>();

const field = StateField.define<readonly Mark[]>({
  create: () => [],
  update(marks, { effects, changes, startState, newDoc }) {
    const problems = effects.find((effect) => effect.is(setProblems))?.value;
    if (problems) return problems.map((problem) => ({ problem, offset: position(newDoc, problem) }));
    if (changes.empty) return marks;
    const lineAt = (doc: Text, offset: number) => doc.lineAt(offset).text;
    return marks.flatMap(({ problem, offset: old }) => {
      const offset = changes.mapPos(old, 1);
      return lineAt(newDoc, offset) === lineAt(startState.doc, old) ? [{ problem, offset }] : [];
    });
  },
});

function diagnostics({ state }: { state: EditorState }): Diagnostic[] {
  return state.field(field).map(({ problem: { severity, message }, offset }) => ({
    from: offset,
    to: state.wordAt(offset)?.to ?? offset,
    severity,
    message,
  }));
}

export const marks: Extension = [
  field,
  linter(diagnostics, {
    delay: 0,
    needsRefresh: ({ startState, state }) => startState.field(field) !== state.field(field),
  }),
];

/** Where a problem is now. */
export function offsetOf(state: EditorState, problem: Problem): number {
  return state.field(field).find((mark) => mark.problem === problem)?.offset ?? position(state.doc, problem);
}

/** The offset of a problem, clamped because the file may have shrunk since it was compiled. */
function position(doc: Text, { line, column }: Problem): number {
  const { from, text } = doc.line(Math.max(1, Math.min(line, doc.lines)));
  const before = new TextEncoder().encode(text).subarray(0, Math.max(0, column - 1));
  return from + new TextDecoder().decode(before).length;
}
