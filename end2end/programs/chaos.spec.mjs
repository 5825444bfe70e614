// Three servers behind nginx, with running turns and readers, through random kills, freezes and restarts of the
// database. CHAOS_TURNS, CHAOS_READERS (of each turn) and CHAOS_FAULTS set its size. docs/performance.md has figures.

import { get } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { Client, endsTurn } from "../support/client.mjs";
import { TOKEN, test as base, expect, shell } from "../support/fixtures.mjs";
import { pick } from "../support/kills.mjs";
import { listen } from "../support/listener.mjs";
import { nginxFixture } from "../support/nginx.mjs";
import { Postgres } from "../support/postgres.mjs";
import { addUser } from "../support/team.mjs";

const TURNS = Number(process.env.CHAOS_TURNS ?? 30);
const READERS = Number(process.env.CHAOS_READERS ?? 5);
const FAULTS = Number(process.env.CHAOS_FAULTS ?? 20);
const MEASURED_MILLIS = 12_000;
const LONGER_THAN_A_LEASE = 12_000;

const test = base.extend({
  ...nginxFixture,
  /** Starts servers behind nginx, and gives them with a client of that. */
  async cluster({ prepare, nginx }, use) {
    const postgres = await Postgres.start({ isDurable: true });
    await use(async (count) => {
      const first = prepare({ env: { CODUMENTOR_DATABASE_URL: postgres.url } });
      const servers = [first, ...Array.from({ length: count - 1 }, () => first.twin())];
      for (const server of servers) {
        prepare.atEnd(() => server.kill());
        await server.start();
      }
      await first.api.setRules({ auto_approve: true });
      await first.api.patch("/ui/extensions/agentic_memory", { enabled: false });
      const { port, close } = await listen(() => {});
      await close();
      const beside = () => `upstream all { ${servers.map((own) => `server 127.0.0.1:${own.port} max_fails=0;`).join(" ")} }
        server { listen 127.0.0.1:${port} backlog=4096; location / { proxy_pass http://all; proxy_http_version 1.1; } }`;
      await nginx({}, { beside });
      return { postgres, servers, api: new Client({ url: `http://127.0.0.1:${port}` }, TOKEN) };
    });
    await postgres.remove();
  },
});

/** Follows a conversation as a page does: it connects again from where it was, whatever has happened. */
class Reader {
  lastSeq = 0;
  faults = [];
  /** Of all that it has read. */
  length = 0;

  constructor(url, token, onEvent) {
    Object.assign(this, { url, token, onEvent });
    this.#connect();
  }

  #connect() {
    if (this.isClosed) return;
    const headers = { authorization: `Bearer ${this.token}` };
    this.request = get(`${this.url}?after_seq=${this.lastSeq}`, { headers, agent: false }, (response) => {
      let rest = "";
      response.on("error", () => {});
      response.setEncoding("utf8").on("data", (text) => {
        const messages = (rest + text).split("\n\n");
        rest = messages.pop();
        for (const message of messages) if (message.startsWith("id:")) this.#take(message);
      });
    });
    this.request.on("error", () => {}).on("close", () => setTimeout(() => this.#connect(), 500 + Math.random() * 2000));
  }

  #take(message) {
    const event = JSON.parse(message.slice(message.indexOf("{")));
    if (event.seq !== this.lastSeq + 1) this.faults.push(`${event.seq} after ${this.lastSeq}`);
    this.lastSeq = event.seq;
    this.length += Buffer.byteLength(JSON.stringify(event.data));
    this.onEvent(event);
  }

  close() {
    this.isClosed = true;
    this.request.destroy();
  }
}

/** Keeps a turn running in a conversation of its own, until `run.isOver`. */
async function keepBusy(api, run) {
  const { id } = await api.post("/ui/conversations", { title: "Busy" });
  const path = `/ui/conversations/${id}`;
  const own = { id, ended: new Set(), endings: [], running: [] };
  const hear = (index) => (event) => {
    if (event.type === "assistant.delta") run.lags?.push(Date.now() - event.at);
    if (index > 0) return;
    run.events++;
    if (event.type === "tool.running") own.running.push(event.data.call_id);
    if (endsTurn(event)) own.ended.add(event.turn_id);
    if (endsTurn(event)) own.endings.push(event.data.code ?? event.type);
  };
  own.readers = Array.from({ length: READERS }, (_, index) => new Reader(`${api.server.url}${path}/events`, api.token, hear(index)));
  own.done = (async () => {
    for (own.sent = 0; !run.isOver; own.sent++) {
      const message = { text: "Go on.", idempotency_key: String(own.sent) };
      let answer;
      while ((answer = await api.request("POST", `${path}/turns`, message).catch(() => ({}))).status !== 200) await delay(500);
      while (!own.ended.has(answer.body.turn_id)) await delay(200);
    }
  })();
  return own;
}

/** The clients take turns. */
async function startAll(clients, run) {
  const all = [];
  while (all.length < TURNS) all.push(await keepBusy(clients[all.length % clients.length], run));
  return all;
}

for (const [count, rate] of [[1, 1], [3, 1], [1, 50], [3, 50]]) {
  test(`the throughput and the lag of ${count} servers, with ${rate} pieces a second`, async ({ cluster, model }) => {
    const { api } = await cluster(count);
    model.fallback = async () => (await delay(Math.random() * 1000), { text: "word ".repeat(5000), chunk: 5, rate });
    // One user may have only 1,000 streams on a server.
    const users = [];
    while (users.length < TURNS / 6) users.push(await addUser({ api, url: api.server.url }, `user${users.length}`));
    const run = { events: 0 };
    const all = await startAll(users, run);
    await model.request(TURNS - 1);
    await delay(3000);
    Object.assign(run, { events: 0, lags: [], isOver: true });
    await delay(MEASURED_MILLIS);
    const lags = run.lags.toSorted((a, b) => a - b);
    const lag = (share) => lags[Math.floor(lags.length * share)];
    const perSecond = Math.round((1000 * run.events) / MEASURED_MILLIS);
    console.log(`${count} servers: ${perSecond} events a second; lag ${lag(0.5)} ms, and ${lag(0.99)} at the 99th`);
    const readers = all.flatMap((own) => own.readers);
    readers.forEach((reader) => reader.close());
    expect(readers.flatMap((reader) => reader.faults)).toEqual([]);
    expect(readers.filter((reader) => reader.lastSeq === 0).length, "readers who got nothing").toBe(0);
  });
}

test("no event is lost or doubled, and no tool runs twice, whatever fails", async ({ cluster, model }) => {
  test.setTimeout(300_000 + 5000 * FAULTS);
  const { postgres, servers, api } = await cluster(3);
  let calls = 0;
  model.fallback = ({ messages }) => {
    const hasRun = messages.at(-1).role === "tool" || Math.random() < 0.3;
    model.requests.length = 0;
    return hasRun ? { text: "word ".repeat(8), chunk: 5, rate: 0.5 } : shell(`echo ${++calls} >> ran.txt`);
  };
  const run = { events: 0 };
  const all = await startAll([api], run);

  const counts = { kill: 0, "short freeze": 0, "long freeze": 0, database: 0 };
  const busy = new Map();
  const freeze = async (server, millis) => {
    server.process.kill("SIGSTOP");
    await delay(millis);
    server.process.kill("SIGCONT");
  };
  const restart = async (server) => {
    await server.kill();
    // It does not start while the database is away.
    while (!(await server.start().catch(() => {}))) await delay(200);
  };
  for (let fault = 0; fault < FAULTS; ) {
    await delay(300 + pick(900, "pause", fault));
    const dice = pick(100, "kind", fault);
    const kind = dice < 35 ? "kill" : dice < 82 ? "short freeze" : dice < 90 ? "long freeze" : "database";
    const free = servers.filter((server) => !busy.has(server));
    const victim = kind === "database" ? postgres : free[pick(free.length || 1, "victim", fault)];
    if (!victim || busy.has(victim)) continue;
    const harm = {
      kill: () => restart(victim),
      "short freeze": () => freeze(victim, 100 + pick(1500, "freeze", fault)),
      "long freeze": () => freeze(victim, LONGER_THAN_A_LEASE),
      database: () => postgres.halt(dice % 2 ? "SIGQUIT" : "SIGINT").then(() => postgres.resume()),
    };
    busy.set(victim, harm[kind]().then(() => busy.delete(victim)));
    counts[kind]++;
    fault++;
  }
  await Promise.all(busy.values());
  run.isOver = true;
  await Promise.all(all.map((own) => own.done));

  // A pack is one row that stands for each event from its `first_seq` on.
  const count = "sum(CASE WHEN type LIKE '%.packed' THEN seq - (data::json ->> 'first_seq')::int + 1 ELSE 1 END)";
  const rows = postgres.sql(`SELECT id, ${count}, max(seq) FROM events JOIN conversations ON key = conversation GROUP BY id`);
  const stored = new Map(rows.split("\n").map((row) => row.split("|")).map(([id, ...rest]) => [id, rest.map(Number)]));
  const behind = () => all.flatMap(({ id, readers }) => readers.filter((own) => own.lastSeq < stored.get(id)[1]));
  await expect.poll(() => behind().length, { timeout: 60_000 }).toBe(0);
  for (const { id, readers, sent, endings, running } of all) {
    readers.forEach((reader) => reader.close());
    expect(stored.get(id)[0], "events without a gap").toBe(stored.get(id)[1]);
    expect(readers.flatMap((reader) => reader.faults)).toEqual([]);
    expect(new Set(readers.map((reader) => reader.length)).size, "readers who read the same").toBe(1);
    expect(endings, "one ending to each message").toHaveLength(sent);
    expect(endings.filter((code) => !["turn.completed", "interrupted"].includes(code))).toEqual([]);
    expect(new Set(running).size).toBe(running.length);
  }
  const ran = servers[0].read("ran.txt").trim().split("\n");
  expect(new Set(ran).size, "commands that ran once").toBe(ran.length);
  expect(ran.length).toBeLessThanOrEqual(all.flatMap((own) => own.running).length);
  const endings = all.flatMap((own) => own.endings);
  const paused = endings.filter((code) => code === "interrupted").length;
  console.log(counts, `${run.events} events, ${ran.length} commands, ${endings.length} turns, ${paused} of them paused`);
});
