// Ranked search, and the check of guides.
//
//   node search.mjs [--only SCENARIO,...] [--runs 1]

import codumentor from "./adapters/codumentor.mjs";
import { runSuite } from "./lib/runner.mjs";
import { guides } from "./search/guides.mjs";
import { quality } from "./search/quality.mjs";
import { kernel, tools, network } from "./search/speed.mjs";

await runSuite({
  adapters: { codumentor },
  scenarios: { tools, network, kernel, guides, ...(process.env.BENCH_QUERIES && { quality }) },
  defaultRuns: 1,
});
