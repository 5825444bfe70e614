// The time until a new branch is ready, the disk that many take, and the review of a large change.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { api } from "../adapters/codumentor.mjs";
import { script } from "../lib/model.mjs";
import { KB, MB, median, repeat, timed } from "../lib/numbers.mjs";
import { withServer } from "../lib/server.mjs";
import { peakRss, usage } from "../lib/system.mjs";
import { installedRepository } from "../lib/workspaces.mjs";
import { autoApprove } from "../scale/repository.mjs";
import { converse } from "../scale/turns.mjs";

/** @import { Context, Scenario, Server } from "../lib/types.js" */
/** @import { Size } from "../lib/workspaces.mjs" */

const SHRINK = Number(process.env.BENCH_SHRINK ?? 1);
const BRANCHES = 20;

/** @param {number} files */
const shrunk = (files) => Math.ceil(files / SHRINK);
/** @param {number} value */
const written = (value) => Math.round(value).toLocaleString("en");

const CHANGED = shrunk(1000);
const ALL_TRACKED = { tracked: shrunk(50_000), ignored: 0, bytesEach: 0 };
const MOSTLY_IGNORED = { tracked: shrunk(5000), ignored: shrunk(45_000), bytesEach: 2 * KB };
const GIGABYTE = { ...MOSTLY_IGNORED, bytesEach: Math.ceil((1000 * MB) / 45_000) };

/** @param {Size} size */
function describe({ tracked, ignored, bytesEach }) {
  const dependencies = ` and ${written(ignored)} ignored (${written((ignored * bytesEach) / MB)} MB)`;
  return `${written(tracked)} tracked files${ignored ? dependencies : ""}`;
}

/**
 * @param {Size} size
 * @returns {Scenario}
 */
const readiness = (size) => ({
  figures: {
    first: [`${describe(size)}: the first command of the project's first branch`, "ms"],
    later: ["The first command of a later branch", "ms"],
    whole: ["The same, from making the conversation to the end of its turn", "ms"],
  },
  run: (context) =>
    withProject(context, size, async (server) => {
      const [first, ...later] = await repeat(6, () => startBranch(server, lastFileExists(size)));
      return {
        first: first.commandMs,
        later: median(later.map((branch) => branch.commandMs)),
        whole: median(later.map((branch) => branch.wholeMs)),
      };
    }),
});

export const tracked = readiness(ALL_TRACKED);
export const dependencies = readiness(MOSTLY_IGNORED);

/** @type {Scenario} */
export const disk = {
  figures: {
    first: [`${describe(GIGABYTE)}: the first command of the project's first branch`, "ms"],
    one: ["The disk of one branch", "MB"],
    all: [`The disk of ${BRANCHES} branches`, "MB"],
    ratio: [`${BRANCHES} branches against one`, ""],
  },
  run: (context) =>
    withProject(context, GIGABYTE, async (server, workspace) => {
      const used = () => allocatedBytes(workspace, path.join(context.dir, "home"));
      const start = () => startBranch(server, `${lastFileExists(GIGABYTE)} && echo work > new.txt`);
      const before = used();
      const { commandMs: first } = await start();
      const one = used() - before;
      await repeat(BRANCHES - 1, start);
      const all = used() - before;
      return { first, one: one / MB, all: all / MB, ratio: all / one };
    }),
};

/** @type {Scenario} */
export const review = {
  figures: {
    first: [`${written(CHANGED)} changed files among ${describe(MOSTLY_IGNORED)}: the first review`, "ms"],
    later: ["A later review", "ms"],
    before: ["The server's memory before them", "MB"],
    peak: ["The server's own peak during them", "MB"],
    together: ["With the programs that it runs, sampled every 100 ms", "MB"],
  },
  run: (context) =>
    withProject(context, MOSTLY_IGNORED, async (server) => {
      const { id } = await startBranch(server, `git ls-files '*.rs' | head -n ${CHANGED} | xargs sed -i 's/u32/u64/'`);
      const look = async () => {
        const { files } = await api(server.origin).request("GET", `/conversations/${id}/review`);
        if (files.length !== CHANGED) throw new Error(`The review has ${files.length} files.`);
      };
      const before = usage(server.pid).rss;
      // This resets the kernel's record of the peak, which misses nothing between two samples.
      fs.writeFileSync(`/proc/${server.pid}/clear_refs`, "5");
      const [first, ...later] = await repeat(8, () => timed(look));
      const peak = 1024 * Number(/^VmHWM:\s+(\d+)/m.exec(fs.readFileSync(`/proc/${server.pid}/status`, "utf8"))?.[1]);
      // Apart from the timing, which the sampling would slow.
      const together = await peakRss(server.pid, () => repeat(8, look));
      return { first, later: median(later), before: before / MB, peak: peak / MB, together: together / MB };
    }),
};

/**
 * @template T
 * @param {Context} context
 * @param {Size} size
 * @param {(server: Server, workspace: string) => Promise<T>} work
 */
function withProject(context, size, work) {
  const workspace = installedRepository(context.keptDir, size);
  // Writing it out would otherwise go on during the measurement.
  execFileSync("sync", ["--file-system", workspace]);
  return withServer({ ...context, workspace }, async (server) => {
    await autoApprove(server);
    return work(server, workspace);
  });
}

/**
 * Runs `command`, which must succeed, as the first of a new conversation with a branch of its own.
 * @param {Server} server
 * @param {string} command
 */
async function startBranch(server, command) {
  const create = async () => (await api(server.origin).request("POST", "/conversations", { checkout: "branch" })).id;
  const call = { name: "Shell", arguments: { command: `${command} && git branch --show-current` } };
  const startedAt = performance.now();
  const { id, events } = await converse({ ...server, create }, [script({ calls: [call] })]);
  const wholeMs = performance.now() - startedAt;
  const [started, completed] = ["tool.started", "tool.completed"].map((type) => events.find((event) => event.type === type));
  if (!started || !completed?.data.result.includes("codumentor/")) {
    throw new Error(`${command} did not succeed on a branch: ${completed?.data.result}`);
  }
  return { id, commandMs: completed.at - started.at, wholeMs };
}

/** @param {Size} size */
const lastFileExists = ({ tracked, ignored }) =>
  ignored ? `test -s node_modules/*/*/file_${ignored}.js` : `test -s src/*/part_${tracked}.rs`;

/**
 * The blocks of these folders, where a file with several links counts once.
 * @param {string[]} folders
 */
function allocatedBytes(...folders) {
  const lines = execFileSync("du", ["--summarize", "--total", "--block-size=1", ...folders], { encoding: "utf8" });
  return parseInt(lines.trim().split("\n")[folders.length]);
}
