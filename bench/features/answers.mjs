// What grows with the citations of an answer, with the guides of a project, and with what an answer has drawn.

import fs from "node:fs";
import path from "node:path";
import { scenarioOf } from "./group.mjs";
import { between, calling, expectText, lastOf, source } from "./stage.mjs";

const CITATIONS = 10;
const GUIDES = 10;
const LINES = 200;
const CHIP = "a[data-state]";

/** @param {number} scale */
const citedFiles = (scale) => Array.from({ length: CITATIONS * scale }, (_, n) => `file_${n}.rs`);

/** @param {number} nodes A tree, each of whose nodes hangs from the one with half its number. */
function flowchart(nodes) {
  const edges = Array.from({ length: nodes - 1 }, (_, n) => `  node${Math.floor(n / 2)} --> node${n + 1}\n`);
  return `flowchart TD\n${edges.join("")}`;
}

export const answers = scenarioOf({
  input: "10 citations",
  texts: (scale) => Object.fromEntries(citedFiles(scale).map((name, n) => [name, source(LINES, `file_${n}`)])),
  async prepare({ server, scale, takeTurn, promptFor }) {
    const id = await server.create();
    const calls = citedFiles(scale).flatMap((name) => calling("Read", { path: name, limit: 20 }).calls);
    const text = citedFiles(scale).map((name) => `- The next number comes from \`${name}:6-9\`.\n`);
    const { events, event } = await takeTurn(id, promptFor({ calls }, { text: text.join(""), chunk: 400 }));
    return { id, route: `/ui/conversations/${id}`, turnId: event.turn_id, answerEvents: events };
  },
  features: {
    async "check an answer's citations"({ answerEvents }) {
      expectText(lastOf(answerEvents, "citations.checked").data.citations.at(-1).state, "unchanged");
      return between(answerEvents, "assistant.delta", "citations.checked");
    },
    "save a guide, API": ({ timeRequest, route, turnId, scale }) =>
      timeRequest(`POST ${route}/guides`, { body: { turn_id: turnId }, expected: `"holding":${CITATIONS * scale}` }),
    "recheck once all have moved, API"({ timeRequest, route, workspace, scale }) {
      for (const name of citedFiles(scale)) {
        const file = path.join(workspace, name);
        fs.writeFileSync(file, `// A new first line.\n${fs.readFileSync(file, "utf8")}`);
      }
      return timeRequest(`GET ${route}/citations`, { expected: "moved" });
    },
    async "open a citation, page"({ show, page, timeAction, id }) {
      await show(id);
      return timeAction(() => page.locator(CHIP).last().click(), '[aria-label="Code"] [data-line="7"]', "_2(");
    },
    async "save a guide, page"({ show, timePress, id }) {
      await show(id);
      return timePress("Save as guide", '[aria-label="Guide"]', "The next number");
    },
    "start a guide's tour, page": ({ timePress }) =>
      timePress("Start the tour", '[aria-label="Code"] [data-line="7"]', "file_0_2("),
    // The citations of each guide grow, and their number does not, or the input would grow a hundredfold.
    "list 10 such guides, API"({ timeRequest, route, workspace }) {
      const folder = path.join(workspace, "docs/guides");
      const saved = fs.readdirSync(folder);
      for (let n = saved.length; n < GUIDES; n++) {
        fs.copyFileSync(path.join(folder, saved[0]), path.join(folder, `copy_${n}.md`));
      }
      return timeRequest(`GET ${route}/guides`, { expected: `copy_${GUIDES - 1}.md` });
    },
    async "list 10 such guides, page"({ show, timePress, id }) {
      await show(id);
      return timePress("New conversation", "main button", "citations hold");
    },
    "colour a block of 200 lines, API": ({ timeRequest, scale }) =>
      timeRequest("POST /ui/highlight", {
        body: { blocks: [{ language: "rust", code: source(LINES * scale) }] },
        expected: "<span",
      }),
    "draw a flowchart of 15 nodes, API": ({ timeRequest, scale }) =>
      timeRequest("POST /ui/render", {
        body: { figures: [{ notation: "mermaid", source: flowchart(15 * scale) }] },
        expected: `node${15 * scale - 1}`,
      }),
  },
});
