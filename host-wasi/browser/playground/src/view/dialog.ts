import { byId, onClick } from "./dom.js";

const dialog = byId("dialog", HTMLDialogElement);
const answer = byId("answer", HTMLInputElement);
const error = byId("objection", HTMLElement);
onClick("cancel", () => {
  dialog.close();
});

interface Field {
  readonly value: string;
  readonly validate: (value: string) => string | undefined;
}

/** Asks for a name, or with no `field` only for confirmation. Returns `undefined` if the user declines. */
export function ask(question: string, verb: string, field?: Field): Promise<string | undefined> {
  byId("question", HTMLElement).textContent = question;
  byId("confirm", HTMLElement).textContent = verb;
  answer.hidden = !field;
  answer.value = field?.value ?? "";
  error.textContent = "";
  dialog.returnValue = "";
  byId("dialog-form", HTMLFormElement).onsubmit = (event) => {
    error.textContent = field?.validate(answer.value.trim()) ?? "";
    if (error.textContent) event.preventDefault();
  };
  dialog.showModal();
  answer.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      resolve(dialog.returnValue === "yes" ? answer.value.trim() : undefined);
    };
  });
}
