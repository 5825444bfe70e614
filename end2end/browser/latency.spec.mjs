// Keys that are pressed before the server has answered act on its answer.

import { expect, gate, named, test } from "../support/browser.mjs";
import { codePane } from "../support/code-pane.mjs";

test.use({ serverOptions: { files: { "src/store.rs": "struct Store;\n", "src/stream.rs": "struct Stream;\n" } } });

/** From now on, lists of files come only once the function that this gives is called. */
async function delayLists(page) {
  const hold = gate();
  await page.route("**/ui/files*", (route) => hold.then(() => route.continue()));
  return hold.release;
}

test("Enter after @ completes what was typed, and not what the list still shows", async ({ ui, page }) => {
  await ui.composer.pressSequentially("See @st");
  await expect(page.getByRole("option").first()).toContainText("store.rs");
  const release = await delayLists(page);
  await ui.composer.pressSequentially("ream");
  await ui.composer.press("Enter");
  release();
  await expect(ui.composer).toHaveValue("See src/stream.rs ");
});

test("Enter after an @ that names no file sends", async ({ ui, page }) => {
  const release = await delayLists(page);
  await ui.composer.pressSequentially("Ask @nobody");
  await ui.composer.press("Enter");
  release();
  await expect(ui.questions).toHaveText(["Ask @nobody"]);
});

test("completing in the middle of a word replaces all of it", async ({ ui, page }) => {
  await ui.composer.fill("@stm now");
  await ui.composer.evaluate((field) => field.setSelectionRange(3, 3));
  await page.keyboard.type("r");
  await page.keyboard.type("ea");
  await ui.composer.press("Enter");
  await expect(ui.composer).toHaveValue("src/stream.rs now");
});

test("Enter in the palette waits for the file", async ({ ui, page }) => {
  const release = await delayLists(page);
  await page.keyboard.press("Control+k");
  await named(page, "combobox", "Search").fill("stream.rs");
  await page.keyboard.press("Enter");
  release();
  await expect(codePane(ui).line(1)).toHaveText("struct Stream;");
});

test("messages that are entered while one is on its way stay apart", async ({ ui, page }) => {
  const hold = gate();
  await page.route("**/turns", (route) => hold.then(() => route.continue()));
  await ui.composer.pressSequentially("one\n\ntwo\nthree\nfour");
  hold.release();
  await expect(ui.questions).toHaveText(["one", "two", "three"]);
  await expect(ui.composer).toHaveValue("four");
});
