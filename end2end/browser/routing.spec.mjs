import { NETWORK_ERROR, TITLE, button, expect, gate, named, refused, shell, test } from "../support/browser.mjs";

async function titled(api, title) {
  const chat = await api.chat();
  await api.patch(chat.path, { title });
  await chat.ask(`About ${title}`);
  return chat;
}

test("the root goes to the last conversation, or to a new one if that is gone", async ({ tab, page, server, api, problems }) => {
  problems.allow(refused(404));
  const [older, newer] = [await titled(api, "Older"), await titled(api, "Newer")];
  await tab.show(older);
  await tab.goto(server.url);
  await expect(page).toHaveURL(`${server.url}/c/${older.id}`);

  await page.goto("about:blank");
  await api.delete(older.path);
  await tab.goto(server.url);
  await expect(tab.heading).toHaveText("New conversation");
  expect([older.id, newer.id]).not.toContain(tab.conversationId);
});

test("the list, Back and Forward move between conversations without loading a page", async ({ tab, page, api }) => {
  const [apples, pears] = [await titled(api, "Apples"), await titled(api, "Pears")];
  await tab.show(apples);
  const expectOpen = async (chat, title) => {
    await expect(tab.questions).toHaveText([`About ${title}`]);
    await expect(named(tab.sidebar, "link", title)).toHaveAttribute("aria-current", "page");
    await expect(page).toHaveTitle(`${title} · Codumentor`);
    expect(tab.conversationId).toBe(chat.id);
  };
  await page.evaluate(() => (window.isFirstDocument = true));

  await named(tab.sidebar, "link", "Pears").click();
  await expectOpen(pears, "Pears");
  await page.goBack();
  await expectOpen(apples, "Apples");
  await page.goForward();
  await expectOpen(pears, "Pears");
  expect(await page.evaluate(() => window.isFirstDocument)).toBe(true);
});

test("a conversation can be left while it streams and sends, and has everything on return", async ({ tab, page, api, model }) => {
  const [apples, rest, delivery] = [await titled(api, "Apples"), gate(), gate()];
  await titled(api, "Pears");
  model.script({ text: ["Before ", rest, "and after."] });
  await tab.show(apples);
  await tab.send();
  await expect(tab.answers.last()).toHaveText("Before");
  await page.route("**/turns", (route) => delivery.then(() => route.continue()));
  await tab.composer.fill("Sent on the way out");
  await tab.composer.press("Enter");

  await named(tab.sidebar, "link", "Pears").click();
  await expect(tab.heading).toHaveText("Pears");
  delivery.release();
  rest.release();
  await apples.until(() => apples.all("turn.completed").length === 3);
  await expect(tab.questions).toHaveText(["About Pears"]);
  await page.goBack();
  await expect(tab.answers).toHaveText(["Done.", "Before and after.", "Done."]);
  await expect(tab.composer).toHaveValue("");
});

test("a conversation that fails to load offers Retry", async ({ tab, page, api, problems }) => {
  problems.allow(NETWORK_ERROR);
  await titled(api, "Pears");
  await tab.show(await api.chat());
  await page.route("**/snapshot", (route) => route.abort(), { times: 1 });
  await named(tab.sidebar, "link", "Pears").click();
  await expect(page.getByRole("alert")).toContainText("The server cannot be reached.");
  await tab.button("Retry").click();
  await expect(tab.questions).toHaveText(["About Pears"]);
});

test("copied links lead to the conversation, and to a turn, which is marked", async ({ tab, page, server, chat, model }) => {
  model.fallback = "A line.\n\n".repeat(30);
  const turns = [await chat.ask("One"), await chat.ask("Two"), await chat.ask("Three")];
  await tab.show(chat);
  await page.getByLabel("More", { exact: true }).click();
  await tab.button("Copy link").click();
  await expect(tab.toast).toContainText("Link copied.");
  expect(await tab.clipboard()).toBe(`${server.url}/c/${chat.id}`);

  const link = `${server.url}/c/${chat.id}/t/${turns[1].id}`;
  await button(tab.questions.nth(1), "Copy link to this turn").click();
  await expect.poll(() => tab.clipboard()).toBe(link);
  await tab.goto(link);
  await expect(page.locator(".marked")).toHaveText("Two");
  await expect(page.locator(".marked")).toBeInViewport({ ratio: 1 });
  await expect(tab.questions.last()).not.toBeInViewport();
});

test("a link to a turn that does not exist shows the conversation's end", async ({ tab, server, chat, model }) => {
  model.script("A line.\n\n".repeat(60));
  await chat.ask();
  await chat.ask();
  await tab.signIn(server, `/c/${chat.id}/t/unknown`);
  await expect(tab.answers.last()).toBeInViewport();
  await expect(tab.button("Go to the latest")).toBeHidden();
});

test("a link to no conversation says so, and offers a new one", async ({ tab, server, problems }) => {
  problems.allow(refused(404));
  await tab.signIn(server, "/c/unknown");
  await expect(tab.heading).toHaveText("Not found");
  await tab.button("Start a new conversation").click();
  await expect(await tab.ask()).toHaveText("Done.");
});

test("New conversation starts one, but not a second empty one", async ({ ui, api, chat }) => {
  await ui.ask();
  await expect(ui.heading).toHaveText(TITLE);
  await ui.button("New conversation").click();
  await expect(ui.heading).toHaveText("New conversation");
  expect(ui.conversationId).not.toBe(chat.id);

  await ui.button("New conversation").click();
  await expect(ui.composer).toBeFocused();
  await ui.ask();
  expect((await api.get("/ui/conversations")).conversations).toHaveLength(2);
});

test("renaming saves on Enter, and not on Esc", async ({ tab, page, api }) => {
  await tab.show(await titled(api, "Before"));
  const rename = async (title, key) => {
    await tab.entry("Before").hover();
    await button(tab.entry("Before"), "Rename").click();
    await expect(named(page, "textbox", "Title")).toBeFocused();
    await page.keyboard.type(title);
    await page.keyboard.press(key);
  };
  await rename("Discarded", "Escape");
  await rename("<b>After</b>", "Enter");
  await expect(tab.heading).toHaveText("<b>After</b>");
  await expect(named(tab.sidebar, "link", "<b>After</b>")).toBeFocused();
  await tab.reload();
  await expect(page).toHaveTitle("<b>After</b> · Codumentor");
});

test("deleting moves on without asking, and Undo brings the conversation back", async ({ tab, api }) => {
  await titled(api, "Kept");
  await tab.show(await titled(api, "Doomed"));
  await tab.entry("Doomed").hover();
  await button(tab.entry("Doomed"), "Delete").click();
  await expect(tab.heading).toHaveText("Kept");
  await expect(tab.entry("Doomed")).toBeHidden();

  await button(tab.toast, "Undo").click();
  await expect(tab.questions).toHaveText(["About Doomed"]);
  await expect(tab.entry("Doomed")).toBeVisible();
});

test("deleting the only conversation leaves a new one that works", async ({ ui, chat }) => {
  await ui.entry("Untitled").hover();
  await button(ui.entry("Untitled"), "Delete").click();
  await expect(ui.toast).toContainText("Conversation deleted.");
  await expect.poll(() => ui.conversationId ?? chat.id).not.toBe(chat.id);
  await expect(await ui.ask()).toHaveText("Done.");
});

test("a conversation deleted elsewhere closes", async ({ ui, api, chat, problems }) => {
  problems.allow(refused(404));
  await ui.ask();
  await api.delete(chat.path);
  await expect(ui.heading).toHaveText("Not found");
});

test("the list marks conversations that run or wait, and is grouped by day", async ({ tab, page, api, model }) => {
  const [running, waiting, hold] = [await titled(api, "Busy"), await titled(api, "Stuck"), gate()];
  model.script(shell("touch a"), { text: "Soon", hold });
  await waiting.send("Go");
  await waiting.permission();
  await running.send("Go");
  await page.clock.setFixedTime(Date.now() + 86_400_000);
  await tab.show(await api.chat());
  await expect(named(tab.entry("Stuck"), "img", "Waiting for you")).toBeVisible();
  await expect(named(tab.entry("Busy"), "img", "Running")).toBeVisible();
  await expect(tab.sidebar.getByRole("listitem").first()).toHaveText("Yesterday");

  hold.release();
  await expect(named(tab.entry("Busy"), "img", "Running")).toBeHidden();
});

test("a long list comes a page at a time", async ({ tab, api }) => {
  const first = await titled(api, "The oldest");
  for (let count = 0; count < 65; count++) await api.post("/ui/conversations", { title: `Number ${count}` });
  await tab.show(first);
  await expect(tab.entry("Number 0")).toBeHidden();
  await tab.button("Show more").click();
  await expect(tab.entries).toHaveCount(66);
  await expect(tab.button("Show more")).toBeHidden();
});
