// From choosing a branch to landing it, in the page.

import { PROJECT, setChecks } from "../support/branches.mjs";
import { expect, test } from "../support/browser.mjs";
import { shell } from "../support/fixtures.mjs";
import { play } from "../support/steps.mjs";

test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");
test.use({ serverOptions: PROJECT });

test("a branch is chosen, reviewed, checked and landed", async ({ ui, page, server, api, model }) => {
  await setChecks(api, { test: "grep uno a.txt && ! grep diez a.txt" });
  const message = page.getByLabel("Message", { exact: true });
  await message.fill("Translate it");
  await ui.button("Own branch").click();
  await expect(ui.button("Own branch")).toHaveAttribute("aria-pressed", "true");
  await expect(message).toHaveValue("Translate it");
  await expect(page.locator(".entry")).toHaveCount(1);
  model.script(shell("sed -i 's/one/uno/;s/ten/diez/' a.txt"), "Done.");
  await message.press("Enter");
  await expect(page.getByRole("img", { name: "Ready for review" })).toBeVisible();

  await ui.button("Review").click();
  await ui.button("Run checks").click();
  const checks = page.getByRole("region", { name: "Checks" });
  await expect(checks).toContainText("Failed");
  await ui.button("Comment on line 1").click();
  await page.getByLabel("Comment", { exact: true }).fill("Good.");
  await ui.button("Add comment").click();
  await expect(page.getByRole("region", { name: "Comments" })).toContainText("a.txt:1");
  await ui.expectAccessible();
  model.script("I see.");
  await ui.button("Send the failure to the agent").click();
  await expect(ui.answers.last()).toHaveText("I see.");
  expect(JSON.stringify(model.requests.at(-1).body)).toContain("The check test failed");

  await ui.button("Revert this change").last().click();
  await expect(checks).toContainText("Stale");
  await ui.button("Land").click();
  await expect(page.getByText("Nothing is left to land on main.")).toBeVisible();
  expect(server.read("a.txt")).toMatch(/^uno\n[^]*ten\n$/);
  await expect(page.getByRole("img", { name: "Ready for review" })).toHaveCount(0);
});

test("a comment whose file leaves the review moves to the composer", async ({ ui, page, chat }) => {
  await play(chat, shell("echo new > new.txt"));
  await ui.button("Browse files").click();
  await ui.button("Changes").click();
  await ui.button("Comment on line 1").click();
  await page.getByLabel("Comment", { exact: true }).fill("Half a thought");
  await play(chat, shell("rm new.txt"));
  await expect(page.getByLabel("Message", { exact: true })).toHaveValue("Half a thought");
});

test("the owner adds a project, gives it a check, and starts a conversation in it", async ({ ui, page, api, prepare }) => {
  const other = prepare({ name: "other", git: true });
  await ui.button("Settings").click();
  await ui.button("Projects").click();
  await page.getByLabel("A folder on the server, or a git address").fill(other.workspace);
  await ui.button("Add project").click();
  await page.locator(".project", { hasText: other.workspace }).getByRole("button", { name: "Settings" }).click();
  await page.getByLabel("Checks, which must pass").fill("test: make test");
  await ui.expectAccessible();
  await ui.button("Save").click();
  await expect(ui.button("Save")).toHaveCount(0);
  expect((await api.get("/ui/projects")).projects[1].checks).toEqual({ test: "make test" });
  await page.keyboard.press("Escape");
  await page.getByLabel("Project", { exact: true }).selectOption("other");
  await expect(page.getByRole("heading", { name: "Ask about other" })).toBeVisible();
});
