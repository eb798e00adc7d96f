import { openCache } from "../../src/index.js";

const cache = await openCache();
const step = { name: "shared", tool: { name: "tool", identity: "1" } };
const { outcome, outputs } = await cache.run(step, () => ({ out: "from a worker" }));
postMessage([outcome, new TextDecoder().decode(outputs.out)]);
