// An origin that is neither HTTPS nor localhost, as on an office network: many browser APIs are missing there.

import { HOST, test as base, button, expect, hostFixture } from "../support/browser.mjs";

const CODE = 'if (a < b) {\n\tsay("é & ü");\n}';

const test = base.extend({
  ...hostFixture,
  async ui({ tab, chat, server, model }, use) {
    model.fallback = `\`\`\`js\n${CODE}\n\`\`\``;
    await tab.show(chat, `http://${HOST}:${server.port}`);
    expect(await tab.page.evaluate(() => isSecureContext)).toBe(false);
    await use(tab);
  },
});

test("signing in, sending, copying, Settings and deleting all work", async ({ ui }) => {
  const answer = await ui.ask();
  await button(answer, "Copy").click();
  await expect(button(answer, "Copied")).toBeVisible();
  await ui.composer.press("ControlOrMeta+V");
  await expect(ui.composer).toHaveValue(CODE);

  await expect(await ui.openSettings("General")).toContainText("only over HTTPS or on localhost");
  await ui.closeSettings();
  await ui.entries.hover();
  await ui.button("Delete").click();
  await expect(ui.toast).toContainText("Conversation deleted.");
});

test("a copy that did not happen is not shown as a success", async ({ ui, page }) => {
  const answer = await ui.ask();
  await page.evaluate(() => (document.execCommand = () => false));
  await button(answer, "Copy").click();
  await expect(button(answer, "Not copied")).toBeVisible();
  await page.getByLabel("More", { exact: true }).click();
  await ui.button("Copy link").click();
  await expect(page.getByRole("alert")).toContainText("The browser refused to copy.");
});
