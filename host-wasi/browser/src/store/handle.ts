/** A database connection or folder handle that the browser may invalidate at any time, as when it evicts an origin. */
export class Handle<T> {
  readonly #open: () => Promise<T>;
  #opened: Promise<T> | undefined;

  constructor(open: () => Promise<T>) {
    this.#open = open;
  }

  /** If `action` fails, it gets one more try with a new handle. */
  async use<R>(action: (opened: T) => Promise<R>): Promise<R> {
    const tried = (this.#opened ??= this.#open());
    try {
      return await action(await tried);
    } catch {
      if (this.#opened === tried) this.#opened = this.#open();
      return action(await this.#opened);
    }
  }
}
