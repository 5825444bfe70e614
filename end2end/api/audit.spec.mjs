// The audit log: what it notes, what it leaves out, and how the owner reads it.

import { PROJECT, branchWith, land } from "../support/branches.mjs";
import { AUTO_APPROVE, askingCall, refusal, runCall, runCalls, upTo } from "../support/calls.mjs";
import { call, expect, shell, test } from "../support/fixtures.mjs";
import { sql, storeFile } from "../support/inspect.mjs";
import { UNRULY_SERVER, extensions, switchPlugin } from "../support/plugins.mjs";
import { edit, play, read, undo, write } from "../support/steps.mjs";
import { PASSWORD, addUser, share, submitLogin } from "../support/team.mjs";

const DAY = 86_400_000;
const page = (api, filter) => api.get(`/ui/audit?${new URLSearchParams(filter)}`);
/** The oldest first. */
const entries = async (api, filter) => (await page(api, filter)).entries.reverse();
const details = async (api, filter) => (await entries(api, filter)).map(({ detail }) => detail);
const acts = async (api, kind) => (await entries(api, { kind })).map(({ user, detail, allowed_by }) => [user, detail, allowed_by]);
const keep = (api, keep_days = 30) => api.put("/ui/audit", { keep_days });
const download = async (api, filter) => (await api.fetch(`/ui/audit/export/jsonl?${new URLSearchParams(filter)}`)).text();
const like = expect.stringMatching;

/** Puts commands into the log, as [time, detail], while the server is stopped. */
async function backdate(server, rows) {
  await server.stop();
  const values = rows.map(([at, detail]) => `(${at}, 'ada', 'command', '${detail}', '')`);
  sql(storeFile(server), `INSERT INTO audit (at, user_name, kind, detail, allowed_by) VALUES ${values}`);
  await server.start();
}

test("it is off for one developer, and begins with the second user", async ({ server, api, chat }) => {
  await api.setRules(AUTO_APPROVE);
  await play(chat, shell("true"), write("a.txt"));
  await submitLogin(server.anonymous, { name: "nobody" });
  expect(await page(api)).toMatchObject({ entries: [], has_more: false });
  expect((await page(api)).keep_days ?? null).toBeNull();
  const ada = await addUser(server, "ada");
  expect((await page(api)).keep_days).toBeGreaterThan(0);
  expect((await entries(api))[0]).toMatchObject({ user: "owner", kind: "access", detail: "Add a user: ada is member of all projects" });
  for (const [method, path, body] of [["GET", "/ui/audit"], ["GET", "/ui/audit/export/jsonl"], ["PUT", "/ui/audit", { keep_days: 1 }]]) {
    expect([(await ada.request(method, path, body)).status, (await server.anonymous.request(method, path, body)).status]).toEqual([403, 401]);
  }
});

test("sign-ins, and changes of access, rules and settings, say who made them", async ({ server, api, model }) => {
  const ada = await addUser(server, "ada");
  for (const fields of [{ name: "ada" }, { name: "ada", password: "not hers" }, { name: "nobody" }]) await submitLogin(server.anonymous, fields);
  await server.anonymous.fetch(`/login?token=${server.token}`);
  expect(await acts(api, "sign_in")).toEqual([["ada", like(/^Sign in by .*password/), ""], ["ada", like(/^Refuse/), ""], ["", like(/^Refuse/), ""], ["owner", like(/^Sign in/), ""]]);

  await ada.setRules({ allow: ["Shell(make:*)"], deny: ["Read(.env)"] });
  await ada.setRules({ allow: [], ...AUTO_APPROVE });
  expect(await acts(api, "rules")).toEqual([
    ["ada", "Add allow Shell(make:*); Add deny Read(.env)", ""],
    ["ada", "Remove allow Shell(make:*); Switch auto-approve on", ""],
  ]);

  await share(await ada.chat());
  await api.patch("/ui/users/ada", { role: "reader" });
  await api.patch("/ui/users/ada", { password: "another long password" });
  expect((await acts(api, "access")).slice(1)).toEqual([
    ["owner", like(/^Make the API token \S+ for ada$/), ""],
    ["ada", "Share the conversation", ""],
    ["owner", "ada is reader of all projects", ""],
    ["owner", "Set the password of ada", ""],
  ]);

  await switchPlugin(api, "agentic_memory", false);
  await api.post("/ui/models", model.config({ name: "terse" }));
  await api.put("/ui/budgets", { budgets: [{ of: "server", amount: 5, unit: "money", period: "day" }] });
  await api.patch("/ui/projects/workspace", { checks: { test: "make test" } });
  await keep(api, 7);
  const changes = [/agentic_memory off/, /model terse/, /^Budgets/, /make test/, /7 days/];
  expect(await acts(api, "settings")).toEqual(changes.map((change) => ["owner", like(change), ""]));
});

test("a change that is refused is not noted as made", async ({ server, api }) => {
  await addUser(server, "ada");
  const before = await details(api);
  const refused = [
    ["POST", "/ui/users", { name: "ada", role: "reader", password: PASSWORD }],
    ["DELETE", "/ui/tokens/unknown"],
    ["POST", "/ui/models/default", { id: "unknown" }],
    ["POST", "/ui/models", { provider: "openai-compatible", base_url: "no address", name: "broken" }],
  ];
  for (const request of refused) expect((await api.request(...request)).status).toBeGreaterThanOrEqual(400);
  expect(await details(api)).toEqual(before);
});

test("a command or a write says what allowed it, and a read or a denial is left out", async ({ server, api }) => {
  const ada = await addUser(server, "ada");
  const chat = await ada.chat();
  await (await askingCall(chat, write("no.txt"))).answer("deny");
  await (await askingCall(chat, write("a.txt", "one\n"))).answer("allow_once");
  await (await askingCall(chat, shell("touch b"))).answer("allow_conversation");
  await play(chat, shell("touch b"), read("a.txt"));
  await ada.setRules({ allow: ["Shell(mkdir:*)"] });
  await play(chat, shell("mkdir c"));
  await ada.setRules(AUTO_APPROVE);
  await undo(chat, await play(chat, edit("a.txt", "one", "two")));
  expect(await acts(api, "write")).toEqual([["ada", "a.txt", like(/once/i)], ["ada", "a.txt", like(/auto-approve/i)], ["ada", "Undo a turn", ""]]);
  expect(await acts(api, "command")).toEqual([
    ["ada", "touch b", like(/conversation/)],
    ["ada", "touch b", like(/Shell\(touch/)],
    ["ada", "mkdir c", like(/Shell\(mkdir:\*\)/)],
  ]);
  expect(await entries(api, { kind: "command" })).toMatchObject(Array(3).fill({ project: "workspace", conversation: chat.id }));
  expect((await details(api, { kind: "rules", q: chat.id })).join("\n")).toContain("Shell(touch");
});

test("a host that a command or Fetch reaches is noted with its rule", async ({ api, chat, serve }) => {
  test.skip(process.platform !== "linux", "Hosts are asked about in the sandbox of Linux.");
  const answer = (_, response) => response.writeHead(200, { "content-type": "text/plain" }).end("reached");
  const [first, second] = [new URL((await serve(answer)).url), new URL((await serve(answer)).url)];
  await keep(api);
  await api.setRules({ allow: ["Shell", `Host(${first.host})`, `Host(${second.host})`] });
  const done = await runCalls(chat, shell(`curl -s --noproxy '' ${first} ${first}`), call("Fetch", { url: `${second}private-path` }));
  expect(done).toMatchObject(Array(2).fill({ result: expect.stringContaining("reached") }));
  expect(await acts(api, "host")).toEqual([first, second].map(({ host }) => ["owner", host, expect.stringContaining(`Host(${host})`)]));
});

test("an MCP tool is noted without its arguments", async ({ launch }) => {
  const mcpServers = { unruly: { command: process.execPath, args: [UNRULY_SERVER] } };
  const { api } = await launch({ config: { mcpServers }, rules: { allow: ["mcp__unruly__pid"] } });
  await keep(api);
  await expect.poll(async () => JSON.stringify(await extensions(api)), { timeout: 45_000 }).toContain("mcp__unruly__pid");
  await runCall(await api.chat(), call("mcp__unruly__pid", { note: "heron" }));
  expect(await acts(api, "tool")).toEqual([["owner", "mcp__unruly__pid", like(/mcp__unruly__pid/)]]);
});

test("a landing names its commits, and one that was refused is not noted", async ({ launch }) => {
  test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");
  const server = await launch(PROJECT);
  await keep(server.api);
  const chat = await branchWith(server.api, "echo theirs > new.txt");
  const before = server.git("rev-parse", "main").trim();
  server.write("new.txt", "mine\n");
  expect((await land(chat)).status).toBe(409);
  expect.soft(await acts(server.api, "landing")).toEqual([]);
  server.git("clean", "--force");
  const { commit } = (await land(chat, { message: "Heron" })).body;
  expect((await acts(server.api, "landing")).at(-1)).toEqual(["owner", like(`main from ${before} to ${commit}`), ""]);
});

test("it holds no secret and no chat text", async ({ launch, model }) => {
  const server = await launch({ config: { model: model.config({ api_key_env: "KEY" }) }, env: { KEY: "heron-of-the-model" } });
  const ada = await addUser(server, "ada");
  await submitLogin(server.anonymous, { name: "heron-typed-as-a-name", password: "heron-wrong" });
  const chat = await ada.chat({ title: "heron title" });
  await (await askingCall(chat, write("no.txt"))).answer("deny", { note: "heron note" });
  await (await askingCall(chat, shell("touch a API_KEY=heron1"))).answer("allow_conversation");
  await ada.setRules({ ...AUTO_APPROVE, allow: ["Shell(deploy --token heron2)"] });
  const commands = [
    ": -H 'Authorization: Bearer heron3heron3'",
    ": https://ada:heron4@host.invalid",
    "export AWS_SECRET_ACCESS_KEY=heron5",
    `: '{"password": "heron6"}'`,
    ": aws configure set aws_secret_access_key heron7",
    ": heron-of-the-model",
    `: ${ada.token} ${server.token}`,
  ];
  model.script(write("a.txt", "heron text\n"), edit("a.txt", "heron text", "heron edit"), ...commands.map((command) => shell(command)), "heron answer");
  await chat.ask("heron question");
  expect(await details(server.api, { kind: "command" })).toHaveLength(commands.length + 1);
  const lines = (await download(server.api)).split("\n");
  expect(lines.filter((line) => ["heron", PASSWORD, ada.token, server.token].some((secret) => line.includes(secret)))).toEqual([]);
});

test("neither its length nor a secret in it hides the end of a command", async ({ api, chat }) => {
  await keep(api);
  await api.setRules(AUTO_APPROVE);
  await play(chat, shell(`: ${"x ".repeat(3000)}; touch long`), shell(": '-----BEGIN PRIVATE KEY----- abc -----END PRIVATE KEY-----'; touch after-key"));
  expect((await details(api, { kind: "command" })).map((detail) => detail.slice(-40))).toEqual([like(/touch long$/), like(/touch after-key$/)]);
});

test("entries outlive their conversation, their user and a crash", async ({ server, api }) => {
  const ada = await addUser(server, "ada");
  await ada.setRules(AUTO_APPROVE);
  const [erased, left] = [await ada.chat(), await ada.chat()];
  for (const chat of [erased, left]) await play(chat, shell("touch a"));
  const before = await entries(api);
  await ada.delete(erased.path);
  await ada.post(`${erased.path}/erase`);
  await api.delete("/ui/users/ada");
  await server.crash();
  expect(await entries(api)).toMatchObject([
    ...before,
    { user: "ada", conversation: erased.id, detail: "Delete the conversation for good" },
    { user: "owner", detail: "Remove the user ada" },
  ]);
});

test("it is filtered by user, kind, project, text and day", async ({ server, api, chat }) => {
  await keep(api, 36_500);
  const midnight = Date.parse("2020-03-02");
  await backdate(server, [[midnight - 1, "before"], [midnight, "first 100%"], [midnight + DAY - 1, "last Émile"], [midnight + DAY, "after"]]);
  await api.setRules(AUTO_APPROVE);
  await play(chat, shell("true"), write("a.txt"));
  for (const [filter, expected] of [
    [{ user: " ADA " }, ["before", "first 100%", "last Émile", "after"]],
    [{ user: "ad" }, []],
    [{ user: "owner", kind: "command" }, ["true"]],
    [{ project: "workspace" }, ["true", "a.txt"]],
    [{ q: chat.id }, ["true", "a.txt"]],
    [{ q: "%" }, ["first 100%"]],
    [{ q: "LAST É" }, ["last Émile"]],
    [{ from: "2020-03-02", to: "2020-03-02" }, ["first 100%", "last Émile"]],
  ]) {
    expect.soft(await details(api, filter), JSON.stringify(filter)).toEqual(expected);
  }
  for (const path of ["?from=March", "?to=2020-02-30", "?kind=other", "?before=x", "/export/jsonl?from=March"]) {
    expect.soft(await api.request("GET", `/ui/audit${path}`), path).toMatchObject(refusal(400, "invalid_request"));
  }
});

test("pages follow one another, and the export has them all", async ({ server, api }) => {
  await keep(api);
  await backdate(server, upTo(400).map((number) => [Date.now(), `run ${number}`]));
  const first = await page(api, { kind: "command" });
  await keep(api, 31);
  const second = await page(api, { kind: "command", before: first.entries.at(-1).id });
  expect([first.has_more, second.has_more]).toEqual([true, false]);
  const all = [...first.entries, ...second.entries];
  expect(all.map(({ detail }) => detail)).toEqual(upTo(400).reverse().map((number) => `run ${number}`));
  const lines = async (filter) => (await download(api, filter)).trimEnd().split("\n").map((line) => JSON.parse(line));
  expect(await lines({ kind: "command" })).toEqual(all);
  expect(await lines()).toHaveLength(402);
  expect(await download(api, { user: "nobody" })).toBe("");
});

test("old entries go once the time is set, and a new user does not reset it", async ({ server, api }) => {
  await keep(api, 60);
  await backdate(server, [40, 20, 5].map((days) => [Date.now() - days * DAY, `${days} days old`]));
  await keep(api, 30);
  expect(await details(api, { kind: "command" })).toEqual(["20 days old", "5 days old"]);
  for (const keep_days of [0, -1, 1.5, 36_501]) expect((await api.request("PUT", "/ui/audit", { keep_days })).status).toBe(400);
  await keep(api, 10);
  await addUser(server, "ada");
  expect(await page(api, { kind: "command" })).toMatchObject({ keep_days: 10, entries: [{ detail: "5 days old" }] });
});
