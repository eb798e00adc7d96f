// How a change from outside the editor, such as another tab's edit, enters a file's history.
import { isolateHistory } from "@codemirror/commands";
import { EditorState, StateField, Transaction, type Extension } from "@codemirror/state";
import { difference } from "./difference.js";

/**
 * The edit that gives `state` the text `text`. It can be undone like any other, so undo and redo only ever return to
 * a text that the file has had. Were it left out of the history, they would apply old edits to the new text.
 */
export function outsideEdit(state: EditorState, text: string): Transaction {
  return state.update({ changes: difference(state.doc, text), annotations: Transaction.remote.of(true) });
}

export function isOutside(edit: Transaction): boolean {
  return edit.annotation(Transaction.remote) === true;
}

const wasLastEditOutside = StateField.define<boolean>({
  create: () => false,
  update: (was, edit) => (edit.docChanged ? isOutside(edit) : was),
});

/** Edits in quick succession are undone together. This keeps outside edits apart from those made here. */
export const separateOutsideEdits: Extension = [
  wasLastEditOutside,
  EditorState.transactionExtender.of((edit) =>
    edit.docChanged && isOutside(edit) !== edit.startState.field(wasLastEditOutside)
      ? { annotations: isolateHistory.of("before") }
      : null,
  ),
];
