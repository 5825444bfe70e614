// Tokens and money, by turn, conversation and day.

import { call, expect, test } from "../support/fixtures.mjs";
import { isMemoryJob, switchPlugin } from "../support/plugins.mjs";
import { addUser } from "../support/team.mjs";

const price = { input: 2, cached_input: 0.5, output: 10 };
const usage = { input: 1_000_000, cached: 600_000, output: 10_000 };
const COST = 0.4 * 2 + 0.6 * 0.5 + 0.01 * 10;
const turns = async (chat) => (await chat.api.get(`${chat.path}/usage`)).turns;

test("a turn counts its sub-agents and side jobs once, and the day's figures outlast a fork and an erasure", async ({ launch, model }) => {
  const server = await launch({ config: { model: model.config({ price }) } });
  const ada = await addUser(server, "ada");
  const chat = await ada.chat();
  model.fallback = model.title = { text: "Done.", usage };
  model.side = { text: "NONE", usage };
  model.script({ ...call("Explore", { task: "Look." }), usage });
  const turn = await chat.ask();
  await model.sideRequest(isMemoryJob);
  await chat.until(() => chat.all("model.used").length === 3);
  const total = { input_tokens: 5_000_000, cached_tokens: 3_000_000, cost: expect.closeTo(5 * COST) };
  expect(await turns(chat)).toMatchObject([{ turn_id: turn.id, usage: total }]);
  expect((await chat.snapshot()).total_usage).toMatchObject(total);

  await ada.post(`${chat.path}/turns/${turn.id}/fork`);
  await ada.delete(chat.path);
  await ada.post(`${chat.path}/erase`);
  const days = [{ day: new Date(turn.end.at).toISOString().slice(0, 10), model: "scripted", requests: 5, usage: total }];
  for (const api of [ada, server.api]) expect((await api.get("/ui/usage")).days).toMatchObject(days);
  expect((await (await addUser(server, "bob")).get("/ui/usage")).days).toEqual([]);
});

test("a price comes from the answer or from the list, and an unknown one is not zero", async ({ launch, model }) => {
  model.pages["/v1/models"].data.push({ id: "listed", pricing: { prompt: "0.000002", input_cache_read: "0.0000005", completion: "0.00001" } });
  const { api } = await launch({ config: { models: { listed: model.config({ name: "listed" }) } } });
  await switchPlugin(api, "agentic_memory", false);
  const chat = await api.chat({ title: "Named" });
  const choices = [{ delta: { content: "Hi" }, finish_reason: "stop" }];
  model.script({ text: "Hi", usage }, { raw: [{ choices, usage: { prompt_tokens: 9, completion_tokens: 1, cost: 0.25 } }] }, { text: "Hi", usage });
  const asked = [await chat.ask(), await chat.ask()];
  await api.patch(chat.path, { model: "listed" });
  asked.push(await chat.ask());
  const spent = await turns(chat);
  const costs = asked.map(({ id }) => spent.find((own) => own.turn_id === id).usage.cost);
  expect(costs).toEqual([undefined, 0.25, expect.closeTo(COST)]);
  expect((await chat.snapshot()).total_usage).toMatchObject({ cost: expect.closeTo(COST + 0.25), unpriced_tokens: 1_010_000 });
});

test("reasoning that only the total has is paid for, and a reply without figures is owned up to", async ({ launch, model }) => {
  const { api } = await launch({ config: { model: model.config({ price }) } });
  await switchPlugin(api, "agentic_memory", false);
  const chat = await api.chat({ title: "Named" });
  const ending = (finish_reason, usage) => ({ raw: [{ choices: [{ delta: { content: "Hi" }, finish_reason }], usage }] });
  model.script(ending("MALFORMED_FUNCTION_CALL"), ending("stop", { prompt_tokens: 0, completion_tokens: 1, total_tokens: 100_000 }));
  await chat.ask();
  expect(await turns(chat)).toMatchObject([{ usage: { cost: expect.closeTo(1), uncounted_replies: 1 } }]);
});
