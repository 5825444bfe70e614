// What grows with the number of files that a turn changes: its diff, Undo, review and landing.

import fs from "node:fs";
import path from "node:path";
import { script } from "../lib/model.mjs";
import { scenarioOf } from "./group.mjs";
import { between, calling, expectText, lastOf, source } from "./stage.mjs";

/** @import { Stage } from "./stage.mjs" */

const FILES = 10;
const CARD = '[aria-label="Changes of this turn"]';
const ADDED_LINE = '[aria-label="Code"] .diff .added';

/** @type {(from: string, to: string) => string} */
const replacing = (from, to) => script(calling("Shell", { command: `sed -i 's/${from}/${to}/' file_*.rs` }));

/**
 * Passes on the time of a feature, once the project's files have the text that it should have left.
 * @param {Stage} stage
 * @param {string} text
 * @param {Promise<number>} measuring
 */
async function leaving({ workspace }, text, measuring) {
  const ms = await measuring;
  expectText(fs.readFileSync(path.join(workspace, "file_0.rs"), "utf8"), text);
  return ms;
}

/** @type {(stage: Stage, action: string, opposite: string) => Promise<number>} */
const confirm = ({ press, timeAction }, action, opposite) =>
  timeAction(() => press(action, "dialog[open]"), `body:not(:has(dialog[open])) ${CARD} button`, opposite);

export const changes = scenarioOf({
  input: "10 changed files",
  texts: (scale) =>
    Object.fromEntries(Array.from({ length: FILES * scale }, (_, n) => [`file_${n}.rs`, source(200, `file_${n}`)])),
  async prepare({ server, request, takeTurn }) {
    await server.autoApprove?.();
    await request("PATCH", "/projects/workspace", { checks: { test: "grep -q landed file_0.rs" } });
    const id = await server.create();
    const { events, event } = await takeTurn(id, replacing("u32", "u64"));
    const branch = await request("POST", "/conversations", { checkout: "branch" });
    return {
      id,
      changeEvents: events,
      turnRoute: `/ui/conversations/${id}/turns/${event.turn_id}`,
      branchId: String(branch.id),
      branchRoute: `/ui/conversations/${branch.id}`,
    };
  },
  features: {
    async "the command, until its turn's card"({ changeEvents }) {
      expectText(JSON.stringify(lastOf(changeEvents, "turn.changes").data), "file_0.rs");
      return between(changeEvents, "tool.started", "turn.changes");
    },
    "a turn's diff, API": ({ timeRequest, turnRoute }) => timeRequest(`GET ${turnRoute}/changes`, { expected: "u64" }),
    "Undo, API": (stage) => leaving(stage, "u32", stage.timeRequest(`POST ${stage.turnRoute}/undo`, { body: {} })),
    "Redo, API": (stage) => leaving(stage, "u64", stage.timeRequest(`POST ${stage.turnRoute}/redo`, { body: {} })),
    async "a turn's diff, page"({ show, timePress, id }) {
      await show(id);
      return timePress("View diff", ADDED_LINE, "u64");
    },
    "Undo's plan, page": ({ press, timeAction }) =>
      timeAction(() => press("Undo", CARD), "dialog[open] li", "file_0.rs"),
    "Undo, page": (stage) => leaving(stage, "u32", confirm(stage, "Undo", "Redo")),

    async "review of a branch, page"({ takeTurn, show, timePress, branchId }) {
      await takeTurn(branchId, replacing("last", "landed"));
      await show(branchId);
      return timePress("Review", ADDED_LINE, "landed");
    },
    "comment on a line, API": ({ timeRequest, branchRoute }) =>
      timeRequest(`POST ${branchRoute}/review/comments`, { body: { path: "file_1.rs", line: 2, text: "Why?" } }),
    async "revert a file, API"({ request, timeRequest, branchId, branchRoute }) {
      const { base } = await request("GET", `/conversations/${branchId}/review`);
      const { digest } = await request("GET", `/conversations/${branchId}/review/diff?path=file_2.rs&base=${base}`);
      const body = { path: "file_2.rs", base, digest };
      return timeRequest(`POST ${branchRoute}/review/revert`, { body, expected: "file_2.rs" });
    },
    "run checks, page": ({ timePress }) => timePress("Run checks", '[aria-label="Checks"]', "Passed"),
    "land, page": (stage) => leaving(stage, "landed", stage.timePress("Land", "aside", "Nothing is left to land")),
    async "land, API"(stage) {
      await stage.takeTurn(stage.branchId, replacing("log", "journal"));
      return leaving(stage, "journal", stage.timeRequest(`POST ${stage.branchRoute}/land`, { body: {} }));
    },
  },
});
