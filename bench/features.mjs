// The features that no other suite times, at a usual size and at ten times that.
//
//   node features.mjs [--only SCENARIO,...] [--runs 1]

import codumentor from "./adapters/codumentor.mjs";
import { answers } from "./features/answers.mjs";
import { changes } from "./features/changes.mjs";
import { conversation } from "./features/conversation.mjs";
import { files } from "./features/files.mjs";
import { tableOfSizes } from "./features/group.mjs";
import { inputs } from "./features/inputs.mjs";
import { store } from "./features/store.mjs";
import { runSuite } from "./lib/runner.mjs";

await runSuite({
  adapters: { codumentor },
  scenarios: { conversation, store, files, changes, answers, inputs },
  defaultRuns: 1,
  table: tableOfSizes,
});
