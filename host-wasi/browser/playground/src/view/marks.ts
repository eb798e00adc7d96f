// The marks of a file's problems. Each moves with its text, and goes when its line is edited.
import { linter, type Diagnostic } from "@codemirror/lint";
import {
  StateEffect,
  StateField,
  Text,
  type ChangeSet,
  type EditorState,
  type Extension,
} from "@codemirror/state";
import type { Place, Problem } from "../problems.js";
import { difference } from "./difference.js";

interface Mark {
  readonly problem: Problem;
  readonly offset: number;
}

/** `compiled` is the text in which the problems were found. The file may have been edited since. */
export const setProblems = StateEffect.define<{ problems: readonly Problem[]; compiled: string }>();

const field = StateField.define<readonly Mark[]>({
  create: () => [],
  update(marks, { effects, changes, startState, newDoc }) {
    const found = effects.find((effect) => effect.is(setProblems))?.value;
    if (!found) return moved(marks, changes, startState.doc, newDoc);
    const doc = Text.of(found.compiled.split("\n"));
    const fresh = found.problems.flatMap((problem) =>
      problem.place ? [{ problem, offset: position(doc, problem.place) }] : [],
    );
    return moved(fresh, difference(doc, newDoc.toString()), doc, newDoc);
  },
});

function moved(marks: readonly Mark[], changes: ChangeSet, before: Text, after: Text): readonly Mark[] {
  if (changes.empty || marks.length === 0) return marks;
  return marks.flatMap(({ problem, offset: old }) => {
    const offset = changes.mapPos(old, 1);
    return after.lineAt(offset).text === before.lineAt(old).text ? [{ problem, offset }] : [];
  });
}

function diagnostics({ state }: { state: EditorState }): Diagnostic[] {
  return state.field(field).map(({ problem: { severity, message }, offset }) => ({
    from: offset,
    to: state.wordAt(offset)?.to ?? offset,
    severity,
    message,
  }));
}

export function haveMarksChanged({
  startState,
  state,
}: {
  startState: EditorState;
  state: EditorState;
}): boolean {
  return startState.field(field) !== state.field(field);
}

export const marks: Extension = [field, linter(diagnostics, { delay: 0, needsRefresh: haveMarksChanged })];

/** Where a problem is now, or `undefined` if its line has been edited. */
export function offsetOf(state: EditorState, problem: Problem): number | undefined {
  return state.field(field).find((mark) => mark.problem === problem)?.offset;
}

/** The offset of a place, clamped because `#line` can name a line that the file does not have. */
function position(doc: Text, { line, column }: Place): number {
  const { from, text } = doc.line(Math.max(1, Math.min(line, doc.lines)));
  const before = new TextEncoder().encode(text).subarray(0, Math.max(0, column - 1));
  return from + new TextDecoder().decode(before).length;
}
