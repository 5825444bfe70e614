// What stays with its user, and what sharing a conversation opens.

import { attach } from "../support/attachments.mjs";
import { refusal, runCall } from "../support/calls.mjs";
import { expect, test } from "../support/fixtures.mjs";
import { memorise } from "../support/plugins.mjs";
import { read } from "../support/steps.mjs";
import { addUser, share } from "../support/team.mjs";

const MEMORY = "The deploy script needs a heron.";

test("memories, search and attachments serve their own user alone", async ({ server, api, model }) => {
  const ada = await addUser(server, "ada");
  const chat = await ada.chat();
  await memorise(chat, MEMORY);
  const { id } = await attach(chat, "salary.txt", "a heron earns little");
  await chat.ask("About walruses", { attachments: [id] });
  expect((await ada.get("/ui/search?q=walruses")).hits).toHaveLength(1);
  await (await ada.chat()).ask("What does the deploy script need?");
  expect(model.last.json).toContain(MEMORY);

  await share(chat);
  const other = await api.chat();
  expect(await api.get("/ui/search?q=walruses")).toEqual({ hits: [], has_more: false, titled: [] });
  expect(await api.get("/ui/memories")).toEqual({ memories: [] });
  const borrowed = await api.request("POST", `${other.path}/turns`, { text: "Read it.", attachments: [id] });
  expect(borrowed).toMatchObject(refusal(404, "attachment_not_found"));
  await other.ask("What does the deploy script need?");
  await runCall(other, read("@attachments/salary.txt"));
  expect(model.last.json).not.toContain("heron");
});
