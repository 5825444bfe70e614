// What the sandbox and checkpoints add in a repository of 50,000 files.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { api } from "../adapters/codumentor.mjs";
import { median, repeat } from "../lib/numbers.mjs";
import { withServer } from "../lib/server.mjs";
import { largeRepository } from "../lib/workspaces.mjs";
import { callTool } from "./turns.mjs";

/** @import { Context, Scenario, Server } from "../lib/types.js" */

const USUAL_DENY = ["Shell(rm -rf:*)", "Shell(curl:*)", "Read(.env)", "Read(.env.*)", "Write(*.exe)"];

/** @type {Scenario} */
export const sandbox = {
  figures: {
    first: ["50,000 files: the first command in the sandbox", "ms"],
    later: ["50,000 files: a later command in the sandbox", "ms"],
    bare: ["50,000 files: the same under bare bubblewrap", "ms"],
    added: ["50,000 files: added time per command", "ms"],
  },
  async run(context) {
    const workspace = largeRepository(context.keptDir);
    const [first, ...later] = await timeCommands({ ...context, workspace });
    const bare = median(await repeat(16, async () => timeBareCommand(workspace)));
    return { first, later: median(later), bare, added: median(later) - bare };
  },
};

/** @type {Scenario} */
export const checkpoint = {
  figures: {
    write: ["50,000 files: a Write with its checkpoint", "ms"],
    first: ["50,000 files: the first command with its checkpoints", "ms"],
    later: ["50,000 files: a later command with its checkpoints", "ms"],
  },
  async run(context) {
    const workspace = largeRepository(context.keptDir);
    const clean = () => fs.rmSync(path.join(workspace, "written"), { recursive: true, force: true });
    clean();
    return withServer({ ...context, workspace, settings: { sandbox: false } }, async (server) => {
      await autoApprove(server);
      /** @type {(name: string, argumentsOf: (n: number) => object) => Promise<number[]>} */
      const time = (name, argumentsOf) =>
        repeat(10, async (n) => (await callTool(server, name, argumentsOf(n))).untilTurnEndMs);
      const writes = await time("Write", (n) => ({ path: `written/${n}.txt`, content: `${n}\n` }));
      const [first, ...later] = await time("Shell", (n) => ({ command: `echo more >> written/${n}.txt` }));
      return { write: median(writes), first, later: median(later) };
    }).finally(clean);
  },
};

/** @param {string} workspace */
function timeBareCommand(workspace) {
  const mounts = ["--ro-bind", "/", "/", "--bind", workspace, workspace, "--dev", "/dev", "--proc", "/proc"];
  const startedAt = performance.now();
  execFileSync("bwrap", [...mounts, "--unshare-all", "bash", "-c", "true"]);
  return performance.now() - startedAt;
}

/** @param {Context} context */
function timeCommands(context) {
  return withServer(context, async (server) => {
    const { no_sandbox: reason } = await autoApprove(server);
    if (reason) throw new Error(`There is no sandbox to measure: ${reason}`);
    return repeat(16, async () => (await callTool(server, "Shell", { command: "true" })).runningMs);
  });
}

/** @param {Server} server */
export async function autoApprove(server) {
  const { request } = api(server.origin);
  const { revision } = await request("GET", "/permissions");
  return request("PUT", "/permissions", { revision, auto_approve: true, allow: [], deny: USUAL_DENY });
}
