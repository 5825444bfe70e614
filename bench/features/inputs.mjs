// What grows with the text that comes from outside: messages, attachments, web pages and the output of commands.

import { once } from "node:events";
import http from "node:http";
import { script, shortAnswer } from "../lib/model.mjs";
import { KB, timed } from "../lib/numbers.mjs";
import { portOf } from "../lib/system.mjs";
import { scenarioOf } from "./group.mjs";
import { calling, expectText, lastOf } from "./stage.mjs";

const LINE = "Each event is stored before it is sent, so a reader never sees what a crash could take back.";
const LAST_LINE = "The very last words.";

/** @param {{role: string, content: string}[]} history */
const chatRequest = (history) => ({
  model: "codumentor",
  messages: [...history, { role: "user", content: shortAnswer.prompt }],
});

export const inputs = scenarioOf({
  input: "18 KB of text",
  texts: (scale) => ({ "notes.txt": linesOf(scale).join("\n") }),
  async prepare({ request, scale }) {
    const { revision } = await request("GET", "/permissions");
    await request("PUT", "/permissions", { revision, auto_approve: true, allow: ["Host(127.0.0.1)"], deny: [] });
    return { lines: linesOf(scale), text: linesOf(scale).join("\n") };
  },
  features: {
    async "as a message, API"({ server, text }) {
      const id = await server.create();
      return timed(() => server.ask(id, { ...shortAnswer, prompt: `${text}\n${shortAnswer.prompt}` }));
    },
    async "as an attachment, uploaded and answered, API"({ server, upload, request, eventsUntil, text }) {
      const id = await server.create();
      const { events, ms } = await eventsUntil(id, "turn.completed", async () => {
        const attachment = await upload(`/conversations/${id}/attachments`, new File([text], "notes.txt"));
        await request("POST", `/conversations/${id}/turns`, { text: shortAnswer.prompt, attachments: [attachment.id] });
      });
      expectText(JSON.stringify(lastOf(events, "turn.started").data), "notes.txt");
      return ms;
    },
    async "attach it, page"({ server, show, page, press, timeAction, text }) {
      await show(await server.create());
      await page.getByLabel("Attach", { exact: true }).click();
      const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press("Attach File")]);
      const file = { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from(text) };
      const uploaded = '[aria-label="Attachments"] li:not(:has(progress, [role=progressbar]))';
      return timeAction(() => chooser.setFiles(file), uploaded, file.name);
    },
    "open the attachment, page": ({ page, timeAction }) =>
      timeAction(() => page.locator('[aria-label="Attachments"] .name').click(), "dialog[open]", LINE),
    "piped into `run`": ({ timeCommand, text }) =>
      timeCommand(["run", shortAnswer.prompt], { input: text, expected: shortAnswer.marker }),
    "as the history of a chat, /v1"({ timeRequest, lines }) {
      const history = lines.map((content, n) => ({ role: n % 2 ? "assistant" : "user", content }));
      return timeRequest("POST /v1/chat/completions", { body: chatRequest(history), expected: shortAnswer.marker });
    },
    async "as a web page, Fetch"({ server, timeTool, lines }) {
      const site = http.createServer((_, response) => {
        response.writeHead(200, { "content-type": "text/html" }).end(`<html><body><p>${lines.join("<p>")}`);
      });
      await once(site.listen(0, "127.0.0.1"), "listening");
      const step = calling("Fetch", { url: `http://127.0.0.1:${portOf(site)}/` });
      return timeTool(await server.create(), step, LINE).finally(() => site.close());
    },
    async "as a job's log, page"({ server, takeTurn, show, timePress }) {
      const id = await server.create();
      await takeTurn(id, script(calling("Shell", { command: "cat notes.txt; sleep 60", background: true })));
      await show(id);
      return timePress("1 job", "[role=log]", LAST_LINE);
    },
    "stop the job, page": ({ timePress }) => timePress("Stop job", '[aria-label="Job 1"]', "was stopped"),
  },
});

/** @param {number} scale */
function linesOf(scale) {
  const count = (18 * KB * scale) / 100;
  return [...Array.from({ length: count - 1 }, (_, n) => `${n}. ${LINE}`), LAST_LINE];
}
