// Kills the server at random moments while three conversations stream, ask, write and run commands,
// and then holds the log against what the clients saw and what happened on disk.

import { setTimeout as delay } from "node:timers/promises";
import { upTo } from "../support/calls.mjs";
import { endsTurn } from "../support/client.mjs";
import { call, expect, shell, test, together } from "../support/fixtures.mjs";
import { commandsRunning, sql, storeFile } from "../support/inspect.mjs";
import { KILLS, KILLS_PER_STORE, pick } from "../support/kills.mjs";

const LONGEST_LIFE_MS = 600;

/** Every effect adds a mark of its own to a file, so one that happens twice shows. */
function scriptedStep({ prompt, messages }, newMark) {
  const step = messages.length - 1 - messages.findLastIndex((message) => message.role === "user");
  const file = `${prompt.split(" ")[0]}.txt`;
  const command = () => shell(`sed -i '1i ${newMark()}' ${file}; echo running; sleep 0.05`);
  const edit = () => call("Edit", { path: file, old_text: "END", new_text: `${newMark()}\nEND` });
  const read = () => call("Read", { path: file, limit: 1 });
  const streamed = { reasoning: "Hm.", text: "A reply in many pieces. ".repeat(3), chunk: 6, rate: 150 };
  const batches = [[], [command], [read, edit], [command, read, edit, command]];
  const batch = step > 5 ? [] : batches[pick(batches.length, prompt, step)];
  return { ...streamed, ...together(...batch.map((make) => make())) };
}

/** A user who keeps a message queued and answers every request, and who repeats a send that got no answer. */
class User {
  accepted = [];

  constructor(name, chat) {
    Object.assign(this, { name, chat });
  }

  async act(sends) {
    const { chat, accepted } = this;
    const { pending_permissions, queue, active_turn_id, last_seq } = await chat.snapshot();
    for (const request of pending_permissions)
      await chat.answer(request, pick(6, this.name, last_seq) ? "allow_once" : "deny");
    if (queue.length && !active_turn_id)
      await chat.api.patch(`${chat.path}/turns/${queue[0].turn_id}`, { send_now: true });
    else if (sends && !queue.length) {
      const text = `${this.name} message ${accepted.length}`;
      accepted.push(await chat.send(text, { idempotency_key: text }));
    } else if (!active_turn_id) return false;
    await Promise.race([chat.until(() => chat.lastSeq > last_seq || !active_turn_id), chat.ended]);
    return true;
  }

  async workUntilKilled(isKilled) {
    try {
      while (!isKilled()) await this.act(true);
    } catch (error) {
      // fetch reports a lost connection as a TypeError; any other error is the server's answer.
      if (!isKilled() || !(error instanceof TypeError)) throw error;
    }
  }

  async finish() {
    await this.act(true);
    while (await this.act(false));
  }
}

function checkTurns(log, accepted) {
  const started = log.all("turn.started");
  expect(new Set(started.map((event) => event.data.text)).size, "each message has one turn").toBe(started.length);
  const ids = started.map((event) => event.turn_id);
  expect(ids, "no accepted message is lost").toEqual(expect.arrayContaining(accepted));
  const bounds = log.events.filter((event) => event.type === "turn.started" || endsTurn(event));
  expect(
    bounds.map((event) => [event.turn_id, endsTurn(event)]),
    "one ending per turn",
  ).toEqual(ids.flatMap((id) => [false, true].map((isEnd) => [id, isEnd])));
  expect(log.all("turn.failed").filter((event) => event.data.code !== "interrupted")).toEqual([]);
}

function checkCalls(log, marks) {
  for (const { data: started } of log.all("tool.started")) {
    const own = (type) =>
      log
        .all(type)
        .map((event) => event.data)
        .filter((data) => data.call_id === started.call_id);
    const [completions, label] = [own("tool.completed"), JSON.stringify(started)];
    expect(completions, label).toHaveLength(1);
    expect(own("tool.running").length, label).toBeLessThan(2);
    const mark = /mark-\d+/.exec(label)?.[0];
    if (!mark) continue;
    const effects = marks.filter((line) => line === mark).length;
    const possible = { success: [1], interrupted: [0, 1] }[completions[0].status] ?? [0];
    expect(possible, `${label} was ${completions[0].status}`).toContain(effects);
    const decisions = own("permission.resolved").map((data) => data.decision);
    if (effects) expect(decisions, `${label} was approved`).toEqual(["allow_once"]);
  }
}

async function check(server, { name, chat, accepted }) {
  const { last_seq } = await chat.snapshot();
  const log = await server.api.open(chat.id);
  for (const stream of [chat, log]) await stream.until(() => stream.lastSeq >= last_seq);
  const events = log.events.slice(0, last_seq);
  expect(
    events.map((event) => event.seq),
    "no gap",
  ).toEqual(upTo(last_seq));
  expect(events, "what the client saw is what is stored").toEqual(chat.events.slice(0, last_seq));
  checkTurns(log, accepted);
  checkCalls(log, server.read(`${name}.txt`).split("\n"));
  return events;
}

async function crashRepeatedly(server, round, kills) {
  const users = [];
  for (const name of ["ann", "bob", "cy"].map((name) => name + round)) {
    server.write(`${name}.txt`, "END\n");
    users.push(new User(name, await server.api.chat()));
  }
  // A store's first send also writes its reserve, which on a busy machine outlasts every life below.
  await Promise.all(users.map((user) => user.act(true)));
  for (const kill of upTo(kills)) {
    let isKilled = false;
    const working = Promise.all(users.map((user) => user.workUntilKilled(() => isKilled)));
    await Promise.race([working, delay(pick(LONGEST_LIFE_MS, round, kill))]);
    isKilled = true;
    await Promise.all([server.kill(), working]);
    await expect.poll(() => commandsRunning(server), { message: "no orphan", intervals: [20] }).toEqual([]);
    // Over this many starts, something else is bound to take the old port once.
    server.port = 0;
    await server.start();
  }
  await Promise.all(users.map((user) => user.finish()));
  const logs = await Promise.all(users.map((user) => check(server, user)));
  await server.kill();
  expect(sql(storeFile(server), "PRAGMA integrity_check")).toEqual([["ok"]]);
  return logs.flat();
}

test(`${KILLS} kills lose no event, repeat no effect and leave no turn open`, async ({ launch, model }) => {
  test.setTimeout(60_000 + KILLS * 5000);
  let marks = 0;
  model.fallback = (request) => scriptedStep(request, () => `mark-${++marks}`);
  const counts = { events: 0, "turn.resumed": 0 };
  for (let done = 0; done < KILLS; done += KILLS_PER_STORE) {
    for (const { type, data } of await crashRepeatedly(await launch(), done, Math.min(KILLS_PER_STORE, KILLS - done))) {
      const kind = type === "tool.completed" ? `tool.${data.status}` : type;
      counts[kind] = (counts[kind] ?? 0) + 1;
      counts.events++;
    }
    model.requests.length = model.sideRequests.length = 0;
  }
  if (process.env.CRASH_KILLS) console.log(counts);
  expect(counts["turn.resumed"], "kills landed inside turns").toBeGreaterThan(0);
});
