import { PHONE, button, expect, gate, named, refused, shell, test } from "../support/browser.mjs";
import { AUTO_APPROVE } from "../support/calls.mjs";
import { chips, codePane } from "../support/code-pane.mjs";
import { edit, numbered, play, read } from "../support/steps.mjs";

const TEXT = numbered(20);
const files = { "a.txt": TEXT, "b.txt": TEXT };
test.use({ serverOptions: { files, rules: AUTO_APPROVE } });

const card = (ui) => named(ui.page, "group", "Changes of this turn");
const listed = (scope, name) => scope.getByRole("list", { name }).getByRole("listitem");
const change = (chat) => play(chat, edit("a.txt", "line 5", "five\nmore"), shell("sed -i 's/line 5/agent/' b.txt; truncate -s 11M huge"));

async function ask(ui, action) {
  await button(card(ui), action).click();
  return named(ui.page, "dialog", `${action} this turn's changes`);
}

test("a turn ends with its changes, which open to the full diff", async ({ ui, chat }) => {
  await change(chat);
  await expect(card(ui)).toContainText(/2 files changed\s*\+3 −2/);
  await expect(listed(card(ui), "Cannot be restored")).toHaveText(["huge (too large, or unreadable)"]);
  expect((await card(ui).boundingBox()).y).toBeGreaterThan((await ui.answers.last().boundingBox()).y);
  await button(card(ui), "View diff").click();
  await ui.reload();
  await expect(codePane(ui).root.locator(".diff .added")).toHaveText(["+five", "+more", "+agent"]);
  await ui.expectAccessible();
});

test("Undo says what it will do, keeps a hand edit, and can be undone", async ({ server, ui, chat }) => {
  await change(chat);
  server.write("b.txt", TEXT.replace("line 5", "mine"));
  const dialog = await ask(ui, "Undo");
  await expect(listed(dialog, "Will be reverted")).toHaveText(["a.txt"]);
  await expect(listed(dialog, "Left as they are")).toHaveText(["b.txt"]);
  await expect(listed(dialog, "Cannot be restored")).toHaveText(["huge (too large, or unreadable)"]);
  await ui.expectAccessible();
  await button(dialog, "Cancel").click();
  await expect(button(card(ui), "Undo")).toBeFocused();
  expect(server.read("a.txt")).toContain("five");

  await button(await ask(ui, "Undo"), "Undo").dblclick();
  await expect(button(card(ui), "Redo")).toBeFocused();
  expect([server.read("a.txt"), server.read("b.txt")]).toEqual([TEXT, TEXT.replace("line 5", "mine")]);
  await ui.reload();
  await expect(card(ui)).toContainText("Partly undone");
  await expect(listed(card(ui), "Left as they are")).toHaveText(["b.txt"]);

  await button(await ask(ui, "Redo"), "Redo").click();
  await expect(card(ui)).not.toContainText(/undone/i);
  expect(server.read("a.txt")).toContain("five");
});

test("with nothing to put back, or a turn running, Undo says so and offers no button", async ({ server, ui, chat, model, problems }) => {
  problems.allow(refused(409));
  await play(chat, edit("a.txt", "line 5", "five"));
  server.write("a.txt", TEXT);
  const dialog = await ask(ui, "Undo");
  await expect(dialog).toContainText("There is nothing that can be put back.");
  await expect(button(dialog, "Undo")).toHaveCount(0);
  await ui.page.keyboard.press("Escape");

  model.script({ hold: gate() });
  await chat.send("More.");
  await expect((await ask(ui, "Undo")).getByRole("alert")).toContainText("A turn is running");
});

test.describe("without a journal", () => {
  test.use({ serverOptions: { files, rules: AUTO_APPROVE, config: { sandbox: { journal: false } } } });

  test("only the changes that are ticked are reverted, and the rest can follow", async ({ server, ui, chat }) => {
    await play(chat, shell("echo more | tee -a a.txt b.txt"));
    await expect(card(ui)).toContainText("author unknown");
    const dialog = await ask(ui, "Undo");
    await expect(button(dialog, "Undo")).toBeDisabled();
    await named(dialog, "checkbox", "a.txt").check();
    await ui.expectAccessible();
    await button(dialog, "Undo").click();
    await expect(card(ui)).toContainText("Partly undone");
    expect([server.read("a.txt"), server.read("b.txt")]).toEqual([TEXT, `${TEXT}more\n`]);

    await button(card(ui), "Undo the rest").click();
    await named(dialog, "checkbox", "b.txt").check();
    await button(dialog, "Undo").click();
    await expect(card(ui)).toContainText("Undone");
    expect(server.read("b.txt")).toBe(TEXT);
  });
});

test.describe("on a phone", () => {
  test.use(PHONE);

  test("an undo moves the citations of the file", async ({ ui, chat }) => {
    await play(chat, edit("a.txt", "line 5", "five\nmore"), read("a.txt"), "See a.txt:11.");
    await expect(chips(ui)).toHaveAttribute("data-state", "unchanged");
    await button(await ask(ui, "Undo"), "Undo").tap();
    await expect(chips(ui)).toHaveAccessibleName("a.txt:10, moved");
    await expect(button(card(ui), "Redo")).toBeInViewport({ ratio: 1 });
  });
});
