// A model that fails: retries are few, visible and cancellable, and each failure has a cause and a remedy.

import { expect, gate, test } from "../support/fixtures.mjs";

const failure = (code, message) => ({ type: "turn.failed", data: { code, message: expect.stringMatching(message) } });
const retries = (chat) => chat.all("model.waiting").map((event) => event.data.message);

test("what a retry cannot mend fails at once, and Retry works when it is mended", async ({ launch, model }) => {
  const server = await launch({
    config: { model: model.config({ api_key_env: "KEY" }) },
    env: { KEY: "dummy-api-key" },
  });
  const chat = await server.api.chat();
  const cases = [
    [{ status: 401, body: "Incorrect key: dummy-api-key" }, "wrong_key", /refused the API key.*Settings/],
    [{ status: 400, body: [{ error: { message: "API key not valid" } }] }, "wrong_key", /not valid/],
    [{ status: 402 }, "no_credit", /Add credit/],
    [{ status: 429, body: { error: { type: "insufficient_quota" } } }, "no_credit", /Add credit/],
    [{ status: 404, body: { error: "model not found" } }, "unknown_model", /no model named scripted.*Choose/],
    [{ status: 404, body: "model 'llama3.2-vision' not found" }, "unknown_model", /no model named/],
    [{ status: 400, body: "This model has no tools" }, "model_rejected", /This model has no tools/],
    [{ status: 429, headers: { "retry-after": "3600" } }, "rate_limited", /wait of 60 minutes/],
    [{ status: 503, headers: { "x-should-retry": "false" } }, "model_unavailable", /HTTP 503/],
    [{ raw: ["<html>Welcome</html>"] }, "unknown_model", /not JSON.*\/v1/],
  ];
  for (const [step, code, message] of cases) {
    model.script(step);
    expect((await chat.ask()).end).toMatchObject(failure(code, message));
  }
  expect(model.requests).toHaveLength(cases.length);
  expect(JSON.stringify(chat.events) + server.output).not.toContain("dummy-api-key");
  expect((await chat.ask("", { resume: true })).text).toBe("Done.");
});

test("a key variable that is not set is named", async ({ launch, model }) => {
  const chat = await (await launch({ config: { model: model.config({ api_key_env: "MY_KEY" }) } })).api.chat();
  expect((await chat.ask()).end).toMatchObject(failure("wrong_key", /MY_KEY.*is not set/));
  expect(model.requests).toEqual([]);
});

test("Stop works before the model has sent a byte", async ({ chat, model }) => {
  model.script(gate);
  const id = await chat.send("Go on.");
  const request = await model.request(0);
  await Promise.all([chat.cancel(id), request.closed]);
  expect((await chat.finished(id)).end.type).toBe("turn.cancelled");
});

const ERRORS_IN_STREAMS = {
  anthropic: [
    { type: "error", error: { type: "overloaded_error", message: "Overloaded" } },
    { type: "error", error: { type: "billing_error", message: "Top up" } },
  ],
  openai: [
    { type: "response.failed", response: { error: { code: "server_error", message: "Overloaded" } } },
    { type: "error", code: "insufficient_quota", message: "Top up" },
  ],
};

for (const [provider, events] of Object.entries(ERRORS_IN_STREAMS)) {
  test(`errors inside a stream of ${provider} are sorted like any other`, async ({ launch, model }) => {
    const chat = await (await launch({ config: { model: model.config({ provider }) } })).api.chat();
    model.script(...events.map((event) => ({ raw: [event] })));
    expect((await chat.ask()).end).toMatchObject(failure("no_credit", /Top up/));
    expect(retries(chat)).toEqual([expect.stringContaining("Overloaded")]);
  });
}
