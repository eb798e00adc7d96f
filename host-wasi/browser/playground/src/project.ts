// The project's files. Each is one item of local storage, so two tabs can edit two files.

const PREFIX = "autocache-playground/";
/** This item tells other tabs of the latest renaming. */
const RENAMED = "autocache-playground-renamed";
const MAX_NAME_LENGTH = 80;

const SAMPLE = Object.entries(
  import.meta.glob<string>("../sample/*", { query: "?raw", import: "default", eager: true }),
).map(([path, text]) => [path.replace("../sample/", ""), text] as const);

/** Why `name` is not a valid file name, or `undefined` if it is valid. */
export function nameError(name: string): string | undefined {
  if (!/.\.[ch]$/s.test(name)) return "A name ends in .c or .h.";
  if (/[/\\\p{Cc}\p{Cs}]/u.test(name)) return "A name holds no slash, backslash or control character.";
  if (/^[-@]/.test(name)) return "The compiler would take a name that starts with - or @ for an option.";
  if (name.startsWith(".autocache-staged-")) return "The cache keeps such names for itself.";
  if (name.length > MAX_NAME_LENGTH) return `A name has at most ${MAX_NAME_LENGTH} characters.`;
  return undefined;
}

export class Project {
  /** Called when another tab has changed a file. */
  onOutsideChange: () => void = () => undefined;
  /** Called when this tab or another renames a file, at a moment when both names exist. */
  onRename: (from: string, to: string) => void = () => undefined;
  /** Called when a file is added, removed or renamed, the sample is restored, or another tab changes a file. */
  onChangeOtherThanTyping: () => void = () => undefined;
  readonly #files = new Map<string, string>();
  /** Names whose latest state is not in storage. The sample's files stay here until the first edit. */
  readonly #unsaved = new Set<string>();
  readonly #onSave: (error?: unknown) => void;

  /** `onSave` is called after each attempt to save, with the error if it failed. */
  constructor(onSave: (error?: unknown) => void) {
    this.#onSave = onSave;
    try {
      for (const [key, text] of Object.entries<string>(localStorage)) this.#adopt(key, text);
    } catch (error) {
      onSave(error);
    }
    if (this.#files.size === 0) this.#addSample();
    addEventListener("storage", ({ key, newValue }) => {
      if (key === null) for (const name of this.#files.keys()) this.#unsaved.add(name);
      else if (key === RENAMED) this.#followRename(newValue ?? "");
      else if (this.#adopt(key, newValue)) {
        this.onOutsideChange();
        this.onChangeOtherThanTyping();
      }
    });
  }

  get names(): string[] {
    return [...this.#files.keys()].sort();
  }

  read(name: string): string | undefined {
    return this.#files.get(name);
  }

  /** A copy, which later edits leave alone. */
  snapshot(): Record<string, string> {
    return Object.fromEntries(this.#files);
  }

  equals(snapshot: Readonly<Record<string, string>>): boolean {
    const files = Object.entries(snapshot);
    return files.length === this.#files.size && files.every(([name, text]) => this.read(name) === text);
  }

  write(name: string, text: string): void {
    const isNew = !this.#files.has(name);
    this.#files.set(name, text);
    this.#save(name);
    if (isNew) this.onChangeOtherThanTyping();
  }

  remove(name: string): void {
    // Other tabs hear only of the removal of an item that is in storage, and a file of the sample may not be yet.
    this.#save();
    this.#files.delete(name);
    this.#save(name);
    this.onChangeOtherThanTyping();
  }

  rename(from: string, to: string): void {
    this.write(to, this.read(from) ?? "");
    try {
      localStorage.setItem(RENAMED, `${from}/${to}`);
      localStorage.removeItem(RENAMED);
    } catch (error) {
      this.#onSave(error);
    }
    this.onRename(from, to);
    this.remove(from);
  }

  restoreSample(): void {
    const old = this.names;
    this.#files.clear();
    this.#addSample();
    this.#save(...old);
    this.onChangeOtherThanTyping();
  }

  #followRename(names: string): void {
    const [from = "", to = ""] = names.split("/");
    if (this.#files.has(from) && this.#files.has(to)) this.onRename(from, to);
  }

  #addSample(): void {
    for (const [name, text] of SAMPLE) {
      this.#files.set(name, text);
      this.#unsaved.add(name);
    }
  }

  /** Takes over an item of storage. Returns whether that changed a file. */
  #adopt(key: string, text: string | null): boolean {
    const name = key.slice(PREFIX.length);
    if (!key.startsWith(PREFIX) || nameError(name) !== undefined) return false;
    const old = this.#files.get(name) ?? null;
    if (text === null) this.#files.delete(name);
    else this.#files.set(name, text);
    this.#unsaved.delete(name);
    return text !== old;
  }

  /** Stops at the first failure, so a renamed file keeps its old item until the new one is there. */
  #save(...names: string[]): void {
    for (const name of names) this.#unsaved.add(name);
    try {
      for (const name of this.#unsaved) {
        const text = this.#files.get(name);
        if (text === undefined) localStorage.removeItem(PREFIX + name);
        else localStorage.setItem(PREFIX + name, text);
        this.#unsaved.delete(name);
      }
      this.#onSave();
    } catch (error) {
      this.#onSave(error);
    }
  }
}
