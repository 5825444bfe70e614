// Starting someone else's server on loopback, in a scratch folder that is its home too.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect } from "@playwright/test";
import { listen } from "../support/listener.mjs";

export const PROVIDERS = ["openai-compatible", "openai", "anthropic"];
/** The options of a fixture whose program serves all the tests of a worker. */
export const SHARED = { scope: "worker", timeout: 180_000 };

/** Adds `--host` and `--port` to `args`, and gives { url, output, stop } once a GET of `health` succeeds. */
export async function startProgram(command, { args, health, env, files = {} }) {
  const home = mkdtempSync(join(tmpdir(), "codumentor-program-"));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(home, name), content);
  const { port, url, close } = await listen(() => {});
  await close();
  const child = spawn(command, [...args, "--host", "127.0.0.1", "--port", String(port)], {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const exited = once(child, "exit");
  const program = {
    url,
    output: "",
    async stop() {
      child.kill("SIGKILL");
      await exited;
      rmSync(home, { recursive: true, force: true });
    },
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (program.output += text));

  const giveUpAt = Date.now() + SHARED.timeout - 10_000;
  while (!(await fetch(url + health).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > giveUpAt) {
      await program.stop();
      throw new Error(`${command} did not start:\n${program.output}`);
    }
    await delay(250);
  }
  return program;
}

/** For a test's fixture: attaches what the program printed meanwhile, if the test fails. */
export async function watching(program, use, testInfo) {
  program.output = "";
  await use(program);
  if (testInfo.status !== testInfo.expectedStatus) await testInfo.attach("program output", { body: program.output });
}

/** Gives the turn, and fails with its reason unless it completed. */
export function completed(turn) {
  expect(turn.end.type, JSON.stringify(turn.end.data)).toBe("turn.completed");
  return turn;
}
