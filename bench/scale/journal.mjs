// What recording for Undo costs: in real builds, and with many kept versions.

import { execFileSync } from "node:child_process";
import os from "node:os";
import path from "node:path";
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
  },
  run: (context) =>
    withServer(context, async (server) => {
      await autoApprove(server);
      const none = await timeWrites(server, "first");
      for (const batch of [1, 2, 3, 4, 5]) {
        const command = `mkdir ${batch}; seq -f "${batch} %g" 10000 | split -l 1 -a 4 - ${batch}/`;
        await callTool(server, "Shell", { command });
      }
      return { none, many: await timeWrites(server, "second") };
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
