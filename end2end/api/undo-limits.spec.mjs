// What an undo cannot restore is said, and is never made worse.

import * as fs from "node:fs";
import { AUTO_APPROVE, printed, upTo } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { sql, storeFile } from "../support/inspect.mjs";
import { changes, contents, edit, heldCommand, play, undo } from "../support/steps.mjs";

const files = { ".gitignore": "build/\n*.local\n", a: "alpha\n", "notes.local": "my notes\n", "build/deep/out": "built\n" };
const rules = AUTO_APPROVE;
const zeros = (server, path, bytes) => fs.truncateSync(server.write(path, ""), bytes);

for (const git of [true, false]) {
  test.describe(git ? "in a repository" : "in a plain folder", () => {
    test.use({ serverOptions: { git, files, rules } });

    test("ignored files that a command changed come back, and build output is left without a word", async ({ server, chat }) => {
      const turn = await play(chat, shell("echo x | tee a new.local >> build/deep/out; rm notes.local"));
      expect(chat.all("turn.changes")[0].data.unsaved).toEqual([]);
      expect(await undo(chat, turn)).toEqual({ reverted: ["a", "new.local", "notes.local"], conflicts: [], unsaved: [] });
      expect(["build/deep/out", "notes.local"].map(server.read)).toEqual(["built\nx\n", "my notes\n"]);
    });

    test("a command that rewrites .gitignore neither makes files nor removes them", async ({ server, chat }) => {
      const turn = await play(chat, shell("echo a > .gitignore"), shell("true"));
      expect(await undo(chat, turn)).toEqual({ reverted: [".gitignore"], conflicts: [], unsaved: [] });
      expect(Object.keys(files).map(server.read)).toEqual(Object.values(files));
    });
  });
}

test.use({ serverOptions: { files, rules } });

test("an Edit of an ignored file is undone, as it knows what it replaced", async ({ server, chat }) => {
  expect((await undo(chat, await play(chat, edit("notes.local", "my", "its")))).reverted).toEqual(["notes.local"]);
  expect(server.read("notes.local")).toBe("my notes\n");
});

test("past 500 MB the oldest versions go, and their turn says so and changes nothing", async ({ server, chat }) => {
  const oldest = await play(chat, edit("a", "alpha", "beta"));
  sql(storeFile(server), "INSERT INTO contents (digest, size, for_good, bytes) VALUES ('big', 499999500, 0, x'')");
  sql(storeFile(server), "INSERT INTO holdings (conversation, content) SELECT max(conversation), max(content) + 1 FROM holdings");
  const newest = await play(chat, edit("notes.local", "my", "its"));
  expect((await changes(chat, oldest)).files[0].diff).toContain("no longer kept");
  expect((await undo(chat, oldest)).reverted).toEqual([]);
  expect(server.read("a")).toBe("beta\n");
  expect((await undo(chat, newest)).reverted).toEqual(["notes.local"]);
});

test("ignored files that a command left alone are not listed", async ({ server, chat }) => {
  fs.symlinkSync("nowhere", server.path("link.local"));
  await play(chat, shell("cat notes.local build/deep/out"));
  expect(chat.all("turn.changes")).toEqual([]);
});

test("a file that a command moved out of build output is not deleted", async ({ server, chat }) => {
  const outcome = await undo(chat, await play(chat, shell("mv notes.local notes.md; mv build kept; cp -p a copy")));
  expect(outcome.reverted).toEqual(["copy", "notes.local", "notes.md"]);
  expect(["notes.local", "kept/deep/out"].map(server.read)).toEqual(["my notes\n", "built\n"]);
  expect(outcome.unsaved).toContainEqual(expect.stringMatching(/^kept \(/));
});

test("huge files that a command changed are listed and left", async ({ server, chat }) => {
  for (const name of ["grown", "removed", "untouched"]) zeros(server, name, 10_000_001);
  const outcome = await undo(chat, await play(chat, shell("echo x | tee a >> grown; rm removed")));
  expect(outcome).toMatchObject({ reverted: ["a"], unsaved: [/^grown .*too large/, /^removed .*too large/].map(expect.stringMatching) });
  expect(fs.statSync(server.path("grown")).size).toBe(10_000_003);
});

test("a move too large to record is not undone by half", async ({ server, chat }) => {
  for (const number of upTo(22)) zeros(server, `old/${number}`, 9_500_000);
  const outcome = await undo(chat, await play(chat, shell("mv old new")));
  expect(outcome.unsaved.join()).toContain("too much changed");
  expect(upTo(22).filter((number) => !server.exists(`old/${number}`) && !server.exists(`new/${number}`))).toEqual([]);
});

test("a repository that a command removed is listed", async ({ server, api, chat }) => {
  await api.setRules({ allow: ["Unsandboxed(rm -rf vendor)"] });
  server.write("vendor/file", "vendored\n");
  server.git("init", "vendor");
  const outcome = await undo(chat, await play(chat, shell("rm -rf vendor", { unsandboxed: true })));
  expect(outcome).toMatchObject({ reverted: ["vendor/file"], unsaved: [expect.stringContaining("vendor/.git")] });
});

test("what a command did before a crash is reverted if it is ticked, and the calls before it are undone", async ({ server, chat, model }) => {
  model.script(edit("a", "alpha", "agent"), heldCommand(server, "echo half > made").step);
  const id = await chat.send("Go on.");
  await printed(chat, "waiting");
  await server.crash();
  const turn = await chat.finished(id);
  expect(await undo(chat, turn)).toEqual({ reverted: ["a"], conflicts: [], unknown: ["made"], unsaved: [] });
  expect((await undo(chat, turn, { also: ["made"] })).reverted).toEqual(["made"]);
  expect(server.exists("made")).toBe(false);
  expect(chat.all("turn.changes")).toHaveLength(1);
});

test("a file that a Write rule denies by now is left", async ({ server, api, chat }) => {
  const turn = await play(chat, edit("a", "alpha", "agent"));
  await api.setRules({ deny: ["Write(a)"] });
  expect(await undo(chat, turn)).toMatchObject({ reverted: [], conflicts: ["a"] });
  expect(server.read("a")).toBe("agent\n");
});

test("what was made of a file that cannot be restored stays", async ({ launch }) => {
  const server = await launch({ files, rules });
  const chat = await server.api.chat();
  zeros(server, "notes.local", 10_000_001);
  const outcome = await undo(chat, await play(chat, shell("gzip notes.local; touch other")));
  expect(outcome).toMatchObject({ reverted: ["other"], unsaved: [expect.stringMatching(/^notes.local .*too large/), expect.stringMatching(/^notes.local.gz .*only copy/)] });
  expect(server.exists("notes.local.gz")).toBe(true);
});

test("later commands are followed through moved folders, links in their place and new ignore rules", async ({ launch }) => {
  const server = await launch({ git: true, rules, files: { "a/x/one": "1\n", "b/x/two": "2\n", "c/three": "3\n" } });
  const chat = await server.api.chat();
  await play(chat, shell("true"), shell("true"));
  const before = contents(server.workspace, server.path("a"));
  const turn = await play(chat, shell("mv a old; mv b a; ln -s old b; mkdir -p a/x/y/z; echo 4 > a/x/y/z/four"));
  expect((await undo(chat, turn)).conflicts).toEqual([]);
  expect(contents(server.workspace, server.path("a"))).toEqual(before);
  await play(chat, shell("true"));
  server.write(".git/info/exclude", "three\n");
  expect(await undo(chat, await play(chat, shell("echo more >> c/three")))).toMatchObject({ reverted: ["c/three"], unsaved: [] });
});
