// Citations against real history: random ranges are cited, 500 commits go by, and git says where the lines went.
//
// BENCH_REPOSITORIES lists git folders, parted by commas.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { api } from "../adapters/codumentor.mjs";
import { script } from "../lib/model.mjs";
import { median, repeat, timed } from "../lib/numbers.mjs";
import { withServer } from "../lib/server.mjs";
import { converse } from "./turns.mjs";

/** @import { Context, Scenario, Server } from "../lib/types.js" */
/** @typedef {{path: string, start: number, end: number}} Range */
/** @typedef {{label: string, lines: string[], cited: Range, tracked: Range | null}} Cited */
/** @typedef {{label: string, path: string, start_line: number, state: string}} Citation */

const COMMITS = 500;
const CHECK_EVERY = 25;
const CONVERSATIONS = 10;
const PER_ANSWER = 300;
const READ_LINES = 400;
const SOURCE = /^[\w./-]+\.(rs|py|js|ts|go|c|h|java|md|rst|toml)$/;

/** @type {Scenario} */
export const citations = {
  figures: {
    checks: ["Citations: ranges times checks", ""],
    followed: ["Citations: untouched passages that were followed", "%"],
    misplaced: ["Citations: vouched for at another place than git's", ""],
    restored: ["Citations: vouched for after git saw them touched, and git's diff of the two ends agrees", ""],
    displaced: ["Citations: the same, in code that was cut and pasted and has no twin", ""],
    unexplained: ["Citations: the same, for neither reason", ""],
    recheck: ["Citations: rechecking 300, the slowest of the repositories", "ms"],
  },
  async run(context) {
    const repositories = process.env.BENCH_REPOSITORIES?.split(",") ?? [];
    const counts = { checks: 0, untouched: 0, found: 0, misplaced: 0, restored: 0, displaced: 0, unexplained: 0 };
    const times = [];
    for (const [index, repository] of repositories.entries()) {
      times.push(await replay({ ...context, dir: path.join(context.dir, String(index)) }, repository, counts));
    }
    const { untouched, found, ...rest } = counts;
    return { ...rest, followed: (100 * found) / untouched, recheck: Math.max(...times) };
  },
};

/**
 * Resolves to the ms that a recheck of one conversation takes at the end, when most has changed.
 * @param {Context} context
 * @param {string} repository
 * @param {Record<string, number>} counts
 */
async function replay(context, repository, counts) {
  const workspace = path.join(context.dir, "workspace");
  execFileSync("git", ["clone", "--quiet", "--shared", "--no-checkout", repository, workspace]);
  /** @param {string[]} args */
  const git = (...args) => execFileSync("git", args, { cwd: workspace, encoding: "utf8", maxBuffer: 1 << 28 });
  const commits = git("rev-list", "--first-parent", `-${COMMITS + 1}`, "HEAD").trim().split("\n").reverse();
  git("checkout", "--quiet", "--force", commits[0]);
  const files = new Map();
  for (const file of git("ls-files").split("\n").filter((name) => SOURCE.test(name))) {
    if (!fs.lstatSync(path.join(workspace, file)).isSymbolicLink()) files.set(file, linesOf(workspace, file));
  }
  /** @type {(from: string, to: string) => Map<string, FileDiff>} */
  const diff = (from, to) => parseDiff(git("diff", "--unified=0", "--find-renames", "--no-color", from, to));

  return withServer({ ...context, workspace }, async (server) => {
    const random = seededRandom(Number(process.env.BENCH_SEED ?? 1));
    const conversations = await repeat(CONVERSATIONS, () => cite(server, files, random));
    /** @type {(id: string) => Promise<Citation[]>} */
    const recheck = async (id) => (await api(server.origin).request("GET", `/conversations/${id}/citations`)).citations;
    for (let step = 1; step < commits.length; step++) {
      const change = diff(commits[step - 1], commits[step]);
      for (const cited of conversations.flatMap(({ ranges }) => ranges)) cited.tracked &&= track(cited.tracked, change);
      if (step % CHECK_EVERY !== 0) continue;
      git("checkout", "--quiet", "--force", commits[step]);
      const direct = diff(commits[0], commits[step]);
      for (const { id, ranges } of conversations) {
        const found = new Map((await recheck(id)).map((citation) => [citation.label, citation]));
        for (const cited of ranges) {
          const citation = found.get(cited.label);
          if (!citation) throw new Error(`${cited.label} was not checked.`);
          const outcomes = judge(cited, citation, direct, files, workspace);
          for (const outcome of ["checks", ...outcomes]) counts[outcome]++;
          if (process.env.BENCH_VERBOSE && outcomes.length > 0 && !outcomes.includes("found")) {
            console.error(outcomes.join(), commits[step], JSON.stringify({ ...cited, citation }));
          }
        }
      }
    }
    return median(await repeat(CONVERSATIONS, (n) => timed(() => recheck(conversations[n].id))));
  });
}

/**
 * The counts that a citation adds to.
 * @param {Cited} cited
 * @param {Citation} citation
 * @param {Map<string, FileDiff>} direct
 * @param {Map<string, string[]>} files
 * @param {string} workspace
 */
function judge({ lines, cited, tracked }, citation, direct, files, workspace) {
  const isVouched = ["unchanged", "moved"].includes(citation.state);
  /** @param {Range | null} range */
  const isAt = (range) => range?.path === citation.path && range.start === citation.start_line;
  if (!isVouched) return tracked ? ["untouched"] : [];
  const now = linesOf(workspace, citation.path);
  if (!copies(now, lines).includes(citation.start_line)) throw new Error(`${citation.label} vouches for other text.`);
  if (tracked) return ["untouched", isAt(tracked) ? "found" : "misplaced"];
  if (isAt(track(cited, direct))) return ["restored"];
  // With up to three of its neighbours on one side, as a short passage may stand in many places.
  const old = files.get(cited.path) ?? [];
  const surroundings = [0, 1, 2, 3].flatMap((more) => [[more, 0], [0, more]]);
  const hasNoTwin = surroundings.some(([above, below]) => {
    const wider = old.slice(Math.max(0, cited.start - 1 - above), cited.end + below);
    return copies(old, wider).length === 1 && copies(now, wider).join() === String(citation.start_line - above);
  });
  return [hasNoTwin ? "displaced" : "unexplained"];
}

/**
 * Has the agent read some files, and then cite ranges of 1 to 20 lines in them, the short ones most often.
 * @param {Server} server
 * @param {Map<string, string[]>} files
 * @param {(below: number) => number} random
 */
async function cite(server, files, random) {
  const everyLine = [...files].flatMap(([file, lines]) => lines.map((_, at) => ({ file, start: at + 1 })));
  /** @type {Map<string, Cited>} */
  const ranges = new Map();
  const reads = new Set();
  while (ranges.size < PER_ANSWER) {
    const { file, start } = everyLine[random(everyLine.length)];
    const lines = files.get(file)?.slice(start - 1, start + random(1 + random(20))) ?? [];
    // Nobody cites a blank line.
    if (!lines[0].trim()) continue;
    const cited = { path: file, start, end: start + lines.length - 1 };
    const label = `./${file}:${start}-${cited.end}`;
    ranges.set(label, { label, lines, cited, tracked: cited });
    for (const line of [start, cited.end]) {
      reads.add(JSON.stringify({ path: file, offset: line - ((line - 1) % READ_LINES), limit: READ_LINES }));
    }
  }
  const calls = [...reads].map((read) => ({ name: "Read", arguments: JSON.parse(read) }));
  const steps = [0, 100, 200, 300].map((from) => ({ calls: calls.slice(from, from + 100) }));
  const answer = { text: [...ranges.keys()].map((label) => `- \`${label}\``).join("\n"), chunk: 10_000 };
  const { id } = await converse(server, [script(...steps.filter((step) => step.calls.length > 0), answer)]);
  return { id, ranges: [...ranges.values()] };
}

/** @typedef {{path: string | null, hunks: {start: number, removed: number, added: number}[]}} FileDiff */

/**
 * By each file's old name. A file that was deleted has no new one.
 * @param {string} text
 */
function parseDiff(text) {
  /** @type {Map<string, FileDiff>} */
  const files = new Map();
  for (const section of text.split(/^diff --git /m).slice(1)) {
    const [, from, to] = /^a\/(\S+) b\/(\S+)$/m.exec(section) ?? [];
    const hunks = [...section.matchAll(/^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@/gm)].map(
      ([, start, removed = 1, added = 1]) => ({ start: Number(start), removed: Number(removed), added: Number(added) }),
    );
    files.set(from, { path: /^deleted file mode/m.test(section) ? null : to, hunks });
  }
  return files;
}

/**
 * Null if the change touches the range.
 * @param {Range} range
 * @param {Map<string, FileDiff>} change
 * @returns {Range | null}
 */
function track(range, change) {
  const file = change.get(range.path);
  if (!file) return range;
  if (!file.path) return null;
  let shift = 0;
  for (const { start, removed, added } of file.hunks) {
    // A hunk that removes nothing comes after its line.
    const first = removed === 0 ? start + 1 : start;
    if (first + removed <= range.start) shift += added - removed;
    else if (first <= range.end) return null;
  }
  return { path: file.path, start: range.start + shift, end: range.end + shift };
}

/**
 * @param {string} workspace
 * @param {string} file
 */
function linesOf(workspace, file) {
  const text = fs.readFileSync(path.join(workspace, file), "utf8");
  return text.replace(/^\uFEFF|\r?\n$/g, "").split(/\r?\n/);
}

/**
 * The lines at which the passage starts.
 * @param {string[]} lines
 * @param {string[]} passage
 */
function copies(lines, passage) {
  const starts = [];
  for (let at = lines.indexOf(passage[0]); at >= 0; at = lines.indexOf(passage[0], at + 1)) {
    if (passage.every((line, offset) => lines[at + offset] === line)) starts.push(at + 1);
  }
  return starts;
}

/** @param {number} seed */
function seededRandom(seed) {
  let state = seed;
  /** @param {number} below */
  return (below) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % below;
  };
}
