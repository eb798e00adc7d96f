import { nameError, type Project } from "../project.js";
import { ask } from "./dialog.js";
import { byId, element, enable, onClick } from "./dom.js";
import type { Editor } from "./editor.js";

/** The list of files, and the buttons that add, rename and delete them. */
export class FileList {
  readonly #project: Project;
  readonly #editor: Editor;
  readonly #list = byId("files", HTMLElement);
  readonly #delete = onClick("delete", () => this.#remove());
  #open = "main.c";

  constructor(project: Project, editor: Editor, notify: (text: string) => void) {
    this.#project = project;
    this.#editor = editor;
    onClick("add", () => this.#add());
    onClick("rename", () => this.#rename());
    onClick("reset", () => this.#restore());
    project.onRename = (from, to) => {
      editor.rename(from, to);
      this.open(this.#open === from ? to : this.#open);
    };
    project.onOutsideChange = () => {
      if (project.read(this.#open) === undefined) {
        // Whatever is being typed must not land in the file that opens next.
        editor.blur();
        notify(`${this.#open} was deleted in another tab.`);
      }
      this.open(this.#open);
    };
    this.open(this.#open);
  }

  /** Opens `name`, or the first file if there is none of that name. */
  open(name: string): void {
    const { names } = this.#project;
    const hadFocus = this.#list.contains(document.activeElement);
    this.#open = names.includes(name) ? name : (names[0] ?? name);
    this.#editor.open(this.#open);
    byId("open-name", HTMLElement).textContent = this.#open;
    enable(this.#delete, names.length > 1);
    this.#list.replaceChildren(...names.map((name) => element("li", "", this.#button(name))));
    if (hadFocus) this.#list.querySelector<HTMLElement>("[aria-current]")?.focus();
  }

  #button(name: string): HTMLButtonElement {
    const button = element("button", name.endsWith(".h") ? "header" : "", name);
    button.title = name;
    if (name === this.#open) button.ariaCurrent = "true";
    button.onclick = () => {
      this.open(name);
    };
    return button;
  }

  #askName(question: string, verb: string, value: string): Promise<string | undefined> {
    const isTaken = (name: string) => name !== value && this.#project.read(name) !== undefined;
    return ask(question, verb, {
      value,
      validate: (name) => nameError(name) ?? (isTaken(name) ? `There is a ${name} already.` : undefined),
    });
  }

  async #add(): Promise<void> {
    const name = await this.#askName("Name the new file", "Create", "");
    if (name === undefined) return;
    this.#project.write(name, "");
    this.open(name);
    this.#editor.focus();
  }

  async #rename(): Promise<void> {
    const from = this.#open;
    const to = await this.#askName(`Rename ${from}`, "Rename", from);
    if (to === undefined || to === from || this.#project.read(from) === undefined) return;
    this.#project.rename(from, to);
    this.#editor.focus();
  }

  async #remove(): Promise<void> {
    const name = this.#open;
    if ((await ask(`Delete ${name}?`, "Delete")) === undefined) return;
    this.#project.remove(name);
    this.open("main.c");
  }

  async #restore(): Promise<void> {
    if ((await ask("Replace all your files with the sample?", "Replace")) === undefined) return;
    this.#project.restoreSample();
    this.open("main.c");
  }
}
