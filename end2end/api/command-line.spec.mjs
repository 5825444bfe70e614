// The executable by itself, and its subcommands and flags for running it for a team.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { askingCall, refusal } from "../support/calls.mjs";
import { Client } from "../support/client.mjs";
import { TOKEN, test as base, expect } from "../support/fixtures.mjs";
import { storeFile } from "../support/inspect.mjs";
import { executable } from "../support/server.mjs";
import { write } from "../support/steps.mjs";
import { PASSWORD, share, submitLogin } from "../support/team.mjs";

const test = base.extend({
  /** Starts a prepared server that the harness cannot: from another file, or one that prints no sign-in link. */
  async startAs({ prepare }, use) {
    const children = [];
    await use(async (program, args, cwd) => {
      const server = prepare();
      const child = spawn(program, ["--port", "0", ...server.place, ...args], { env: server.env, cwd });
      children.push([child, once(child, "close")]);
      for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (server.output += text));
      await expect.poll(() => server.output).toContain(TOKEN);
      [server.url] = /http:\/\/[\d.:]+/.exec(server.output);
      return server;
    });
    for (const [child, closed] of children) await (child.kill(), closed);
  },
});

const user = (server, line, input) => server.run(["user", ...line.split(" "), ...server.place], input);
const doctor = (server) => server.run(["doctor", ...server.place]);

test("the executable alone, in an empty folder, serves the page and all that it loads", async ({
  prepare,
  startAs,
}) => {
  const folder = join(prepare().root, "alone");
  mkdirSync(folder);
  copyFileSync(executable(), join(folder, "codumentor"));
  const server = await startAs("./codumentor", [], folder);
  await expect.poll(() => server.output).toContain("Serving UI from this executable");
  const assets = [...new Set((await server.api.get("/")).match(/\/pkg\/[\w./-]+/g))];
  const { extensions } = await server.api.get("/ui/extensions");
  const paths = [...assets, ...extensions.flatMap(({ ui }) => ui?.bundle_url ?? [])];
  expect(new Set(paths.map((path) => path.split(".").at(-1)))).toEqual(new Set(["svg", "css", "js", "wasm"]));
  for (const path of paths) expect((await server.api.get(path)).length, path).toBeGreaterThan(100);
  expect(readdirSync(folder)).toEqual(["codumentor"]);
});

test("--no-web-ui alone is an error that names --openai-api", async ({ prepare }) => {
  const server = prepare();
  const { code, stderr } = await server.run(["api", "--no-web-ui", "--port", "0", ...server.place]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("--openai-api")]);
});

test("with --openai-api it serves /v1, and no page or asset", async ({ startAs }) => {
  const { api } = await startAs(executable(), ["--no-web-ui", "--openai-api"]);
  const { choices } = await api.post("/v1/chat/completions", { messages: [{ role: "user", content: "Hello" }] });
  expect(choices[0].message.content).toBe("Done.");
  for (const path of ["/", "/login", "/c/one", "/pkg/any/style.css", "/ui/extensions/plugins/diagrams/index.js"]) {
    expect(await api.request("GET", path), path).toMatchObject(refusal(404, "not_found"));
  }
  for (const path of ["/health", "/metrics"]) expect((await api.request("GET", path)).status).toBe(200);
});

test("users made before the first start can sign in, and their tokens work", async ({ prepare }) => {
  const server = prepare();
  expect(await user(server, "add ada", `${PASSWORD}\r\n`)).toEqual({ code: 0, stdout: "", stderr: "" });
  await user(server, "add rex --role reader", PASSWORD);
  const token = (await user(server, "token rex --label Editor")).stdout.trim();
  expect((await user(server, "list")).stdout).toMatch(
    /^owner\towner\nada\tmember\nrex\treader\n {2}token \S+\tEditor\n$/,
  );
  await server.start();
  expect((await submitLogin(server.anonymous, { name: "ada" })).status).toBe(303);
  expect((await new Client(server, token).request("GET", "/ui/conversations")).status).toBe(200);
});

test("a running server obeys the command line at once", async ({ server, chat }) => {
  await user(server, "add ada", PASSWORD);
  const ada = new Client(server, (await user(server, "token ada")).stdout.trim());
  await user(server, "role ada reader");
  const attempt = { tool: "Shell", arguments: { command: "ls" } };
  expect(await ada.post("/ui/permissions/try", attempt)).toMatchObject({ verdict: "deny" });

  await user(server, `revoke ${/token (\S+)/.exec((await user(server, "list")).stdout)[1]}`);
  expect((await ada.request("GET", "/ui/conversations")).status).toBe(401);

  await user(server, "password ada", "another password\n");
  expect((await submitLogin(server.anonymous, { name: "ada" })).status).toBe(401);
  const { cookie } = await submitLogin(server.anonymous, { name: "ada", password: "another password" });
  await share(chat);
  const stream = await server.anonymous.stream(`${chat.path}/events`, { cookie });
  await user(server, "remove ada");
  await stream.ended;
  expect((await server.anonymous.request("GET", "/ui/conversations", undefined, { cookie })).status).toBe(401);
});

test("a wrong user command fails with its reason", async ({ prepare }) => {
  const server = prepare();
  const reasons = {
    "add ada": /from 8 to 1000 characters/,
    "add ada --role owner": /member or reader/,
    "remove owner": /exactly one owner/,
    "token nobody": /no user with that name/,
    "revoke nothing": /no token with that id/,
  };
  for (const [line, reason] of Object.entries(reasons)) {
    const { code, stdout, stderr } = await user(server, line);
    expect([code > 0, stdout, stderr], line).toEqual([true, "", expect.stringMatching(reason)]);
  }
});

test("doctor passes a sound set-up, beside a running server", async ({ server, chat }) => {
  const { code, stdout } = await doctor(server);
  expect(stdout).toMatch(/^ok +config: .*\nok +store: .*1 conversation\nok +sandbox: .*\nok +model scripted: .*\n$/);
  expect(code).toBe(0);
  expect((await chat.ask()).text).toBe("Done.");
});

test("doctor names each thing that is wrong, and fails", async ({ prepare, model }) => {
  const server = prepare();
  server.write("../bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1\n", 0o755);
  server.options.env = { PATH: `${join(server.root, "bin")}:${process.env.PATH}` };
  mkdirSync(server.data);
  writeFileSync(storeFile(server), "This is no database. ".repeat(100));
  model.script({ status: 401, body: "bad key" });
  const { code, stdout } = await doctor(server);
  expect(stdout).toMatch(
    /PROBLEM +store: .*backup.*\nPROBLEM +sandbox: .*bubblewrap.*\nPROBLEM +model scripted: .*key/,
  );
  expect(code).toBe(1);

  server.configure("");
  expect((await doctor(server)).stdout).toMatch(/PROBLEM +model: None is set up/);
  server.configure("modle:\n");
  expect(await doctor(server)).toMatchObject({ code: 1, stderr: expect.stringContaining("did you mean `model`") });
});

test("--version gives the version in Cargo.toml", async ({ prepare }) => {
  const [, version] = /^version = "(.+)"/m.exec(readFileSync(new URL("../../Cargo.toml", import.meta.url), "utf8"));
  expect(await prepare().run(["--version"])).toMatchObject({ code: 0, stdout: `codumentor ${version}\n` });
});

test("bash completes subcommands and flags, and zsh and fish get a script", async ({ prepare }) => {
  const server = prepare();
  const file = server.write("completions", (await server.run(["completions", "bash"])).stdout);
  const script = `. "$0"; COMP_WORDS=(codumentor "$@"); COMP_CWORD=$#; _codumentor codumentor "\${!#}"; echo $COMPREPLY`;
  const complete = (...words) => execFileSync("bash", ["-c", script, file, ...words], { encoding: "utf8" }).trim();
  expect([complete("doc"), complete("api", "--no-w")]).toEqual(["doctor", "--no-web-ui"]);
  for (const shell of ["zsh", "fish"])
    expect((await server.run(["completions", shell])).stdout).toContain("openai-api");
});

test("with --json-logs each line of the log is JSON, and none has the token", async ({ launch }) => {
  const server = await launch({ args: ["--json-logs"], files: { "codumentor.yaml": "agent:\n  max_steps: 1\n" } });
  await server.stop();
  await expect.poll(() => server.output).toContain("Stopping");
  const log = server.output.replace(/\nCodumentor is running.*\n\n.*\n\n/, "");
  const entries = log.trim().split("\n").map(JSON.parse);
  for (const entry of entries) expect(Object.keys(entry)).toEqual(expect.arrayContaining(["timestamp", "fields"]));
  expect(new Set(entries.map(({ level }) => level))).toEqual(new Set(["WARN", "INFO"]));
  expect(log).not.toContain(TOKEN);
});

test("metrics count what the server does, in Prometheus's format", async ({ server, api, chat }) => {
  await askingCall(chat, write("a.txt", ""));
  await server.anonymous.request("GET", "/metrics");
  const { body, headers } = await api.request("GET", "/metrics");
  expect(headers.get("content-type")).toContain("text/plain; version=0.0.4");
  expect(body).toMatch(/^(# HELP (\w+) .+\n# TYPE \2 (gauge|counter)\n(\2(\{.+\})? \d+\n)+)+$/);
  const lines = [
    "users 1",
    "conversations 1",
    "turns_running 0",
    "turns_waiting 1",
    'http_responses_total{class="4xx"} 1',
  ];
  for (const line of lines) expect(body).toContain(`\ncodumentor_${line}\n`);
});
