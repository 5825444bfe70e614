// The page shows the server's state, whoever changed that, and also when a request fails.

import { NETWORK_ERROR, Tab, button, expect, named, refused, test } from "../support/browser.mjs";
import { runCall, upTo } from "../support/calls.mjs";
import { codePane } from "../support/code-pane.mjs";
import { shell } from "../support/model.mjs";
import { extensions, install, memorise, sh, switchPlugin } from "../support/plugins.mjs";
import { play, write } from "../support/steps.mjs";
import { addUser, share, signInAs } from "../support/team.mjs";

test.use({ serverOptions: { files: { "src/a.txt": "one\n", "b.txt": "two\n" }, rules: { auto_approve: true } } });

const failChanges = (page, pattern) =>
  page.route(pattern, (route) => (route.request().method() === "GET" ? route.fallback() : route.abort()));
const addModel = (api, model, name) => api.post("/ui/models", model.config({ name }));

for (const place of ["a conversation", "another page"]) {
  test(`in ${place}, the sidebar follows new, renamed, shared and deleted conversations`, async ({ ui, api }) => {
    if (place === "another page") await ui.goto(`${api.server.url}/extensions`);
    const other = await api.chat({ title: "Apples" });
    await expect(ui.entry("Apples")).toBeVisible();
    await api.patch(other.path, { title: "Pears" });
    await share(other);
    await expect(named(ui.entry("Pears"), "img", "Shared")).toBeVisible();
    await share(other, false);
    await expect(named(ui.entry("Pears"), "img", "Shared")).toBeHidden();
    await api.delete(other.path);
    await expect(ui.entry("Pears")).toBeHidden();
  });
}

test("past the first page, the open conversation has its line, and changes show", async ({ tab, api }) => {
  const oldest = await api.chat({ title: "Oldest" });
  const second = await api.chat({ title: "Second" });
  for (const number of upTo(62)) await api.post("/ui/conversations", { title: `Filler ${number}` });
  const ui = await tab.show(oldest);
  await ui.entry("Oldest").hover();
  await expect(button(ui.entry("Oldest"), "Rename")).toBeVisible();
  await expect(ui.entry("Second")).toBeHidden();

  await button(ui.sidebar, "Show more").click();
  await expect(ui.entries).toHaveCount(64);
  await api.patch(second.path, { title: "Renamed" });
  await expect(ui.entry("Renamed")).toBeVisible();
  await api.delete(second.path);
  await expect(ui.entries).toHaveCount(63);
  await api.post(`${second.path}/restore`);
  await expect(ui.entry("Renamed")).toBeVisible();
  await expect(ui.entries).toHaveCount(64);
});

test("open Settings follow rules, models, memories and users", async ({ ui, api, chat, model, server }) => {
  const settings = await ui.openSettings();
  await api.setRules({ deny: ["Read(vault.txt)"] });
  await expect(settings).toContainText("Read(vault.txt)");
  await button(settings, "Models").click();
  await addModel(api, model, "second-model");
  await expect(settings).toContainText("second-model");
  await button(settings, "Memory").click();
  await expect(settings).toContainText("Nothing is remembered yet.");
  await memorise(chat, "The build needs a heron.");
  await expect(settings).toContainText("The build needs a heron.");
  await button(settings, "Users").click();
  await expect(settings).toContainText("owner");
  await addUser(server, "ada");
  await expect(named(settings, "combobox", "Role of ada")).toHaveValue("member");
  await api.patch("/ui/users/ada", { role: "reader" });
  await expect(named(settings, "combobox", "Role of ada")).toHaveValue("reader");
});

test("a change that fails leaves no switch or menu changed", async ({ tab, page, chat, api, model, problems }) => {
  problems.allow(NETWORK_ERROR);
  await addModel(api, model, "second-model");
  await addUser(api.server, "ada");
  const ui = await tab.show(chat);
  await failChanges(page, "**/ui/**");

  const picker = named(page, "combobox", "Model");
  const before = await picker.inputValue();
  await picker.selectOption({ index: 1 });
  await expect(ui.toast).toContainText("cannot be reached");
  await expect(picker).toHaveValue(before);

  const settings = await ui.openSettings();
  await named(settings, "switch", "Auto-approve all tools").click();
  await expect(settings.locator(".problem")).toBeVisible();
  await expect(named(settings, "switch", "Auto-approve all tools")).toBeChecked();
  await button(settings, "Users").click();
  await named(settings, "combobox", "Role of ada").selectOption("reader");
  await expect(settings.locator(".problem")).toBeVisible();
  await expect(named(settings, "combobox", "Role of ada")).toHaveValue("member");
  await ui.closeSettings();

  await named(ui.sidebar, "link", "Extensions").click();
  await page.getByRole("switch").first().click();
  await expect(page.locator(".problem")).toBeVisible();
  await expect(page.getByRole("switch").first()).toBeChecked();
});

test("an error about the connection goes when the server is back", async ({ ui, server, problems }) => {
  problems.allow(NETWORK_ERROR);
  const settings = await ui.openSettings();
  await server.stop();
  await named(settings, "switch", "Auto-approve all tools").click();
  await expect(settings.locator(".problem")).toContainText("cannot be reached");
  await server.start();
  await expect(settings.locator(".problem")).toBeHidden({ timeout: 20_000 });
});

test("Extensions follows a switch, and a hook's error until the hook works", async ({ tab, page, server, api, chat }) => {
  await install(server, { fickle: { hooks: { turn_start: sh(`test -e ${server.path("mended")}`) } } });
  await tab.signIn(server, "/extensions");
  await chat.ask();
  await expect(page.getByRole("main")).toContainText("hook of the plugin fickle failed");
  server.write("mended", "");
  await chat.ask();
  await expect(page.getByRole("main")).not.toContainText("failed");
  await switchPlugin(api, "fickle", false);
  await expect(named(page, "switch", (await extensions(api)).fickle.name)).not.toBeChecked();
});

test("a member who becomes a reader loses Work and auto-approve at once", async ({ browser, server, api }) => {
  await addUser(server, "ada");
  const context = await browser.newContext();
  const ada = new Tab(await context.newPage());
  await ada.page.goto(server.url);
  await signInAs(ada, "ada");
  await ada.hydrated();
  await expect(ada.button("Work")).toBeEnabled();
  await api.patch("/ui/users/ada", { role: "reader" });
  await expect(ada.button("Work")).toBeHidden();
  await ada.hydrated();
  const settings = await ada.openSettings();
  await expect(settings).toContainText("Deny");
  await expect(named(settings, "switch", "Auto-approve all tools")).toBeHidden();
  await context.close();
});

test("the tree shows another conversation's files, and keeps its folders open", async ({ ui, api }) => {
  const pane = codePane(ui);
  await ui.button("Browse files").click();
  await button(pane.root, "src").click();
  await runCall(await api.chat(), shell("touch src/new.txt; ln -s src linked"));
  await expect(button(pane.root, "linked")).toHaveAttribute("aria-expanded", "false");
  await button(pane.root, "new.txt").click();
  await button(pane.root, "All files").click();
  await expect(button(pane.root, "a.txt")).toBeVisible();
});

test("an open file loses its text once it is deleted or denied", async ({ tab, api, chat, problems }) => {
  problems.allow(refused(403), refused(404));
  await tab.signIn(api.server, `/c/${chat.id}?file=b.txt`);
  const pane = codePane(tab);
  await expect(pane.line(1)).toHaveText("two");
  await runCall(chat, shell("rm b.txt"));
  await expect(pane.line(1)).toBeHidden();
  await play(chat, write("b.txt", "three\n"));
  await expect(pane.line(1)).toHaveText("three");
  await api.setRules({ deny: ["Read(b.txt)"] });
  await expect(pane.line(1)).toBeHidden();
  await expect(pane.root.getByRole("alert")).toBeVisible();
});
