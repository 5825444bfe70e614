// No history is refused, whatever has happened to it, and each request starts with the one before.

import { askingCall, runCalls, upTo } from "../support/calls.mjs";
import { call, expect, gate, shell, test, together } from "../support/fixtures.mjs";
import { PIXEL } from "../support/attachments.mjs";
import { unmarked } from "../support/model.mjs";
import { read } from "../support/steps.mjs";

const PROVIDERS = ["openai-compatible", "openai", "anthropic"];
const files = { "a.txt": "alpha\n", "empty.txt": "", "dot.png": Buffer.from(PIXEL, "base64") };
const reasoning = "Let me think.";

/** Leaves the turn with its reply half sent. */
async function midReply(chat, model, step) {
  model.script({ ...step, hold: gate() });
  const id = await chat.send("Go on.");
  await chat.event(step.text ? "assistant.delta" : "assistant.reasoning", (event) => event.turn_id === id);
  return id;
}

const playing = (...steps) => (chat, model) => model.script(...steps) && chat.ask();
const stop = (chat, id) => chat.cancel(id).then(() => chat.finished(id));
const crash = (chat, id) => chat.api.server.crash().then(() => chat.finished(id));

const HAPPENINGS = {
  calls: playing({ reasoning, text: "Looking.", ...together(read("a.txt"), read("empty.txt")) }, { reasoning, text: "So." }),
  image: playing({ reasoning, ...read("dot.png") }, "A dot."),
  badCalls: playing({ calls: [{ id: "a.b:0", name: "no such<tool>", arguments: "{oops" }, { id: "", name: "", arguments: "[]" }] }, "Sorry."),
  subAgent: playing(call("Explore", { task: "Look." }), read("a.txt"), "Found.", "So."),
  silence: playing({ text: " " }),
  silenceAfterCall: playing(read("a.txt"), { reasoning }),
  cutOff: playing({ reasoning, stop: "length", ...read("a.txt") }),
  filtered: playing(read("a.txt"), { reasoning, text: "Well", stop: "refused" }),
  refused: playing({ status: 401 }),
  overflow: playing({ status: 400, body: "prompt is too long" }),
  stopInText: async (chat, model) => stop(chat, await midReply(chat, model, { reasoning, text: "Half" })),
  stopInReasoning: async (chat, model) => stop(chat, await midReply(chat, model, { reasoning })),
  crashInText: async (chat, model) => crash(chat, await midReply(chat, model, { reasoning, text: "Half" })),
  async stopAtApproval(chat, model) {
    model.script({ reasoning, ...together(shell("touch b"), read("a.txt")) });
    const id = await chat.send("Go on.");
    await chat.event("permission.requested", (event) => event.turn_id === id);
    await stop(chat, id);
  },
  compact: (chat) => chat.ask("/compact"),
  goOn: (chat) => chat.ask("", { resume: true }),
};

for (const seed of upTo(6)) {
  test(`no format refuses the history of a random walk, with seed ${seed}`, async ({ launch, model }) => {
    let state = seed;
    const pick = (list) => list[(state = (state * 48_271) % 2_147_483_647) % list.length];
    const models = Object.fromEntries(PROVIDERS.map((provider) => [provider, model.config({ provider })]));
    const chat = await (await launch({ files, config: { models } })).api.chat();
    await chat.ask();
    const walk = [];
    while (walk.length < 30) {
      const [provider, happening] = [pick(PROVIDERS), pick(Object.keys(HAPPENINGS))];
      walk.push(`${happening} at ${provider}`);
      await chat.api.patch(chat.path, { model: provider });
      await HAPPENINGS[happening](chat, model);
      expect(model.faults, walk.join(", ")).toEqual([]);
    }
    for (const provider of PROVIDERS) {
      await chat.api.patch(chat.path, { model: provider });
      expect((await chat.ask()).end.type).toBe("turn.completed");
    }
  });
}

for (const provider of PROVIDERS) {
  test(`each request of a long turn starts with the bytes of the one before, in ${provider}`, async ({ launch, model }) => {
    const config = { model: model.config({ provider, name: "claude-next" }) };
    const chat = await (await launch({ files, config })).api.chat();
    await runCalls(chat, ...upTo(12).map((number) => ({ reasoning, text: `Step ${number}.`, ...read("a.txt", 1, number) })));
    await (await askingCall(chat, shell("touch b"))).answer("allow_once");
    const sent = model.requests.map(({ json }) => unmarked(json));
    expect(sent).toHaveLength(15);
    for (const [index, json] of sent.slice(1).entries()) expect(json.startsWith(sent[index].slice(0, -"]}".length))).toBe(true);

    // OpenAI caches by itself, under the key.
    if (provider === "openai") return expect(model.last.body.prompt_cache_key).toBe(chat.id);
    expect(model.last.body.messages.at(-1).content.at(-1).cache_control).toEqual({ type: "ephemeral", ttl: "1h" });
    await chat.ask("Nobody waits.", { unattended: true });
    expect(model.last.body.messages.at(-1).content.at(-1).cache_control).toEqual({ type: "ephemeral" });
  });
}
