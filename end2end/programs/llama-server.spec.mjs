// llama-server with a model too small to be of use, so nothing here depends on what it says.

import { fileURLToPath } from "node:url";
import { test as base, expect } from "../support/fixtures.mjs";
import { REFERENCE_SERVER, extensions } from "../support/plugins.mjs";
import { PROVIDERS, SHARED, completed, startProgram, watching } from "./program.mjs";

const TEMPLATE = fileURLToPath(new URL("../../scripts/smollm2/smollm2_tools.jinja", import.meta.url));
const KEY = "llama-key-for-tests";
const WINDOW = 8192;
const REPLY_TOKENS = 40;
const PATIENCE = 240_000;

const test = base.extend({
  llamaServer: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const args = [
        ["--model", process.env.CODUMENTOR_SMALL_MODEL, "--jinja", "--chat-template-file", TEMPLATE],
        ["--ctx-size", WINDOW, "--n-predict", REPLY_TOKENS, "--temp", 0, "--parallel", 1, "--api-key", KEY],
      ];
      const command = process.env.CODUMENTOR_LLAMA_SERVER;
      const program = await startProgram(command, { args: args.flat().map(String), health: "/health" });
      await use(program);
      await program.stop();
    },
    SHARED,
  ],
  llama: ({ llamaServer }, use, testInfo) => watching(llamaServer, use, testInfo),
});

async function connect(launch, llama, provider, more) {
  const model = { provider, base_url: `${llama.url}/v1`, name: "any", api_key_env: "KEY" };
  const config = { model: { ...model, max_output_tokens: REPLY_TOKENS }, ...more };
  const { api } = await launch({ config, env: { KEY } });
  await api.patch("/ui/extensions/agentic_memory", { enabled: false });
  return api.chat();
}

/** The model may well talk until it is cut off. */
async function answer(chat, text) {
  const turn = await chat.finished(await chat.send(text), PATIENCE);
  if (turn.end.data.code !== "output_limit") completed(turn);
  expect(turn.text).not.toBe("");
  return turn;
}

for (const provider of PROVIDERS) {
  test(`as ${provider}, a reply streams and is counted, and a turn follows Stop`, async ({ launch, llama }) => {
    const chat = await connect(launch, llama, provider);
    const first = await answer(chat, "Tell a long story about a lighthouse.");
    expect(chat.all("assistant.delta", first.id).length).toBeGreaterThan(1);
    const { usage } = await chat.snapshot();
    expect(usage.input_tokens).toBeGreaterThan(1000);
    expect(usage.output_tokens).toBeGreaterThan(0);
    expect.soft(usage.context_window).toBe(WINDOW);

    const stopped = await chat.send("Tell a longer one about a boat.");
    await chat.until(() => chat.text(stopped), "a reply to begin", PATIENCE);
    await chat.cancel(stopped);
    expect((await chat.finished(stopped)).end.type).toBe("turn.cancelled");
    await answer(chat, "Now one about a gull.");
    const later = (await chat.snapshot()).usage;
    expect(later.input_tokens).toBeGreaterThan(usage.input_tokens);
    expect(later.cached_tokens).toBeGreaterThan(1000);
  });
}

for (const provider of PROVIDERS) {
  test(`as ${provider}, the schemas of server-everything's tools are taken`, async ({ launch, llama }) => {
    const mcpServers = { ref: { command: process.execPath, args: [REFERENCE_SERVER] } };
    const chat = await connect(launch, llama, provider, { mcpServers });
    const tools = async () => (await extensions(chat.api))["mcp-ref"].servers[0].tools;
    await expect.poll(async () => (await tools()).length, { timeout: 45_000 }).toBeGreaterThan(10);
    await answer(chat, "Say hello.");
    // A turn would also get by with leaving out the tools that the server refuses.
    expect((await tools()).filter((tool) => tool.left_out)).toEqual([]);
    expect(llama.output).not.toMatch(/got exception/);
  });
}
