// Explore hands a search to a sub-agent that only reads, inside the turn that started it.

import { call, expect, test } from "../support/fixtures.mjs";
import { read } from "../support/steps.mjs";

const files = { "a.txt": "alpha\nbeta\n", ".env": "KEY=hidden\n", "vault.txt": "hidden\n" };
test.use({ serverOptions: { files, rules: { deny: ["Read(vault.txt)"] } } });

const explore = (task = "Find beta.") => call("Explore", { task });

test("after a crash none of its calls is left open, and the turn goes on", async ({ server, chat, model }) => {
  model.script(explore(), read(".env"));
  const id = await chat.send("Go on.");
  await chat.permission();
  await server.crash();
  const turn = await chat.finished(id);
  expect([turn.end.type, turn.tools.length]).toEqual(["turn.completed", 2]);
  expect(model.last.results).toEqual([expect.stringContaining("Interrupted")]);
  expect((await chat.snapshot()).pending_permissions).toEqual([]);
});
