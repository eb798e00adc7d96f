import { defineConfig } from "@playwright/test";

export default defineConfig({
  workers: 2,
  timeout: 180_000,
  expect: { timeout: 90_000 },
  forbidOnly: true,
  reporter: "list",
  use: {
    launchOptions: {
      // `cargo xtask` sets it. Without it, Playwright's own Chromium is used.
      executablePath: process.env.AUTO_CACHE_CHROMIUM,
      args: ["--disable-gpu", "--disable-quic"],
    },
  },
  projects: [
    { name: "tests", testDir: "tests", testMatch: "*.test.ts" },
    { name: "bench", testDir: "tests", testMatch: "*.bench.ts", timeout: 600_000 },
  ],
});
