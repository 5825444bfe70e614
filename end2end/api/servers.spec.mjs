// Several servers on one PostgreSQL, which share a workspace and a data folder.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { askingCall, runCall } from "../support/calls.mjs";
import { Client } from "../support/client.mjs";
import { test as base, expect, gate, shell } from "../support/fixtures.mjs";
import { commandsRunning } from "../support/inspect.mjs";
import { jobs, output, serving, start, stop, visit } from "../support/jobs.mjs";
import { Postgres } from "../support/postgres.mjs";
import { answerTo, prepareReleased, releasedJson } from "../support/released.mjs";
import { conversations, nextJob, read, search, write } from "../support/steps.mjs";
import { addUser, submitLogin } from "../support/team.mjs";

const test = base.extend({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  async postgres({}, use) {
    const postgres = await Postgres.start();
    await use(postgres);
    await postgres.remove();
  },
  async pair({ postgres, prepare }, use) {
    const first = prepare({ git: true, files: { "a.txt": "one\n" }, env: { CODUMENTOR_DATABASE_URL: postgres.url } });
    const second = first.twin();
    prepare.atEnd(() => second.kill());
    await use(await Promise.all([first.start(), second.start()]));
    expect(second.output).not.toContain("panicked at");
  },
});

const TAKEOVER = 40_000;
const HELD = "echo ran >> count; until [ -e go ]; do sleep 0.05; done";

/** Starts a command on `home` that runs until the file `go` is there, and follows it through `other`. */
async function runHeld(home, other) {
  await home.api.setRules({ auto_approve: true });
  const own = await home.api.chat();
  home.model.script(shell(HELD));
  const turn = await own.send("Go on.");
  await expect.poll(() => home.exists("count")).toBe(true);
  return { turn, chat: await other.api.open(own.id) };
}

const expectWhole = (chat) => expect(chat.events.map(({ seq }) => seq)).toEqual(chat.events.map((_, at) => at + 1));

test("an approval, the queue, a rule and a cancel each work through another server", async ({ pair, model }) => {
  const [first, second] = pair;
  const own = await first.api.chat();
  const chat = await second.api.open(own.id);
  const { turnId, request } = await askingCall(chat, write("b.txt"));
  const queued = await chat.send("And then.");
  await chat.answer(request, "allow_once");
  expect((await own.finished(turnId)).tools[0].status).toBe("success");
  await chat.finished(queued);
  const ruled = await askingCall(own, write("c.txt"));
  await second.api.setRules({ allow: ["Write"] });
  expect((await chat.finished(ruled.turnId)).tools[0].status).toBe("success");
  model.script({ text: "Half", hold: gate() });
  const held = await own.send("Slowly.");
  await chat.event("assistant.delta", (event) => event.turn_id === held);
  await chat.cancel(held);
  expect((await chat.finished(held)).end.type).toBe("turn.cancelled");
  expectWhole(chat);
  expect(await search(second.api, "slowly")).toHaveLength(1);
});

test("jobs, previews and the local folder are reached through another server", async ({ pair, model }) => {
  const [first, second] = pair;
  await first.api.setRules({ auto_approve: true });
  const chat = await second.api.open((await first.api.chat()).id);
  await start(chat, `echo begun; ${serving('"served"')}`);
  await expect.poll(async () => (await jobs(chat)).ports).toHaveLength(1);
  expect(await output(chat)).toContain("begun");
  const [{ url }] = (await jobs(chat)).ports;
  expect(new URL(url).port).toBe(String(second.port));
  const cookie = (await visit(url)).headers["set-cookie"][0].split(";")[0];
  expect((await visit(new URL("/", url).href, { cookie })).body).toContain("served");
  await stop(chat);
  await second.api.put(`${chat.path}/folder`, { name: "notes" });
  model.script(read("@local/a.txt"));
  const turn = await chat.send("Go on.");
  await second.api.put(`${chat.path}/folder/jobs/${(await nextJob(chat)).id}`, { error: "It is locked." });
  expect((await chat.finished(turn)).tools[0].result).toContain("It is locked.");
});

test("wrong passwords count together, and a new project is known to all at once", async ({ pair }) => {
  const [first, second] = pair;
  await addUser(first, "ada");
  const statuses = [];
  for (const server of [...pair, ...pair, ...pair]) {
    statuses.push((await submitLogin(server.anonymous, { name: "ada", password: "wrong" })).status);
  }
  expect(statuses).toEqual([401, 401, 401, 401, 401, 429]);
  first.write("../other/heron.txt", "fish\n");
  const { id } = await second.api.post("/ui/projects", { path: first.path("../other") });
  for (const { api } of pair) {
    expect((await runCall(await api.chat({ project: id }), read("heron.txt"))).result).toContain("fish");
  }
});

test("another server carries on the turn of one that dies, on its branch, and runs nothing twice", async ({ pair, model }) => {
  const [first, second] = pair;
  const branched = await second.api.open((await first.api.chat({ checkout: "branch" })).id);
  const { turn, chat } = await runHeld(first, second);
  await runCall(branched, write("b.txt", "kept\n"));
  await first.kill();
  const { end, tools } = await chat.finished(turn, TAKEOVER);
  expect([end.type, tools[0].status, first.read("count")]).toEqual(["turn.completed", "interrupted", "ran\n"]);
  expect(model.requests.at(-1).results.at(-1)).toContain("was not run again");
  expectWhole(chat);
  expect((await runCall(branched, shell("cat b.txt"))).result).toContain("kept");
  await second.api.post(`${branched.path}/land`, { message: "Add b" });
  expect(first.read("b.txt")).toBe("kept\n");
});

test("a server that was frozen ends its command, appends nothing, and serves again", async ({ pair }) => {
  const [first, second] = pair;
  const { turn, chat } = await runHeld(first, second);
  first.process.kill("SIGSTOP");
  await chat.finished(turn, TAKEOVER);
  first.process.kill("SIGCONT");
  await expect.poll(() => commandsRunning(first).filter((line) => line.includes("until"))).toEqual([]);
  await expect.poll(async () => (await first.api.request("GET", "/health").catch(() => ({}))).status).toBe(200);
  const again = await first.api.open(chat.id);
  expect((await again.ask()).text).toBe("Done.");
  expect([again.all("tool.completed").length, again.all("turn.completed").length]).toEqual([1, 2]);
  expect(first.read("count")).toBe("ran\n");
});

test("on SIGTERM a command finishes, a job ends with notice, and the turn is handed over", async ({ pair }) => {
  const [first, second] = pair;
  const { turn, chat } = await runHeld(first, second);
  const other = await second.api.open((await first.api.chat()).id);
  await start(other, "sleep 600");
  const stopped = first.stop();
  await expect.poll(async () => (await first.api.request("GET", "/health")).status).toBe(503);
  first.write("go", "");
  expect(await stopped).toBe(0);
  const { end, tools } = await chat.finished(turn);
  expect([end.type, tools[0].status]).toEqual(["turn.completed", "success"]);
  expect(chat.all("turn.resumed").map(({ data }) => data)).toEqual([{ handed_over: true }]);
  expect((await other.event("job.exited")).data).toMatchObject({ outcome: /shutting down/, unexpected: true });
});

test("while the database is away a request gets 503, and a turn waits and goes on", async ({ pair, postgres }) => {
  const [first, second] = pair;
  const { turn, chat } = await runHeld(first, second);
  await postgres.halt();
  first.write("go", "");
  const refused = await second.api.request("GET", "/ui/conversations");
  expect([refused.status, refused.body.error.code]).toEqual([503, "database_away"]);
  await postgres.resume();
  const { end, tools } = await chat.finished(turn, TAKEOVER);
  expect([end.type, tools[0].status, chat.all("turn.resumed")]).toEqual(["turn.completed", "success", []]);
  expectWhole(chat);
});

test("a command with the network reaches a host, but not the database or its address", async ({ postgres, launch, serve }) => {
  const server = await launch({
    env: { CODUMENTOR_DATABASE_URL: postgres.url },
    config: { sandbox: { pass_env: ["CODUMENTOR_*"] } },
    
  });
  const { url } = await serve((_, response) => response.end("reached"));
  const script = `env; curl -s --noproxy '' ${url}; curl -s --noproxy '' 127.0.0.1:${postgres.port}
    (exec 3<>/dev/tcp/127.0.0.1/${postgres.port}) && echo connected`;
  const chat = await server.api.chat();
  const { turnId, request } = await askingCall(chat, shell(script, { network: true }));
  await chat.answer(request, "allow_once");
  const [{ result }] = (await chat.finished(turnId)).tools;
  expect(result).toMatch(/reached.*is closed/s);
  expect(result).not.toMatch(/connected|database-password/);
});

test("a server with another data folder is refused", async ({ pair, postgres, prepare }) => {
  const stranger = prepare({ env: { CODUMENTOR_DATABASE_URL: postgres.url } });
  expect((await stranger.run(["api", "--port", "0", ...stranger.place])).stderr).toContain("another data folder");
  expect((await pair[0].run(["run", "Hello", ...pair[0].place])).stdout).toBe("Done.\n");
});

test("the store of format 1 is copied whole, and its backup opens as SQLite", async ({ postgres, prepare }) => {
  const recorded = releasedJson("recorded.json");
  const server = prepareReleased(prepare);
  const expectRecorded = async () => {
    for (const [user, answers] of Object.entries(recorded.answers)) {
      for (const [path, answer] of Object.entries(answers)) {
        expect.soft(await answerTo(new Client(server, recorded.tokens[user]), path), path).toMatchObject(answer);
      }
    }
  };
  const run = (...args) => server.run([...args, ...server.place]);
  server.options.env = { ...server.options.env, CODUMENTOR_DATABASE_URL: postgres.url };
  expect(await run("copy-store")).toMatchObject({ code: 0, stdout: expect.stringContaining("read back and compared") });
  expect((await run("copy-store")).stderr).toContain("holds data already");
  await server.start();
  await expectRecorded();
  expect((await run("doctor")).stdout).toMatch(/ok +store: The database postgres at/);
  const backup = join(server.root, "backup.db");
  expect(await run("backup", backup)).toMatchObject({ code: 0 });
  const count = (await conversations(server.api)).length;
  expect((await (await server.api.chat()).ask()).text).toBe("Done.");
  await server.stop();
  server.options.env.CODUMENTOR_DATABASE_URL = undefined;
    expect((await run("api", "--port", "0")).stderr).toContain("store is in PostgreSQL");
  rmSync(join(server.data, "in-postgresql"));
  server.write(join(server.data, "codumentor.db"), server.bytes(backup));
  await server.start();
  await expectRecorded();
  expect(await conversations(server.api)).toHaveLength(count);
});
