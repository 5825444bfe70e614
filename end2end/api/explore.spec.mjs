// Explore hands a search to a sub-agent that only reads, in a child conversation.

import { call, expect, test } from "../support/fixtures.mjs";
import { read } from "../support/steps.mjs";

const files = { "a.txt": "alpha\nbeta\n", ".env": "KEY=hidden\n", "vault.txt": "hidden\n" };
test.use({ serverOptions: { files, rules: { deny: ["Read(vault.txt)"] } } });

const explore = (task = "Find beta.") => call("Explore", { task });

test("its approval waits through a crash, and it goes on from there", async ({ server, chat, model }) => {
  model.script(explore(), read(".env"), (request) => request.results[0]);
  const id = await chat.send("Go on.");
  const request = await chat.permission();
  await server.crash();
  await chat.answer(request, "allow_once");
  const turn = await chat.finished(id);
  expect([turn.end.type, turn.tools.length]).toEqual(["turn.completed", 2]);
  expect(model.last.results).toEqual([expect.stringContaining("KEY=hidden")]);
  expect((await chat.snapshot()).pending_permissions).toEqual([]);
});
