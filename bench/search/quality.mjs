// NDCG@10 of labelled queries. Each passage gives one path, and a path that comes again earns nothing.

import fs from "node:fs";
import path from "node:path";
import { withServer } from "../lib/server.mjs";
import { pathsFor } from "./speed.mjs";

/** @import { Scenario } from "../lib/types.js" */
/** @typedef {{query: string, relevant: string[], secondary: string[]}} Query */

const DEPTH = 10;

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);
/** @param {number} rank */
const gain = (rank) => (rank < 0 || rank >= DEPTH ? 0 : 1 / Math.log2(rank + 2));

/**
 * @param {string[]} ranked
 * @param {Query} query
 */
function ndcg(ranked, { relevant, secondary }) {
  const labels = [...new Set([...relevant, ...secondary])];
  return sum(labels.map((label) => gain(ranked.indexOf(label)))) / sum(labels.map((_, rank) => gain(rank)));
}

/** @type {Scenario} */
export const quality = {
  figures: {
    source: ["NDCG@10 in each repository's source folder, in thousandths", ""],
    whole: ["The same in the whole repository", ""],
  },
  async run(context) {
    /** @type {{repositories: {name: string, root: string, queries: Query[]}[]}} */
    const { repositories } = JSON.parse(fs.readFileSync(process.env.BENCH_QUERIES ?? "", "utf8"));
    /** @param {boolean} isWhole */
    const score = async (isWhole) => {
      const means = [];
      for (const { name, root, queries } of repositories) {
        const folder = isWhole ? "" : root;
        const workspace = path.resolve(process.env.BENCH_CLONES ?? ".", name, folder);
        const dir = path.join(context.dir, `${name}-${isWhole}`);
        const scores = await withServer({ ...context, dir, workspace }, async (server) => {
          const ranked = await Promise.all(queries.map(({ query }) => pathsFor(server, query)));
          return ranked.map((paths, index) => ndcg(paths.map((own) => path.join(folder, own)), queries[index]));
        });
        means.push(sum(scores) / scores.length);
      }
      return (1000 * sum(means)) / means.length;
    };
    return { source: await score(false), whole: await score(true) };
  },
};
