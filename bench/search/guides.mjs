// `codumentor guides check` of a hundred guides, each with ten citations, among 2,000 files.

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { partOfLinux } from "../lib/workspaces.mjs";

/** @import { Scenario } from "../lib/types.js" */

const GUIDES = 100;
const CITATIONS = 10;

/** @type {Scenario} */
export const guides = {
  figures: {
    holding: ["100 guides with 1,000 citations: a check where all hold", "ms"],
    stale: ["The same once a tenth of the files are each edited, renamed and deleted", "ms"],
    fixing: ["The same with --fix", "ms"],
  },
  async run({ adapter, dir, keptDir }) {
    const workspace = path.join(dir, "workspace");
    fs.cpSync(partOfLinux(keptDir, "tools", 2000), workspace, { recursive: true });
    /** @param {string} name */
    const linesOf = (name) => fs.readFileSync(path.join(workspace, name), "utf8").split("\n");
    const names = fs.readdirSync(workspace, { recursive: true, encoding: "utf8" }).sort();
    const cited = names.filter((name) => name.endsWith(".c") && linesOf(name).length > 80).slice(0, 500);
    fs.mkdirSync(path.join(workspace, "docs/guides"), { recursive: true });
    const paths = Array.from({ length: GUIDES }, (_, guide) => {
      const links = Array.from({ length: CITATIONS }, (_, link) => {
        const number = guide * CITATIONS + link;
        const first = number < cited.length ? 30 : 55;
        return `- [it](../../${cited[number % cited.length]}#L${first}-L${first + 15})\n`;
      });
      fs.writeFileSync(path.join(workspace, `docs/guides/${guide}.md`), `# Guide ${guide}\n\n${links.join("")}`);
      return `docs/guides/${guide}.md`;
    });
    /** @type {(status: number, ...args: string[]) => number} */
    const time = (status, ...args) => {
      const startedAt = performance.now();
      const ran = spawnSync(adapter.executable(), ["guides", ...args], { cwd: workspace, encoding: "utf8" });
      if (ran.status !== status) throw new Error(`guides ${args[0]} ended with ${ran.status}: ${ran.stderr}`);
      return performance.now() - startedAt;
    };
    time(0, "accept", ...paths);
    const holding = time(0, "check");
    cited.forEach((name, number) => {
      const file = path.join(workspace, name);
      if (number % 10 === 0) fs.writeFileSync(file, linesOf(name).toSpliced(35, 0, "changed();").join("\n"));
      if (number % 10 === 1) fs.renameSync(file, file.replace(/\.c$/, "-renamed.c"));
      if (number % 10 === 2) fs.rmSync(file);
    });
    return { holding, stale: time(1, "check"), fixing: time(1, "check", "--fix") };
  },
};
