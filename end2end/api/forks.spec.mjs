// A fork goes on from an earlier turn, and leaves the original as it is.

import { attach } from "../support/attachments.mjs";
import { refusal } from "../support/calls.mjs";
import { expect, test } from "../support/fixtures.mjs";
import { exchange, turnPath } from "../support/steps.mjs";

test.use({ serverOptions: { files: { "a.txt": "alpha\n" } } });

const fork = async (chat, turn, params) => chat.api.open((await chat.api.post(turnPath(chat, turn, "fork"), params)).id);
const said = async (chat) => (await chat.snapshot()).items.flatMap((item) => item.text ?? []);

/** Waits for the turn that an edited message started. */
async function answered(copy, text) {
  return copy.finished((await copy.event("turn.started", (event) => event.data.text === text)).turn_id);
}

test("an edited message is sent in a fork, with its attachments", async ({ chat, model }) => {
  const first = await exchange(chat, "One?", "Uno.");
  const second = await chat.ask("Two?", { attachments: [(await attach(chat, "notes.txt", "attached words")).id] });
  const copy = await fork(chat, second, { text: "Deux?" });
  await answered(copy, "Deux?");
  expect(await said(copy)).toEqual(["One?", "Uno.", "Deux?", "Done."]);
  expect(model.last.prompt).toContain("attached words");

  const fresh = await fork(chat, first, { text: "Un?" });
  await answered(fresh, "Un?");
  expect(await said(fresh)).toEqual(["Un?", "Done."]);
  expect(await said(chat)).toEqual(["One?", "Uno.", "Two?", "Done."]);
});

test("a fork has no attachment of a later turn", async ({ api, chat }) => {
  const first = await chat.ask("One?");
  const { id } = await attach(chat, "pay.txt", "private");
  await chat.ask("Two?", { attachments: [id] });
  const copy = await fork(chat, first);
  expect(await api.request("GET", `${copy.path}/attachments/${id}`)).toMatchObject(refusal(404, "attachment_not_found"));
});
