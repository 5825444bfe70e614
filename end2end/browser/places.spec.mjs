// Search hits, Back and errors lead to the very words.

import { button, expect, named, refused, test } from "../support/browser.mjs";
import { runCall, upTo } from "../support/calls.mjs";
import { codePane } from "../support/code-pane.mjs";
import { shell } from "../support/model.mjs";
import { busy, exchange } from "../support/steps.mjs";

const FILLER = "A line.\n\n".repeat(80);

async function find(ui, words) {
  await ui.page.keyboard.press("Control+k");
  await named(ui.page, "combobox", "Search").fill(words);
  await ui.page.getByRole("option").filter({ hasText: words }).click();
}

test("a hit marks its word in the middle of a long answer, each time it is chosen", async ({ tab, chat, api }) => {
  await exchange(chat, "Where?", `${FILLER}The **heron** is here.\n\n${FILLER}`);
  for (const number of upTo(30)) await exchange(chat, `Question ${number}`, "No.");
  const ui = await tab.show(await api.chat());
  const mark = ui.transcript.locator("mark");
  await find(ui, "heron");
  await expect(mark).toHaveText("heron");
  await expect(mark).toBeInViewport();
  await expect(named(ui.page, "article", "Answer").filter({ has: ui.page.locator("mark") })).toBeFocused();
  await ui.transcript.evaluate((view) => view.scrollBy(0, 1500));
  await expect(mark).not.toBeInViewport();
  await find(ui, "heron");
  await expect(mark).toBeInViewport();
});

test("a hit in the part of a long message that is left out shows it", async ({ tab, chat }) => {
  await chat.ask(`${"Some words. ".repeat(1500)}heron`);
  await find(await tab.show(chat), "heron");
  await expect(tab.transcript.locator("mark")).toBeInViewport();
});

test("titles are searched, and the cap on hits is said", async ({ tab, chat, api, page }) => {
  await api.chat({ title: "Über Reiher" });
  for (const number of upTo(31)) await exchange(chat, `Heron ${number}`, "No.");
  const ui = await tab.show(chat);
  await find(ui, "über");
  await expect(ui.heading).toHaveText("Über Reiher");
  await page.keyboard.press("Control+k");
  await named(page, "combobox", "Search").fill("heron");
  await expect(page.getByRole("dialog").getByRole("status")).toContainText("Add a word to find older ones.");
});

test("Back from another conversation returns to the line that was read", async ({ tab, chat, api, page }) => {
  await api.chat({ title: "Other" });
  await exchange(chat, "First", `${FILLER}The place.\n\n${FILLER}`);
  await exchange(chat, "Second", FILLER);
  const ui = await tab.show(chat);
  const place = ui.transcript.getByText("The place.");
  await place.scrollIntoViewIfNeeded();
  await ui.painted();
  const { y } = await place.boundingBox();
  await named(ui.sidebar, "link", "Other").click({ delay: 100 });
  await expect(ui.heading).toHaveText("Other");
  await page.goBack();
  await expect.poll(async () => Math.abs((await place.boundingBox()).y - y)).toBeLessThan(3);
});

test("queuing a message leaves the view where it is", async ({ tab, chat }) => {
  await exchange(chat, "Earlier", FILLER);
  await busy(chat);
  const ui = await tab.show(chat);
  await ui.questions.first().scrollIntoViewIfNeeded();
  await ui.send("Later");
  await expect(ui.queue).toContainText("Later");
  await ui.painted();
  await expect(ui.questions.first()).toBeInViewport();
});

test("the first stop of the keyboard skips the sidebar", async ({ ui }) => {
  await ui.button("Skip to the page").focus();
  await expect(ui.button("Skip to the page")).toBeInViewport();
  await ui.page.keyboard.press("Enter");
  await expect(ui.composer).toBeFocused();
});

test("a mistyped address gives a page with a way back", async ({ ui, page, server, problems }) => {
  problems.allow(refused(404));
  await page.goto(`${server.url}/conversation/1`);
  await expect(page.getByRole("heading")).toHaveText("There is no page at this address");
  await ui.expectAccessible();
  await named(page, "link", "Go to your conversations").click();
  await expect(ui.composer).toBeVisible();
});

test("Enter submits a form, whose error is in view and in its words", async ({ ui, page, problems }) => {
  problems.allow(refused(400));
  await page.setViewportSize({ width: 1000, height: 420 });
  const settings = await ui.openSettings("Models");
  await settings.getByRole("button", { name: /^Add/ }).click();
  await settings.getByRole("button", { name: /^Any URL / }).click();
  await settings.getByLabel("Model name", { exact: true }).fill("small");
  await settings.getByLabel("Address", { exact: true }).fill("no address");
  await page.keyboard.press("Enter");
  await expect(settings.getByRole("alert")).toContainText("The address must look like");
  await expect(settings.getByRole("alert")).toBeInViewport();

  await button(settings, "Users").click();
  await settings.getByLabel("Name", { exact: true }).fill("ada");
  await settings.getByLabel("Password", { exact: true }).fill("long enough");
  await page.keyboard.press("Enter");
  await expect(named(settings, "combobox", "Role of ada")).toBeVisible();
});

test.describe("the card of changes", () => {
  test.use({ serverOptions: { git: true, files: { "a.txt": "one\n" }, rules: { auto_approve: true } } });

  test("opens a file's diff by its name, and tells of line ends", async ({ ui, chat }) => {
    await runCall(chat, shell("seq 300 > 1.txt; printf 'one\\r\\n' > a.txt"));
    await button(ui.transcript, "a.txt").click();
    await expect(codePane(ui).root.getByText("Only its line ends or its encoding changed")).toBeInViewport();
  });

  test("says that a switch of branch is among the changes", async ({ ui, chat, server }) => {
    server.git("branch", "older");
    server.write("a.txt", "two\n");
    server.git("commit", "--all", "--message=Second");
    await runCall(chat, shell("git switch older"));
    await expect(ui.transcript).toContainText("The switch from main to older");
  });
});
