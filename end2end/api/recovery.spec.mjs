// What becomes of a turn when the server is stopped or killed under it.

import { AUTO_APPROVE, askingCall, printed, refusal, statuses, upTo } from "../support/calls.mjs";
import { endsTurn } from "../support/client.mjs";
import { expect, shell, test, together } from "../support/fixtures.mjs";
import { commandsRunning, sql, storeFile } from "../support/inspect.mjs";
import { busy, edit } from "../support/steps.mjs";

/** Kills the server, and starts it again as if that were long ago. */
async function crashLongAgo(server, minutes) {
  await server.kill();
  sql(storeFile(server), `UPDATE events SET at = at - ${minutes * 60_000}`);
  await server.start();
}

for (const signal of ["SIGKILL", "SIGTERM"]) {
  test(`a reply cut off by ${signal} is replaced, and the queue follows`, async ({ server, chat, model }) => {
    const [{ id }, queued] = [await busy(chat, { text: "A false st" }), await chat.send("Second")];
    model.script("The answer.");
    await server.restart(signal);
    expect(await chat.finished(id)).toMatchObject({ text: "The answer.", end: { type: "turn.completed" } });
    expect(model.requests[1].body).toEqual(model.requests[0].body);
    await chat.finished(queued);
    const answers = (await chat.snapshot()).items.filter((item) => item.kind === "assistant");
    expect(answers.map((answer) => answer.state)).toEqual(["replaced", "complete", "complete"]);
  });

  for (const enabled of [true, false]) {
    test(`a command cut off by ${signal} ${enabled ? "in" : "without"} the sandbox ends, and is not run again`, async ({
      launch,
      model,
    }) => {
      const server = await launch({ rules: AUTO_APPROVE, config: { sandbox: { enabled } } });
      const chat = await server.api.chat();
      const slow = shell("echo x >> count.txt; setsid sleep 600 & echo started; sleep 601");
      model.script(together(shell("true"), slow, shell("touch third")));
      const id = await chat.send("Go on.");
      await printed(chat, "started");
      await expect.poll(() => commandsRunning(server)).toContain("sleep 601");
      await server.stop(signal);
      await expect.poll(() => commandsRunning(server)).toEqual([]);
      await server.start();
      const { tools, events } = await chat.finished(id);
      expect(statuses(tools)).toEqual(["success", "interrupted", "cancelled"]);
      expect(events.filter(endsTurn)).toMatchObject([{ type: "turn.completed" }]);
      expect(model.last.results[1]).toContain("effect is unknown");
      expect([server.read("count.txt"), server.exists("third")]).toEqual(["x\n", false]);
      expect((await chat.snapshot()).items.find((item) => item.status === "interrupted").output).toContain("started");
    });
  }
}

test("an approval comes back after any number of crashes, however old, and runs once", async ({
  server,
  api,
  chat,
  model,
}) => {
  server.write("a.txt", "x");
  const { request, answer } = await askingCall(chat, edit("a.txt", "x", "xy"));
  for (const days of upTo(4)) {
    await crashLongAgo(server, days * 24 * 60);
    expect((await chat.snapshot()).pending_permissions).toEqual([request]);
  }
  expect(model.requests).toHaveLength(1);
  expect(await answer("allow_once")).toMatchObject({ status: "success" });
  await server.crash();
  const again = await api.request("POST", `${chat.path}/permissions/${request.request_id}`, { decision: "allow_once" });
  expect(again).toMatchObject(refusal(409, "already_answered"));
  expect(server.read("a.txt")).toBe("xy");
});

test("a turn that was stopped stays stopped", async ({ server, chat }) => {
  await chat.cancel((await busy(chat, { text: "A false st" })).id);
  await server.crash();
  const { active_turn_id, items } = await chat.snapshot();
  expect([active_turn_id, items.at(-1).kind]).toEqual([null, "cancelled"]);
});
