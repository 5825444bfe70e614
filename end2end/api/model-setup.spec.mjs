// Connecting a model while the server runs, and keeping its key.

import { statSync } from "node:fs";
import { join } from "node:path";
import { refusal } from "../support/calls.mjs";
import { expect, test } from "../support/fixtures.mjs";

const KEY = "dummy-typed-key";

test.use({ serverOptions: { config: "", env: { ANTHROPIC_API_KEY: "dummy-environment-key" } } });

test("a model is listed, tested, saved and used, with no restart", async ({ server, api, chat, model }) => {
  const formats = ["openai-compatible", "openai", "anthropic"].map((provider) => expect.objectContaining({ provider }));
  expect(await api.get("/ui/models")).toEqual({
    models: [],
    env_keys: ["ANTHROPIC_API_KEY"],
    formats: expect.arrayContaining(formats),
  });
  model.pages["/props"] = { default_generation_settings: { n_ctx: 16_384 } };
  const form = model.config({ api_key: ` ${KEY}\n` });
  expect(await api.post("/ui/models/offered", { ...form, name: "" })).toEqual({ names: ["scripted"] });
  expect(await api.post("/ui/models/test", form)).toMatchObject({ context_window: 16_384 });
  expect((await api.post("/ui/models", form)).models).toMatchObject([{ id: "scripted", has_key: true, locked: false }]);
  await chat.ask();
  await server.restart();
  await chat.ask();
  // The test makes two requests, for a call and for its result, and each turn one.
  expect(model.requests.map((request) => request.headers.authorization)).toEqual(Array(4).fill(`Bearer ${KEY}`));
});

test("a saved key is the account's alone, and is in no answer", async ({ server, api, chat, model }) => {
  const saved = await api.post("/ui/models", model.config({ api_key: KEY }));
  await chat.ask();
  const answers = [saved, await api.get("/ui/models"), await api.get(`/c/${chat.id}`), chat.events, server.output];
  expect(JSON.stringify(answers)).not.toContain("dummy-");
  expect(statSync(join(server.data, "models.json")).mode & 0o777).toBe(0o600);
});

test("a key stays through an edit, but does not follow a new address", async ({ api, model, serve }) => {
  await api.post("/ui/models", model.config({ api_key: KEY }));
  const edit = (more) => model.config({ id: "scripted", ...more });
  expect((await api.post("/ui/models", edit({ context_window: 9000 }))).models).toMatchObject([{ has_key: true }]);
  const seen = [];
  const elsewhere = await serve((request, response) => {
    seen.push(request.headers.authorization);
    response.end("{}");
  });
  await api.post("/ui/models/offered", edit({ base_url: elsewhere.url }));
  expect(seen).toEqual([undefined]);
  expect((await api.post("/ui/models", edit({ base_url: elsewhere.url }))).models).toMatchObject([{ has_key: false }]);
});

test("a form that cannot work is refused with the reason", async ({ api, model }) => {
  const cases = [
    [{ base_url: "localhost:11434" }, /^The address must/],
    [{ name: " " }, /name/],
    [{ api_key: "two words" }, /Copy it again/],
    [{ api_key_env: "CODUMENTOR_TOKEN" }, /usual key variable/],
  ];
  for (const [change, reason] of cases) {
    expect(await api.request("POST", "/ui/models", model.config(change))).toMatchObject(
      refusal(400, "invalid_request", reason),
    );
  }
  model.script({ status: 401 });
  expect(await api.request("POST", "/ui/models/test", model.config())).toMatchObject(refusal(424, "wrong_key"));
  model.script("I have no tools.");
  expect(await api.request("POST", "/ui/models/test", model.config())).toMatchObject(refusal(424, "no_tool_call"));
  expect(model.last).toMatchObject({ system: expect.stringContaining("Codumentor"), tools: expect.arrayContaining(["Edit"]) });
  expect((await api.get("/ui/models")).models).toEqual([]);
});

test("a conversation whose model was removed says so, and does not move to another", async ({ api, model }) => {
  for (const name of ["one", "two"]) await api.post("/ui/models", model.config({ name }));
  const chat = await api.chat({ model: "one" });
  await api.delete("/ui/models?id=one");
  expect((await chat.ask()).end.data).toMatchObject({
    code: "no_model",
    message: expect.stringContaining("one is no longer"),
  });
  expect(model.requests).toEqual([]);
});
