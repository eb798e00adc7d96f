import { ChangeSet, type Text } from "@codemirror/state";

/** One change, of what lies between the common start and the common end of two texts. */
export function difference(doc: Text, now: string): ChangeSet {
  const old = doc.toString();
  const most = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === now[start]) start++;
  while (start + end < most && old.at(-1 - end) === now.at(-1 - end)) end++;
  const change = { from: start, to: old.length - end, insert: now.slice(start, now.length - end) };
  return ChangeSet.of(change, old.length);
}
