// A history that outgrows the model's window is cut down in view, and the transcript keeps all of it.

import { AUTO_APPROVE, runCall, upTo } from "../support/calls.mjs";
import { call, expect, shell, test } from "../support/fixtures.mjs";

const WINDOW = 8000;
const SUMMARY = "What went before, in brief.";
const tokens = (request) => request.json.length / 4;
const prose = (label, bytes) => `${label} ${"word ".repeat(bytes / 5)}`;
const cuts = (chat) => chat.all("context.compacted").map((event) => event.data.cut);
const isSummary = (request) => request.prompt.startsWith("Summarise");

const OVERFLOWS = {
  openai: { error: { code: "context_length_exceeded", message: "Too long" } },
  anthropic: { error: { message: `prompt is too long: 9999 tokens > ${WINDOW} maximum` } },
};

/** Has the model refuse every request over its window, summaries too. Gives the refused ones. */
function limitWindow(model, provider) {
  const refused = [];
  model.intercept = (request) => {
    if (tokens(request) <= WINDOW) return isSummary(request) ? SUMMARY : undefined;
    refused.push(request);
    return { status: 400, body: OVERFLOWS[provider] };
  };
  return refused;
}

async function talk(chat, turns, bytes) {
  for (const number of upTo(turns)) {
    expect((await chat.ask(prose(`Question ${number}:`, bytes))).end).toMatchObject({ type: "turn.completed" });
  }
}

for (const provider of Object.keys(OVERFLOWS)) {
  test(`with an unknown window on ${provider}, a flood of output and 40 turns all complete`, async ({
    launch,
    model,
  }) => {
    const server = await launch({ rules: AUTO_APPROVE, config: { model: model.config({ provider }) } });
    const [chat, refused] = [await server.api.chat(), limitWindow(model, provider)];
    await runCall(chat, shell("seq 1 1000000"));
    expect(model.last.results[0]).toMatch(/^1\n2\n.*bytes clipped.*1000000/s);
    model.fallback = ({ messages }) =>
      messages.at(-1).role === "user" ? { reasoning: "Hm.", ...call("Glob", { pattern: "*" }) } : prose("Answer", 500);
    await talk(chat, 40, 500);
    expect(cuts(chat)).toContain("summary");
    expect(refused.length).toBeLessThan(10);
  });
}
