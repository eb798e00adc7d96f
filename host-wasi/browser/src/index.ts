export { openCache } from "./cache.js";
export type * from "./api.js";
