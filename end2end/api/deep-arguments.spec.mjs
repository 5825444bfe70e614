// JSON from a model or a hook can be just shallow enough to parse, and too deep once an event has wrapped it.

import { failure } from "../support/calls.mjs";
import { call, expect, test } from "../support/fixtures.mjs";
import { install, switchPlugin } from "../support/plugins.mjs";
import { exchange } from "../support/steps.mjs";

/** A turn that has not ended by then is stuck, and waiting the usual time would only slow the failure. */
const PATIENCE_MS = 10_000;

const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;

async function finishTurn(chat) {
  return chat.finished(await chat.send("Go on."), PATIENCE_MS);
}

/** The whole log can be read and the conversation takes a turn, both now and after a crash. */
async function expectUsable(server, chat) {
  for (const moment of ["before a crash", "after a crash"]) {
    if (moment === "after a crash") await server.crash();
    expect((await chat.snapshot()).active_turn_id, moment).toBeNull();
    const { events, last_seq } = await server.api.get(`${chat.path}/poll?after_seq=0`);
    expect(events, moment).toHaveLength(last_seq);
    const turn = await exchange(chat, "Are you there?", "I am.");
    expect(turn, moment).toMatchObject({ end: { type: "turn.completed" }, text: "I am." });
  }
}

for (const depth of [100, 126, 127, 500]) {
  test(`arguments nested ${depth} deep are an error, and the conversation goes on`, async ({ server, chat, model }) => {
    model.script(call("Read", nested(depth)));
    const turn = await finishTurn(chat);
    expect(turn).toMatchObject({ end: { type: "turn.completed" }, tools: [failure(/nested/)] });
    await expectUsable(server, chat);
  });

  test(`arguments nested ${depth} deep do not keep the server from starting`, async ({ server, api, chat, model }) => {
    model.script(call("Read", nested(depth)));
    await chat.send("Go on.");
    await chat.event("tool.started");
    // A turn that is still open is resumed three times, and the fourth start has to end it.
    for (let start = 0; start < 4; start++) await server.crash();
    await expect.poll(async () => (await chat.snapshot()).active_turn_id).toBeNull();
    expect((await (await api.chat()).ask()).end.type).toBe("turn.completed");
  });
}

// Where the parser's limit falls depends on what wraps the value, so the depths just below it are tried too.
for (const depth of [123, 124, 125, 126]) {
  test(`a hook's event with data nested ${depth} deep leaves the conversation usable`, async ({ server, chat }) => {
    const line = `{"event": {"type": "plugin.deep.said", "data": ${nested(depth)}}}`;
    await install(server, { deep: { hooks: { turn_start: ["echo", line] } } });
    const turn = await finishTurn(chat);
    expect(turn.end.type).toBe("turn.completed");
    const types = turn.events.map((event) => event.type);
    expect(types, "the hook's event, or a notice that refuses it").toContainEqual(
      expect.stringMatching(/^(plugin\.deep\.said|notice)$/),
    );
    await switchPlugin(server.api, "deep", false);
    await expectUsable(server, chat);
  });
}

for (const depth of [120, 121, 122, 123]) {
  test(`reasoning details nested ${depth} deep leave the conversation usable`, async ({ server, chat, model }) => {
    const delta = { content: "Thought through.", reasoning_details: [JSON.parse(nested(depth))] };
    // A reply that cannot be parsed may be asked for again, and then gets the model's fallback.
    model.script({ raw: [{ choices: [{ delta, finish_reason: "stop" }] }, "data: [DONE]\n\n"] });
    await finishTurn(chat);
    await expectUsable(server, chat);
  });
}
