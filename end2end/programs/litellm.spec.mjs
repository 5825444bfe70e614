// LiteLLM's proxy between Codumentor and the scripted model: each of our formats, before two of the model's.

import { request as forward } from "node:http";
import { test as base, call, expect } from "../support/fixtures.mjs";
import { listen } from "../support/listener.mjs";
import { read } from "../support/steps.mjs";
import { PROVIDERS, SHARED, completed, startProgram, watching } from "./program.mjs";

const MASTER_KEY = "sk-master-key-for-tests";
const UPSTREAM_KEY = "upstream-key-for-tests";
const WINDOW = 100_000;
// JSON writes a smaller amount as 1e-7, which LiteLLM's YAML would read as text.
const PRICE = { input_cost_per_token: 2e-6, cache_read_input_token_cost: 1e-6, output_cost_per_token: 1e-5 };
const THOUGHT = { reasoning: "The file, then.", signature: "opaque-signature" };

/** By the scripted model's format. The gateway's names for them do not tell what is behind. */
const UPSTREAMS = {
  chat: {
    name: "team-small",
    params: (origin) => ({
      model: "hosted_vllm/scripted",
      api_base: `${origin}/v1`,
      use_chat_completions_api: true,
    }),
    effort: (body) => body.reasoning_effort,
    tooLong: {
      error: { message: "This model's maximum context length is 16000 tokens. However, you requested 17000." },
    },
  },
  anthropic: {
    name: "team-large",
    params: (origin) => ({ model: "anthropic/claude-sonnet-4-6", api_base: origin }),
    effort: (body) => body.output_config?.effort,
    tooLong: {
      type: "error",
      error: { type: "invalid_request_error", message: "prompt is too long: 17000 tokens > 16000 maximum" },
    },
  },
};

const configFor = (origin) => ({
  model_list: Object.values(UPSTREAMS).map(({ name, params }) => ({
    model_name: name,
    litellm_params: { ...params(origin), ...PRICE, api_key: UPSTREAM_KEY },
    model_info: { max_input_tokens: WINDOW },
  })),
  general_settings: { master_key: MASTER_KEY },
  litellm_settings: { telemetry: false },
  // Each failure is to reach Codumentor, and to leave no mark on the next test.
  router_settings: { num_retries: 0, disable_cooldowns: true },
});

const test = base.extend({
  // LiteLLM is slow to start, so it talks to a relay, which each test points at its own model.
  litellm: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      let upstream;
      const relay = await listen((request, response) => {
        if (!upstream) return response.writeHead(404).end();
        const { method, headers, url: path } = request;
        const onward = forward(upstream, { method, headers, path }, (answer) => {
          answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode, answer.headers));
        });
        request.pipe(onward).on("error", () => response.destroy());
      });
      const program = await startProgram(process.env.CODUMENTOR_LITELLM, {
        args: ["--config", "config.yaml"],
        files: { "config.yaml": JSON.stringify(configFor(relay.url)) },
        env: { LITELLM_LOCAL_MODEL_COST_MAP: "True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "True" },
        health: "/health/liveliness",
      });
      await use(Object.assign(program, { pointAt: (model) => (upstream = model.origin) }));
      await program.stop();
      await relay.close();
    },
    SHARED,
  ],
  async gateway({ litellm, model }, use, testInfo) {
    litellm.pointAt(model);
    await watching(litellm, use, testInfo);
  },
});

for (const [wire, { name, effort, tooLong }] of Object.entries(UPSTREAMS)) {
  for (const provider of PROVIDERS) {
    test.describe(`${provider} to ${wire}`, () => {
      const entry = (gateway) => ({ provider, base_url: `${gateway.url}/v1`, name });

      async function connect(launch, gateway, more) {
        const config = { model: { ...entry(gateway), api_key_env: "KEY", ...more } };
        const { api } = await launch({ config, env: { KEY: MASTER_KEY }, files: { "a.txt": "alpha\n" } });
        await api.patch("/ui/extensions/agentic_memory", { enabled: false });
        return api.chat();
      }

      test("a turn reasons and calls a tool, and the next has all of it", async ({ launch, gateway, model }) => {
        const chat = await connect(launch, gateway);
        model.script({ ...THOUGHT, text: "Looking.", ...read("a.txt") }, { text: "It says α.", chunk: 3 }, "Again.");
        expect(completed(await chat.ask("What is in a.txt?")).text).toBe("Looking.It says α.");
        const { reasoning, text } = (await chat.snapshot()).items[1];
        expect([reasoning.trim(), text]).toEqual([THOUGHT.reasoning, "Looking."]);
        expect(model.last).toMatchObject({ wire, results: ["1\talpha\n"] });
        const replayed = JSON.stringify(model.last.body.messages.filter(({ role }) => role === "assistant"));
        expect.soft(replayed).toContain(wire === "anthropic" ? THOUGHT.signature : THOUGHT.reasoning);

        expect(completed(await chat.ask("Once more.")).text).toBe("Again.");
        expect(model.requests).toHaveLength(3);
        expect(model.last.results).toEqual(["1\talpha\n"]);
        for (const said of ["What is in a.txt?", "Looking.", "It says α."]) expect(model.last.json).toContain(said);
        expect(JSON.stringify(model.last.headers)).not.toContain(MASTER_KEY);
      });

      test("the effort arrives", async ({ launch, gateway, model }) => {
        completed(await (await connect(launch, gateway, { effort: "low" })).ask());
        expect(effort(model.last.body)).toBe("low");
      });

      test("the form's Test passes, and tells the window", async ({ api, gateway, model }) => {
        model.script({ ...THOUGHT, ...call("Glob", { pattern: "*" }) }, "OK");
        const form = { ...entry(gateway), api_key: MASTER_KEY };
        expect(await api.post("/ui/models/test", form)).toMatchObject({ context_window: WINDOW });
        expect(model.last.results).toEqual(["README.md"]);
      });

      test("a turn and its title cost what the gateway's price says", async ({ launch, gateway, model }) => {
        const chat = await connect(launch, gateway);
        model.script({ text: "Yes.", usage: { input: 3000, cached: 2000, output: 100 } });
        model.title = { text: "A title", usage: { input: 50, output: 10 } };
        const turn = completed(await chat.ask());
        await chat.event("conversation.titled", (event) => event.data.title === "A title");
        const cost =
          1050 * PRICE.input_cost_per_token +
          2000 * PRICE.cache_read_input_token_cost +
          110 * PRICE.output_cost_per_token;
        const usage = { input_tokens: 3050, cached_tokens: 2000, output_tokens: 110, cost: expect.closeTo(cost, 8) };
        expect((await chat.snapshot()).total_usage).toMatchObject(usage);
        expect(await chat.api.get(`${chat.path}/usage`)).toMatchObject({ turns: [{ turn_id: turn.id, usage }] });
      });

      test("the wait that comes with a 429 is kept", async ({ launch, gateway, model }) => {
        const chat = await connect(launch, gateway);
        // LiteLLM passes the header on as llm_provider-retry-after, but not in the Messages format.
        const message = provider === "anthropic" ? "Please try again in 4s." : "Slow down.";
        const body = { type: "error", error: { type: "rate_limit_error", message } };
        const times = [];
        model.intercept = ({ tools }) => void (tools.length && times.push(performance.now()));
        model.script({ status: 429, headers: { "retry-after": "4" }, body }, "At last.");
        expect(completed(await chat.ask()).text).toBe("At last.");
        expect(times).toHaveLength(2);
        expect(times[1] - times[0]).toBeGreaterThanOrEqual(4000);
      });

      test("an overflow leads to a summary, and teaches the true window", async ({ launch, gateway, model }) => {
        const chat = await connect(launch, gateway);
        model.side = "They spoke of boats.";
        for (const port of ["Oslo", "Bergen", "Bodø"]) completed(await chat.ask(`A boat left ${port}. `.repeat(500)));
        model.intercept = ({ tools, json }) =>
          tools.length && json.includes("Oslo") ? { status: 400, body: tooLong } : undefined;
        model.script("It fits.");
        expect(completed(await chat.ask()).text).toBe("It fits.");
        expect(model.last.json).toContain("They spoke of boats.");
        expect((await chat.snapshot()).usage.context_window).toBe(16_000);
      });

      // The Responses format has no such marks.
      if (wire === "anthropic" && provider !== "openai") {
        test("cache marks pass through", async ({ launch, gateway, model }) => {
          const chat = await connect(launch, gateway);
          model.script(read("a.txt"), "Read.");
          completed(await chat.ask());
          for (const { body } of model.requests) {
            expect(body.system.at(-1)).toMatchObject({ cache_control: { type: "ephemeral" } });
            expect(JSON.stringify(body.messages.at(-1))).toContain('"cache_control"');
          }
        });
      }
    });
  }
}
