import { rmSync } from "node:fs";
import { askWith, attach } from "../support/attachments.mjs";
import { PHONE, button, expect, named, refused, test } from "../support/browser.mjs";
import { chips, codePane, comeBack } from "../support/code-pane.mjs";
import { edit, numbered, play, read } from "../support/steps.mjs";

const TEXT = numbered(300);
test.use({ serverOptions: { files: { "src/a.rs": TEXT }, rules: { allow: ["Write"] } } });

const summary = (ui) => named(ui.page, "group", "Citations");
const cite = (chat, answer = "See `src/a.rs:120-122`.") => play(chat, read("src/a.rs", 100, 50), answer);

test("citations become chips with their states, times and addresses do not, and Recheck names the doubtful", async ({ ui, model }) => {
  const text = "See a.rs:120, `src/a.rs:5` and no.rs:1, at 12:30 on localhost:3000 or db.internal:5432.";
  model.script(read("src/a.rs", 100, 50), { text, chunk: 7 });
  await ui.ask();
  const expectChips = async () => {
    await expect(chips(ui)).toHaveCount(3);
    for (const name of ["a.rs:120, unchanged", "src/a.rs:5, unread", "no.rs:1, missing"]) await expect(named(ui.answers, "link", name)).toBeVisible();
    await expect(ui.answers.getByRole("link")).toHaveCount(3);
    await expect(summary(ui)).toContainText("1 unchanged 1 unread 1 missing");
  };
  await expectChips();
  await ui.reload();
  await expectChips();
  await ui.expectAccessible();

  await button(summary(ui), "Recheck").click();
  await expect(ui.answers.last()).toHaveText("Done.");
  expect(model.last.prompt).toContain("- src/a.rs:5 (unread)\n- no.rs:1 (missing)");
  expect(model.last.prompt).not.toContain("120");
});

test("a chip has a preview under the pointer and with the focus, which Esc closes", async ({ tab, chat }) => {
  await cite(chat);
  const [ui, preview] = [await tab.show(chat), tab.page.getByRole("tooltip")];
  await expect(button(summary(ui), "Recheck")).toHaveCount(0);
  await chips(ui).hover();
  await expect(preview).toContainText("The agent saw these lines, and they are unchanged.");
  await expect(preview.locator("[data-line]")).toHaveText(["line 120", "line 121", "line 122"]);
  await expect(preview).toBeInViewport({ ratio: 1 });
  await ui.expectAccessible();
  await ui.composer.hover();
  await expect(preview).toBeHidden();

  await chips(ui).focus();
  await expect(chips(ui)).toHaveAccessibleDescription(/line 121/);
  await ui.page.keyboard.press("Escape");
  await expect(preview).toBeHidden();
});

test("a chip opens the pane at its lines, and closing that gives the focus back", async ({ tab, chat }) => {
  await cite(chat);
  const [ui, pane] = [await tab.show(chat), codePane(tab)];
  await chips(ui).press("Enter");
  await expect(pane.place).toHaveText("src/a.rs:120-122");
  await expect(pane.line(120)).toBeInViewport();
  await expect(pane.root).toBeFocused();
  await ui.page.keyboard.press("Escape");
  await expect(pane.root).toBeHidden();
  await expect(chips(ui)).toBeFocused();
});

test("a chip follows its code when the user returns, and so does a link made earlier", async ({ server, tab, chat }) => {
  await cite(chat);
  const [ui, pane] = [await tab.show(chat), codePane(tab)];
  const link = await chips(ui).evaluate((chip) => chip.href);
  server.write("src/a.rs", numbered(400, "new") + TEXT);
  await comeBack(ui);
  await expect(chips(ui)).toHaveAccessibleName("src/a.rs:520-522, moved");
  await expect(summary(ui)).toContainText("1 moved");

  await ui.goto(link);
  await expect(pane.place).toHaveText("src/a.rs:520-522");
  await expect(pane.line(520)).toHaveText("line 120");
  await expect(pane.line(520)).toBeInViewport();
});

test("an open pane follows the cited code too", async ({ server, tab, chat }) => {
  await cite(chat);
  const [ui, pane] = [await tab.show(chat), codePane(tab)];
  await chips(ui).click();
  await expect(pane.verdict).toContainText("they are unchanged");
  server.write("src/a.rs", `new\n${TEXT.replace("line 121", "mine")}`);
  await comeBack(ui);
  await expect(pane.verdict).toContainText("have changed since");
  await expect(pane.place).toHaveText("src/a.rs:121-123");
});

test("code that a later turn changed is shown as a diff", async ({ ui, chat }) => {
  await cite(chat);
  await expect(chips(ui)).toHaveAttribute("data-state", "unchanged");
  await play(chat, edit("src/a.rs", "line 121", "<b>other</b>"));
  await expect(chips(ui)).toHaveAttribute("data-state", "changed");

  await chips(ui).click();
  const rows = codePane(ui).root.locator(".diff > [data-line]:not(.hunk)");
  await expect(rows).toHaveText([" line 120", "-line 121", "+<b>other</b>", " line 122"]);
  await expect(rows.nth(2)).toHaveAttribute("data-line", "121");
  await ui.expectAccessible();
});

test("each range of a list and a link are chips, which follow a rename", async ({ server, tab, chat, problems }) => {
  // The old link asks for the old name first.
  problems.allow(refused(404));
  await cite(chat, "See (src/a.rs:120-122, 130) and [the loop](src/a.rs#L140).");
  const [ui, pane] = [await tab.show(chat), codePane(tab)];
  await expect(chips(ui)).toHaveText(["src/a.rs:120-122", "130", "the loop"]);
  const link = await chips(ui).last().evaluate((chip) => chip.href);
  rmSync(`${server.workspace}/src/a.rs`);
  server.write("lib/b.rs", `new\n${TEXT}`);
  await comeBack(ui);
  await expect(chips(ui)).toHaveText(["lib/b.rs:121-123", "131", "the loop"]);
  await ui.goto(link);
  await expect(pane.place).toHaveText("lib/b.rs:141");
  await expect(pane.verdict).toContainText("The file was src/a.rs then.");
});

test("a cited attachment opens in the pane", async ({ ui, chat, model }) => {
  model.script("See notes.txt:2.");
  await askWith(chat, await attach(chat, "notes.txt", "one\ntwo\n"));
  await chips(ui).click();
  await expect(codePane(ui).line(2)).toHaveText("two");
});

test.describe("on a phone", () => {
  test.use(PHONE);

  test("a tap opens the code over the page, and asking about it returns to the message", async ({ tab, chat }) => {
    await cite(chat);
    const [ui, pane] = [await tab.show(chat), codePane(tab)];
    await chips(ui).tap();
    await expect(pane.line(120)).toBeInViewport();
    await expect(ui.page.getByRole("tooltip")).toBeHidden();
    await ui.expectAccessible();
    await button(pane.root, "Ask about these lines").tap();
    await expect(pane.root).toBeHidden();
    await expect(ui.composer).toHaveValue("`src/a.rs:120-122` ");
  });
});
