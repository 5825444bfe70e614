// What takes Shift on a keyboard can be done with a finger.

import { PHONE, expect, test } from "../support/browser.mjs";
import { codePane } from "../support/code-pane.mjs";
import { numbered } from "../support/steps.mjs";

test.use({ ...PHONE, serverOptions: { files: { "a.txt": numbered(30) } } });

test("Enter makes a new line, and the button sends", async ({ ui, model }) => {
  await ui.composer.pressSequentially("One\nTwo");
  await expect(ui.composer).toHaveValue("One\nTwo");
  await ui.button("Send").tap();
  expect((await model.request(0)).prompt).toBe("One\nTwo");
});

test("two taps choose a range of lines, and a third starts another", async ({ tab, chat, server }) => {
  await tab.signIn(server, `/c/${chat.id}?file=a.txt`);
  const pane = codePane(tab);
  for (const line of [3, 7]) await pane.line(line).tap();
  await expect(pane.place).toHaveText("a.txt:3-7");
  await pane.line(12).tap();
  await expect(pane.place).toHaveText("a.txt:12");
});
