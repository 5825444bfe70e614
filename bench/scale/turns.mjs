// Taking many turns quickly, and timing what happens within one.

import { EventEmitter, once } from "node:events";
import { api } from "../adapters/codumentor.mjs";
import { script } from "../lib/model.mjs";
import { TURN_LIMIT_MS } from "../lib/server.mjs";
import { within } from "../lib/system.mjs";

/** @import { LogEvent, Server } from "../lib/types.js" */

const WORKERS = 16;
// Nobody answers an approval here, so a request for one ends the wait too.
export const ENDINGS = ["turn.completed", "turn.cancelled", "turn.failed", "permission.requested"];

/**
 * Takes a turn for each prompt in a new conversation, over one event stream. Resolves to the
 * conversation and its last turn's events.
 * @param {Server} server
 * @param {string[]} prompts
 */
export async function converse(server, prompts) {
  const id = await server.create();
  const turns = new EventEmitter();
  /** @type {LogEvent[]} */
  let events = [];
  const close = await api(server.origin).events(id, (event) => {
    events.push(event);
    if (ENDINGS.includes(event.type)) turns.emit("end", event);
  });
  try {
    for (const prompt of prompts) {
      events = [];
      const ended = once(turns, "end");
      await server.send(id, prompt);
      const [ending] = (await within(TURN_LIMIT_MS, ended)) ?? [];
      if (ending?.type !== "turn.completed") throw new Error(`Turn failed: ${JSON.stringify(ending ?? "no ending")}`);
    }
    return { id, events };
  } finally {
    close();
  }
}

/**
 * Fills `count` conversations, several at a time. Resolves to the last one to finish.
 * @param {Server} server
 * @param {number} count
 * @param {(index: number) => string[]} promptsOf
 */
export async function converseMany(server, count, promptsOf) {
  let next = 0;
  let last = "";
  async function worker() {
    while (next < count) last = (await converse(server, promptsOf(next++))).id;
  }
  await Promise.all(Array.from({ length: WORKERS }, worker));
  return last;
}

/**
 * Has the model make one tool call, which must succeed. Times come from the server's own events.
 * @param {Server} server
 * @param {string} name
 * @param {object} args
 */
export async function callTool(server, name, args) {
  const { id, events } = await converse(server, [script({ calls: [{ name, arguments: args }] })]);
  /** @param {string} type */
  function find(type) {
    const event = events.find((candidate) => candidate.type === type);
    if (!event) throw new Error(`The turn with ${name} has no ${type} event.`);
    return event;
  }
  const { at, data } = find("tool.completed");
  if (data.status !== "success") throw new Error(`${name} ended as ${data.status}: ${data.result}`);
  return {
    result: String(data.result),
    undoPath: `/conversations/${id}/turns/${find("turn.completed").turn_id}/undo`,
    runningMs: at - find("tool.running").at,
    untilTurnEndMs: find("turn.completed").at - find("tool.started").at,
  };
}
