// Makes a scenario of the features that grow with the same input, and prints the two sizes side by side.

import path from "node:path";
import { withTab } from "../lib/browser.mjs";
import { withServer } from "../lib/server.mjs";
import { cell, markdown, ratio, summarise } from "../lib/table.mjs";
import { repositoryWith } from "../lib/workspaces.mjs";
import { makeStage } from "./stage.mjs";

/** @import { Context, Sample, Scenario } from "../lib/types.js" */
/** @import { Stage } from "./stage.mjs" */

/**
 * @template Prepared
 * @typedef {object} Group
 * @property {string} input What there is of the input at the usual size.
 * @property {(scale: number) => Record<string, string>} [texts] The workspace's files, by their paths.
 * @property {number} [fillers] How many tiny files the workspace has too, at the usual size.
 * @property {(stage: Stage) => Promise<Prepared>} prepare
 * @property {Record<string, (stage: Stage & Prepared) => Promise<number>>} features Each resolves to its ms. They run
 *   in their order, so one can take back what the one before it did.
 */

const SCALES = [1, 10];

/** @type {(label: string, scale: number) => string} */
const keyOf = (label, scale) => `${label} ×${scale}`;

/**
 * @template Prepared
 * @param {Group<Prepared>} group
 * @returns {Scenario}
 */
export function scenarioOf(group) {
  const labels = Object.keys(group.features);
  return {
    figures: Object.fromEntries(labels.map((label) => [label, [`${group.input}: ${label}`, "ms"]])),
    async run(context) {
      /** @type {Sample} */
      const sample = {};
      for (const scale of SCALES) Object.assign(sample, await measure(group, context, scale));
      return sample;
    },
  };
}

/**
 * Uses each feature once on a new server, because a second use would time a cache that a user's first does not have.
 * @template Prepared
 * @param {Group<Prepared>} group
 * @param {Context} context
 * @param {number} scale
 */
function measure({ texts, fillers = 2, prepare, features }, context, scale) {
  const dir = path.join(context.dir, `times-${scale}`);
  const workspace = repositoryWith(path.join(dir, "workspace"), texts?.(scale) ?? {}, fillers * scale);
  const place = { ...context, dir, workspace, settings: { openAiApi: true } };
  return withServer(place, (server) =>
    withTab(async (tab) => {
      const stage = makeStage(place, server, tab, scale);
      const prepared = { ...stage, ...(await prepare(stage)) };
      /** @type {Sample} */
      const sample = {};
      for (const [label, feature] of Object.entries(features)) {
        try {
          sample[keyOf(label, scale)] = await feature(prepared);
        } catch (error) {
          console.error(keyOf(label, scale), "failed:", error);
          process.exitCode = 1;
        }
      }
      return sample;
    }),
  );
}

/** @type {typeof import("../lib/table.mjs").table} */
export function tableOfSizes(_labels, results, runs) {
  const rows = [["Feature", "Usual size", "Ten times that", "Ratio"]];
  for (const { scenario, samples } of results) {
    for (const [key, [label, unit]] of Object.entries(scenario.figures)) {
      const [usual, tenfold] = SCALES.map((scale) => summarise(samples[0], keyOf(key, scale)));
      rows.push([label, cell(usual, unit), cell(tenfold, unit), ratio(tenfold, usual)]);
    }
  }
  return markdown(rows, runs);
}
