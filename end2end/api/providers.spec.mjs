// The three wire formats: a turn with tools, reasoning, caching and images, and switching between them.

import { runCall, runCalls } from "../support/calls.mjs";
import { TITLE, expect, test, together } from "../support/fixtures.mjs";
import { unmarked } from "../support/model.mjs";
import { read } from "../support/steps.mjs";

const KEY = "dummy-api-key";
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const files = { "a.txt": "alpha\n", "b.txt": "beta\n", "dot.jpg": Buffer.from(PNG, "base64") };
const thinking = { reasoning: "Both files, then.", signature: "opaque-signature" };

const PROVIDERS = {
  "openai-compatible": {
    wire: "chat",
    headers: { authorization: `Bearer ${KEY}` },
    options: () => ({ stream_options: { include_usage: true } }),
    replayed: (body) => body.messages[2],
    replay: { role: "assistant", reasoning_content: thinking.reasoning },
  },
  openai: {
    wire: "responses",
    headers: { authorization: `Bearer ${KEY}` },
    options: (chat) => ({ store: false, prompt_cache_key: chat.id, include: ["reasoning.encrypted_content"] }),
    replayed: (body) => body.input[1],
    replay: { type: "reasoning", summary: [{ text: thinking.reasoning }], encrypted_content: thinking.signature },
  },
  anthropic: {
    wire: "anthropic",
    headers: { "x-api-key": KEY, "anthropic-version": "2023-06-01" },
    options: () => ({
      max_tokens: expect.any(Number),
      system: [{ cache_control: { type: "ephemeral" } }],
    }),
    replayed: (body) => body.messages[1].content[0],
    replay: { type: "thinking", thinking: thinking.reasoning, signature: thinking.signature },
  },
};

async function chatWith(launch, model, provider) {
  const config = { model: model.config({ provider, api_key_env: "KEY", context_window: 100_000 }) };
  return (await launch({ files, config, env: { KEY } })).api.chat();
}

for (const [provider, { wire, headers, options, replayed, replay }] of Object.entries(PROVIDERS)) {
  test.describe(provider, () => {
    test("a turn with two calls streams, counts its tokens and gets a title", async ({ launch, model }) => {
      const chat = await chatWith(launch, model, provider);
      model.script(
        { ...together(read("a.txt"), read("b.txt")), usage: { input: 1000, output: 20 } },
        { text: "α and β", chunk: 2, usage: { input: 1100, cached: 900, output: 5 } },
      );
      model.title = { text: TITLE, usage: { input: 40, output: 3 } };
      expect(await chat.ask()).toMatchObject({ text: "α and β", end: { type: "turn.completed" } });
      expect(model.last).toMatchObject({ wire, headers, results: ["1\talpha\n", "1\tbeta\n"], body: options(chat) });
      for (const field of ["temperature", "top_p", "tool_choice"]) expect(model.last.body).not.toHaveProperty(field);
      await chat.event("conversation.titled", (event) => event.data.title === TITLE);
      expect(await chat.snapshot()).toMatchObject({
        usage: { input_tokens: 1100, cached_tokens: 900, output_tokens: 5, context_window: 100_000 },
        total_usage: { input_tokens: 2140, cached_tokens: 900, output_tokens: 28 },
      });
      expect(model.sideRequests[0].body).not.toHaveProperty("tools");
    });

    test("reasoning is shown apart, and replayed verbatim in an unchanged prefix after a restart", async ({
      launch,
      model,
    }) => {
      const chat = await chatWith(launch, model, provider);
      await runCall(chat, { ...thinking, text: "Looking.", ...read("a.txt") });
      expect((await chat.snapshot()).items[1]).toMatchObject({ reasoning: thinking.reasoning, text: "Looking." });
      await chat.api.server.crash();
      await chat.ask();
      const [before, after] = model.requests.slice(1).map(({ json }) => JSON.parse(unmarked(json)));
      expect(replayed(after)).toMatchObject(replay);
      const history = "input" in before ? "input" : "messages";
      expect({ ...after, [history]: after[history].slice(0, before[history].length) }).toEqual(before);
    });

    test("an image goes as what it is, whatever its name says", async ({ launch, model }) => {
      await runCall(await chatWith(launch, model, provider), read("dot.jpg"));
      expect(model.last.messages.flatMap((message) => message.images ?? [])).toEqual([`data:image/png;base64,${PNG}`]);
    });

    test("an image that the model refuses does not spoil the conversation", async ({ launch, model }) => {
      const chat = await chatWith(launch, model, provider);
      model.intercept = ({ json }) =>
        json.includes(PNG) ? { status: 400, body: "Cannot process the image" } : undefined;
      await runCall(chat, read("dot.jpg"));
      expect(model.last.results[0]).toContain("the model refused it");
      expect((await chat.ask()).text).toBe("Done.");
      expect(model.requests.filter(({ json }) => json.includes(PNG))).toHaveLength(1);
    });

    test("a reply that breaks off is replaced, and its successor alone is kept", async ({ launch, model }) => {
      const chat = await chatWith(launch, model, provider);
      model.script({ text: "A false st", cut: true }, "The answer.");
      expect((await chat.ask()).text).toBe("The answer.");
      const answers = (await chat.snapshot()).items.filter((item) => item.kind === "assistant");
      expect(answers.map((answer) => answer.state)).toEqual(["replaced", "complete"]);
      await chat.ask();
      expect(model.last.json).not.toContain("A false st");
    });

    test("the output limit and the provider's filter end the turn with their reasons", async ({ launch, model }) => {
      const chat = await chatWith(launch, model, provider);
      model.script({ text: "Long", stop: "length" }, { stop: "refused" });
      expect((await chat.ask()).end.data).toMatchObject({ code: "output_limit", can_continue: true });
      expect((await chat.ask()).end.data).toMatchObject({ code: "model_refused", can_continue: false });
    });
  });
}

test("a conversation moves between providers with its calls, and without another's reasoning", async ({
  launch,
  model,
}) => {
  const names = Object.keys(PROVIDERS);
  const models = Object.fromEntries(names.map((provider) => [provider, model.config({ provider, name: provider })]));
  const { api } = await launch({ files, config: { models } });
  const chat = await api.chat();
  for (const [index, name] of [...names, names[0]].entries()) {
    await api.patch(chat.path, { model: name });
    await runCall(chat, { reasoning: `thought of ${name}.`, signature: `signed by ${name}.`, ...read("a.txt") });
    expect(model.last).toMatchObject({ wire: PROVIDERS[name].wire, body: { model: name } });
    expect(model.last.results).toHaveLength(index + 1);
    for (const other of names.filter((other) => other !== name)) expect(model.last.json).not.toContain(` ${other}.`);
  }
  await (await api.chat()).ask();
  expect(model.last.body.model).toBe("scripted");
});

test("Anthropic's refusal of old thinking strips it for good", async ({ launch, model }) => {
  const chat = await chatWith(launch, model, "anthropic");
  await runCalls(
    chat,
    { ...thinking, ...read("a.txt") },
    { status: 400, body: "Block is bound to a different conversation" },
  );
  await chat.ask();
  expect(model.requests.map(({ json }) => json.includes(thinking.signature))).toEqual([false, true, false, false]);
});

test("Anthropic's list of models decides the window, the output cap and thinking", async ({ launch, model }) => {
  const capabilities = { thinking: { types: { adaptive: { supported: true } } } };
  model.pages["/v1/models"] = {
    data: [{ id: "scripted", max_input_tokens: 200_000, max_tokens: 16_000, capabilities }],
  };
  const config = { model: model.config({ provider: "anthropic", base_url: model.origin }) };
  const chat = await (await launch({ config })).api.chat();
  await chat.ask();
  expect(model.last.body).toMatchObject({ max_tokens: 16_000, thinking: { type: "adaptive" } });
  expect((await chat.snapshot()).usage.context_window).toBe(200_000);
});

test("an OpenAI model that does not reason is asked again without that option", async ({ launch, model }) => {
  const chat = await chatWith(launch, model, "openai");
  model.script({ status: 400, body: { error: { message: "Unsupported parameter", param: "reasoning.summary" } } });
  expect((await chat.ask()).text).toBe("Done.");
  await chat.ask();
  expect(model.requests.map(({ body }) => "reasoning" in body)).toEqual([true, false, false]);
});
