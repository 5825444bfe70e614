// The side pane's tabs, jobs and previews, folded turns, and the level of approval.

import { readFileSync } from "node:fs";
import { PHONE, test as base, button, expect, named } from "../support/browser.mjs";
import { runCalls } from "../support/calls.mjs";
import { codePane } from "../support/code-pane.mjs";
import { output, start } from "../support/jobs.mjs";
import { shell } from "../support/model.mjs";
import { nginxFixture } from "../support/nginx.mjs";
import { edit, numbered, play, read, write } from "../support/steps.mjs";

const test = base.extend(nginxFixture);

/** Serves a page that says what it could reach, and shows each message of its WebSocket. */
const APP = `
import { createHash } from "node:crypto";
import { watch, readFileSync } from "node:fs";
import { createServer } from "node:http";
const page = \`<!doctype html><link rel=icon href=data:,><h1>Waiting</h1><p></p><script>
  new WebSocket("ws://" + location.host).onmessage = ({ data }) => (document.querySelector("h1").textContent = data);
  fetch("\${process.argv[2]}/health", { mode: "no-cors" }).then(() => "reached", () => "refused")
    .then((word) => (document.querySelector("p").textContent = word));
</script>\`;
createServer((_, response) => response.setHeader("content-type", "text/html").end(page))
  .on("upgrade", (request, socket) => {
    const key = createHash("sha1").update(request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
    socket.on("error", () => {});
    socket.write("HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\nSec-WebSocket-Accept: " + key.digest("base64") + "\\r\\n\\r\\n");
    const send = (text = readFileSync("title.txt")) => socket.write(Buffer.concat([Buffer.from([0x81, text.length]), text]));
    send();
    watch(".", () => send());
  })
  .listen(3000, "localhost", () => console.log("up"));`;

const files = { "app.mjs": APP, "title.txt": "First", "a.rs": `${numbered(60, "//")}let total = price + tax;\n` };
test.use({ serverOptions: { files, rules: { allow: ["Shell(node:*)", "Shell(echo:*)", "Shell(sleep:*)", "Write"] } } });

const paneTab = (ui, name) => button(named(ui.page, "group", "What the pane shows"), name);

test("a preview follows edits over its WebSocket, in the pane and in a window, and cannot reach the server", async ({
  ui,
  page,
  chat,
  server,
  problems,
}) => {
  problems.allow(/Content Security Policy/);
  await ui.button("Browse files").click();
  await paneTab(ui, "Preview").click();
  await expect(codePane(ui).root).toContainText("Nothing is being served");
  await start(chat, `node app.mjs ${server.url}`);
  const frame = page.frameLocator("iframe");
  await expect(frame.getByRole("heading")).toHaveText("First");
  await expect(frame.locator("p")).toHaveText("refused");
  const opening = page.context().waitForEvent("page");
  await named(page, "link", "Open in a window").click();
  const window = await opening;
  await expect(window.getByRole("heading")).toHaveText("First");
  await play(chat, edit("title.txt", "First", "Second"));
  for (const view of [frame, window]) await expect(view.getByRole("heading")).toHaveText("Second");
  await frame.locator("p").evaluate((paragraph) => (paragraph.textContent = "Typed"));
  await paneTab(ui, "Jobs").click();
  await expect(page.locator("iframe")).toBeHidden();
  await paneTab(ui, "Preview").click();
  await expect(frame.locator("p")).toHaveText("Typed");
});

test("behind nginx, the documented block brings a preview and its WebSocket", async ({ tab, page, chat, server, nginx, problems }) => {
  problems.allow(/Content Security Policy/);
  const [, block] = /```nginx\n(.*?)```/s.exec(readFileSync(new URL("../../docs/jobs.md", import.meta.url), "utf8"));
  const beside = (port) =>
    block.replace("443 ssl", `127.0.0.1:${port}`).replace("example.org", "localhost").replace("2638", server.port);
  const proxy = await nginx({ "/team": server }, { beside });
  server.configure({ preview: { url: `http://*.preview.localhost:${proxy.port}` } });
  await server.restart();
  await start(chat, `node app.mjs ${server.url}`);
  await tab.signIn(server, `/c/${chat.id}?preview=`, `${proxy.url}/team`);
  await expect(page.frameLocator("iframe").getByRole("heading")).toHaveText("First");
});

for (const [device, options] of Object.entries({ desktop: {}, phone: PHONE })) {
  test.describe(`on a ${device}`, () => {
    test.use(options);

    test("a job's log is live, and it can be stopped", async ({ ui, chat, server }) => {
      await start(chat, `node -e 'console.log("<b>up</b>"); fs.watch(".", () => console.log("again"))'`);
      await expect.poll(() => output(chat)).toContain("up");
      await ui.button("1 job").click();
      const job = named(ui.page, "region", "Job 1");
      await expect(job.getByRole("log")).toHaveText("<b>up</b>");
      server.write("b.txt", "");
      await expect(job.getByRole("log")).toContainText("again");
      await ui.expectAccessible();
      await button(job, "Stop job").click();
      await expect(job).toContainText("Job 1 was stopped by the user");
      await expect(ui.button("1 job")).toBeHidden();
    });
  });
}

test("the dialog offers the level, and the composer shows it", async ({ ui, model }) => {
  const level = ui.page.getByTitle("Options");
  await expect(level).toHaveText("Options");
  model.script(shell("touch one"), shell("touch two"), "Made.");
  await ui.send();
  await expect(ui.approval).toBeVisible();
  await ui.expectAccessible();
  await button(ui.approval, "Stop asking for sandboxed work").click();
  await expect(ui.answers).toHaveText(["Made."]);
  await expect(level).toHaveText("Options Sandboxed");
  await level.click();
  await ui.page.getByLabel("Sandboxed work runs unasked").uncheck();
  await expect(level).toHaveText("Options");
});

test("a finished turn folds its work, less what failed", async ({ ui, chat }) => {
  const steps = [read("a.rs"), read("absent.txt"), { ...write("b.txt"), text: "Now the test." }, shell("node --version test")];
  await runCalls(chat, ...steps);
  const work = ui.transcript.getByRole("button", { name: /^4 steps/ });
  await expect(work).toHaveText("4 steps, 1 file, tests pass");
  await expect(ui.tools).toContainText(["absent.txt"]);
  await expect(ui.answers).toHaveText(["Done."]);
  await work.press("Enter");
  await expect(ui.tools).toHaveCount(4);
  await expect(work).toBeFocused();
});

test("a diff has colours and changed words, two layouts, and context that opens", async ({ ui, chat }) => {
  await play(chat, edit("a.rs", "price + tax", "price + duty"));
  await ui.button("Browse files").click();
  await paneTab(ui, "Changes").click();
  const diff = codePane(ui).root.locator(".diff");
  await expect(diff.locator("mark")).toHaveText(["tax", "duty"]);
  await expect(diff.locator(".added .hk")).toHaveText("let");
  await button(diff, "57 unchanged lines").click();
  await expect(button(diff, "37 unchanged lines")).toBeVisible();
  await ui.button("Split").click();
  const [left, right] = await Promise.all([".removed", ".added"].map((side) => diff.locator(side).boundingBox()));
  expect([left.y, left.x < right.x]).toEqual([right.y, true]);
  await ui.expectAccessible();
});
