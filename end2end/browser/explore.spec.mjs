import { button, call, expect, gate, test } from "../support/browser.mjs";
import { read } from "../support/steps.mjs";

test.use({ serverOptions: { files: { "a.py": "def open():\n    pass\n", ".env": "KEY=1\n" } } });

const explore = call("Explore", { task: "Find open." });

test("a sub-agent's calls are cards inside its own, and its approvals are in the conversation", async ({ ui, model }) => {
  model.script(explore, call("Outline", { name: "open" }), read(".env"), "It is in a.py.");
  const [card, nested] = [ui.tools.first(), ui.tools.first().locator(".nested .tool")];
  await ui.send();
  await expect(nested).toContainText(["Outline", "waiting for approval"]);
  await expect(ui.approval).toContainText(".env");
  await ui.expectAccessible();
  await ui.approval.getByRole("button", { name: /^Allow once/i }).click();
  await expect(ui.answers).toHaveText(["Done."]);

  await ui.reload();
  await expect(ui.tools).toHaveCount(1);
  await card.getByRole("button", { name: /^Explore Find open\. 2 calls/ }).click();
  await expect(nested).toHaveCount(2);
  await expect(card).toContainText("It is in a.py.");

  await button(card, "Open the sub-agent's conversation").click();
  await expect(ui.answers).toHaveText(["It is in a.py."]);
  await expect(ui.composer).toHaveCount(0);
  await expect(ui.entries).toHaveCount(1);
  await ui.button("Back to its parent").click();
  await expect(ui.answers).toHaveText(["Done."]);
});

test("Stop stops a sub-agent", async ({ ui, model }) => {
  model.script(explore, { hold: gate() });
  await ui.send();
  const request = await model.request(1);
  await button(ui.page, "Stop").click();
  await expect(ui.tools).toHaveAttribute("data-state", "cancelled");
  await request.closed;
});
