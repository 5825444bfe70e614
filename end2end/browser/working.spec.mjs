// Questions, the list of steps, plans and slash commands, in the page.

import { button, call, expect, gate, named, test } from "../support/browser.mjs";
import { write } from "../support/steps.mjs";

const files = { ".claude/commands/fix.md": "---\ndescription: Fix <b>it</b>\n---\nMend $ARGUMENTS." };
test.use({ serverOptions: { files, rules: { auto_approve: true } } });

const question = call("Question", { question: "Which <b>store</b>?", options: ["SQLite", "Files"] });

test("a question takes an option with what was typed, which outlasts a reload", async ({ ui, model }) => {
  model.script(question);
  await ui.send();
  const card = named(ui.page, "region", "Question");
  await expect(card).toContainText("Which <b>store</b>?");
  await ui.expectAccessible();
  await card.getByRole("textbox").fill("In WAL mode.");
  await ui.reload();
  await expect(card.getByRole("textbox")).toHaveValue("In WAL mode.");
  await button(card, "SQLite").click();
  await expect(ui.answers).toHaveText(["Done."]);
  expect(model.last.results).toEqual(["The user answers: SQLite\n\nIn WAL mode."]);
  await expect(ui.composer).toHaveValue("");
});

test("a half-written answer moves to the composer when another tab answers", async ({ ui, model, newTab }) => {
  model.script(question);
  await ui.send();
  await expect(named(ui.page, "textbox", "Your answer")).toBeVisible();
  const other = await newTab(ui.page.url());
  await named(ui.page, "textbox", "Your answer").fill("Neither, as");
  await other.button("Files").click();
  await expect(ui.composer).toHaveValue("Neither, as");
});

test("the list of steps is in view while the turn runs", async ({ ui, model }) => {
  const hold = gate();
  const items = [
    ...Array(20).fill({ text: "Look", status: "done" }),
    { text: "Mend", status: "active" },
  ];
  model.script(call("Todo", { items }), { text: "Done.", hold });
  await ui.send();
  const list = named(ui.page, "list", "To do");
  await expect(list.getByRole("listitem")).toHaveText(items.map((item) => item.text));
  await expect(list.getByText("Mend")).toBeInViewport();
  await ui.reload();
  await expect(list).toBeVisible();
  await ui.expectAccessible();
  hold.release();
  await expect(list).toHaveCount(0);
});

test("a plan is commented on, edited, and started with one click", async ({ ui, server, model }) => {
  model.script("1. Write a.", "1. Write b.", write("c", "x"));
  await ui.send("/plan a new file");
  const plan = named(ui.page, "region", "Plan");
  await expect(plan).toBeVisible();
  await ui.answers.getByText("Write a.").selectText();
  await button(plan, "Comment").click();
  await expect(ui.composer).toHaveValue(/^> .*Write a\.\n\n$/);
  await ui.composer.pressSequentially("Not a.\n");
  await expect(ui.answers).toHaveCount(2);

  await button(plan, "Edit").click();
  await expect(plan.getByRole("textbox")).toHaveValue("1. Write b.");
  await plan.getByRole("textbox").fill("1. Write c.");
  await ui.reload();
  await expect(plan.getByRole("textbox")).toHaveValue("1. Write c.");
  await ui.expectAccessible();
  await button(plan, "Start work").click();
  await expect(ui.answers).toHaveCount(3);
  expect([model.last.prompt, server.read("c")]).toEqual([expect.stringMatching(/edited it:\n\n1\. Write c\.$/), "x"]);
  await expect(ui.button("Work")).toHaveAttribute("aria-pressed", "true");
  await expect(ui.composer).toHaveValue("");
});

test("a slash lists commands, and the page shows what one stood for", async ({ ui, model }) => {
  await ui.composer.pressSequentially("/");
  await expect(ui.page.getByRole("listbox").getByRole("option")).toContainText(["/plan", "/compact", "Fix <b>it</b>"]);
  await ui.expectAccessible();
  await ui.composer.pressSequentially("fi\n");
  await expect(ui.composer).toHaveValue("/fix ");
  await ui.composer.pressSequentially("the parser\n");
  await expect(ui.answers).toHaveText(["Done."]);
  expect(model.last.prompt).toBe("Mend the parser.");
  await ui.transcript.getByText("What the model was sent").click();
  await expect(ui.transcript.getByText("Mend the parser.")).toBeVisible();
});

test("what is sent from the composer while a question waits is its answer", async ({ ui, model }) => {
  model.script(question);
  await ui.send();
  await expect(named(ui.page, "region", "Question")).toBeVisible();
  await ui.composer.fill("Postgres");
  await ui.composer.press("Enter");
  await expect(ui.answers).toHaveText(["Done."]);
  expect(model.last.results).toEqual(["The user answers: Postgres"]);
});
