import { NETWORK_ERROR, Tab, button, call, expect, gate, named, test } from "../support/browser.mjs";
import { write } from "../support/steps.mjs";

const PARAGRAPHS = "First paragraph.\n\nSecond paragraph.\n\nThird paragraph.";
const prompts = (model) => model.requests.map((request) => request.prompt);

/** The Enter that confirms an input method's word: as most browsers send it, then in Safari's order. */
async function confirmComposition(field) {
  await field.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await field.dispatchEvent("compositionend");
  await field.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
}

test("Enter sends, Shift+Enter adds a line, and the field grows with its text", async ({ ui, page, model }) => {
  const height = async () => (await ui.composer.boundingBox()).height;
  const oneLine = await height();
  await page.keyboard.press("Enter");
  await page.keyboard.type("one");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("two");
  expect(await height()).toBeGreaterThan(oneLine);
  await page.keyboard.press("Enter");
  await expect(ui.answers).toHaveText(["Done."]);
  expect(prompts(model)).toEqual(["one\ntwo"]);
  await expect(ui.composer).toHaveValue("");
  expect(await height()).toBe(oneLine);
});

test("the Enter of an input method submits neither a message nor a title", async ({ ui, page, model }) => {
  await ui.composer.fill("にほん");
  await confirmComposition(ui.composer);
  await ui.ask("日本語");
  expect(prompts(model)).toEqual(["日本語"]);

  await ui.entries.hover();
  await ui.button("Rename").click();
  const title = named(page, "textbox", "Title");
  await title.fill("だい");
  await confirmComposition(title);
  await title.fill("題名");
  await title.press("Enter");
  await expect(ui.heading).toHaveText("題名");
});

test("each conversation keeps its own draft, across a reload too", async ({ ui, page }) => {
  await ui.ask();
  await ui.composer.fill(PARAGRAPHS);
  await ui.button("New conversation").click();
  await expect(ui.questions).toHaveCount(0);
  await expect(ui.composer).toHaveValue("");
  await ui.composer.fill("Another draft");

  await page.goBack();
  await expect(ui.composer).toHaveValue(PARAGRAPHS);
  await ui.reload();
  await expect(ui.composer).toHaveValue(PARAGRAPHS);
});

test("what is typed before the page has come to life is kept", async ({ tab, page, chat }) => {
  const download = gate();
  await page.route("**/*.wasm", (route) => download.then(() => route.continue()));
  const showing = tab.show(chat);
  await tab.composer.fill("Typed early");
  download.release();
  await showing;
  await tab.button("Send").click();
  await expect(tab.questions).toHaveText(["Typed early"]);
});

test("a message sent offline stays in the composer", async ({ ui, context, model, problems }) => {
  problems.allow(NETWORK_ERROR);
  await ui.composer.fill(PARAGRAPHS);
  await context.setOffline(true);
  await ui.composer.press("Enter");
  await expect(ui.page.getByRole("alert")).toContainText("The server cannot be reached.");

  await context.setOffline(false);
  await ui.reload();
  await expect(ui.composer).toHaveValue(PARAGRAPHS);
  await ui.button("Send").click();
  await expect(ui.answers).toHaveText(["Done."]);
  expect(prompts(model)).toEqual([PARAGRAPHS]);
});

test("sending again after a lost response makes one turn, not two", async ({ ui, page, model, problems }) => {
  problems.allow(NETWORK_ERROR);
  await page.route("**/turns", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await ui.composer.fill("Only once");
  await ui.composer.press("Enter");
  await expect(page.getByRole("alert")).toContainText("The server cannot be reached.");
  await ui.reload();
  await expect(ui.composer).toHaveValue("Only once");
  await ui.composer.press("Enter");
  await expect(ui.composer).toHaveValue("");

  await ui.ask("The next");
  expect(prompts(model)).toEqual(["Only once", "The next"]);
});

test("a message of 20,000 lines is sent whole, and shown in part", async ({ ui, model }) => {
  const log = Array.from({ length: 20_000 }, (_, line) => `12:00:00 INFO request ${line} served`).join("\n");
  // Not pasted, since a paste this long becomes attachments.
  await ui.composer.evaluate((field, text) => void (field.value = text), log);
  await expect(ui.button("Send")).toBeInViewport();
  await ui.composer.press("Enter");
  const { prompt } = await model.request(0);
  // Compared in parts, since a failure would otherwise print all of it.
  expect([prompt.length, prompt.slice(0, 200), prompt.slice(-200)]).toEqual([log.length, log.slice(0, 200), log.slice(-200)]);
  expect(prompt === log).toBe(true);

  await expect(ui.answers).toHaveText(["Done."]);
  await expect(ui.questions).not.toContainText("request 19999");
  await button(ui.questions, "Show all").click();
  await expect(ui.questions).toContainText("request 19999");
});

test("a message over the limit is refused with the limit, and kept", async ({ ui, page, model }) => {
  // Set and sent in one go, because laying out four megabytes of text is slow and beside the point.
  await ui.composer.evaluate((field) => {
    field.hidden = true;
    field.value = "x".repeat(4_000_001);
  });
  await ui.button("Send").click();
  await expect(page.getByRole("alert")).toContainText("the limit is 4000 KB");
  expect(await page.locator("#message").evaluate((field) => field.value.length)).toBe(4_000_001);
  expect(model.requests).toEqual([]);
});

test("in Ask the agent can only read, and the choice stays with the conversation", async ({ ui, model, server }) => {
  await ui.button("Ask").click();
  await expect(ui.button("Ask")).toHaveAttribute("aria-pressed", "true");
  model.script(write("a.txt", "a"));
  await ui.ask();
  await expect(ui.tools).toHaveAttribute("data-state", "denied");
  await expect(ui.tools).toContainText("Ask mode");
  expect(server.exists("a.txt")).toBe(false);

  await ui.reload();
  await expect(ui.button("Ask")).toHaveAttribute("aria-pressed", "true");
  await ui.button("New conversation").click();
  await expect(ui.button("Work")).toHaveAttribute("aria-pressed", "true");
});

test.describe("messages sent during a turn", () => {
  test("wait in a queue that survives a reload, and can be edited or withdrawn", async ({ ui, model }) => {
    const hold = gate();
    model.script({ text: "Busy", hold });
    for (const text of ["First", "Secnod", "Never mind", "Last"]) await ui.send(text);
    await ui.reload();
    const queued = ui.queue.getByRole("listitem");
    await expect(queued).toContainText(["Secnod", "Never mind", "Last"]);

    await button(queued.nth(1), "Withdraw").click();
    await expect(queued).toHaveCount(2);
    const editor = named(ui.queue, "textbox", "Queued message");
    await button(queued.last(), "Edit").click();
    await editor.fill("Discarded");
    await editor.press("Escape");
    await button(queued.first(), "Edit").click();
    await expect(editor).toHaveValue("Secnod");
    await editor.fill("Second");
    await button(ui.queue, "Save").click();
    await expect(queued).toContainText(["Second", "Last"]);

    hold.release();
    await expect(ui.answers).toHaveText(["Busy", "Done.", "Done."]);
    await expect(ui.queue).toBeHidden();
    expect(prompts(model)).toEqual(["First", "Second", "Last"]);
  });

  test("steer the turn at its next step with Send now", async ({ ui, model, chat }) => {
    const hold = gate();
    model.script({ ...call("Glob", { pattern: "*" }), hold });
    await ui.send("Look around");
    await ui.send("Only in src");
    await button(ui.queue, "Send now").click();
    await expect(ui.queue).toContainText("Goes in at the next step");

    hold.release();
    await expect(ui.answers.last()).toHaveText("Done.");
    await expect(ui.questions.last()).toContainText("Sent during the turn");
    expect(model.last.prompt).toContain("Only in src");
    expect(chat.all("turn.started")).toHaveLength(1);
  });
});

test("a draft in one tab outlasts typing and sending in another", async ({ ui, chat, context, model }) => {
  const other = new Tab(await context.newPage());
  await other.show(chat);
  await other.composer.fill("Typed in the other tab");
  await ui.composer.fill("Typed here");
  await other.reload();
  await expect(other.composer).toHaveValue("Typed in the other tab");
  await other.page.close();
  await ui.composer.press("Enter");
  await expect(ui.composer).toHaveValue("");
  await expect.poll(() => prompts(model)).toEqual(["Typed here"]);
  await ui.reload();
  await expect(ui.composer).toHaveValue("Typed in the other tab");
});
