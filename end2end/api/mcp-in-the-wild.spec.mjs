// MCP configs as people paste them, and servers with the names, schemas and results that real ones have.

import { dirname, join } from "node:path";
import { PIXEL } from "../support/attachments.mjs";
import { AUTO_APPROVE, runCall, runCalls, statuses, upTo } from "../support/calls.mjs";
import { call, expect, test as base } from "../support/fixtures.mjs";
import { UNRULY_SERVER, extensions, notices } from "../support/plugins.mjs";
import { RemoteMcp, says, tool } from "../support/remote-mcp.mjs";

const settled = async (api) => {
  const isStarting = async () => Object.values(await extensions(api)).some(({ servers }) => servers.some((own) => own.is_starting));
  await expect.poll(isStarting).toBe(false);
  return extensions(api);
};

const test = base.extend({
  connect: ({ launch, serve }, use) =>
    use(async (settings, rules = AUTO_APPROVE) => {
      const remote = await RemoteMcp.start(serve, settings);
      const { api } = await launch({ config: { mcpServers: { far: { url: remote.url } } }, rules });
      const [{ tools }] = (await settled(api))["mcp-far"].servers;
      return { remote, api, tools, chat: await api.chat() };
    }),
});

test("a file of VS Code's works as it is, and each bad entry costs only itself", async ({ prepare, serve }) => {
  const remote = await RemoteMcp.start(serve);
  const elsewhere = await serve((_, response) => response.writeHead(307, { location: remote.url }).end());
  const env = { NODE: process.execPath, API_KEY: "sesame-input" };
  const server = prepare({ env, files: { ".env": "# A note\nexport FROM_FILE='a b'\r\n" } });
  const servers = {
    "io.github/my server": { type: "stdio", command: "${env:NODE}", args: [UNRULY_SERVER], enabled: true, gallery: true },
    far: { serverUrl: `\${BASE:-${remote.origin}}/mcp` },
    talks: {
      command: "sh",
      args: ["-c", "echo $PORT $FROM_FILE $KEY ${workspaceFolderBasename} >&2; sleep 0.2"],
      env: { PORT: 80, KEY: "${input:api-key}" },
      envFile: "${workspaceFolder}/.env",
    },
    unset: { command: "${ABSENT}", env: { A: null, B: 0.5 }, oauth: true },
    dot: { command: "ls", args: ["."] },
    leaks: { command: "sh", args: ["-c", "echo $0 $2 $PAT >&2; sleep 0.2", "pg://u:sesame-url@db", "--api-key", "sesame-flag"], env: { PAT: "sesame-env" } },
    shape: { command: "x", args: "sesame" },
    typo: { comand: "x" },
    old: { type: "sse", url: `${remote.origin}/sse?key=sesame-query` },
    moved: { url: `${elsewhere.url}/sesame-path` },
  };
  server.write(join(dirname(server.configFile), "mcp.json"), `\ufeff// Mine\r\n{ "inputs": [], "servers": ${JSON.stringify(servers)}, }`);
  const all = await settled((await server.start()).api);
  expect(all["mcp-io_github_my_server"].tools).toContain("mcp__io_github_my_server__pid");
  expect(all["mcp-far"].tools).toEqual(["mcp__far__echo"]);
  const reasons = { talks: "80 a b [key] workspace", unset: "ABSENT is not set", dot: "${workspaceFolder}", leaks: "[key]", shape: "`args`", typo: "`command`", old: "`sse`", moved: "another origin" };
  for (const [name, reason] of Object.entries(reasons)) expect(all[`mcp-${name}`].last_error).toContain(reason);
  expect(JSON.stringify(all) + server.output).not.toContain("sesame");
});

test("values in YAML stay as they were typed", async ({ prepare }) => {
  const server = prepare({ config: "mcpServers:\n  a:\n    command: sh\n    args: [-c, 'echo $0 $1 > ~/seen', 1.10, 007]\n  b:\n    args: nope\n" });
  await settled((await server.start()).api);
  expect(server.read(`${server.home}/seen`)).toBe("1.10 007\n");
});

test("every tool has a name of its own, and rules match its full one", async ({ connect, model }) => {
  const long = "x".repeat(70);
  const odd = ["a.b", "a_b", "A_b", `${long}.one`, `${long}.two`, "検索"];
  const rules = { allow: ["mcp__far__a_b", `mcp__far__${long}*`, "mcp__far__検索"], deny: [`mcp__far__${long}.two`] };
  const { chat, tools } = await connect({ tools: [...odd, ...upTo(150).map(String)].map((name) => tool(name)) }, rules);
  model.script(...tools.slice(0, odd.length).map(({ name }) => call(name, {})));
  const turn = await chat.ask("Go on.", { unattended: true });
  // Rules do not mind case, so the first one also names A_b.
  expect(turn.tools.map(({ status, result }) => (status === "success" ? result : status))).toEqual(
    ["denied", "I am a_b", "I am A_b", `I am ${long}.one`, "denied", "I am 検索"],
  );
  expect(model.last.tools.filter((name) => name.startsWith("mcp__"))).toHaveLength(156);
  expect(model.last.system).toContain("Echo with care.");
});

test("a schema is made portable, and one that cannot be is shown as left out", async ({ connect, model }) => {
  const by = (name) => ({ properties: { [name]: { type: "string", pattern: "^(?!-).+" }, all: { type: "array" } }, required: [name, "all"] });
  const listed = [tool("choice", { oneOf: [by("id"), by("url")] }), tool("text", { type: "string" }), { name: "bare" }, tool("picky")];
  const { api, chat, tools } = await connect({ tools: listed });
  expect(tools.map((own) => own.left_out)).toEqual([null, expect.stringContaining("not that of an object"), null, null]);
  model.intercept = (request) => (request.tools.includes("mcp__far__picky") ? { status: 400, body: "Invalid schema for function 'mcp__far__picky'" } : undefined);
  const turn = await chat.ask();
  expect([turn.text, ...notices(turn)]).toEqual(["Done.", expect.stringContaining("mcp__far__picky")]);
  const { parameters } = model.last.body.tools.find((own) => own.function.name === "mcp__far__choice").function;
  expect(parameters).toMatchObject({ required: ["all"], properties: { id: {}, url: {}, all: { items: {} } } });
  expect((await extensions(api))["mcp-far"].servers[0].tools[3].left_out).toContain("refuses");
});

test("a tool that comes during a turn is offered in it, and one that is switched off is not", async ({ connect, model }) => {
  const { remote, api, chat } = await connect();
  remote.answer = () => {
    remote.change([tool("echo"), tool("later")]);
    return { content: [] };
  };
  expect(statuses(await runCalls(chat, call("mcp__far__echo", {}), call("mcp__far__later", {})))).toEqual(["success", "success"]);
  expect(model.last.tools).toContain("mcp__far__later");
  await api.patch("/ui/extensions/mcp-far", { tool: "mcp__far__echo", enabled: false });
  await api.server.restart();
  expect((await settled(api))["mcp-far"].tools).toEqual(["mcp__far__later"]);
  expect((await runCall(chat, call("mcp__far__echo", {}))).result).toContain("There is no tool");
});

test("no part of a result is dropped in silence, and bad arguments keep the connection", async ({ connect }) => {
  const { remote, chat } = await connect();
  remote.answer = () => ({ error: { code: -32602, message: "id is required" } });
  expect((await runCall(chat, call("mcp__far__echo", {}))).result).toContain("id is required");
  const image = { type: "image", mimeType: "image/png", data: PIXEL };
  const others = [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }, { type: "resource_link", name: "Log", uri: "file:///log" }];
  remote.answer = () => ({ content: [says("Two rows"), image, image, ...others], structuredContent: { rows: [1, 2] } });
  const done = await runCall(chat, call("mcp__far__echo", {}));
  expect(done.result).toMatch(/^Two rows\n\[image\]\n.*further image.*\n.*audio\/wav.*\n.*file:\/\/\/log.*\n\{"rows":\[1,2\]\}$/);
  expect(remote.handshakes).toBe(1);
});

test("a server that knows only the newer handshake works", async ({ connect }) => {
  const { chat } = await connect({ isModern: true });
  expect((await runCall(chat, call("mcp__far__echo", {}))).result).toBe("I am echo");
});

test("a rule names one server, whatever the servers are called", async ({ launch, serve, model }) => {
  const { url } = await RemoteMcp.start(serve);
  const mcpServers = { mcp: { url }, git: { url }, git__prod: { url } };
  const { api } = await launch({ config: { mcpServers }, rules: { allow: ["mcp__git", "mcp__mcp"] } });
  await settled(api);
  model.script(...["mcp", "git", "git_prod"].map((server) => call(`mcp__${server}__echo`, {})));
  const turn = await (await api.chat()).ask("Go on.", { unattended: true });
  expect(statuses(turn.tools)).toEqual(["success", "success", "denied"]);
});

test("a server that asks who it is only at a call offers to sign in", async ({ connect }) => {
  const { remote, api, chat } = await connect();
  remote.wantsOAuth = true;
  expect((await runCall(chat, call("mcp__far__echo", {}))).result).toContain("sign in");
  expect((await extensions(api))["mcp-far"].servers).toMatchObject([{ wants_sign_in: true }]);
});
