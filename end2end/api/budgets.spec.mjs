// Budgets, the usage as CSV, and the limits on turns and commands.

import { askingCall, refusal, runCall, upTo } from "../support/calls.mjs";
import { call, test as base, expect, gate, shell } from "../support/fixtures.mjs";
import { switchPlugin } from "../support/plugins.mjs";
import { busy, read, write } from "../support/steps.mjs";
import { addUser } from "../support/team.mjs";

const price = { input: 2, output: 10 };
const COMPLETED = { type: "turn.completed" };
const paused = (code, message) => ({ type: "turn.failed", data: { code, can_continue: true, message: expect.stringMatching(message) } });
const tokens = (of, amount, period = "day") => ({ of, amount, unit: "tokens", period });
const money = (of, amount, period = "month") => ({ of, amount, unit: "money", period });
const setBudgets = (api, ...budgets) => api.put("/ui/budgets", { budgets });
const used = async (api) => (await api.get("/ui/budgets")).used;
const capOf = ({ body }) => body.max_tokens ?? body.max_output_tokens;
const costing = (input, output = 0) => ({ text: "Done.", usage: { input, output } });
const idOf = async (api, name) => (await api.get("/ui/users")).users.find((user) => user.name === name).id;
/** With a title, so that no side job spends anything. */
const newChat = (api) => api.chat({ title: "Named" });
const ending = async (api) => (await (await newChat(api)).ask()).end;
const resume = (chat) => chat.ask("", { resume: true });

const test = base.extend({
  /** As `launch`, without the memory's side job. */
  start: ({ launch }, use) =>
    use(async (options) => {
      const server = await launch(options);
      await switchPlugin(server.api, "agentic_memory", false);
      return server;
    }),
  server: async ({ start }, use) => use(await start({ files: { "a.txt": "a heron\n" }, args: ["--openai-api"] })),
  chat: async ({ api }, use) => use(await newChat(api)),
});

for (const budget of [tokens("server", 150_000), money("each_user", 1)]) {
  test(`50 turns at once, whose replies are as long as they may be, stay within a budget in ${budget.unit}`, async ({ start, model }) => {
    const { api } = await start({ config: { model: model.config({ price }) } });
    await setBudgets(api, budget);
    const chats = await Promise.all(upTo(50).map(() => newChat(api)));
    const hold = gate();
    let billed = 0;
    model.fallback = (request) => {
      const [input, output] = [Math.ceil(request.json.length / 3), capOf(request)];
      billed += budget.unit === "tokens" ? input + output : (input * price.input + output * price.output) / 1e6;
      return { ...costing(input, output), hold };
    };
    const ids = await Promise.all(chats.map((chat) => chat.send("Go on.")));
    await model.request(1);
    hold.release();
    const turns = await Promise.all(chats.map((chat, index) => chat.finished(ids[index])));
    expect(billed).toBeLessThanOrEqual(budget.amount);
    expect(billed).toBeGreaterThan(0.85 * budget.amount);
    expect(await used(api)).toEqual([expect.closeTo(billed, 6)]);
    const codes = turns.map(({ end }) => end.data.code).filter(Boolean);
    expect(codes).toEqual(Array(50 - model.requests.length).fill("budget_spent"));
  });
}

test("a prompt of digits, which many models read one to a token, stays within the budget", async ({ api, chat, model }) => {
  const digits = "0123456789".repeat(6000);
  await setBudgets(api, tokens("server", 55_000));
  model.fallback = (request) => costing(digits.length + Math.ceil((request.json.length - digits.length) / 4), 1);
  await chat.ask(digits);
  expect((await used(api))[0]).toBeLessThanOrEqual(55_000);
});

for (const [provider, field] of Object.entries({ "openai-compatible": "max_tokens", openai: "max_output_tokens", anthropic: "max_tokens" })) {
  test(`what is left caps the reply, and a side job's, in the format of ${provider}`, async ({ start, model }) => {
    const config = { model: model.config({ provider, api_key_env: "KEY", max_output_tokens: 60_000, context_window: 400_000 }) };
    const { api } = await start({ config, env: { KEY: "dummy-api-key" } });
    await setBudgets(api, tokens("server", 1_000_000));
    model.fallback = costing(1, 1);
    await ending(api);
    expect(model.last.body[field]).toBe(60_000);

    await setBudgets(api, tokens("server", 30_002));
    model.script(costing(20_000));
    await (await api.chat()).ask();
    expect(model.last.body[field]).toBeLessThan(30_000 - model.last.json.length / 4);
    expect(model.last.body[field]).toBeGreaterThan(30_000 - model.last.json.length);
    expect((await model.sideRequest(() => true)).body[field]).toBeLessThan(10_000);
  });
}

test("a budget in money refuses a model with no price, and the turn goes on with one that has", async ({ start, model }) => {
  const { api } = await start({ config: { models: { priced: model.config({ price }) } } });
  await setBudgets(api, money("server", 5));
  const chat = await api.chat();
  expect((await chat.ask()).end).toMatchObject(paused("no_price", /scripted has no price/));
  expect(model.received).toBe("");
  await api.patch(chat.path, { model: "priced" });
  expect((await resume(chat)).end).toMatchObject(COMPLETED);
});

test("a spent budget pauses a turn between its steps, through a restart, until it is raised", async ({ server, api, chat, model }) => {
  await setBudgets(api, tokens("each_user", 100_000));
  model.script({ ...read("a.txt"), usage: { input: 99_000, output: 500 } }, costing(1000));
  expect((await chat.ask()).end).toMatchObject(paused("budget_spent", /^Your budget of 100000 tokens a day .* midnight UTC/));
  await server.crash();
  expect((await resume(chat)).end).toMatchObject(paused("budget_spent", /^Your/));
  expect(model.requests).toHaveLength(1);
  await setBudgets(api, tokens("each_user", 200_000));
  expect(await resume(chat)).toMatchObject({ end: COMPLETED, text: "Done.", tools: [] });
  expect([model.last.results, await used(api)]).toEqual([["1\ta heron\n"], [100_500]]);
});

test("each user has a share, their own budget replaces it, and the server's binds all", async ({ server, api, model }) => {
  const [ada, bob] = [await addUser(server, "ada"), await addUser(server, "bob")];
  const budgets = [tokens("server", 300_000, "month"), tokens("each_user", 100_000), tokens({ user: await idOf(api, "bob") }, 500_000)];
  await setBudgets(api, ...budgets);
  model.fallback = costing(100_000);
  expect([await ending(ada), await ending(ada)]).toMatchObject([COMPLETED, paused("budget_spent", /^Your budget/)]);
  const ofServer = paused("budget_spent", /^The server's budget .* next month/);
  expect([await ending(bob), await ending(bob), await ending(bob), await ending(api)]).toMatchObject([COMPLETED, COMPLETED, ofServer, ofServer]);
  expect(await api.get("/ui/budgets")).toEqual({ budgets, used: [300_000, 0, 200_000] });
  expect(await ada.get("/ui/budgets")).toEqual({ budgets: budgets.slice(0, 2), used: [300_000, 100_000] });
  expect((await ada.request("PUT", "/ui/budgets", { budgets: [] })).status).toBe(403);

  await api.delete("/ui/users/bob");
  expect((await used(api))[0]).toBe(300_000);
  await setBudgets(api);
  await setBudgets(api, budgets[0]);
  expect(await used(api)).toEqual([300_000]);
});

test("the first budget starts from what was used, and a wrong one is refused", async ({ api, model }) => {
  model.fallback = costing(700, 77);
  await ending(api);
  expect((await setBudgets(api, tokens("server", 1), tokens("server", 0))).used).toEqual([777]);
  const wrong = [tokens("server", -1), tokens("server", "5"), tokens("all", 5), tokens("server", 5, "week"), tokens({ user: 999 }, 5)];
  for (const budget of wrong) {
    expect.soft((await api.request("PUT", "/ui/budgets", { budgets: [budget] })).status, JSON.stringify(budget)).toBe(400);
  }
});

test.describe("a reservation", () => {
  /** The first request then takes all that there is. */
  const tight = (server, model) => {
    server.configure({ model: model.config({ max_output_tokens: 200_000 }) });
    return server.restart().then(() => setBudgets(server.api, tokens("server", 100_000)));
  };

  test("is freed by Stop, and the prompt still counts", async ({ server, api, chat, model }) => {
    await tight(server, model);
    const first = await busy(chat);
    const other = await newChat(api);
    model.script(costing(0, 1));
    const id = await other.send("Second");
    await other.event("turn.started");
    await chat.cancel(first.id);
    expect((await other.finished(id)).end).toMatchObject(COMPLETED);
    const [charged] = await used(api);
    expect(charged).toBeGreaterThan(model.requests[0].json.length / 5);
    expect(charged).toBeLessThan(model.requests[0].json.length);
  });

  test("that holds another turn up is said in that turn, which can be stopped", async ({ server, api, chat, model }) => {
    await tight(server, model);
    await busy(chat);
    const other = await newChat(api);
    const id = await other.send("Second");
    await expect.poll(() => other.all("model.waiting")).toHaveLength(1);
    await other.cancel(id);
    expect([(await other.finished(id)).end.type, model.requests.length]).toEqual(["turn.cancelled", 1]);
  });

  test("costs nothing when the provider refuses the request", async ({ server, api, chat, model }) => {
    await tight(server, model);
    model.script({ status: 401 }, costing(5, 5));
    expect([(await chat.ask()).end.type, (await chat.ask()).end.type]).toEqual(["turn.failed", "turn.completed"]);
    expect(await used(api)).toEqual([10]);
  });
});

test("what a stopped turn is charged is in the usage too, and is not forgotten with the last budget", async ({ api, chat }) => {
  const { budgets } = await setBudgets(api, tokens("server", 100_000));
  const { id } = await busy(chat);
  await chat.cancel(id);
  await expect.poll(async () => (await used(api))[0]).toBeGreaterThan(0);
  const charged = await used(api);
  expect.soft((await api.get("/ui/usage")).days).toHaveLength(1);
  await setBudgets(api);
  expect((await setBudgets(api, ...budgets)).used).toEqual(charged);
});

test("a sub-agent spends from its user's budget, and pauses the turn", async ({ api, chat, model }) => {
  await setBudgets(api, tokens("each_user", 100_000));
  model.script({ ...call("Explore", { task: "Look." }), usage: { input: 1000 } }, { ...read("a.txt"), usage: { input: 99_000 } });
  expect((await chat.ask()).end).toMatchObject(paused("budget_spent", /^Your/));
  expect([model.requests.length, await used(api)]).toEqual([2, [100_000]]);
});

test("/v1 spends from the budgets, and says when they are spent", async ({ api, model }) => {
  const ask = (content, more) => api.request("POST", "/v1/chat/completions", { model: "codumentor", messages: [{ role: "user", content }], ...more });
  const TASK = "### Task:\nGive a title.";
  await setBudgets(api, tokens("server", 100_000));
  model.side = costing(40_000);
  model.title = costing(0, 1);
  model.fallback = costing(60_000);
  expect([(await ask(TASK)).status, (await ask("Hello")).status]).toEqual([200, 200]);
  const sent = model.received;
  for (const text of [TASK, "Hello"]) expect(await ask(text)).toMatchObject(refusal(429, "budget_spent", /budget/));
  expect(JSON.stringify((await ask("Hello", { stream: true })).body)).toContain("budget_spent");
  await setBudgets(api, money("server", 5));
  expect((await ask("Hello")).body.error.code).toBe("no_price");
  expect(model.received).toBe(sent);
});

test("in the CSV text stays text, and a member gets their own rows", async ({ start, model }) => {
  const names = ['=SUM(1,"2")', "+1", "-1", "@a", "007", "TRUE", "héron"];
  const models = Object.fromEntries(names.map((name) => [name, model.config({ price })]));
  const server = await start({ name: "=1+1", config: { models } });
  const member = await addUser(server, "1e5");
  model.fallback = costing(1000, 100);
  const chat = await newChat(member);
  for (const id of names) {
    await member.patch(chat.path, { model: id });
    await chat.ask();
  }
  await ending(server.api);
  const download = async (api) => {
    const response = await api.fetch("/ui/usage/export/csv");
    expect(response.headers.get("content-disposition")).toBe('attachment; filename="usage.csv"');
    const [head, ...rows] = Buffer.from(await response.arrayBuffer()).toString().trimEnd().split("\n");
    expect(head).toBe("\ufeffday,user,model,project,requests,input,cached,output,cost,unpriced_tokens");
    return rows.map((row) => row.replace(/^\d{4}-\d\d-\d\d,/, "")).sort();
  };
  const cells = [`"'=SUM(1,""2"")"`, "'+1", "'-1", "'@a", "'007", "'TRUE", "héron"];
  const own = cells.map((cell) => `'1e5,${cell},'=1+1,1,1000,0,100,0.003000,0`).sort();
  expect.soft(await download(member)).toEqual(own);
  expect((await download(server.api)).slice(names.length)).toEqual(["owner,scripted,'=1+1,1,1000,0,100,,1100"]);
  expect(await member.request("GET", "/ui/usage/export/csv?from=yesterday")).toMatchObject(refusal(400, "invalid_request", /from/));
});

test.describe("limits", () => {
  /** Sends a message that has to wait in line, and gives a function that waits for its turn. */
  async function inLine(api, text) {
    const chat = await newChat(api);
    const id = await chat.send(text);
    expect((await chat.event("model.waiting")).data.message).toContain("Waiting in line");
    return { finished: () => chat.finished(id), cancel: () => chat.cancel(id) };
  }
  const prompts = (model) => model.requests.map(({ prompt }) => /First|(Ada|Bob) \d/.exec(prompt)[0]);

  test("a user's turns beyond their limit wait in order, and hold up nobody else", async ({ start, model }) => {
    const server = await start({ config: { limits: { turns_per_user: 1 } } });
    const [ada, bob] = [await addUser(server, "ada"), await addUser(server, "bob")];
    const first = await busy(await newChat(ada));
    const waiting = [await inLine(ada, "Ada 2"), await inLine(ada, "Ada 3"), await inLine(ada, "Ada 4")];
    await (await newChat(bob)).ask("Bob 1");
    await waiting[1].cancel();
    expect((await waiting[1].finished()).end.type).toBe("turn.cancelled");
    first.release();
    for (const turn of waiting) await turn.finished();
    expect(prompts(model)).toEqual(["First", "Bob 1", "Ada 2", "Ada 4"]);
  });

  for (const limits of [{ turns: 1, turns_per_user: 1 }, { turns: 1 }]) {
    test(`one user's many turns do not all go before another's one, with ${Object.keys(limits).join(" and ")}`, async ({ start, model }) => {
      const server = await start({ config: { limits } });
      const [ada, bob] = [await addUser(server, "ada"), await addUser(server, "bob")];
      const first = await busy(await newChat(ada));
      const waiting = [];
      for (const number of [2, 3, 4, 5]) waiting.push(await inLine(ada, `Ada ${number}`));
      waiting.push(await inLine(bob, "Bob 1"));
      expect(model.requests).toHaveLength(1);
      first.release();
      for (const turn of waiting) await turn.finished();
      expect(prompts(model).slice(0, 3)).toContain("Bob 1");
    });
  }

  test("a turn holds no place while it waits for an approval, or for its sub-agent", async ({ start }) => {
    const { api } = await start({ config: { limits: { turns: 1 } } });
    const chat = await newChat(api);
    expect((await runCall(chat, call("Explore", { task: "Look." }))).status).toBe("success");
    const { answer } = await askingCall(chat, write("new.txt"));
    expect(await ending(api)).toMatchObject(COMPLETED);
    expect((await answer("allow_once")).status).toBe("success");
  });

  test("nor while its command waits for the approval of a host", async ({ start, serve }) => {
    test.skip(process.platform !== "linux", "Hosts are asked about in the sandbox of Linux.");
    const { api } = await start({ config: { limits: { turns: 1 } }, rules: { allow: ["Shell"] } });
    const { url } = await serve((_, response) => response.end());
    const { request } = await askingCall(await newChat(api), shell(`curl -s --noproxy '' ${url}`));
    expect(request.permission_type).toBe("network_host");
    const other = await newChat(api);
    await other.send("Go on.");
    const next = await other.until(() => other.all("model.waiting")[0] ?? other.all("turn.completed")[0]);
    expect(next).toMatchObject(COMPLETED);
  });

  test("a command cannot take more memory than command_memory_mb, nor raise it", async ({ start }) => {
    test.skip(process.platform !== "linux", "Only Linux holds a process to the limit.");
    const { api } = await start({ config: { limits: { command_memory_mb: 100 } }, rules: { auto_approve: true } });
    const chat = await newChat(api);
    const take = async (megabytes, first = "") => (await runCall(chat, shell(`${first}python3 -c 'print(len(bytearray(${megabytes} << 20)))'`))).result;
    expect(await take(10)).toBe("10485760\n[Exit code 0]");
    expect(await take(200)).toContain("MemoryError");
    expect(await take(200, "ulimit -d unlimited; ")).toContain("MemoryError");
  });
});

test("a reply that is cut off names the budget only if that was its limit", async ({ start, model }) => {
  const { api } = await start({ config: { model: model.config({ max_output_tokens: 60_000, context_window: 400_000 }) } });
  model.fallback = { ...costing(1, 1), stop: "length" };
  await setBudgets(api, tokens("server", 1_000_000));
  expect(await ending(api)).toMatchObject(paused("output_limit", /model reached its limit/));
  await setBudgets(api, tokens("server", 30_000));
  expect(await ending(api)).toMatchObject(paused("output_limit", /budget ran out/));
});
