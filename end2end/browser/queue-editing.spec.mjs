// A queued message waits while it is edited, and the edit is never lost.

import { button, expect, named, test } from "../support/browser.mjs";
import { busy } from "../support/steps.mjs";

async function startEditing(ui, chat) {
  const turn = await busy(chat);
  await ui.send("Old words");
  await button(ui.queue, "Edit").click();
  const editor = named(ui.queue, "textbox", "Queued message");
  await editor.fill("New words");
  const held = await chat.event("turn.queued", ({ data }) => data.held);
  return { turn, editor, queuedId: held.turn_id };
}

for (const ending of ["ends", "is stopped"]) {
  test(`when the turn ${ending}, the message waits until it is saved`, async ({ ui, chat, model }) => {
    const { turn, editor, queuedId } = await startEditing(ui, chat);
    if (ending === "ends") turn.release();
    else await chat.cancel(turn.id);
    await chat.finished(turn.id);
    await ui.idle();
    await expect(editor).toHaveValue("New words");
    await editor.press("Enter");
    await chat.finished(queuedId);
    expect(model.requests.map(({ prompt }) => prompt)).toEqual(["First", "New words"]);
  });
}

test("giving up the edit lets the message go as it was", async ({ ui, chat, model }) => {
  const { turn, editor, queuedId } = await startEditing(ui, chat);
  turn.release();
  await chat.finished(turn.id);
  await editor.press("Escape");
  await chat.finished(queuedId);
  expect(model.last.prompt).toBe("Old words");
});

test("an edit of a message that is withdrawn elsewhere goes to the draft", async ({ ui, chat }) => {
  const { queuedId } = await startEditing(ui, chat);
  await chat.cancel(queuedId);
  await expect(ui.composer).toHaveValue(/New words/);
});

test("the edit outlasts a reload, leaving the conversation, and another tab's giving up", async ({ ui, chat, page }) => {
  const { editor, queuedId } = await startEditing(ui, chat);
  await ui.reload();
  await expect(editor).toHaveValue("New words");
  await named(ui.sidebar, "link", "Extensions").click();
  await page.goBack();
  await expect(editor).toHaveValue("New words");
  await chat.api.patch(`${chat.path}/turns/${queuedId}`, {});
  await expect.poll(async () => (await chat.snapshot()).queue[0].held).toBe(true);
});

test("withdrawing a message that waits for its edit starts the next", async ({ ui, chat, model }) => {
  const { turn, queuedId } = await startEditing(ui, chat);
  const next = await chat.send("Next");
  turn.release();
  await chat.finished(turn.id);
  await chat.cancel(queuedId);
  await chat.finished(next);
  expect(model.last.prompt).toBe("Next");
});
