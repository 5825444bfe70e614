// The time, memory and disk that an index takes, on parts of the Linux kernel and on all of it.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { api } from "../adapters/codumentor.mjs";
import { MB, median, repeat, timed } from "../lib/numbers.mjs";
import { withServer } from "../lib/server.mjs";
import { peakRss } from "../lib/system.mjs";
import { linuxSource, partOfLinux } from "../lib/workspaces.mjs";

/** @import { Context, Scenario, Server } from "../lib/types.js" */

const QUERIES = [
  "how does the scheduler pick the next task to run",
  "where are TCP retransmission timeouts computed",
  "page cache writeback of dirty pages",
  "parse the options of the command line",
  "what happens when a socket is closed",
  "how are perf events read from the ring buffer",
  "allocate memory for a device and return an error",
  "hash table lookup under a lock",
  "kmalloc",
  "tcp_rcv_established",
  "bpf_object__open",
];

/**
 * @param {Server} server
 * @param {string} query
 * @returns {Promise<string[]>}
 */
export async function pathsFor(server, query) {
  const { hits } = await api(server.origin).request("GET", `/code-search?q=${encodeURIComponent(query)}`);
  return hits.map((/** @type {{path: string}} */ hit) => hit.path);
}

/** @param {string[]} args */
const bytesIn = (...args) => parseInt(execFileSync("du", ["--summarize", "--bytes", ...args], { encoding: "utf8" }));

/**
 * @param {string} name
 * @param {(context: Context) => string} workspaceOf
 * @returns {Scenario}
 */
const speed = (name, workspaceOf) => ({
  figures: {
    source: [`${name}: the files`, "MB"],
    build: ["The first search, which builds the index", "ms"],
    memory: ["The server's peak memory", "MB"],
    disk: ["The index on disk", "MB"],
    usual: ["A query", "ms"],
    slowest: ["The slowest of eleven", "ms"],
    edited: ["A query after an edit", "ms"],
    restarted: ["The first search after a restart", "ms"],
  },
  async run(context) {
    const workspace = workspaceOf(context);
    const added = path.join(workspace, "heron.c");
    const figures = await withServer({ ...context, workspace }, async (server) => {
      let build = 0;
      /** @type {number[]} */
      const times = [];
      const peak = await peakRss(server.pid, async () => {
        build = await timed(() => pathsFor(server, "main"));
        for (const query of QUERIES) times.push(median(await repeat(3, () => timed(() => pathsFor(server, query)))));
      });
      const edits = await repeat(5, (number) => {
        fs.writeFileSync(added, `int heron${number}(void) {}\n`);
        return timed(async () => {
          if ((await pathsFor(server, `heron${number}`))[0] !== "heron.c") throw new Error("The edit was not found.");
        });
      }).finally(() => fs.rmSync(added));
      return { build, memory: peak / MB, usual: median(times), slowest: Math.max(...times), edited: median(edits) };
    });
    const restarted = await withServer({ ...context, workspace }, (server) => timed(() => pathsFor(server, "main")));
    const disk = bytesIn(path.join(context.dir, "home")) / MB;
    return { ...figures, restarted, disk, source: bytesIn("--exclude=.git", workspace) / MB };
  },
});

export const tools = speed("2,000 files of tools/", ({ keptDir }) => partOfLinux(keptDir, "tools", 2000));
export const network = speed("2,000 files of drivers/net/", ({ keptDir }) => partOfLinux(keptDir, "drivers/net", 2000));
export const kernel = speed("Linux", ({ keptDir }) => linuxSource(keptDir));
