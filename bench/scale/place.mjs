// What a conversation's place costs: its jobs, its localhost and its proxy.

import { execFile } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { promisify } from "node:util";
import { api } from "../adapters/codumentor.mjs";
import { script } from "../lib/model.mjs";
import { MB, median, repeat } from "../lib/numbers.mjs";
import { withServer } from "../lib/server.mjs";
import { portOf } from "../lib/system.mjs";
import { callTool, converse, converseMany } from "./turns.mjs";

/** @import { Scenario, Server } from "../lib/types.js" */

const JOBS = 50;
const DOWNLOAD_BYTES = 1000 * MB;
const GIGABIT = 125 * MB;

/** @param {Server} server */
async function allowCommands(server) {
  const { request } = api(server.origin);
  const { revision } = await request("GET", "/permissions");
  await request("PUT", "/permissions", { revision, auto_approve: true, allow: ["Host(127.0.0.1)"], deny: [] });
}

/** @param {object} args */
const running = (args) => script({ calls: [{ name: "Shell", arguments: args }] });

/**
 * @param {number} pid
 * @returns {number[]}
 */
function descendants(pid) {
  const lists = fs.readdirSync(`/proc/${pid}/task`).map((task) => fs.readFileSync(`/proc/${pid}/task/${task}/children`));
  const children = lists.join(" ").split(" ").filter(Boolean).map(Number);
  return children.flatMap((child) => [child, ...descendants(child)]);
}

/**
 * The proportional set size of the server and of all that it runs but the jobs themselves.
 * @param {number} pid
 */
function ownMemory(pid) {
  const isOurs = (/** @type {number} */ own) => fs.readFileSync(`/proc/${own}/comm`, "utf8") !== "sleep\n";
  const size = (/** @type {number} */ own) =>
    1024 * Number(/^Pss: +(\d+)/m.exec(fs.readFileSync(`/proc/${own}/smaps_rollup`, "utf8"))?.[1]);
  return [pid, ...descendants(pid)].filter(isOurs).reduce((sum, own) => sum + size(own), 0);
}

/** @type {Scenario} */
export const jobs = {
  figures: {
    idle: ["Processes of a conversation that runs nothing", ""],
    memory: [`${JOBS} conversations with a job each: memory besides the jobs' own`, "MB"],
  },
  run: (context) =>
    withServer(context, async (server) => {
      await allowCommands(server);
      await callTool(server, "Shell", { command: "true" });
      const idle = descendants(server.pid).length;
      const before = ownMemory(server.pid);
      await converseMany(server, JOBS, () => [running({ command: "echo up; exec sleep 600", background: true })]);
      if (descendants(server.pid).length < JOBS) throw new Error("The jobs are not running.");
      return { idle, memory: (ownMemory(server.pid) - before) / MB };
    }),
};

/** @type {Scenario} */
export const localhost = {
  figures: {
    first: ["A conversation's first command, which makes its localhost", "ms"],
    joined: ["A later command, which joins it", "ms"],
    apart: ["A later command with the host's network, which does not", "ms"],
  },
  run: (context) =>
    withServer(context, async (server) => {
      await allowCommands(server);
      /** @param {boolean} network */
      const later = async (network) => {
        const { events } = await converse(server, Array(3).fill(running({ command: "true", network })));
        const at = (/** @type {string} */ type) => events.find((event) => event.type === type)?.at ?? NaN;
        return at("tool.completed") - at("tool.running");
      };
      const first = median(await repeat(15, async () => (await callTool(server, "Shell", { command: "true" })).runningMs));
      return { first, joined: median(await repeat(15, () => later(false))), apart: median(await repeat(15, () => later(true))) };
    }),
};

/**
 * Sends zeros at the rate that the path names, in bytes a second, for at most one second.
 * @param {net.Socket} socket
 */
async function sendZeros(socket) {
  const [request] = await once(socket, "data");
  const rate = Number(/\/(\d+) /.exec(String(request))?.[1]);
  const piece = Buffer.alloc(MB);
  const length = Math.min(rate, DOWNLOAD_BYTES);
  const startedAt = performance.now();
  socket.write(`HTTP/1.1 200 OK\r\ncontent-length: ${length}\r\n\r\n`);
  for (let sent = 0; sent < length; sent += piece.length) {
    const early = (1000 * sent) / rate - (performance.now() - startedAt);
    if (early > 1) await new Promise((resolve) => setTimeout(resolve, early));
    if (!socket.write(piece)) await once(socket, "drain");
  }
  socket.end();
}

/** @type {Scenario} */
export const proxy = {
  figures: {
    gigabit: ["A download at 1 Gbit/s through the proxy, of its direct speed", "%"],
    direct: ["A download from loopback, with no limit: direct", "MB/s"],
    proxied: ["The same through the proxy", "MB/s"],
  },
  async run(context) {
    const source = net.createServer((socket) => sendZeros(socket).catch(() => socket.destroy())).listen(0, "127.0.0.1");
    await once(source, "listening");
    /** @param {number} rate */
    const curl = (rate) => `curl -sf --noproxy '' -p -o /dev/null -w '%{speed_download}' http://127.0.0.1:${portOf(source)}/${rate}`;
    return withServer(context, async (server) => {
      await allowCommands(server);
      /** @param {number} rate */
      const speeds = async (rate) => {
        const options = { env: { PATH: process.env.PATH } };
        const direct = await repeat(3, async () => parseFloat((await promisify(execFile)("sh", ["-c", curl(rate)], options)).stdout));
        const proxied = await repeat(3, async () => parseFloat((await callTool(server, "Shell", { command: curl(rate) })).result));
        return [median(direct) / MB, median(proxied) / MB];
      };
      const [limited, limitedProxied] = await speeds(GIGABIT);
      const [direct, proxied] = await speeds(1e12);
      return { gigabit: (100 * limitedProxied) / limited, direct, proxied };
    }).finally(() => source.close());
  },
};
