// What grows with the length of one conversation.

import fs from "node:fs";
import { longAnswer, shortAnswer } from "../lib/model.mjs";
import { converse } from "../scale/turns.mjs";
import { scenarioOf } from "./group.mjs";
import { expectText, lastOf } from "./stage.mjs";

const ANSWER = longAnswer({ kb: 2, chunk: 400 });
const ENTRY = 'nav[aria-label="Conversations"] .entry';
const DELETED = '[aria-label="Deleted conversations"] li';

export const conversation = scenarioOf({
  input: "30 turns",
  async prepare({ server, scale, request }) {
    const { id, events } = await converse(server, Array(30 * scale).fill(ANSWER.prompt));
    const route = `/ui/conversations/${id}`;
    await request("PATCH", `/conversations/${id}`, { title: "Long" });
    return { id, route, turnRoute: `${route}/turns/${lastOf(events, "turn.completed").turn_id}` };
  },
  features: {
    "snapshot, API": ({ timeRequest, route }) => timeRequest(`GET ${route}/snapshot`, { expected: ANSWER.marker }),
    "usage by turn, API": ({ timeRequest, route }) => timeRequest(`GET ${route}/usage`, { expected: "input_tokens" }),
    "export as Markdown, API": ({ timeRequest, route }) =>
      timeRequest(`GET ${route}/export?format=markdown`, { expected: ANSWER.marker }),
    "export as JSON, API": ({ timeRequest, route }) =>
      timeRequest(`GET ${route}/export?format=json`, { expected: ANSWER.marker }),
    "fork, API": ({ timeRequest, turnRoute }) =>
      timeRequest(`POST ${turnRoute}/fork`, { body: {}, expected: "Long (fork)" }),
    "rename, API": ({ timeRequest, route }) => timeRequest(`PATCH ${route}`, { body: { title: "Renamed" } }),
    "share, API": ({ timeRequest, route }) => timeRequest(`PUT ${route}/sharing`, { body: { shared: true } }),
    "delete, API": ({ timeRequest, route }) => timeRequest(`DELETE ${route}`),
    "restore, API": ({ timeRequest, route }) => timeRequest(`POST ${route}/restore`, { body: {} }),

    async "open from the sidebar, page"({ server, show, page, timeAction }) {
      await show(await server.create());
      const entry = page.locator(ENTRY).getByText("Renamed", { exact: true });
      return timeAction(() => entry.click(), "article .markdown", ANSWER.marker);
    },
    async "export as Markdown, page"({ page }) {
      await page.getByLabel("More", { exact: true }).click();
      const link = page.getByText("Export as Markdown");
      const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
      const file = await download.path();
      const ms = Date.now() - (await page.evaluate(() => window.bench.actedAt));
      expectText(fs.readFileSync(file, "utf8"), ANSWER.marker);
      return ms;
    },
    async "a short turn, page"({ page, timeAction }) {
      const composer = page.getByLabel("Message", { exact: true });
      await composer.fill(shortAnswer.prompt);
      return timeAction(() => composer.press("Enter"), "article .markdown", shortAnswer.marker);
    },
    async "fork, page"({ page, timePress }) {
      await page.locator('article[aria-label="You"]').last().hover();
      return timePress("Fork after this turn", "main:has(article .markdown) h1", "Renamed (fork)");
    },
    async "rename, page"({ page, press, timeAction }) {
      await page.locator(`${ENTRY}.open`).hover();
      await press("Rename", `${ENTRY}.open`);
      await page.getByLabel("Title", { exact: true }).fill("Spare");
      return timeAction(() => page.keyboard.press("Enter"), "main h1", "Spare");
    },
    async "delete, page"({ page, press, timeAction }) {
      await page.locator(`${ENTRY}.open`).hover();
      return timeAction(() => press("Delete", `${ENTRY}.open`), ".toast", "Conversation deleted.");
    },
    "list the deleted, page": ({ page, timeAction }) =>
      timeAction(() => page.getByRole("link", { name: "Deleted", exact: true }).click(), DELETED, "Spare"),
    "restore, page": ({ press, timeAction }) => timeAction(() => press("Restore", DELETED), ENTRY, "Spare"),

    "`run --conversation`": ({ timeCommand, id }) =>
      timeCommand(["run", "--conversation", id, shortAnswer.prompt], { expected: shortAnswer.marker }),
    "/compact, API": ({ server, eventsUntil, id }) =>
      eventsUntil(id, "context.compacted", () => server.send(id, "/compact")).then(({ ms }) => ms),
    async "delete for good, API"({ request, timeRequest, id, route }) {
      await request("DELETE", `/conversations/${id}`);
      return timeRequest(`POST ${route}/erase`, { body: {} });
    },
  },
});
