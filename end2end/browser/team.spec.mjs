// Several people on one server: signing in by name, managing users, and sharing.

import { Tab, button, test as base, expect, named, refused } from "../support/browser.mjs";
import { Client } from "../support/client.mjs";
import { sql, storeFile } from "../support/inspect.mjs";
import { memorise } from "../support/plugins.mjs";
import { write } from "../support/steps.mjs";
import { PASSWORD, addUser, signInAs } from "../support/team.mjs";

const test = base.extend({
  /** A Tab in a browser profile of its own, whose console the `problems` fixture does not watch. */
  async colleague({ browser }, use) {
    const context = await browser.newContext();
    await use(new Tab(await context.newPage()));
    await context.close();
  },
});

async function enter(tab, address, name) {
  await tab.page.goto(address);
  await signInAs(tab, name);
  return tab.hydrated();
}

async function choose(tab, item) {
  await tab.page.getByLabel("More", { exact: true }).click();
  await tab.button(item).click();
}

test("a member signs in by name after a slip, approves a write, and signs out", async ({
  tab,
  page,
  server,
  model,
  problems,
}) => {
  problems.allow(refused(401));
  await addUser(server, "ada");
  await page.goto(server.url);
  await expect(page.getByLabel("Name")).toBeFocused();
  await signInAs(tab, "ada", "a slip of the hand");
  await expect(page.getByRole("alert")).toHaveText("The name or the password is wrong.");
  await expect(page.getByLabel("Name")).toHaveValue("ada");
  await tab.expectAccessible();
  await signInAs(tab, "ada");
  await expect(tab.composer).toBeFocused();

  model.script(write("a.txt", "hers\n"));
  await tab.send();
  await button(tab.approval, "Allow Once").click();
  await expect(tab.answers).toHaveText(["Done."]);
  expect(server.read("a.txt")).toBe("hers\n");

  const settings = await tab.openSettings("General");
  await expect(settings).toContainText("Signed in as ada");
  await expect(button(settings, "Users")).toHaveCount(0);
  await button(settings, "Sign out").click();
  await expect(button(page, "Sign in")).toBeVisible();
});

test("a session that runs out leads to sign-in and back, with the draft intact", async ({
  tab,
  page,
  server,
  problems,
}) => {
  problems.allow(refused(401));
  const chat = await (await addUser(server, "ada")).chat();
  const address = `${server.url}/c/${chat.id}/t/${(await chat.ask()).id}`;
  await enter(tab, address, "ada");
  await tab.composer.fill("Half a thought");
  sql(storeFile(server), "UPDATE sessions SET expires_at = 1");
  await tab.composer.press("Enter");
  await signInAs(tab, "ada");
  await expect(page).toHaveURL(address);
  await expect(tab.composer).toHaveValue("Half a thought");
});

test("the next user of a browser gets a conversation of their own", async ({ ui, page, server, chat, problems }) => {
  problems.allow(refused(401), refused(404));
  await addUser(server, "ada");
  await ui.ask("The owner's question");
  await ui.composer.fill("The owner's draft");
  await button(await ui.openSettings("General"), "Sign out").click();
  await expect(page).toHaveURL(/\/login/);
  await enter(ui, server.url, "ada");
  await expect(ui.composer).toBeFocused();
  await expect(ui.composer).toHaveValue("");
  await expect(ui.questions).toHaveCount(0);
  expect(ui.conversationId).not.toBe(chat.id);
});

test("the owner adds, changes and removes a user, whose open page is then shut", async ({
  ui,
  api,
  server,
  colleague,
  problems,
}) => {
  problems.allow(refused(400));
  const users = named(await ui.openSettings("Users"), "region", "Users");
  await users.getByLabel("Name").fill("rex");
  await users.getByLabel("Password").fill("short");
  await button(users, "Add user").click();
  await expect(ui.settings.getByRole("alert")).toContainText("from 8 to 1000 characters");
  await users.getByLabel("Password").fill("the first password");
  await users.getByRole("combobox").selectOption("Reader");
  await button(users, "Add user").click();
  const row = users.getByRole("listitem").filter({ hasText: "rex" });
  await expect(row.getByLabel("Role of rex")).toHaveValue("reader");
  await ui.expectAccessible();

  await row.getByLabel("Role of rex").selectOption("Member");
  await expect.poll(async () => (await api.get("/ui/users")).users[1].role).toBe("member");
  await button(row, "Set password").click();
  await row.getByLabel("New password").fill(PASSWORD);
  await button(row, "Save").click();
  await expect(button(row, "Set password")).toBeVisible();
  await enter(colleague, server.url, "rex");
  await expect(await colleague.ask()).toHaveText("Done.");

  await button(row, "Remove").click();
  await expect(row.getByRole("alert")).toContainText("deleted for good");
  await button(row, "Remove").click();
  await expect(row).toHaveCount(0);
  await expect(colleague.page.getByRole("heading", { name: "Codumentor" })).toBeVisible();
  await expect(colleague.page).toHaveURL(/\/login/);
});

test("the owner makes a token for a user, sees it once, and revokes it", async ({ ui, server, api }) => {
  await api.post("/ui/users", { name: "ada", role: "member", password: PASSWORD });
  const tokens = named(await ui.openSettings("Users"), "region", "API tokens");
  await tokens.getByLabel("Label").fill("Editor");
  await tokens.getByLabel("For user").selectOption("ada");
  await button(tokens, "Create token").click();
  await button(tokens, "Copy").click();
  const ada = new Client(server, await ui.clipboard());
  expect((await ada.request("GET", "/ui/users")).status).toBe(403);

  await ui.closeSettings();
  await ui.openSettings("Users");
  await expect(tokens.getByRole("listitem")).toContainText(["ada Editor"]);
  await expect(tokens).not.toContainText(ada.token);
  await button(tokens, "Revoke").click();
  await expect(tokens).toContainText("This cannot be undone.");
  await button(tokens, "Revoke").click();
  await expect(tokens.getByRole("listitem")).toHaveCount(0);
  expect((await ada.request("GET", "/ui/users")).status).toBe(401);
});

test("a turn's link works for a colleague while it is shared, and only to read", async ({
  ui,
  server,
  chat,
  model,
  colleague,
}) => {
  await addUser(server, "bob");
  await memorise(chat, "The build needs a heron.");
  await expect(ui.transcript).toContainText("heron");
  await ui.questions.hover();
  await ui.button("Copy link to this turn").click();
  const link = await ui.clipboard();
  await enter(colleague, link, "bob");
  await expect(colleague.page.getByRole("main")).toContainText(/no such conversation|not found/i);

  await choose(ui, "Share read-only");
  await expect(ui.page.getByText("Shared", { exact: true })).toBeVisible();
  await colleague.goto(link);
  await expect(colleague.questions).toContainText(["Keep that in mind."]);
  await expect(colleague.page.getByText("shared with you for reading only")).toBeVisible();

  model.script(write("a.txt", ""), "Written.");
  await ui.send("Write it.");
  await expect(colleague.tools).toHaveCount(1);
  await expect(ui.approval).toBeVisible();
  await expect(colleague.approval.or(colleague.composer)).toHaveCount(0);
  await button(ui.approval, "Allow Once").click();
  await expect(colleague.answers.last()).toHaveText("Written.");
  await expect(ui.button("Undo")).toBeVisible();
  await expect(colleague.button("Undo")).toHaveCount(0);
  await expect(colleague.transcript).not.toContainText("heron");

  await choose(ui, "Stop sharing");
  await expect(colleague.page.getByRole("main")).toContainText(/no such conversation|not found/i);
});
