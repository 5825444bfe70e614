// Processes, files and the loopback interface, as Linux reports them.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";

const TICKS_PER_SECOND = Number(execFileSync("getconf", ["CLK_TCK"]));
const PAGE_BYTES = Number(execFileSync("getconf", ["PAGESIZE"]));
const FORKED_WITHOUT_EXEC = 0x40;

/** Runs this program again in a network namespace that holds only loopback, unless it is in one. */
export function isolateNetwork() {
  if (Object.keys(interfaces()).join() === "lo") return;
  const flags = process.getuid?.() === 0 ? ["--net"] : ["--net", "--map-root-user"];
  const shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  const again = spawnSync("unshare", [...flags, ...shell, ...process.argv], { stdio: "inherit" });
  if (again.error) throw again.error;
  process.exit(again.status ?? 1);
}

function interfaces() {
  const rows = fs.readFileSync("/proc/net/dev", "utf8").trim().split("\n").slice(2);
  const fields = rows.map((row) => row.trim().split(/[:\s]+/));
  return Object.fromEntries(fields.map(([name, received]) => [name, Number(received)]));
}

/** Every byte that has crossed loopback, in both directions, packet headers included. */
export const loopbackBytes = () => interfaces().lo;

/** @param {net.Server} server */
export const portOf = (server) => /** @type {net.AddressInfo} */ (server.address()).port;

export async function freePort() {
  const probe = net.createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const port = portOf(probe);
  await once(probe.close(), "close");
  return port;
}

/**
 * Resolves as `promise` does, or to undefined once `ms` have passed.
 * @template T
 * @param {number} ms
 * @param {Promise<T>} promise
 */
export function within(ms, promise) {
  /** @type {ReturnType<typeof setTimeout>} */
  let timer;
  /** @type {Promise<undefined>} */
  const late = new Promise((resolve) => (timer = setTimeout(() => resolve(undefined), Math.max(0, ms))));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

const running = new Set();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/**
 * Starts a program that sees only PATH and `env`, and that ends when this one does.
 * @param {{command: string, args: string[], cwd?: string, env?: Record<string, string>, log: string}} program
 */
export function launch({ command, args, cwd, env, log }) {
  const output = fs.openSync(log, "a");
  const child = spawn(command, args, {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", output, output],
  });
  fs.closeSync(output);
  running.add(child);
  const exited = once(child, "exit").finally(() => running.delete(child));
  return {
    pid: Number(child.pid),
    async stop() {
      child.kill("SIGTERM");
      if (!(await within(5000, exited))) child.kill("SIGKILL");
      await exited;
    },
  };
}

/** @param {string} pid */
function readProcess(pid) {
  try {
    const stat = fs.readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat
      .slice(stat.lastIndexOf(")") + 2)
      .split(" ")
      .map(Number);
    return {
      pid: Number(pid),
      parent: fields[1],
      ownTicks: fields[11] + fields[12],
      ticks: fields[11] + fields[12] + fields[13] + fields[14],
      // Between fork and exec a child reports its parent's pages as its own.
      pages: fields[6] & FORKED_WITHOUT_EXEC ? 0 : fields[21],
    };
  } catch {
    return null; // It ended after it was listed.
  }
}

/**
 * Resident bytes and CPU seconds of a process and its descendants; CPU includes ended ones.
 * @param {number} pid
 */
export function usage(pid) {
  const pids = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  const all = pids.flatMap((name) => readProcess(name) ?? []);
  const tree = all.filter((entry) => entry.pid === pid);
  for (const member of tree) tree.push(...all.filter((entry) => entry.parent === member.pid));
  /** @param {"pages" | "ticks"} key */
  const sum = (key) => tree.reduce((total, entry) => total + entry[key], 0);
  return { rss: sum("pages") * PAGE_BYTES, cpu: sum("ticks") / TICKS_PER_SECOND };
}

/**
 * CPU seconds of a process without its children. It reads one file, and so disturbs no measurement.
 * @param {number} pid
 */
export function ownCpu(pid) {
  const entry = readProcess(String(pid));
  if (!entry) throw new Error(`Process ${pid} has ended.`);
  return entry.ownTicks / TICKS_PER_SECOND;
}

/**
 * The highest resident size of the process tree, sampled while `work` runs.
 * @param {number} pid
 * @param {() => Promise<unknown>} work
 */
export async function peakRss(pid, work) {
  let peak = 0;
  const sample = () => (peak = Math.max(peak, usage(pid).rss));
  const timer = setInterval(sample, 100);
  await work().finally(() => clearInterval(timer));
  return sample();
}

/**
 * Bytes in a stopped server's folder, once SQLite's write-ahead logs are folded in.
 * @param {string} dir
 */
export function storedBytes(dir) {
  const files = () => fs.readdirSync(dir, { recursive: true, encoding: "utf8" }).map((name) => path.join(dir, name));
  const fold = `import sqlite3, sys
db = sqlite3.connect(sys.argv[1]); db.execute("PRAGMA wal_checkpoint(TRUNCATE)"); db.close()`;
  for (const log of files().filter((file) => file.endsWith("-wal"))) {
    execFileSync("python3", ["-c", fold, log.slice(0, -"-wal".length)]);
  }
  const stats = files().map((file) => fs.lstatSync(file));
  return stats.reduce((total, stat) => total + (stat.isFile() ? stat.size : 0), 0);
}
