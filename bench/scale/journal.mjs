// What recording for Undo costs: in real builds, and with many kept versions.

import { execFileSync } from "node:child_process";
import os from "node:os";
import path from "node:path";
import { api } from "../adapters/codumentor.mjs";
import { median, repeat } from "../lib/numbers.mjs";
import { withServer } from "../lib/server.mjs";
import { autoApprove } from "./repository.mjs";
import { callTool } from "./turns.mjs";

/** @import { Context, Scenario, Server } from "../lib/types.js" */

const PROJECT = path.resolve(import.meta.dirname, "../..");
const PAIRS = 6;

/**
 * Runs a build in a clone of this project, with the journal and without it by turns. The packages come from the
 * caches that building and testing the project have filled.
 * @param {string} label
 * @param {string} command
 * @param {string} output the folder that it makes
 * @returns {Scenario}
 */
const build = (label, command, output) => ({
  figures: {
    heard: [`${label}, with the journal`, "ms"],
    unheard: [`${label}, without`, "ms"],
    ratio: [`${label}: ratio`, ""],
  },
  async run(context) {
    const workspace = path.join(context.dir, "clone");
    execFileSync("git", ["clone", "--quiet", PROJECT, workspace]);
    /** @param {boolean} journal */
    const time = (journal) =>
      withServer({ ...context, workspace, settings: { sandbox: false, journal } }, async (server) => {
        execFileSync("rm", ["-rf", output], { cwd: workspace });
        execFileSync("sync");
        await autoApprove(server);
        await callTool(server, "Shell", { command: "true" });
        const call = await callTool(server, "Shell", { command: `HOME='${os.homedir()}' ${command} && echo built` });
        if (!call.result.includes("built")) throw new Error(`${command} failed: ${call.result}`);
        return call.runningMs;
      });
    // Each goes first as often as the other, since the machine's speed drifts.
    const pairs = await repeat(PAIRS, async (n) =>
      n % 2
        ? { heard: await time(true), unheard: await time(false) }
        : { unheard: await time(false), heard: await time(true) },
    );
    const heard = median(pairs.map((pair) => pair.heard));
    const unheard = median(pairs.map((pair) => pair.unheard));
    return { heard, unheard, ratio: heard / unheard };
  },
});

export const cargo = build("cargo build of one crate", "cargo build --offline --quiet -p protocol", "target");
export const npm = build("npm ci of the test tools", "npm ci --offline --no-audit --no-fund", "node_modules");

/** @type {Scenario} */
export const versions = {
  figures: {
    none: ["A Write, with no kept versions", "ms"],
    many: ["A Write, with 50,000 kept versions", "ms"],
    undo: ["Undo of a command that made 10,000 files", "ms"],
    beside: ["The slowest Write of another conversation meanwhile", "ms"],
  },
  run: (context) =>
    withServer(context, async (server) => {
      await autoApprove(server);
      const none = await timeWrites(server, "first");
      let undoPath = "";
      for (const batch of [1, 2, 3, 4, 5]) {
        const command = `mkdir ${batch}; seq -f "${batch} %g" 10000 | split -l 1 -a 4 - ${batch}/`;
        ({ undoPath } = await callTool(server, "Shell", { command }));
      }
      const many = await timeWrites(server, "second");
      return { none, many, ...(await timeUndo(server, undoPath)) };
    }),
};

/**
 * @param {Server} server
 * @param {string} name
 */
async function timeWrites(server, name) {
  /** @param {number} n */
  const write = (n) => callTool(server, "Write", { path: `${name}-${n}.txt`, content: `${name} ${n}\n` });
  return median(await repeat(21, async (n) => (await write(n)).untilTurnEndMs));
}

/**
 * @param {Server} server
 * @param {string} undoPath
 */
async function timeUndo(server, undoPath) {
  const startedAt = performance.now();
  let undo = 0;
  const undoing = api(server.origin).request("POST", undoPath, {});
  const ended = undoing.finally(() => (undo = performance.now() - startedAt));
  let beside = 0;
  for (let n = 0; !undo; n++) {
    const write = await callTool(server, "Write", { path: `beside-${n}.txt`, content: `${n}\n` });
    beside = Math.max(beside, write.untilTurnEndMs);
  }
  const { reverted } = await ended;
  if (reverted.length !== 10_000) throw new Error(`The undo reverted ${reverted.length} files.`);
  return { undo, beside };
}
