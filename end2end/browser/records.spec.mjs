// Usage, budgets and the audit log in Settings, and a turn that a budget pauses.

import { readFileSync } from "node:fs";
import { PHONE, button, test as base, expect, named, refused, shell } from "../support/browser.mjs";
import { AUTO_APPROVE, upTo } from "../support/calls.mjs";
import { switchPlugin } from "../support/plugins.mjs";
import { play, write } from "../support/steps.mjs";
import { addUser, signInAs } from "../support/team.mjs";

const COMMAND = `echo '<b>bold</b>' ${"a/long/path".repeat(12)}`;

const test = base.extend({
  async server({ launch, model }, use) {
    const priced = (name, input) => model.config({ name, price: { input, output: 10 } });
    const server = await launch({ config: { model: priced("small", 1), models: { large: priced("large", 10) } } });
    await switchPlugin(server.api, "agentic_memory", false);
    await use(server);
  },
  chat: async ({ api }, use) => use(await api.chat({ title: "Named" })),
  /** A member who has spent $3 on a command and a write, beside the owner's $1. */
  async ada({ server, chat }, use) {
    const ada = await addUser(server, "ada");
    await ada.setRules(AUTO_APPROVE);
    const own = await ada.chat({ title: "Hers" });
    await ada.patch(own.path, { model: "large" });
    const costing = (input) => (step) => ({ ...step, usage: { input, output: 0 } });
    await play(own, ...[shell(COMMAND), write("notes.txt"), { text: "Done." }].map(costing(100_000)));
    await play(chat, costing(1_000_000)({ text: "Done." }));
    await use(ada);
  },
});

const downloaded = async (page, name) => {
  const [download] = await Promise.all([page.waitForEvent("download"), named(page, "link", name).click()]);
  return readFileSync(await download.path(), "utf8");
};

async function setBudget(settings, { spender = "Each user", amount, unit = "Tokens", period = "Day" }) {
  await named(settings, "combobox", "For").selectOption(spender);
  await named(settings, "textbox", "Amount").fill(amount);
  await named(settings, "combobox", "In").selectOption(unit);
  await named(settings, "combobox", "Per").selectOption(period);
  await button(settings, "Set budget").click();
}

test("the usage is plotted by day, user, model and project, and downloaded", async ({ ada, ui, page }) => {
  const [{ day }] = (await ada.get("/ui/usage")).days;
  const usage = named(await ui.openSettings("Usage"), "region", "Usage");
  const rows = usage.locator("tbody tr");
  await expect(rows.first()).toContainText(day);
  await expect(usage.locator("tfoot")).toHaveText(/In all.*1\.3M.*\$4\.00/);
  for (const [by, expected] of Object.entries({
    Project: [/workspace.*\$4\.00/],
    Model: [/large.*\$3\.00/, /small.*\$1\.00/],
    User: [/ada.*300k.*\$3\.00/, /owner.*\$1\.00/],
  })) {
    await button(usage, by).click();
    await expect(rows).toHaveText(expected);
  }
  const [long, short] = await rows.locator(".bar span").evaluateAll((bars) => bars.map((bar) => bar.offsetWidth));
  expect(long / short).toBeCloseTo(3, 0);
  await ui.expectAccessible();
  expect(await downloaded(page, "Download CSV")).toContain(",ada,large,workspace,3,300000,0,0,3.000000,0\n");
});

test("the owner sets, replaces and removes budgets", async ({ ada, ui, problems }) => {
  problems.allow(refused(400));
  const budgets = named(await ui.openSettings("Usage"), "region", "Budgets");
  const rows = budgets.getByRole("listitem");
  await setBudget(budgets, { amount: "lots" });
  await expect(budgets.getByRole("alert")).toContainText("plain number");
  await setBudget(budgets, { amount: "-1" });
  await expect(budgets.getByRole("alert")).toContainText("0 or more");
  for (const amount of ["$5", "7.50"]) {
    await setBudget(budgets, { spender: "ada", amount, unit: "Dollars", period: "Month" });
    await expect(rows).toHaveText([new RegExp(`ada: \\$${amount.replace("$", "")}.* a month \\$3\\.00 used`)]);
  }
  await expect(budgets.getByRole("alert")).toBeHidden();
  await setBudget(budgets, { spender: "All together", amount: "2000000", period: "Month" });
  await expect(rows).toHaveText([/^ada/, /^All users together/]);
  await ui.expectAccessible();
  await button(rows.first(), "Remove").click();
  await expect(rows).toHaveText([/^All users together/]);
  expect((await ada.get("/ui/budgets")).budgets).toEqual([{ of: "server", amount: 2_000_000, unit: "tokens", period: "month" }]);
});

test("a member sees their own usage and budget, and can change neither", async ({ ada, tab, api }) => {
  await api.put("/ui/budgets", { budgets: [{ of: "each_user", amount: 5, unit: "money", period: "month" }] });
  await tab.page.goto(ada.server.url);
  await signInAs(tab, "ada");
  await tab.hydrated();
  const settings = await tab.openSettings("Usage");
  await expect(settings.locator("tfoot")).toContainText("$3.00");
  await expect(named(settings, "region", "Budgets").getByRole("listitem")).toHaveText(["Each user: $5.00 a month $3.00 used by you"]);
  for (const name of ["Audit", "User", "Set budget", "Remove"]) await expect(button(settings, name)).toBeHidden();
  await api.put("/ui/budgets", { budgets: [] });
  await expect(named(settings, "region", "Budgets")).toBeHidden();
});

test("a turn that a budget paused goes on once it is raised", async ({ ui, page, model }) => {
  const raiseTo = async (amount) => {
    const settings = await ui.openSettings("Usage");
    await setBudget(settings, { amount });
    await expect(settings.getByRole("listitem")).toContainText(`${amount} tokens a day`);
    await ui.closeSettings();
  };
  await raiseTo("100");
  await ui.send("Tell me about herons.");
  await expect(page.locator(".failure.paused")).toContainText("Your budget of 100 tokens a day");
  await ui.expectAccessible();
  await raiseTo("900000");
  model.script("They wade.");
  await ui.button("Continue").click();
  await expect(ui.answers.last()).toHaveText("They wade.");
  await expect(ui.button("Continue")).toBeHidden();
  expect(model.received).toContain("Tell me about herons.");
});

test("one developer sees no audit log, until there is a second user", async ({ ui, server }) => {
  const settings = await ui.openSettings("Usage");
  await expect(settings.getByText("No model was used in this time.")).toBeVisible();
  await expect(button(settings, "Audit")).toBeHidden();
  await addUser(server, "ada");
  await expect(button(settings, "Audit")).toBeVisible();
});

test("the owner filters the audit log, downloads it, and sets how long it is kept", async ({ ada, ui, api, page, problems }) => {
  problems.allow(refused(400));
  const settings = await ui.openSettings("Audit");
  const log = named(settings, "region", "Audit log");
  const rows = log.getByRole("listitem");
  await expect(rows.last()).toContainText("Add a user: ada");
  await ui.expectAccessible();
  await named(log, "textbox", "User").fill("ada");
  await expect(rows).toHaveText([/Write notes\.txt.*workspace.*auto-approve/i, /Command/, /Rules Switch auto-approve on/]);
  await named(log, "combobox", "Kind").selectOption("Command");
  await expect(rows).toHaveCount(1);
  expect.soft(await rows.locator("code").textContent()).toBe(COMMAND);
  expect(JSON.parse(await downloaded(page, "Download these as JSON lines"))).toMatchObject({ user: "ada", detail: COMMAND });
  await named(log, "textbox", "Text").fill("nothing & more");
  await expect(log.getByText("No entry fits.")).toBeVisible();

  const days = settings.getByLabel("Days to keep entries");
  await days.fill("0");
  await days.press("Enter");
  await expect(settings.getByRole("alert")).toContainText("1 to 36500 days");
  await days.fill("14");
  await button(settings, "Save").click();
  await expect.poll(async () => (await api.get("/ui/audit")).keep_days).toBe(14);
  expect((await ada.request("GET", "/ui/audit")).status).toBe(403);
});

test("older entries come on request", async ({ ui, api }) => {
  for (const keep_days of upTo(205)) await api.put("/ui/audit", { keep_days });
  const rows = named(await ui.openSettings("Audit"), "region", "Audit log").getByRole("listitem");
  await expect(rows).toHaveCount(200);
  await ui.button("Show older entries").click();
  await expect(rows).toHaveCount(205);
  await expect(ui.button("Show older entries")).toBeHidden();
});

test("Delete for good says that the audit log stays", async ({ ada, ui, api, chat, page }) => {
  await api.delete(chat.path);
  await ui.goto(`${ada.server.url}/deleted`);
  await ui.button("Delete for good").click();
  await expect(page.getByText(/audit log/)).toBeVisible();
});

test.describe("on a phone", () => {
  test.use(PHONE);

  test("both tabs fit the screen", async ({ ada, ui, page }) => {
    await ada.server.api.put("/ui/budgets", { budgets: [{ of: "each_user", amount: 5, unit: "money", period: "month" }] });
    const settings = await ui.openSettings("Usage");
    for (const [section, text] of [["Usage", "used by you"], ["Audit", "notes.txt"]]) {
      await button(named(settings, "group", "Sections"), section).click();
      await expect(settings.getByText(text)).toBeVisible();
      const beyond = (parts, width) => parts.filter((part) => part.getBoundingClientRect().right > width).map((part) => part.outerHTML.slice(0, 80));
      expect(await settings.locator("section *").evaluateAll(beyond, page.viewportSize().width)).toEqual([]);
      await ui.expectAccessible();
    }
  });
});
