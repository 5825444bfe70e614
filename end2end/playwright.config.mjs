// Tests of the real executable, which CODUMENTOR_BIN names: `api` over HTTP, `browser` in Chromium.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const onPath = (name) =>
  (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);

const launchOptions = {
  executablePath: process.env.CHROMIUM ?? onPath("chromium") ?? onPath("chromium-browser"),
  // Left alone, Chromium calls its maker's servers while it runs.
  args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"],
};

export default defineConfig({
  // A folder for each run, since a run begins by emptying its own and two may overlap.
  outputDir: `test-results/${(process.env.TEST_RUN ??= String(process.pid))}`,
  fullyParallel: true,
  forbidOnly: Boolean(process.env.CI),
  workers: process.env.CI ? 2 : undefined,
  retries: 0,
  timeout: 60_000,
  expect: { timeout: 15_000 },
  reporter: process.env.CI ? "dot" : "list",
  projects: [
    { name: "api", testDir: "api" },
    { name: "browser", testDir: "browser", use: { launchOptions, screenshot: "only-on-failure" } },
    ...(process.env.CODUMENTOR_MODEL_URL
      ? [{ name: "real-model", testDir: "real-model", timeout: 1_800_000, expect: { timeout: 900_000 }, use: { launchOptions } }]
      : []),
    ...(process.env.CODUMENTOR_PROGRAMS ? [{ name: "programs", testDir: "programs", timeout: 300_000 }] : []),
  ],
});
