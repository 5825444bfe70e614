// A double click removes one thing, and Undo brings that back.

import { button, expect, named, test } from "../support/browser.mjs";
import { memorise } from "../support/plugins.mjs";
import { busy } from "../support/steps.mjs";

test("a rule comes back in its place", async ({ tab, chat, api }) => {
  const deny = ["Read(a)", "Read(b)", "Read(c)"];
  await api.setRules({ deny });
  const settings = await (await tab.show(chat)).openSettings();
  await button(settings, "Remove Read(b)").dblclick();
  await expect(tab.toast).toContainText("Removed Read(b).");
  expect((await api.get("/ui/permissions")).deny).toEqual(["Read(a)", "Read(c)"]);
  await button(tab.toast, "Undo").click();
  await expect(button(settings, "Remove Read(b)")).toBeVisible();
  expect((await api.get("/ui/permissions")).deny).toEqual(deny);
});

test("a model comes back with its key", async ({ tab, chat, api, model }) => {
  for (const name of ["second", "third"]) await api.post("/ui/models", model.config({ name, api_key: `${name}-key` }));
  const before = await api.get("/ui/models");
  const settings = await (await tab.show(chat)).openSettings("Models");
  await settings.getByRole("button", { name: /^Remove/ }).first().dblclick();
  await expect(tab.toast).toContainText("Removed");
  expect((await api.get("/ui/models")).models).toHaveLength(2);
  await button(tab.toast, "Undo").click();
  await expect.poll(() => api.get("/ui/models")).toEqual(before);
  await api.patch(chat.path, { model: before.models[1].id });
  await chat.ask();
  expect(model.last.headers.authorization).toBe(`Bearer ${before.models[1].name}-key`);
});

test("a memory comes back", async ({ tab, chat, api }) => {
  await memorise(chat, "Version 1.10 is pinned.");
  await memorise(await api.chat(), "Version 11.0 is pinned.");
  const list = named(await (await tab.show(chat)).openSettings("Memory"), "region", "Memories");
  await expect(list.getByRole("listitem")).toHaveCount(2);
  await button(list, "Delete memory").first().dblclick();
  await expect(tab.toast).toContainText("Memory deleted.");
  expect((await api.get("/ui/memories")).memories).toHaveLength(1);
  await button(tab.toast, "Undo").click();
  await expect(list.getByRole("listitem")).toHaveCount(2);
});

test("a withdrawn message comes back", async ({ ui, chat, model }) => {
  const turn = await busy(chat);
  for (const text of ["Second", "Third"]) await ui.send(text);
  await expect(ui.queue.getByRole("listitem")).toHaveCount(2);
  await button(ui.queue, "Withdraw").first().dblclick();
  await expect(ui.queue.getByRole("listitem")).toContainText(["Third"]);
  await button(ui.toast, "Undo").click();
  await expect(ui.queue.getByRole("listitem")).toContainText(["Third", "Second"]);
  turn.release();
  await expect(ui.answers).toHaveCount(3);
  expect(model.requests.map(({ prompt }) => prompt)).toEqual(["First", "Third", "Second"]);
});

test("several removals are undone in turn", async ({ tab, chat, api }) => {
  const deny = ["Read(a)", "Read(b)"];
  await api.setRules({ deny });
  const settings = await (await tab.show(chat)).openSettings();
  for (const rule of deny) {
    await button(settings, `Remove ${rule}`).press("Enter");
    await expect(tab.toast).toContainText(rule);
  }
  for (const rule of deny.toReversed()) {
    await button(tab.toast, "Undo").press("Enter");
    await expect(button(settings, `Remove ${rule}`)).toBeVisible();
  }
  expect((await api.get("/ui/permissions")).deny).toEqual(deny);
});
