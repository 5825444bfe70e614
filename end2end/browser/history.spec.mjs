import { readFileSync } from "node:fs";
import { TITLE, button, expect, gate, named, test } from "../support/browser.mjs";
import { exchange, search } from "../support/steps.mjs";

async function twoTurns(chat) {
  await chat.api.patch(chat.path, { title: "Counting" });
  await exchange(chat, "One?", "Uno.");
  await exchange(chat, "Two?", "Dos.");
}

async function press(question, name) {
  await question.hover();
  await button(question, name).click();
}

test("editing a message sends it in a fork, and Back leads to the original", async ({ tab, chat, model }) => {
  await twoTurns(chat);
  const [ui, editor] = [await tab.show(chat), named(tab.page, "textbox", "Edited message")];
  await press(ui.questions.last(), "Edit in a fork");
  await expect(editor).toHaveValue("Two?");
  await ui.expectAccessible();
  await editor.press("Escape");
  await expect(button(ui.questions.last(), "Edit in a fork")).toBeFocused();

  model.script("Deux.");
  await ui.page.keyboard.press("Enter");
  await editor.fill("In French?");
  await editor.press("Enter");
  await expect(ui.answers).toHaveText(["Uno.", "Deux."]);
  await expect(ui.heading).toHaveText("Counting (fork)");
  await expect(ui.entry("Counting (fork)")).toBeVisible();
  await ui.page.goBack();
  await expect(ui.answers).toHaveText(["Uno.", "Dos."]);
});

test("a fork ends with its turn, and a double click makes one", async ({ api, tab, chat }) => {
  await twoTurns(chat);
  const ui = await tab.show(chat);
  await ui.questions.first().hover();
  await button(ui.questions.first(), "Fork after this turn").dblclick();
  await expect(ui.heading).toHaveText("Counting (fork)");
  await ui.ask("Three?");
  await expect(ui.answers).toHaveText(["Uno.", "Done."]);
  expect((await api.get("/ui/conversations")).conversations).toHaveLength(2);
});

test("a conversation is downloaded as Markdown and as JSON", async ({ tab, chat }) => {
  await twoTurns(chat);
  const ui = await tab.show(chat);
  for (const [format, name] of Object.entries({ Markdown: "counting.md", JSON: "counting.json" })) {
    await ui.page.getByLabel("More", { exact: true }).click();
    if (format === "JSON") await ui.expectAccessible();
    const [download] = await Promise.all([ui.page.waitForEvent("download"), named(ui.page, "link", `Export as ${format}`).click()]);
    expect(download.suggestedFilename()).toBe(name);
    expect(readFileSync(await download.path(), "utf8")).toContain("Dos.");
  }
});

test("the Deleted view restores, and deletes for good only when asked twice", async ({ api, tab, chat }) => {
  await twoTurns(chat);
  const ui = await tab.show(await api.chat());
  const rows = named(ui.page, "list", "Deleted conversations").getByRole("listitem");
  await named(ui.sidebar, "link", "Deleted").click();
  await expect(ui.page.getByText("Nothing has been deleted.")).toBeVisible();
  await press(ui.entry("Counting"), "Delete");
  await button(rows, "Restore").click();
  await expect(ui.entry("Counting")).toBeVisible();
  await expect(rows).toHaveCount(0);

  await press(ui.entry("Counting"), "Delete");
  await expect(rows).toHaveCount(1);
  await ui.reload();
  await button(rows, "Delete for good").dblclick();
  await expect(rows.getByRole("alert")).toContainText("cannot be undone");
  await ui.expectAccessible();
  await button(rows, "Delete for good").click();
  await expect(rows).toHaveCount(0);
  expect((await api.request("POST", `${chat.path}/restore`, {})).status).toBe(404);
  expect(await search(api, "uno")).toEqual([]);
});

test("deleting for good also forgets the unsent draft", async ({ api, tab, chat }) => {
  await twoTurns(chat);
  await api.chat();
  const ui = await tab.show(chat);
  const stored = () => ui.page.evaluate(() => JSON.stringify({ ...localStorage, ...sessionStorage }));
  await ui.composer.fill("unsent words");
  expect(await stored()).toContain("unsent words");
  await press(ui.entry("Counting"), "Delete");
  await named(ui.sidebar, "link", "Deleted").click();
  await ui.button("Delete for good").click();
  await ui.button("Delete for good").click();
  await expect(ui.toast).toContainText("Deleted for good.");
  expect(await stored()).not.toContain("unsent words");
});

test("a list that arrives late does not make a finished turn look as if it ran", async ({ ui, model, page }) => {
  const [reply, list] = [gate(), gate()];
  const fetched = gate();
  await page.route("**/ui/conversations?*", async (route) => {
    const response = await route.fetch();
    fetched.release();
    await list;
    await route.fulfill({ response });
  });
  model.script({ text: "Soon.", hold: reply });
  await ui.send("First words");
  await fetched;
  reply.release();
  await expect(ui.heading).toHaveText(TITLE);
  const arrived = page.waitForEvent("requestfinished");
  list.release();
  await arrived;
  await ui.painted();
  expect(await ui.entries.innerText()).toBe(TITLE);
  expect(await ui.entries.getByRole("img", { name: "Running" }).count()).toBe(0);
});
