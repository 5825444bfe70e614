// What grows with everything that a server holds: conversations, projects, users, rules and memories.

import fs from "node:fs";
import path from "node:path";
import { shortAnswer } from "../lib/model.mjs";
import { repeat } from "../lib/numbers.mjs";
import { smallRepository } from "../lib/workspaces.mjs";
import { converseMany } from "../scale/turns.mjs";
import { scenarioOf } from "./group.mjs";
import { calling } from "./stage.mjs";

/** @import { Stage } from "./stage.mjs" */

const PALETTE = '[aria-label="Search and commands"]';
const PASSWORD = "long enough";

/** @param {Stage} stage */
async function fill({ server, scale, dir, request, takeTurn, promptFor }) {
  /** @param {number} n */
  const addProject = (n) => request("POST", "/projects", { path: smallRepository(path.join(dir, `project_${n}`)) });
  const projects = await repeat(3 * scale, addProject);
  await repeat(5 * scale, (n) => request("POST", "/users", { name: `user_${n}`, password: PASSWORD, role: "member" }));
  const id = await server.create();
  const { event } = await takeTurn(id, shortAnswer.prompt);
  const origin = { conversation_id: id, turn_id: event.turn_id, at: event.at, is_preference: false };
  await repeat(50 * scale, (n) => request("POST", "/memories", { ...origin, id: n, text: `${n} ships on Fridays.` }));
  const { revision } = await request("GET", "/permissions");
  const allow = Array.from({ length: 30 * scale }, (_, n) => `Shell(program_${n}:*)`);
  await request("PUT", "/permissions", { revision, auto_approve: true, allow, deny: [] });
  // Each conversation writes a file, for the audit log, and they go round the projects, for the rows of the usage.
  let created = 0;
  async function create() {
    const project = projects[created++ % projects.length].id;
    return (await request("POST", "/conversations", { project })).id;
  }
  await converseMany({ ...server, create }, 100 * scale, (n) => [
    promptFor(calling("Write", { path: `written_${n}.txt`, content: "text\n" }), { text: `The walrus wrote ${n}.` }),
  ]);
  return { id };
}

/** @type {(name: string, selector: string, text: string) => (stage: Stage) => Promise<number>} */
const settingsTab =
  (name, selector, text) =>
  ({ press, timeAction }) =>
    timeAction(() => press(name, '[aria-label="Sections"]'), `dialog[open] ${selector}`, text);

export const store = scenarioOf({
  input: "100 conversations",
  prepare: fill,
  features: {
    "new conversation, API": ({ timeRequest }) => timeRequest("POST /ui/conversations", { body: {}, expected: "id" }),
    "usage, API": ({ timeRequest }) => timeRequest("GET /ui/usage", { expected: "scripted" }),
    "usage as CSV, API": ({ timeRequest }) => timeRequest("GET /ui/usage/export/csv", { expected: "scripted" }),
    "filter the audit log, API": ({ timeRequest }) =>
      timeRequest("GET /ui/audit?q=written_0", { expected: "written_0" }),
    "export the audit log, API": ({ timeRequest }) =>
      timeRequest("GET /ui/audit/export/jsonl", { expected: "written_0" }),
    "memories, API": ({ timeRequest }) => timeRequest("GET /ui/memories", { expected: "Fridays" }),
    "projects, API": ({ timeRequest }) => timeRequest("GET /ui/projects", { expected: "project_0" }),
    "users, API": ({ timeRequest }) => timeRequest("GET /ui/users", { expected: "user_0" }),
    "add a user, API": ({ timeRequest }) =>
      timeRequest("POST /ui/users", { body: { name: "ada", password: PASSWORD, role: "member" }, expected: "ada" }),
    "try a command on the rules, API": ({ timeRequest }) =>
      timeRequest("POST /ui/permissions/try", {
        body: { tool: "Shell", arguments: { command: "program_0 --all" } },
        expected: "program_0",
      }),

    async "open the palette, page"({ show, page, timeAction, id }) {
      await show(id);
      return timeAction(() => page.keyboard.press("Control+k"), `${PALETTE} [role=option]`);
    },
    "search conversations, page": ({ page, timeAction }) =>
      timeAction(() => page.keyboard.insertText("walrus"), `${PALETTE} [role=option]`, "walrus wrote"),
    "go to a hit, page": ({ page, timeAction }) =>
      timeAction(() => page.locator(PALETTE).getByText("walrus").first().click(), "article .markdown", "walrus"),
    "Settings → Tool Approvals, page": ({ timePress }) => timePress("Settings", "dialog[open] section", "program_0"),
    "Settings → Models, page": settingsTab("Models", '[aria-label="Models"] li', "scripted"),
    "Settings → Memory, page": settingsTab("Memory", '[aria-label="Memories"] li', "Fridays"),
    "Settings → Projects, page": settingsTab("Projects", '[aria-label="Projects"]', "project_0"),
    "Settings → Users, page": settingsTab("Users", '[aria-label="Users"] li', "user_0"),
    "Settings → Usage, page": settingsTab("Usage", '[aria-label="Usage"] tfoot', "In all"),
    "Settings → Audit, page": settingsTab("Audit", '[aria-label="Audit log"] li', "written_"),

    "`run`": ({ timeCommand }) => timeCommand(["run", shortAnswer.prompt], { expected: shortAnswer.marker }),
    "`doctor`": ({ timeCommand }) => timeCommand(["doctor"], { expected: "scripted" }),
    "`user list`": ({ timeCommand }) => timeCommand(["user", "list"], { expected: "user_0" }),
    "`user token`": ({ timeCommand }) => timeCommand(["user", "token", "user_0"]),
    "`project list`": ({ timeCommand }) => timeCommand(["project", "list"], { expected: "project_0" }),
    "`project add`": ({ timeCommand, dir }) =>
      timeCommand(["project", "add", smallRepository(path.join(dir, "added"))]),
    async "`backup`"({ timeCommand, dir }) {
      const file = path.join(dir, "backup.db");
      const ms = await timeCommand(["backup", file]);
      if (!fs.readFileSync(file).includes("walrus")) throw new Error("The backup lacks the conversations.");
      return ms;
    },
  },
});
