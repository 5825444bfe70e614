// Ranked search: what it finds, that it follows the files, and what it keeps to itself.

import * as fs from "node:fs";
import { join } from "node:path";
import { failure, refusal, runCall } from "../support/calls.mjs";
import { call, expect, shell, test } from "../support/fixtures.mjs";
import { CODE, RETRY, resultOf } from "../support/guides.mjs";
import { play } from "../support/steps.mjs";

test.use({ serverOptions: { git: true, rules: { auto_approve: true }, files: { ...CODE, ".gitignore": "built/\n" } } });

const hits = async (api, q, more) => (await api.get(`/ui/code-search?${new URLSearchParams({ q, ...more })}`)).hits;
const places = async (...query) => (await hits(...query)).map((hit) => `${hit.path}:${hit.start_line}-${hit.end_line}`);
const indexFolder = (server) => join(server.data, "search-index");

test("a question or a name gives the definition before its tests, and nothing is built until then", async ({ server, api }) => {
  expect(fs.existsSync(indexFolder(server))).toBe(false);
  for (const query of ["retry_with_backoff", "RetryWithBackoff", "how are failed operations retried?"]) {
    expect((await places(api, query)).slice(0, 2)).toEqual(["src/retry.py:3-9", "tests/test_retry.py:1-3"]);
  }
  expect(await hits(api, "expiring a session")).toMatchObject([{ path: "src/store.rb", line: "def expire_sessions(age)" }, {}]);
  expect(await hits(api, '"<>*:( zzzz')).toEqual([]);
  expect(await api.request("GET", `/ui/code-search?q=${"a".repeat(1001)}`)).toMatchObject(refusal(400, "invalid_request", /1000/));
});

test("it follows edits, new and ignored files, renamed folders and a switch of branches", async ({ server, api }) => {
  await hits(api, "retry");
  server.write("src/retry.py", `\ufeff# One more line.\r\n${RETRY.replaceAll("\n", "\r\n")}`);
  expect((await places(api, "give_up"))[0]).toBe("src/retry.py:13-14");
  server.write("src/deep/er/heron.go", "func heron() {}\n");
  server.write("built/heron.go", "func heron() {}\n");
  expect(await places(api, "heron")).toEqual(["src/deep/er/heron.go:1-1"]);
  fs.renameSync(server.path("src/deep"), server.path("src/high"));
  server.write("src/high/er/heron.go", "\nfunc heron() {}\n");
  expect(await places(api, "heron")).toEqual(["src/high/er/heron.go:2-2"]);
  server.git("switch", "--create", "birds");
  server.git("add", ".");
  server.git("commit", "--message=Birds");
  server.git("switch", "-");
  expect([await places(api, "heron"), (await places(api, "give_up"))[0]]).toEqual([[], "src/retry.py:12-13"]);
  server.write(".gitignore", "");
  expect(await places(api, "heron")).toEqual(["built/heron.go:1-1"]);
});

test("a change that nobody hears of gives no stale passage", async ({ server, api }) => {
  const elsewhere = server.path("../retry.py");
  fs.linkSync(server.path("src/retry.py"), elsewhere);
  await hits(api, "retry");
  fs.writeFileSync(elsewhere, `\n\n${RETRY}`);
  expect((await places(api, "give_up"))[0]).toBe("src/retry.py:14-15");
});

const DAMAGE = {
  deleted: (file) => fs.rmSync(file),
  "cut short": (file) => fs.truncateSync(file, 3),
  overwritten: (file) => fs.writeFileSync(file, Buffer.alloc(fs.statSync(file).size, 0xff)),
};

for (const [name, damage] of Object.entries(DAMAGE)) {
  test(`an index whose files are ${name} is built again, with the server up or down`, async ({ server, api }) => {
    const before = await places(api, "retry");
    const damageAll = () => fs.readdirSync(indexFolder(server)).forEach((file) => damage(join(indexFolder(server), file)));
    damageAll();
    expect(await places(api, "retry")).toEqual(before);
    server.write("new.txt", "heron\n");
    expect(await places(api, "heron")).toEqual(["new.txt:1-1"]);
    await server.stop();
    damageAll();
    await server.start();
    expect(await places(api, "retry")).toEqual(before);
  });
}

test("secrets, denied files and links out of the workspace are not searched", async ({ server, api, chat }) => {
  server.write(".env", "heron=1\n");
  server.write("private/plan.txt", "heron\n");
  server.write("../outside.txt", "heron\n");
  fs.symlinkSync(server.path("../outside.txt"), server.path("link.txt"));
  expect(await places(api, "heron")).toEqual(["private/plan.txt:1-1"]);
  const { revision } = await api.get("/ui/permissions");
  await api.put("/ui/permissions", { revision, auto_approve: true, allow: [], deny: ["Read(private/**)"] });
  expect(await places(api, "heron")).toEqual([]);
  expect(await resultOf(chat, call("Search", { query: "heron" }))).toMatch(/^No passage/);
});

test("the tool's lines count as seen, and its path narrows it", async ({ chat }) => {
  const turn = await play(chat, call("Search", { query: "give up", path: "src" }), "See src/retry.py:12-13.");
  expect(turn.tools[0].result).toMatch(/^src\/retry.py:12-13\n12\tdef give_up/);
  expect((await chat.api.get(`${chat.path}/citations`)).citations).toMatchObject([{ state: "unchanged" }]);
  expect(await resultOf(chat, call("Search", { query: "retry", path: "tests" }))).not.toContain("src/");
  expect(await runCall(chat, call("Search", { query: "retry", path: "nowhere" }))).toMatchObject(failure(/nowhere/));
});

test("Outline knows a language that has no grammar", async ({ chat }) => {
  expect(await resultOf(chat, call("Outline", { path: "src/store.rb" }))).toMatch(/1-5\tclass SessionStore\n2-4\t +def expire/);
});

test("each project is searched by itself, or with all others", async ({ server, api }) => {
  server.write("../other/heron.py", "def retry():\n    pass\n");
  const { id } = await api.post("/ui/projects", { path: server.path("../other") });
  expect(await places(api, "retry", { project: id })).toEqual(["heron.py:1-2"]);
  expect(await places(api, "retry")).not.toContain("heron.py:1-2");
  expect(new Set((await hits(api, "retry", { all: true })).map((hit) => hit.project))).toEqual(new Set([id, "workspace"]));
});

test("a branch shares the index, and finds its own files alone", async ({ server, api }) => {
  test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");
  await hits(api, "retry");
  const stored = fs.readdirSync(indexFolder(server));
  const chat = await api.chat({ checkout: "branch" });
  await play(chat, shell("true"));
  expect(await places(api, "retry", { conversation: chat.id })).toEqual(await places(api, "retry"));
  expect(fs.readdirSync(indexFolder(server))).toEqual(stored);
  await play(chat, shell("sed -i s/give_up/heron/ src/retry.py"));
  expect([await places(api, "heron", { conversation: chat.id }), await places(api, "heron")]).toEqual([["src/retry.py:12-13"], []]);
});
