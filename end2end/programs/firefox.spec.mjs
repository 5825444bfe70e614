// The page's main flows in Firefox.

import { PROJECT, setChecks } from "../support/branches.mjs";
import { expect, gate, shell } from "../support/fixtures.mjs";
import { CODE, GUIDE, answerAboutRetries } from "../support/guides.mjs";
import { background, serving } from "../support/jobs.mjs";
import { edit, fence, numbered, play, read } from "../support/steps.mjs";
import { ANSWER, COMPOSER, button, named, test } from "./firefox.mjs";

const TEXT = numbered(300);
const CHANGE = [read("src/a.rs"), edit("src/a.rs", "line 300", "the last"), "Changed."];
test.use({ serverOptions: { files: { "src/a.rs": TEXT } } });

test("the printed link signs in, and after signing out only the right token does", async ({ tab, server }) => {
  await tab.goto(server.loginUrl);
  await tab.expectFocused(COMPOSER);
  expect(tab.page.url()).toMatch(/\/c\/[\w-]+$/);
  expect(await tab.page.evaluate(() => document.cookie)).toBe("");

  for (const name of ["Settings", "General", "Sign out"]) await tab.click(button(name));
  const enter = async (token) => {
    await tab.expectFocused("input[name=token]");
    await tab.page.keyboard.type(`${token}\n`);
  };
  await enter("not the token");
  await tab.expectText("[role=alert]", "not the owner's token");
  await enter(server.token);
  await tab.expectFocused(COMPOSER);
});

test("an answer streams, is followed to its end, and goes on after a reload", async ({ ui, model }) => {
  const [middle, end] = [gate(), gate()];
  model.script({ text: ["It **begins**.\n\n", middle, `${numbered(60, "- item")}\n*The middle.*\n\n`, end, "~~The end.~~"] });
  await ui.send("How does it go?");
  await ui.expectAll(`${ANSWER} strong`).toEqual(["begins"]);
  await ui.expectInView(button("Stop"));
  expect(model.last.prompt).toContain("How does it go?");

  middle.release();
  await ui.expectInView(`${ANSWER} em`);
  await ui.reload();
  end.release();
  await ui.expectInView(`${ANSWER} del`);
  await ui.expectGone(button("Stop"));
  await ui.expectAll(`${ANSWER} li`).toHaveLength(60);
  expect(model.requests).toHaveLength(1);
});

test("the composer grows with its lines, and keeps a draft over a reload", async ({ ui }) => {
  const height = () => ui.page.$eval(COMPOSER, (field) => field.clientHeight);
  const empty = await height();
  for (const word of ["one", "two", "three", "four"]) {
    await ui.page.keyboard.type(word);
    await ui.press("Shift+Enter");
  }
  await expect.poll(height).toBeGreaterThan(empty * 1.5);
  await ui.reload();
  await ui.expectAll(COMPOSER, (field) => field.value).toEqual(["one\ntwo\nthree\nfour\n"]);
});

test("code is coloured, and a diagram and a formula are drawn", async ({ ui, model }) => {
  model.script(`${fence("rust", "fn main() {}")}${fence("dot", "digraph { first -> second }")}$$\\frac{1}{2}$$`);
  await ui.send();
  await ui.expectAll(`${ANSWER} pre code span`).toContain("fn");
  await ui.expectAll(`${ANSWER} >>> #figure img`, (image) => image.naturalWidth > 0).toEqual([true]);
  const isStacked = ({ children: [above, below] }) => above.getBoundingClientRect().y < below.getBoundingClientRect().y;
  await ui.expectAll(`${ANSWER} >>> mfrac`, isStacked).toEqual([true]);
});

test("a citation has a preview, and opens the code pane at its lines", async ({ ui, model }) => {
  model.script(read("src/a.rs", 100, 50), "See `src/a.rs:120-122`.");
  await ui.ask("Where?", "See");
  const chip = named("link", "src/a.rs:120-122, unchanged");
  await ui.page.locator(chip).hover();
  await ui.expectAll("[role=tooltip] [data-line]").toEqual(["line 120", "line 121", "line 122"]);

  await ui.click(chip);
  await ui.expectText(".pane-foot", "src/a.rs:120-122");
  await ui.expectInView('.pane [data-line="120"]');
  await ui.press("Escape");
  await ui.expectGone(".pane");
  await ui.expectFocused(chip);
});

test("an edit waits for approval, shows its diff, and is undone", async ({ ui, server, model }) => {
  model.script(...CHANGE);
  await ui.send();
  await ui.expectText(named("alertdialog", "Approval needed"), "the last");
  expect(server.read("src/a.rs")).toBe(TEXT);
  await ui.click(button("Allow Once"));
  await ui.expectText(ANSWER, "Changed.");
  expect(server.read("src/a.rs")).toBe(TEXT.replace("line 300", "the last"));

  await ui.click(button("View diff"));
  await ui.expectAll(".pane .diff .added").toEqual(["+the last"]);
  await ui.click(button("Undo"));
  await ui.click(`dialog[open] ${button("Undo")}`);
  await ui.expectFocused(button("Redo"));
  expect(server.read("src/a.rs")).toBe(TEXT);
});

test("Settings saves a rule, which then holds, and gives the focus back", async ({ ui, server, model }) => {
  for (const name of ["Settings", "Tool Approvals"]) await ui.click(button(name));
  await ui.type('[aria-label="Allow rules"] input', "Write\n");
  await ui.expectAll('[aria-label="Allow rules"] li code').toEqual(["Write"]);
  await ui.press("Escape");
  await ui.expectGone("dialog");
  await ui.expectFocused(button("Settings"));

  model.script(...CHANGE);
  await ui.ask("Change it.", "Changed.");
  expect(server.read("src/a.rs")).toContain("the last");
});

test("the palette switches the theme and opens a file", async ({ ui }) => {
  const run = async (text, label) => {
    await ui.press("Control+k");
    await ui.expectFocused(named("combobox", "Search"));
    await ui.page.keyboard.type(text);
    await ui.expectText("[role=option][aria-selected=true]", label);
    await ui.press("Enter");
    await ui.expectGone("dialog");
  };
  const colour = () => ui.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await colour();
  await run("dark", "Theme: dark");
  await expect.poll(colour).not.toBe(light);
  await run("a.rs", "src/a.rs");
  await ui.expectAll('.pane [data-line="1"]').toEqual(["line 1"]);
});

test.describe("with code to explain", () => {
  test.use({ serverOptions: { rules: { auto_approve: true }, files: CODE } });

  test("an answer is saved as a guide, and toured", async ({ ui, chat, server }) => {
    await answerAboutRetries(chat);
    for (const name of ["Save as guide", "Start the tour"]) await ui.click(button(name));
    await ui.expectAll(".pane-foot code").toEqual(["src/retry.py:4-9"]);
    expect(server.read(GUIDE)).toContain("It backs off");
  });
});

test.describe("in the sandbox", () => {
  test.skip(process.platform !== "linux", "Branches and previews need the sandbox of Linux.");
  test.use({ serverOptions: PROJECT });

  test("a job's page shows in the preview", async ({ ui, chat }) => {
    await play(chat, background(serving('"<!doctype html><meta charset=utf-8><h1>Served</h1>"')));
    for (const name of ["Browse files", "Preview"]) await ui.click(button(name));
    const shown = () => ui.page.frames()[1]?.evaluate(() => document.body.textContent).catch(String);
    await expect.poll(shown).toBe("Served");
  });

  test("a branch is chosen, reviewed, checked and landed", async ({ ui, server, api, model }) => {
    await setChecks(api, { test: "grep uno a.txt" });
    await ui.click(button("Own branch"));
    await ui.expectAll(button("Own branch"), (choice) => choice.ariaPressed).toEqual(["true"]);
    model.script(shell("sed -i s/one/uno/ a.txt"), "Done.", "I see.");
    await ui.ask("Translate it", "Done.");
    await ui.click(button("Review"));
    await ui.expectText(".pane .diff .added", "uno");

    await ui.click(button("Comment on line 1"));
    await ui.type(named("textbox", "Comment"), "Is that Spanish?");
    for (const name of ["Add comment", "Send to the agent"]) await ui.click(button(name));
    await ui.expectText(ANSWER, "I see.");
    expect(model.last.prompt).toContain("Is that Spanish?");
    await ui.expectGone(button("Stop"));

    await ui.click(button("Run checks"));
    await ui.expectText(named("region", "Checks"), "Passed");
    expect(server.read("a.txt")).toMatch(/^one\n/);
    await ui.click(button("Land"));
    await ui.expectText(".pane", "Nothing is left to land on main.");
    expect(server.git("show", "main:a.txt")).toMatch(/^uno\n/);
    expect(server.git("status", "--porcelain")).toBe("");
  });
});
