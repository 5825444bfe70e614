// What an approved command cannot do, how it is given more, and what happens where no sandbox starts.

import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { AUTO_APPROVE, askingCall, runCall, runCalls, statuses } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";

const fetching = (url) => `node -e 'fetch("${url}").then((answer) => answer.text()).then(console.log)'`;
const blockedBy = (blocked) => ({ status: "error", blocked, result: expect.stringContaining("[Sandbox:") });

test.use({ serverOptions: { git: true, rules: { allow: ["Shell"] }, files: { "docs/guide.md": "kept" } } });

test("a command writes the workspace, and nothing outside it", async ({ server, chat }) => {
  const outside = server.write("../outside.txt", "kept");
  symlinkSync(outside, server.path("link"));
  const commands = [
    "touch ../made",
    "touch ~/made",
    "rm ../outside.txt",
    "cp docs/guide.md ~/.gitconfig",
    "truncate -s 0 link",
  ];
  const tools = await runCalls(chat, shell("touch inside"), ...commands.map((command) => shell(command)));
  expect(tools).toMatchObject([{ status: "success" }, ...commands.map(() => blockedBy("files"))]);
  expect(["inside", "../made", join(server.home, "made")].map(server.exists)).toEqual([true, false, false]);
  expect(server.read(outside)).toBe("kept");
});

test("each conversation has a temporary folder of its own", async ({ server, api, chat }) => {
  const file = `/tmp/note-${chat.id}`;
  expect(statuses(await runCalls(chat, shell(`touch ${file}`), shell(`ls ${file}`)))).toEqual(["success", "success"]);
  expect(await runCall(await api.chat(), shell(`ls ${file}`))).toMatchObject({ status: "error" });
  expect(server.exists(file)).toBe(false);
});

test("a command cannot change what would later run outside the sandbox", async ({ server, chat }) => {
  const config = server.read(".git/config");
  const commands = ["touch .git/hooks/pre-commit", "git config core.pager cat", "mv .git/hooks hooks", "mv .git old"];
  expect(statuses(await runCalls(chat, ...commands.map((command) => shell(command))))).toEqual(
    commands.map(() => "error"),
  );
  expect((await runCall(chat, shell("touch codumentor.yaml"))).result).toContain("[Sandbox:");
  expect([".git/hooks/pre-commit", "codumentor.yaml"].map(server.exists)).toEqual([false, false]);
  expect(server.read(".git/config")).toBe(config);
});

test("a rule that denies writing binds commands too", async ({ server, api, chat }) => {
  await api.setRules({ deny: ["Write(docs/**)"] });
  const tools = await runCalls(
    chat,
    shell("cat docs/guide.md"),
    shell("sed -i s/kept/lost/ docs/guide.md"),
    shell("rm -r docs"),
  );
  expect(statuses(tools)).toEqual(["success", "error", "error"]);
  expect(server.read("docs/guide.md")).toBe("kept");
});

test("a listener on the host is out of reach until the network is granted", async ({ chat, serve }) => {
  let requests = 0;
  const { url } = await serve((_, response) => response.end(`answer ${++requests}`));
  expect(await runCall(chat, shell(fetching(url)))).toMatchObject(blockedBy("network"));
  const { request, answer } = await askingCall(chat, shell(fetching(url), { network: true }));
  expect(request).toMatchObject({ network: true, unsandboxed: false });
  expect((await answer("allow_once")).result).toBe("answer 1\n[Exit code 0]");
});

test("a Unix socket on the host is out of reach even with the network", async ({ server, api, chat }) => {
  await api.setRules(AUTO_APPROVE);
  let connections = 0;
  const listener = createServer((socket) => socket.end(String(++connections))).listen(server.path("test.sock"));
  await once(listener, "listening");
  const completion = await runCall(chat, shell(`node -e 'net.connect("test.sock").resume()'`, { network: true }));
  listener.close();
  expect(completion).toMatchObject(blockedBy("unix_socket"));
  expect(connections).toBe(0);
});

test("one click permits the blocked command, and only that one", async ({ server, api, chat, model }) => {
  const { call_id } = await runCall(chat, shell("touch ../made"));
  model.script(shell("touch ../made", { unsandboxed: true }), "Done.");
  const { turn_id } = await api.post(`${chat.path}/calls/${call_id}/permit`);
  expect(statuses((await chat.finished(turn_id)).tools)).toEqual(["success"]);
  expect(model.last.prompt).toMatch(/unsandboxed: true.*touch \.\.\/made/s);
  expect(server.exists("../made")).toBe(true);
  const { request } = await askingCall(chat, shell("touch ../other", { unsandboxed: true }));
  expect(request.unsandboxed).toBe(true);
});

test("where no sandbox starts, that is said everywhere, and only an allow rule spares the question", async ({
  prepare,
}) => {
  const server = prepare({ rules: { ...AUTO_APPROVE, allow: ["Shell(echo:*)"] } });
  server.write("../bin/bwrap", "#!/bin/sh\necho 'no namespaces here' >&2\nexit 1\n", 0o755);
  server.options.env = { PATH: `${server.path("../bin")}:${process.env.PATH}` };
  await server.start();
  const [warning] = await server.printed(
    /No sandbox can start \(no namespaces here\).*sandbox\.enabled: false.*(?=\n)/,
  );
  expect((await server.api.get("/ui/permissions")).no_sandbox).toBe(warning);
  const chat = await server.api.chat();
  expect(await runCall(chat, shell("echo a"))).toMatchObject({ status: "success" });
  const { request, answer } = await askingCall(chat, shell("ls"));
  expect(request.no_sandbox).toBe(warning);
  expect(await answer("allow_once")).toMatchObject({ status: "success" });

  server.configure({ sandbox: { enabled: false } });
  await server.restart();
  expect((await server.api.get("/ui/permissions")).no_sandbox).toBeNull();
  expect(await runCall(chat, shell("ls"))).toMatchObject({ status: "success" });
});

test("a command can make a repository, but not its hooks or a program in its config", async ({ launch }) => {
  const [plain, planted] = [await launch({ rules: AUTO_APPROVE }), await launch({ rules: AUTO_APPROVE })];
  expect((await runCall(await plain.api.chat(), shell("git init -q"))).result).not.toContain("[Sandbox:");
  expect(plain.exists(".git/config")).toBe(true);
  await runCall(await planted.api.chat(), shell("git init -q; git config core.fsmonitor x; cd .git; touch hooks/pre-commit"));
  expect([".git/HEAD", ".git/hooks/pre-commit"].map(planted.exists)).toEqual([true, false]);
  expect(planted.read(".git/config")).not.toContain("fsmonitor");
});

test("thousands of denied files are hidden by their folder, or else the command is refused with the remedy", async ({ server, api, chat }) => {
  for (let number = 0; number < 3100; number++) server.write(`logs/${number}.log`, "private");
  await api.setRules({ deny: ["Read(*.log)"] });
  expect((await runCall(chat, shell("cat logs/7.l*; echo ran"))).result).toMatch(/Permission denied\nran/);
  server.write("logs/README", "");
  expect(await runCall(chat, shell("true"))).toMatchObject({ status: "error", result: expect.stringContaining("deny their folder") });
});
