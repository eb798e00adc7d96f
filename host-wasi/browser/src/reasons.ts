// The reasons that only the host can detect. Their kinds and words are from the core's table.
import { REASONS } from "../generated/reasons.js";
import type { Reason } from "./api.js";

export function reason(cause: keyof typeof REASONS, detail?: unknown): Reason {
  const { kind, message } = REASONS[cause];
  return { kind, subject: "", message: message.replace("{}", () => String(detail)) };
}

/** Why the cache cannot be used, given an error from the browser. */
export function trouble(error: unknown): Reason {
  const isDenied = error instanceof DOMException && error.name === "SecurityError";
  const denied = "the browser denies this page storage, as in a private window or where site data is blocked";
  return unsupported() ?? reason("cacheTrouble", isDenied ? denied : error);
}

/** Why the cache can never be used here, if that is so. */
export function unsupported(): Reason | undefined {
  const because = (why: string) => reason("cacheTrouble", why);
  if (!("indexedDB" in globalThis)) {
    return because("there is no IndexedDB here; the package needs a browser's page or worker, and not Node");
  }
  if (!isSecureContext)
    return because("the page is not a secure context; serve it over HTTPS or from localhost");
  if (!("FileSystemWritableFileStream" in globalThis)) {
    return because(
      "this browser cannot write the origin's files; it needs Chrome 116, Firefox 124 or Safari 26",
    );
  }
  return undefined;
}
