// Effort, credentials, and servers that refuse as real ones do.

import { runCall, upTo } from "../support/calls.mjs";
import { TITLE, call, expect, shell, test as base } from "../support/fixtures.mjs";
import { notices } from "../support/plugins.mjs";
import { read } from "../support/steps.mjs";

const test = base.extend({
  chatWith: ({ launch, model }, use) =>
    use(async (keys, options) => (await launch({ config: { model: model.config(keys) }, ...options })).api.chat()),
});

const refusing = (model, isRefused, body, status = 400) => {
  model.intercept = (request) => (isRefused(request) ? { status, body } : undefined);
};
const chunk = (delta, finish_reason) => ({ choices: [{ index: 0, delta, finish_reason }] });

for (const [provider, effortOf, least] of [
  ["openai-compatible", (body) => body.reasoning_effort, "none"],
  ["openai", (body) => body.reasoning?.effort, "none"],
  ["anthropic", (body) => body.output_config?.effort, "low"],
]) {
  test(`effort reaches ${provider} from the model, the conversation, a sub-agent and a side job`, async ({ chatWith, model }) => {
    const chat = await chatWith({ provider, effort: "medium" });
    await chat.ask();
    await chat.api.patch(chat.path, { effort: "max" });
    model.script(call("Explore", { task: "Look." }));
    await chat.ask();
    await chat.api.patch(chat.path, { effort: "default" });
    await chat.ask();
    expect(model.requests.map(({ body }) => effortOf(body))).toEqual(["medium", "max", "max", "max", "medium"]);
    expect(effortOf((await model.sideRequest(() => true)).body)).toBe(least);
  });
}

test("an effort, an output cap or a lasting cache that is refused steps down, once", async ({ chatWith, model }) => {
  const chat = await chatWith({ provider: "anthropic", effort: "max" });
  model.intercept = ({ body, json, tools }) => {
    if (!tools.length) return undefined;
    if (body.max_tokens > 32_000) return { status: 400, body: `max_tokens: ${body.max_tokens} > 32000, which is the maximum` };
    if (body.output_config.effort === "max") return { status: 400, body: "This model does not support effort level 'max'" };
    return json.includes('"ttl"') ? { status: 400, body: "cache_control.ttl: Extra inputs are not permitted" } : undefined;
  };
  await chat.ask();
  expect((await chat.ask()).text).toBe("Done.");
  expect(model.requests).toHaveLength(5);
  expect(model.last.body).toMatchObject({ max_tokens: 32_000, output_config: { effort: "high" }, system: [{ cache_control: {} }] });
});

test("titles and summaries go to the side model", async ({ launch, model }) => {
  const config = { models: { cheap: model.config({ name: "small" }) }, agent: { side_model: "cheap" } };
  const chat = await (await launch({ config })).api.chat();
  await chat.ask();
  await chat.event("conversation.titled", (event) => event.data.title === TITLE);
  await chat.ask("/compact");
  expect(model.sideRequests.some(({ prompt }) => prompt.startsWith("Summarise"))).toBe(true);
  expect(new Set(model.sideRequests.map(({ body }) => body.model))).toEqual(new Set(["small"]));
});

test("a query, headers and extra fields are sent, and their secrets reach no page, log or command", async ({ chatWith, model }) => {
  const env = { KEY: "sesame-key", TEAM: "sesame-header", EXTRA: "sesame-body" };
  const keys = {
    base_url: `${model.url}?api-version=2025-04-01&code=sesame-query`,
    api_key_env: "KEY",
    headers: { "X-Team": "${TEAM}" },
    extra_body: { metadata: { token: "${EXTRA}" }, stream_options: null },
  };
  const config = { model: model.config(keys), sandbox: { pass_env: ["KEY", "TEAM", "EXTRA"] } };
  const chat = await chatWith(keys, { config, env, rules: { auto_approve: true } });
  await runCall(chat, shell("env"));
  expect(model.last).toMatchObject({
    url: "/v1/chat/completions?api-version=2025-04-01&code=sesame-query",
    headers: { "api-key": "sesame-key", "x-team": "sesame-header" },
    body: { metadata: { token: "sesame-body" } },
  });
  expect(model.last.body).not.toHaveProperty("stream_options");
  model.script({ status: 403, body: "Not for sesame-key sesame-header sesame-body sesame-query" });
  expect((await chat.ask()).end.data.message).toContain("Not for [key] [key] [key] [key]");
  expect(JSON.stringify([chat.events, await chat.api.get("/ui/models"), chat.api.server.output])).not.toContain("sesame");
});

test("a key from a command is kept until it is refused, as at Vertex", async ({ chatWith, model }) => {
  const api_key_command = "echo x >> runs; echo token-number-$(wc -l < runs)";
  const chat = await chatWith({ provider: "anthropic-vertex", name: "claude-next", api_key_command });
  await chat.ask();
  refusing(model, ({ headers }) => headers.authorization.endsWith("-1"), "The token has expired", 401);
  await chat.ask();
  const { authorization } = model.last.headers;
  expect(authorization).toMatch(/^Bearer token-number-[2-9]$/);
  expect((await chat.ask()).text).toBe("Done.");
  expect(model.last).toMatchObject({
    url: "/v1/publishers/anthropic/models/claude-next:streamRawPredict",
    headers: { authorization },
    body: { anthropic_version: "vertex-2023-10-16" },
  });
  expect(model.last.body).not.toHaveProperty("model");
});

test("Anthropic's format takes its key in both headers, or as a bearer alone where both are refused", async ({ chatWith, model }) => {
  const chat = await chatWith({ provider: "anthropic", api_key_env: "KEY" }, { env: { KEY: "dummy" } });
  refusing(model, ({ headers }) => headers["x-api-key"], "Do not send both x-api-key and authorization", 401);
  expect((await chat.ask()).text).toBe("Done.");
  expect(model.requests.map(({ headers }) => [headers["x-api-key"], headers.authorization])).toEqual([
    ["dummy", "Bearer dummy"],
    [undefined, "Bearer dummy"],
  ]);
});

test("a wait inside the stream is obeyed, an odd ending is retried, and a policy error is not", async ({ chat, model }) => {
  model.script(
    { raw: [{ error: { code: "rate_limit_exceeded", message: "Please try again in 20ms." } }] },
    { raw: [chunk({ content: "Hm" }, "MALFORMED_FUNCTION_CALL")] },
  );
  expect((await chat.ask()).text).toBe("Done.");
  const [limited, odd] = chat.all("model.waiting");
  expect(limited.data.retry_at - limited.at).toBeLessThanOrEqual(20);
  expect(odd.data.message).toContain("MALFORMED_FUNCTION_CALL");
  model.script({ raw: [{ error: { code: "content_policy_violation", message: "Flagged as harmful" } }] });
  expect((await chat.ask()).end.data).toMatchObject({ code: "model_refused", message: expect.stringContaining("as harmful") });
  expect(model.requests).toHaveLength(4);
});

test("a call goes back under the id and with the reasoning that its server insists on", async ({ chat, model }) => {
  const calls = (request) => request.body.messages.filter((message) => message.tool_calls);
  await runCall(chat, { calls: [{ id: "functions.Glob:0", name: "Glob", arguments: { pattern: "*" } }] });
  expect(model.last.messages.at(-1).callId).toBe("functions.Glob:0");
  const missing = "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2";
  refusing(model, (request) => calls(request).some((message) => !message.reasoning_content), missing);
  expect((await chat.ask()).text).toBe("Done.");

  const other = await chat.api.chat();
  const isLong = (request) => request.messages.some(({ callId }) => callId && !/^[a-z\d]{9}$/i.test(callId));
  refusing(model, isLong, "Tool call id was call_1_0 but must be a-z, A-Z, 0-9, with a length of 9.");
  expect((await runCall(other, call("Glob", { pattern: "*" }))).status).toBe("success");
});

test("reasoning whose start the template wrote is told from the answer at its end", async ({ chat, model }) => {
  const streamed = chat.event("assistant.delta");
  model.script({ text: ["Is it four?", streamed, "</think>\n\nFour."] });
  await chat.ask();
  const answers = (await chat.snapshot()).items.filter((item) => item.kind === "assistant");
  expect(answers).toMatchObject([{ state: "withdrawn", text: "" }, { reasoning: "Is it four?", text: "Four." }]);
  await chat.ask();
  expect(model.last.messages[1].text).toBe("Four.");
});

test("Ollama's real window is learnt before the first request, and none is larger", async ({ chatWith, model }) => {
  model.pages["/api/ps"] = { models: [{ name: "scripted:latest", context_length: 4096 }] };
  const chat = await chatWith({ context_window: 128_000 }, { files: { "a.txt": "some words\n".repeat(900) } });
  expect(notices(await chat.ask())).toEqual([expect.stringContaining("window of 4096 tokens")]);
  for (const number of upTo(6)) await runCall(chat, read("a.txt", number));
  expect(chat.all("context.compacted")).not.toEqual([]);
  expect(Math.max(...[...model.requests, ...model.sideRequests].map(({ json }) => json.length / 4))).toBeLessThan(4096);
});

test("a window that would double the price is not filled, unless the config gives it", async ({ launch, model }) => {
  model.pages["/v1/models"].data[0].context_length = 1_000_000;
  const models = { whole: model.config({ context_window: 1_000_000 }) };
  const { api } = await launch({ config: { models } });
  for (const [id, cuts] of Object.entries({ scripted: 1, whole: 0 })) {
    const chat = await api.chat({ model: id });
    for (const text of ["word ".repeat(80_000), "word ".repeat(80_000)]) await chat.ask(text);
    expect(chat.all("context.compacted"), id).toHaveLength(cuts);
  }
});

test("LibreChat's and Continue's requests for a title run no agent", async ({ launch, model }) => {
  const { api } = await launch({ args: ["--openai-api"] });
  for (const content of [
    "Provide a concise, 5-word-or-less title for the conversation, using title case conventions. User: Hi",
    "Given the following... please reply with a title for the chat that is 3-4 words in length. Hi",
  ]) {
    await api.post("/v1/chat/completions", { messages: [{ role: "user", content }] });
  }
  expect([model.requests.length, model.sideRequests.length]).toEqual([0, 2]);
  expect((await api.get("/ui/usage")).days).toMatchObject([{ requests: 2 }]);
});
