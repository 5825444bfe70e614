// Saving, listing and touring guides, and the palette's search of the code.

import { PHONE, expect, named, test } from "../support/browser.mjs";
import { codePane } from "../support/code-pane.mjs";
import { CODE, GUIDE, RETRY, answerAboutRetries, writeGuide } from "../support/guides.mjs";
import { edit, play } from "../support/steps.mjs";

test.use({ serverOptions: { rules: { auto_approve: true }, files: CODE } });

const guide = (ui) => named(ui.page, "region", "Guide");
const tour = (ui) => named(ui.page, "region", "Tour");
const place = (ui) => ui.page.locator(".pane-foot code");

test("an answer is saved as a guide, whose tour steps through the code", async ({ tab, chat, server }) => {
  await answerAboutRetries(chat);
  const ui = await tab.show(chat);
  await ui.button("Save as guide").click();
  await expect(guide(ui).getByRole("heading")).toHaveText("How do retries work?");
  expect(server.exists(GUIDE)).toBe(true);
  await ui.button("Start the tour").click();
  await expect(place(ui)).toHaveText("src/retry.py:4-9");
  await ui.button("Next").focus();
  await ui.page.keyboard.press("Enter");
  await expect(place(ui)).toHaveText("src/retry.py:12-13");
  await expect(ui.button("Next")).toBeFocused();
  await ui.expectAccessible();
  await ui.page.reload();
  await expect(tour(ui)).toContainText("Step 2 of 2");
  await tour(ui).getByRole("button", { name: "Ask about this" }).click();
  await expect(ui.composer).toHaveValue(`About \`src/retry.py:12-13\`, which the guide \`${GUIDE}\` cites: `);
  await expect(ui.page).not.toHaveURL(new RegExp(chat.id));
});

test("the home says how many citations hold, and a guide's text stays text", async ({ tab, api, chat, server }) => {
  await writeGuide(chat);
  server.write(GUIDE, server.read(GUIDE).replace("Then it", "<img src=x onerror=alert(1)> Then it"));
  server.write("src/retry.py", `import os\n${RETRY.replace("2 **", "3 **")}`);
  await tab.page.setViewportSize(PHONE.viewport);
  const ui = await tab.show(await api.chat());
  await ui.button("How do retries work? 1 of 2 citations hold").click();
  await expect(guide(ui)).toContainText("<img src=x");
  await ui.expectAccessible();
  await named(guide(ui), "link", "src/retry.py:5-10, changed").click();
  await expect(tour(ui).getByText("It backs off in")).toBeVisible();
  await expect(tour(ui)).toContainText("has changed, and is now at src/retry.py:5-10");
  await ui.page.goBack();
  await ui.button("Ask about this").click();
  await expect(ui.composer).toBeFocused();
  await expect(ui.composer).toHaveValue(`About the guide \`${GUIDE}\`: `);
});

test("a project without guides offers an overview", async ({ ui, model }) => {
  model.script("# Overview\nIt retries.");
  await ui.button("Write an overview").click();
  await ui.button("Save as guide").click();
  await expect(ui.page.locator(".guide-bar")).toContainText("docs/guides/overview.md");
});

test("the review names a guide that has gone stale, and has the agent mend it", async ({ tab, api, chat, model }) => {
  await writeGuide(chat);
  const other = await api.chat();
  await play(other, edit("src/retry.py", "2 **", "3 **"));
  const ui = await tab.show(other);
  await ui.button("Browse files").click();
  await ui.button("Changes").click();
  await expect(named(ui.page, "region", "Stale guides")).toContainText("src/retry.py:4-9");
  model.script(edit(GUIDE, "[`src/retry.py:4-9`](../../src/retry.py#L4-L9)", "src/retry.py:4-9"), "Mended.");
  await ui.button("Have the agent mend them").click();
  await expect(named(ui.page, "region", "Stale guides")).toBeHidden();
  expect(JSON.stringify(model.requests.at(-1).body)).toContain(`${GUIDE}, line 3: src/retry.py:4-9 has changed`);
});

test("the palette finds code in this project, or in all", async ({ ui, api, server }) => {
  server.write("../other/heron.py", "def give_up_fishing():\n    pass\n");
  await api.post("/ui/projects", { path: server.path("../other") });
  const search = async (words) => {
    await ui.page.keyboard.press("Control+k");
    await named(ui.page, "combobox", "Search").fill(words);
  };
  await search("where does it give up");
  await named(ui.page, "option", "src/retry.py:12 def give_up(reason):").click();
  await expect(place(ui)).toHaveText("src/retry.py:12-13");
  await search("fishing");
  await ui.page.getByLabel("Search the code of all projects").check();
  await expect(ui.page.getByRole("option", { name: "other: heron.py:1" })).toBeVisible();
  await ui.expectAccessible();
  await ui.page.keyboard.press("Enter");
  await expect(codePane(ui).line(1)).toHaveText("def give_up_fishing():");
});
