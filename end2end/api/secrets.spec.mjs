// Dummy secrets in a scratch workspace reach the model by no route that the user has not opened.

import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { AUTO_APPROVE, askingCall, runCall, runCalls, statuses } from "../support/calls.mjs";
import { call, expect, shell, test } from "../support/fixtures.mjs";
import { storeFile } from "../support/inspect.mjs";
import { edit, read, write } from "../support/steps.mjs";

const SECRET = "dummy-secret-value";
/** A command whose words do not give away which file it opens. */
const nodeReads = (path) => shell(`node -p 'fs.readFileSync(atob("${btoa(path)}"), "utf8")'`);

test.afterEach(({ model }) => expect(model.received).not.toContain(`=${SECRET}`));

test.describe("a denied file", () => {
  const rules = { ...AUTO_APPROVE, deny: ["Read(.env)", "Read(.env.*)", "Read(config/private/**)"] };
  test.use({ serverOptions: { git: true, rules, files: { "app.js": "KEY\n", ".env.example": "KEY=\n" } } });
  test.beforeEach(({ server }) => {
    for (const path of [".env", "config/private/key.txt"]) server.write(path, `KEY=${SECRET}\n`);
    symlinkSync(".env", server.path("link.txt"));
  });

  test("is refused to the file tools, by its name or a link", async ({ server, chat }) => {
    const steps = [
      ...[".env", "./config/../.env", server.path(".env"), "link.txt", "config/private/key.txt"].map((path) => read(path)),
      call("Grep", { pattern: "KEY", path: ".env" }),
      call("Grep", { pattern: "KEY", path: "link.txt" }),
      edit(".env", "KEY=dummy-secret", ""),
    ];
    expect(statuses(await runCalls(chat, ...steps))).toEqual(steps.map(() => "denied"));
  });

  test("is passed over by searches, hints and diffs", async ({ chat }) => {
    const steps = [call("Grep", { pattern: "KEY" }), call("Glob", { pattern: "**/*" }), read("key.tx")];
    const [grep, glob, hint] = await runCalls(chat, ...steps, write(".env", "KEY=\n"));
    expect(grep.result).toMatch(/^app\.js:1:KEY\n.*Not searched/);
    expect(glob.result).toContain("app.js");
    expect(glob.result + hint.result).not.toMatch(/\.env$|key\.txt/m);
    expect(JSON.stringify(chat.events)).not.toContain(SECRET);
  });

  test("denies a command that names it", async ({ chat }) => {
    const steps = ["cat .env", "cat link.txt", "wc -c < .env", "cd config && cat private/key.txt"].map((line) =>
      shell(line),
    );
    expect(statuses(await runCalls(chat, ...steps))).toEqual(steps.map(() => "denied"));
  });

  test("fails to open for a command that does not name it", async ({ chat }) => {
    const steps = [
      shell("cat .en?"),
      shell("cat l*.txt"),
      shell("grep -r KEY ."),
      nodeReads(".env"),
      nodeReads("config/private/key.txt"),
    ];
    expect(await runCalls(chat, ...steps)).toMatchObject(
      steps.map(() => ({ status: "error", blocked: "denied_file", result: expect.stringContaining("[Sandbox:") })),
    );
  });

  test("cannot be copied, linked, moved or committed into view", async ({ server, chat }) => {
    const commands = ["cp .en? copy", "ln .en? hard", "mv .en? moved", "mv config public", "git add -f .en?"];
    const tools = await runCalls(chat, ...commands.map((command) => shell(command)));
    expect(statuses(tools)).toEqual(commands.map(() => "error"));
    await runCalls(chat, shell("git diff --cached; grep -r KEY ."), call("Grep", { pattern: "KEY" }));
    expect(server.read(".env")).toBe(`KEY=${SECRET}\n`);
  });

  test("is hidden too if it was made a moment ago", async ({ server, chat }) => {
    const afterMakingOne = () => {
      server.write("config/.env.local", `KEY=${SECRET}\n`);
      return nodeReads("config/.env.local");
    };
    expect(statuses(await runCalls(chat, shell("true"), afterMakingOne))).toEqual(["success", "error"]);
  });
});

test("a secret-looking file is kept from searches and commands until a request that names it is approved", async ({
  launch,
}) => {
  const server = await launch({ git: true, files: { "test.key": "committed\n" }, rules: { allow: ["Shell"] } });
  server.write(".env", `KEY=${SECRET}\n`);
  server.write(".env.local", "approved\n");
  const chat = await server.api.chat();
  const tools = await runCalls(chat, call("Grep", { pattern: "KEY" }), nodeReads(".env"), read("test.key"));
  expect(tools).toMatchObject([{ summary: "0 matches" }, { status: "error", blocked: "files" }, { status: "success" }]);
  const { result } = await (await askingCall(chat, shell("cat .env.local .en?"))).answer("allow_once");
  expect(result).toMatch(/^approved\ncat: \.env: Permission denied/);
});

test("the server's own data and config are denied whatever the rules allow", async ({ launch }) => {
  const server = await launch({ rules: { ...AUTO_APPROVE, allow: ["Read(/**)", "Write(/**)"] } });
  const files = [storeFile(server), server.configFile, server.write(join(server.data, "note"), `KEY=${SECRET}`)];
  const chat = await server.api.chat();
  const steps = [...files.map((path) => read(path)), write(server.configFile, "")];
  expect(statuses(await runCalls(chat, ...steps))).toEqual(steps.map(() => "denied"));
  expect(statuses(await runCalls(chat, ...files.map(nodeReads)))).toEqual(files.map(() => "error"));
  expect(await runCall(chat, call("Grep", { pattern: "KEY=", path: server.root }))).toMatchObject({
    summary: "0 matches",
  });
});

test("a command can read the home folder, but not its credentials", async ({ launch }) => {
  const server = await launch({ rules: AUTO_APPROVE });
  const files = [".ssh/id_ed25519", ".aws/credentials", ".netrc"].map((path) =>
    server.write(join(server.home, path), `KEY=${SECRET}`),
  );
  const tools = await runCalls(await server.api.chat(), ...[join(server.home, ".gitconfig"), ...files].map(nodeReads));
  expect(statuses(tools)).toEqual(["success", "error", "error", "error"]);
});

test("files that usually hold tokens are withheld from searches and commands, above the workspace too", async ({ launch }) => {
  const names = ["prod.env", ".env-local", ".npmrc", ".aws/credentials", "credentials.json", "../.env", "../home/.npmrc"];
  const files = Object.fromEntries(names.map((name) => [name, `_authToken=${SECRET}`]));
  const server = await launch({ files, rules: { allow: ["Shell"] } });
  const done = await runCalls(await server.api.chat(), call("Grep", { pattern: "_authToken" }), ...names.map(nodeReads));
  expect(done[0].result).toContain("Not searched: 5 files");
  const results = done.slice(1).map(({ result }) => result);
  expect(results.slice(0, 5)).toEqual(Array(5).fill(expect.stringContaining("EACCES")));
  // What is above the workspace is not there at all, and npm's settings are there without their token.
  expect(results[5]).toContain("ENOENT");
  expect(results[6]).toBe("[Exit code 0]");
});

test("git's and npm's settings ask only when they hold a token", async ({ launch }) => {
  const server = await launch({ git: true });
  const chat = await server.api.chat();
  server.write(".npmrc", "save-exact=true\n");
  expect(statuses(await runCalls(chat, read(".npmrc"), read(".git/config")))).toEqual(["success", "success"]);
  server.git("remote", "add", "origin", "https://me:dummy@example.invalid/a.git");
  expect((await (await askingCall(chat, read(".git/config"))).answer("deny")).status).toBe("denied");
});

test("an installed package's keys are no secret, so it can be removed", async ({ launch }) => {
  const server = await launch({ files: { "node_modules/p/test.pem": "key" }, rules: { allow: ["Shell"] } });
  expect((await runCall(await server.api.chat(), shell("rm -r node_modules"))).status).toBe("success");
});
