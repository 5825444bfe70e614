import { button, call, expect, shell, test, together } from "../support/browser.mjs";
import { edit, read, write } from "../support/steps.mjs";

const files = { "a.txt": "alpha\nbeta\ngamma\n", "src/b.txt": "bravo\n", "src/c.txt": "charlie\n" };
const lineOf = (card) => card.getByRole("button").first();

test.use({ serverOptions: { files, rules: { allow: ["Shell", "Write"] } } });

test("a call is one line that opens to its result and to why it ran", async ({ ui, model }) => {
  model.script(call("Grep", { pattern: "brav" }), shell("cat a.txt"));
  await ui.ask();
  const [search, command] = [ui.tools.first(), ui.tools.last()];
  await expect(lineOf(search)).toHaveAccessibleName(/^Search brav 1 match/);
  await expect(lineOf(search)).toHaveAttribute("aria-expanded", "false");
  await lineOf(search).click();
  await expect(search).toContainText("bravo");

  await ui.reload();
  await lineOf(command).click();
  await expect(command).toContainText("gamma");
  await expect(command).toContainText("Allowed by the rule Shell");
  await lineOf(command).click();
  await expect(command).not.toContainText("gamma");
});

test("reads in a row fold into one line, unless one failed", async ({ ui, model }) => {
  model.script(together(...Object.keys(files).map((path) => read(path))), "First.", together(read("a.txt"), read("b.txt")));
  await ui.ask();
  await expect(ui.tools).toHaveCount(0);
  await ui.page.getByRole("button", { name: /^Read 3 files/ }).click();
  await expect(ui.tools).toContainText(Object.keys(files));

  await ui.ask();
  await expect(ui.tools.last()).toHaveAttribute("data-state", "error");
  await expect(ui.tools.last()).toContainText("src/b.txt");
});

test("an edit opens on its diff", async ({ ui, model, server }) => {
  model.script(read("a.txt"), edit("a.txt", "beta", "<b>"));
  await ui.ask();
  await expect(ui.tools.last().locator(".removed")).toHaveText("-beta");
  await expect(ui.tools.last().locator(".added")).toHaveText("+<b>");
  await expect(ui.tools.last().locator(".added")).toHaveAttribute("data-line", "2");
  expect(server.read("a.txt")).toBe("alpha\n<b>\ngamma\n");
});

test("a very long diff is shown whole on request", async ({ ui, model }) => {
  model.script(write("long.txt", `${"line\n".repeat(1200)}the last\n`));
  await ui.ask();
  await expect(ui.tools).not.toContainText("the last");
  await ui.tools.getByRole("button", { name: /^Show all \d+ lines$/ }).click();
  await expect(ui.tools).toContainText("+the last");
});

test("a command's output shows while it runs, at its end, and stays after Stop", async ({ ui, model, server }) => {
  model.script(shell("seq 100; until test -e go; do sleep 0.05; done; seq 101 200; sleep 600"));
  const output = ui.tools.locator(".output");
  const hiddenBelow = () => output.evaluate((pre) => pre.firstChild.getBoundingClientRect().bottom - pre.getBoundingClientRect().bottom);
  await ui.send();
  await expect(output).toContainText("99 100");
  server.write("go", "");
  await expect(output).toContainText("199 200");
  await expect(ui.tools).toHaveAttribute("data-state", "running");
  expect(await hiddenBelow()).toBeLessThanOrEqual(0);

  await ui.button("Stop").click();
  await expect(lineOf(ui.tools)).toContainText("stopped");
  await expect(output).toContainText("199 200");
});

test("a command that the sandbox hindered says so, and one click permits it", async ({ ui, model, serve }) => {
  const listener = await serve((request, response) => response.end("HTTP reached\n"));
  const command = `curl -sS ${listener.url}`;
  model.script(shell(command), "It failed.", shell(command, { network: true }));
  await ui.ask();
  await expect(ui.tools).toContainText("The sandbox has no direct network.");
  await button(ui.tools, "Allow the network and retry").click();
  await expect(ui.answers.last()).toHaveText("Done.");
  expect(model.last.results.at(-1)).toContain("HTTP reached");
});
