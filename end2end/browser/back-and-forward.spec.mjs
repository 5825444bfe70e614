// Back and Forward move between conversations, turns and the code pane, with and without a proxy's prefix.

import { test as base, button, expect, named, refused } from "../support/browser.mjs";
import { chips, codePane } from "../support/code-pane.mjs";
import { nginxFixture } from "../support/nginx.mjs";
import { numbered, play, read } from "../support/steps.mjs";

const test = base.extend({
  ...nginxFixture,
  prefix: ["", { option: true }],
  async site({ server, nginx, prefix }, use) {
    await use(prefix ? (await nginx({ [prefix]: server })).url + prefix : server.url);
  },
});

test.use({ serverOptions: { files: { "a.txt": numbered(30), "100%20 + more.txt": "odd\n" } } });

async function titled(api, title) {
  const chat = await api.chat({ title });
  await chat.ask(`About ${title}`);
  return chat;
}

// The second is also the start of a conversation's path.
for (const prefix of ["", "/c", "/team/a"]) {
  test.describe(`under "${prefix}/"`, () => {
    test.use({ prefix });

    test("a link that Back left by several steps makes a new entry again", async ({ tab, page, api, site }) => {
      const apples = await titled(api, "Apples");
      await titled(api, "Pears");
      const plums = await titled(api, "Plums");
      await tab.show(apples, site);
      for (const title of ["Pears", "Plums"]) {
        await named(tab.sidebar, "link", title).click();
        await expect(tab.heading).toHaveText(title);
      }
      await page.evaluate(() => history.go(-2));
      await expect(tab.heading).toHaveText("Apples");

      await named(tab.sidebar, "link", "Plums").click();
      await expect(page).toHaveURL(`${site}/c/${plums.id}`);
      await named(tab.sidebar, "link", "Extensions").click();
      await expect(tab.heading).toHaveText("Extensions");
      await page.goBack();
      await expect(tab.questions).toHaveText(["About Plums"]);
      await page.goBack();
      await expect(tab.questions).toHaveText(["About Apples"]);
    });

    test("between turns, the conversation stays open and the view follows", async ({ tab, page, chat, model, site }) => {
      model.fallback = "A line.\n\n".repeat(40);
      for (const question of ["Aardvark", "Badger", "Coyote"]) await chat.ask(question);
      await tab.show(chat, site);
      await tab.transcript.evaluate((element) => (element.dataset.isFirst = "yes"));
      const marked = page.locator(".marked");
      for (const question of ["Aardvark", "Badger"]) {
        await page.keyboard.press("Control+k");
        await named(page, "combobox", "Search").fill(question);
        await page.getByRole("option").filter({ hasText: question }).click();
        await expect(marked).toHaveText(question);
      }

      await page.goBack();
      await expect(marked).toHaveText("Aardvark");
      await expect(marked).toBeInViewport();
      await page.goBack();
      await expect(marked).toHaveCount(0);
      await expect(tab.answers.last().getByText("A line.").last()).toBeInViewport();
      await page.goForward();
      await expect(marked).toHaveText("Aardvark");
      await expect(marked).toBeInViewport();
      await expect(tab.transcript).toHaveAttribute("data-is-first", "yes");
    });

    test("the pane has an entry for each file, and none for lines that are chosen", async ({ tab, page, chat, site }) => {
      await play(chat, read("a.txt"), "See `a.txt:3-4`.");
      await tab.show(chat, site);
      const pane = codePane(tab);
      await chips(tab).click();
      await expect(pane.place).toHaveText("a.txt:3-4");
      await pane.line(9).click();
      await expect(page).toHaveURL(`${site}/c/${chat.id}?file=a.txt&lines=9-9`);
      await button(pane.root, "All files").click();
      await button(pane.root, "100%20 + more.txt").click();
      await expect(pane.line(1)).toHaveText("odd");

      await page.evaluate(() => history.go(-2));
      await expect(pane.place).toHaveText("a.txt:9");
      await page.goBack();
      await expect(pane.root).toBeHidden();
      await page.evaluate(() => history.go(3));
      await expect(pane.title).toHaveText("100%20 + more.txt");
    });

    test("a citation that is pressed again chooses its lines again", async ({ tab, chat, site }) => {
      await play(chat, read("a.txt"), "See `a.txt:3-4`.");
      await tab.show(chat, site);
      const pane = codePane(tab);
      await chips(tab).click();
      await pane.line(9).click();
      await expect(pane.place).toHaveText("a.txt:9");
      await chips(tab).click();
      await expect(pane.place).toHaveText("a.txt:3-4");
    });

    test("a link to what is no page is left to the server", async ({ tab, page, chat, site }) => {
      await tab.show(chat, site);
      await page.evaluate(() => document.querySelector("h1").insertAdjacentHTML("beforeend", '<a href="health">Go</a>'));
      await named(page, "link", "Go").click();
      await expect(page.locator("body")).toContainText('{"status":"ok"}');
      await expect(page).toHaveURL(`${site}/health`);
      await page.goBack();
      await expect(tab.composer).toBeVisible();
    });

    test("an address with a doubled slash shows its page", async ({ tab, api, site }) => {
      const apples = await titled(api, "Apples");
      await tab.show(apples, site);
      await tab.goto(`${site}//c//${apples.id}/`);
      await expect(await tab.ask()).toHaveText("Done.");
    });
  });
}

test("Back out of the pane gives the focus back", async ({ ui, page }) => {
  await ui.button("Browse files").click();
  await expect(named(page, "combobox", "Open a file")).toBeFocused();
  await page.goBack();
  await expect(ui.button("Browse files")).toBeFocused();
});

test("a deleted conversation that Back has led to shows again once it is restored", async ({ tab, page, api, problems }) => {
  problems.allow(refused(404));
  await page.setViewportSize({ width: 1400, height: 800 });
  await titled(api, "Pears");
  await tab.show(await titled(api, "Apples"));
  await tab.button("Browse files").click();
  await tab.entry("Apples").hover();
  await button(tab.entry("Apples"), "Delete").click();
  await expect(tab.toast).toContainText("Conversation deleted.");
  await page.goBack();
  await expect(tab.heading).toHaveText("Not found");
  await button(tab.toast, "Undo").click();
  await expect(tab.questions).toHaveText(["About Apples"]);
});
