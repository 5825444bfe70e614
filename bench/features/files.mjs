// What grows with the number of files in a project, and with the length of one.

import { script } from "../lib/model.mjs";
import { scenarioOf } from "./group.mjs";
import { calling, expectText, lastOf, source } from "./stage.mjs";

/** @import { Stage } from "./stage.mjs" */

const LINES = 1000;
const PANE = '[aria-label="Code"]';
const APPROVAL = '[role="alertdialog"]';

/** @param {number} n */
const renaming = (n) => calling("Edit", { path: "long.rs", old_text: `step_${n}(`, new_text: `renamed_${n}(` });

/** @type {(step: object, expected: string) => (stage: Stage & {id: string}) => Promise<number>} */
const tool =
  (step, expected) =>
  ({ timeTool, id }) =>
    timeTool(id, step, expected);

export const files = scenarioOf({
  input: "1,000 files, one of 1,000 lines",
  texts: (scale) => ({ "long.rs": source(LINES * scale), "other.rs": source(LINES * scale, "other") }),
  fillers: 1000,
  async prepare({ server }) {
    const id = await server.create();
    return { id, route: `/ui/conversations/${id}` };
  },
  features: {
    "the tree, API": ({ timeRequest }) => timeRequest("GET /ui/tree?path=src", { expected: "module_1" }),
    "a file's last lines, API": ({ timeRequest, route, scale }) =>
      timeRequest(`GET ${route}/file?path=long.rs&from_line=${LINES * scale - 100}`, { expected: "step_" }),
    "Read of 1,000 lines": tool(calling("Read", { path: "long.rs" }), "step_200("),
    Grep: tool(calling("Grep", { pattern: "fn part_777\\(" }), "part_777.rs"),
    Glob: tool(calling("Glob", { pattern: "**/part_777.rs" }), "module_39/part_777.rs"),
    "Outline of the file": tool(calling("Outline", { path: "long.rs" }), "step_1"),
    "History of some lines": tool(calling("History", { path: "long.rs", start_line: 1, end_line: 20 }), "Start"),
    "Explore, with one Grep": tool(
      calling("Explore", { task: script(calling("Grep", { pattern: "part_777" }), { text: "Found." }) }),
      "Found.",
    ),

    async "an Edit with its approval, API"({ server, eventsUntil, request, id }) {
      const asked = await eventsUntil(id, "permission.requested", () => server.send(id, script(renaming(1))));
      const route = `/conversations/${id}/permissions/${asked.event.data.request_id}`;
      const ended = await eventsUntil(id, "turn.completed", () => request("POST", route, { decision: "allow_once" }));
      expectText(lastOf(ended.events, "tool.completed").data.status, "success");
      return asked.ms + ended.ms;
    },
    async "message to approval, page"({ show, page, timeAction, promptFor, id }) {
      await show(id);
      const composer = page.getByLabel("Message", { exact: true });
      await composer.fill(promptFor(renaming(2), { text: "It is renamed." }));
      return timeAction(() => composer.press("Enter"), APPROVAL, "renamed_2");
    },
    async "approval to answer, page"({ page, timeAction }) {
      // The dialog ignores the user for its first half second.
      await page.waitForTimeout(600);
      const allow = page.getByRole("button", { name: /^Allow once/i });
      return timeAction(() => allow.click(), "article .markdown", "It is renamed.");
    },
    async Edit({ server, timeTool, id }) {
      await server.autoApprove?.();
      return timeTool(id, renaming(3), "long.rs");
    },
    "Write of such a file": ({ timeTool, id, scale }) =>
      timeTool(id, calling("Write", { path: "new.rs", content: source(LINES * scale) }), "new.rs"),

    async "@ completion, page"({ server, show, page, timeAction }) {
      await show(await server.create());
      await page.getByLabel("Message", { exact: true }).focus();
      return timeAction(() => page.keyboard.insertText("@part_777"), '[aria-label="Suggestions"]', "part_777.rs");
    },
    "Browse files, page": ({ timePress }) => timePress("Browse files", `${PANE} .tree button`, "other.rs"),
    "open a file, page": ({ timePress }) => timePress("other.rs", `${PANE} [data-line="1"]`, "other_1("),
    async "find a file in the palette, page"({ page, timeAction }) {
      await page.keyboard.press("Control+k");
      const field = page.getByRole("combobox", { name: "Search", exact: true });
      return timeAction(() => field.fill("part_888.rs"), "dialog[open] [role=option]", "module_45");
    },
  },
});
