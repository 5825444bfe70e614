// What a conversation's own branch costs.
//
//   node branches.mjs [--only SCENARIO,...] [--runs 1]

import codumentor from "./adapters/codumentor.mjs";
import { dependencies, disk, review, tracked } from "./branches/scenarios.mjs";
import { runSuite } from "./lib/runner.mjs";

await runSuite({ adapters: { codumentor }, scenarios: { tracked, dependencies, disk, review }, defaultRuns: 1 });
