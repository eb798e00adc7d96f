import { defineConfig } from "@playwright/test";

// `cargo xtask` sets both variables. Without them, Playwright looks for the browsers itself.
const chromium = {
  launchOptions: {
    executablePath: process.env.AUTOCACHE_CHROMIUM,
    args: ["--disable-gpu", "--disable-quic"],
  },
};
const firefox = {
  browserName: "firefox",
  // Mozilla's own build, and not Playwright's patched one. Playwright 1.65 sends a command that Firefox 157 lacks.
  channel: "moz-firefox",
  launchOptions: { executablePath: process.env.AUTOCACHE_FIREFOX },
} as const;

export default defineConfig({
  workers: 2,
  timeout: 180_000,
  expect: { timeout: 90_000 },
  forbidOnly: true,
  reporter: "list",
  testDir: "tests",
  projects: [
    { name: "chromium", use: chromium, testMatch: "*.test.ts" },
    // The package's tests, but for those that need Chromium's debugging protocol.
    {
      name: "firefox",
      use: firefox,
      testMatch: "*.test.ts",
      testIgnore: "playground*",
      grepInvert: /@chromium/,
    },
    { name: "bench", use: chromium, testMatch: "*.bench.ts", timeout: 600_000 },
  ],
});
