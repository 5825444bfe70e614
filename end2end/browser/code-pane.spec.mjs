import { button, expect, named, refused, test } from "../support/browser.mjs";
import { codePane } from "../support/code-pane.mjs";
import { edit, numbered, play } from "../support/steps.mjs";

const files = {
  "README.md": numbered(30),
  "src/main.rs": "fn main() {\n    // <b>\n}\n",
  "src/server/event_store.rs": "struct Store;\n",
  "docs/my notes & 说明.md": "notes\n",
  "vault.txt": "hidden\n",
};
test.use({ serverOptions: { files, rules: { allow: ["Write"], deny: ["Read(vault.txt)"] } } });

async function open(tab, chat, query) {
  await tab.signIn(chat.api.server, `/c/${chat.id}?${query}`);
  return codePane(tab);
}

test("the tree opens a file, highlighted and numbered, at an address of its own", async ({ ui }) => {
  const pane = codePane(ui);
  await ui.button("Browse files").click();
  await button(pane.root, "src").click();
  await expect(pane.root.locator(".tree button")).toHaveText(["docs", "src", "server", "main.rs", "README.md"]);
  await ui.expectAccessible();
  await button(pane.root, "main.rs").click();
  await expect(pane.line(2)).toHaveText("// <b>");
  const colour = (word) => pane.lines.getByText(word, { exact: true }).evaluate((span) => getComputedStyle(span).color);
  expect(await colour("fn")).not.toBe(await colour("main"));
  expect(await pane.line(2).evaluate((line) => getComputedStyle(line, "::before").content)).toContain("2");
  await ui.expectAccessible();

  await ui.reload();
  await expect(pane.title).toHaveText("src/main.rs");
  await ui.page.goBack();
  await expect(pane.title).toHaveText("Files");
  await ui.page.goBack();
  await expect(pane.root).toBeHidden();
});

test("a few letters open a file, whatever its name holds", async ({ ui }) => {
  const pane = codePane(ui);
  await ui.button("Browse files").click();
  await expect(named(pane.root, "combobox", "Open a file")).toBeFocused();
  await ui.page.keyboard.insertText("vault");
  await expect(pane.root).toContainText("No file fits.");
  await named(pane.root, "combobox", "Open a file").fill("mynot");
  await expect(pane.root.getByRole("option")).toHaveCount(1);
  await ui.expectAccessible();
  await ui.page.keyboard.press("Enter");
  await expect(pane.line(1)).toHaveText("notes");
  await ui.reload();
  await expect(pane.title).toHaveText("docs/my notes & 说明.md");
});

test("a file of 50,000 lines opens at its line, and only what is near the view is drawn", async ({ server, tab, chat }) => {
  server.write("big.txt", numbered(50_000));
  const pane = await open(tab, chat, "file=big.txt&lines=40000-40002");
  await expect(pane.line(40_000)).toBeInViewport();
  const [line, mark] = [await pane.line(40_000).boundingBox(), await pane.lines.locator(".chosen").boundingBox()];
  expect(Math.abs(mark.y - line.y)).toBeLessThan(4);
  expect(mark.height).toBe(60);
  await pane.lines.press("End");
  await expect(pane.line(50_000)).toBeInViewport();
  expect(await pane.lines.locator("[data-line]").count()).toBeLessThanOrEqual(400);
});

test("lines are chosen by click, drag or keys, and asked about", async ({ tab, chat }) => {
  const pane = await open(tab, chat, "file=README.md");
  await pane.line(7).click();
  await pane.line(4).click({ modifiers: ["Shift"] });
  await expect(pane.place).toHaveText("README.md:4-7");

  const [from, to] = [await pane.line(10).boundingBox(), await pane.line(12).boundingBox()];
  await tab.page.mouse.move(from.x + 80, from.y + 8);
  await tab.page.mouse.down();
  await tab.page.mouse.move(to.x + 100, to.y + 8, { steps: 3 });
  await tab.page.mouse.up();
  await expect(pane.place).toHaveText("README.md:10-12");
  for (const key of ["ArrowDown", "Shift+ArrowDown"]) await pane.lines.press(key);
  await expect(pane.place).toHaveText("README.md:13-14");

  await tab.composer.fill("Explain");
  await button(pane.root, "Ask about these lines").click();
  await expect(tab.composer).toHaveValue("Explain `README.md:13-14` ");
  await expect(tab.composer).toBeFocused();
});

test("the link to the code names the lines that are chosen", async ({ tab, chat }) => {
  const pane = await open(tab, chat, "file=README.md&lines=2-3");
  await pane.line(9).click();
  await button(pane.root, "Copy link to this code").click();
  await expect(tab.toast).toContainText("Link copied.");
  await tab.goto(await tab.clipboard());
  await expect(pane.place).toHaveText("README.md:9");
});

test("an open file shows what a turn has changed in it", async ({ tab, chat }) => {
  const pane = await open(tab, chat, "file=README.md");
  await expect(pane.line(5)).toHaveText("line 5");
  await play(chat, edit("README.md", "line 5", "five"));
  await expect(pane.line(5)).toHaveText("five");
});

test("a denied file and a missing one say why they are not shown", async ({ tab, chat, problems }) => {
  problems.allow(refused(403), refused(404));
  const pane = await open(tab, chat, "file=vault.txt");
  await expect(pane.root.getByRole("alert")).toContainText("Read(vault.txt)");
  await expect(pane.root).not.toContainText("hidden");
  await open(tab, chat, "file=gone.rs&lines=3-1");
  await expect(pane.root.getByRole("alert")).toContainText("gone.rs does not exist");
});

test("@ completes files and folders in the middle of a message, and sends nothing", async ({ ui }) => {
  const options = named(ui.page, "listbox", "Suggestions").getByRole("option");
  const type = (text) => ui.page.keyboard.insertText(text);
  await ui.composer.fill("🎉 See?");
  await ui.composer.press("ArrowLeft");
  await type(" @evst");
  await expect(options).toHaveText(["event_store.rs src/server/"]);
  await ui.expectAccessible();
  await ui.composer.press("Enter");
  await type("@server");
  await expect(options).toHaveText([/^server\//, /^event_store/]);
  await ui.composer.press("Tab");
  await type("@mynot");
  await options.click();
  await expect(ui.composer).toHaveValue("🎉 See src/server/event_store.rs src/server/ `docs/my notes & 说明.md` ?");
  await expect(ui.composer).toBeFocused();
  await expect(ui.questions).toHaveCount(0);
});

test("@ offers no denied file, closes on Esc, and leaves an address alone", async ({ ui }) => {
  const list = named(ui.page, "listbox", "Suggestions");
  await ui.composer.fill("@");
  await expect(list).toContainText("README.md");
  await expect(list).not.toContainText("vault");
  await ui.composer.press("Escape");
  await expect(list).toBeHidden();
  await ui.send("Write to me@main");
  await expect(ui.questions).toContainText("Write to me@main");
});
