// Codumentor alone, at ten times the usual size.
//
//   node scale.mjs [--only SCENARIO,...] [--runs 1]

import codumentor from "./adapters/codumentor.mjs";
import { runSuite } from "./lib/runner.mjs";
import { answer, code } from "./scale/answers.mjs";
import { citations } from "./scale/citations.mjs";
import { list, memory, turns } from "./scale/conversations.mjs";
import { documents } from "./scale/documents.mjs";
import { cargo, npm, versions } from "./scale/journal.mjs";
import { grep, mention, outline } from "./scale/linux.mjs";
import { jobs, localhost, proxy } from "./scale/place.mjs";
import { readers } from "./scale/readers.mjs";
import { checkpoint, sandbox } from "./scale/repository.mjs";
import { search } from "./scale/search.mjs";
import { stepfiles, steps500 } from "./scale/steps.mjs";

await runSuite({
  adapters: { codumentor },
  scenarios: {
    ...{ turns, answer, code, list, readers, memory },
    ...{ steps500, stepfiles },
    ...{ sandbox, checkpoint, cargo, npm, versions, jobs, localhost, proxy },
    ...{ search, mention, outline, grep, ...documents },
    ...(process.env.BENCH_REPOSITORIES && { citations }),
  },
  defaultRuns: 1,
});
