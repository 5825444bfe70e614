// An undo keeps what the user and other conversations have done.

import * as fs from "node:fs";
import { AUTO_APPROVE, printed } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { changes, contents, edit, heldCommand, numbered, play, redo, undo, write } from "../support/steps.mjs";

const TEXT = numbered(20);
test.use({ serverOptions: { git: true, files: { a: TEXT, b: TEXT, c: TEXT }, rules: AUTO_APPROVE } });

const byHand = (server, path, from, to) => server.write(path, server.read(path).replace(from, to));

test("the user's edits, commits, stash, index and ignored files stay", async ({ server, chat }) => {
  const turn = await play(chat, edit("a", "line 5", "agent"), shell("sed -i 's/line 5/agent/' b"));
  byHand(server, "b", "agent", "mine");
  server.write("c", "committed\n");
  server.git("commit", "--message=Mine", "c");
  server.write("c", "stashed\n");
  server.git("stash", "push", "c");
  server.write(".gitignore", "notes\n");
  server.write("notes", "my notes\n");
  server.git("add", ".gitignore", "a");
  const before = contents(server.workspace);

  expect(await undo(chat, turn)).toMatchObject({ reverted: ["a"], conflicts: ["b"] });
  expect(contents(server.workspace)).toEqual({ ...before, a: before.a.replace("agent", "line 5") });
});

test("a checkpoint writes nothing into the repository", async ({ server, chat }) => {
  const before = contents(server.path(".git"));
  await undo(chat, await play(chat, shell("echo x > a"), write("d", "x")));
  expect(contents(server.path(".git"))).toEqual(before);
  expect(server.git("status", "--porcelain", "--ignored")).toBe("");
});

test("later edits to the same file stay through undo and redo, with its line ends and its new mode", async ({ server, chat }) => {
  const crlf = TEXT.replaceAll("\n", "\r\n").trimEnd();
  server.write("a", crlf);
  const turn = await play(chat, edit("a", "line 5", "agent"));
  byHand(server, "a", "line 15", "first");
  fs.chmodSync(server.path("a"), 0o700);
  await undo(chat, turn);
  expect(server.read("a")).toBe(crlf.replace("line 15", "first"));

  byHand(server, "a", "line 10", "second");
  await redo(chat, turn);
  expect(server.read("a")).toBe(crlf.replace("line 5", "agent").replace("line 15", "first").replace("line 10", "second"));
  expect(fs.statSync(server.path("a")).mode & 0o777).toBe(0o700);
});

test("edits by hand between two calls are neither in the diff nor undone", async ({ server, chat }) => {
  const between = () => {
    byHand(server, "a", "line 10", "mine");
    server.write("b", "mine\n");
    server.write("made", "mine\n");
    fs.rmSync(server.path("c"));
    return shell("sed -i 's/line 18/second/' a");
  };
  const turn = await play(chat, shell("sed -i 's/line 2$/first/' a"), between, "Done.");
  const summary = await changes(chat, turn);
  expect(summary.files).toMatchObject([{ path: "a", added: 2, removed: 2 }]);
  expect(summary.files[0].diff).not.toContain("+mine");

  expect(await undo(chat, turn)).toMatchObject({ reverted: ["a"], conflicts: [] });
  expect(["a", "b", "made"].map(server.read)).toEqual([TEXT.replace("line 10", "mine"), "mine\n", "mine\n"]);
  expect(server.exists("c")).toBe(false);
});

test("an edit by hand while the server is down is the user's", async ({ server, chat }) => {
  await play(chat, shell("true"));
  await server.stop();
  server.write("b", "mine\n");
  await server.start();
  expect((await undo(chat, await play(chat, shell("echo agent >> b")))).reverted).toEqual(["b"]);
  expect(server.read("b")).toBe("mine\n");
});

test("files that were made, removed or binary conflict once the user has touched them", async ({ server, chat }) => {
  server.write("blob", "\0one\n\n\n\ntwo\n");
  const turn = await play(chat, shell("mkdir new; echo x > new/edited; echo y > new/left; rm a; echo z >> b; sed -i s/one/1/ blob"));
  server.write("new/edited", "x\nmine\n");
  server.write("a", "mine\n");
  fs.rmSync(server.path("b"));
  byHand(server, "blob", "two", "2");
  const expected = contents(server.workspace);
  delete expected["new/left"];

  expect(await undo(chat, turn)).toMatchObject({ reverted: ["new/left"], conflicts: ["a", "b", "blob", "new/edited"] });
  expect(contents(server.workspace)).toEqual(expected);
});

test("a renamed file stays where it is if its old name has been taken", async ({ server, chat }) => {
  server.write("src/file", "source\n");
  const turn = await play(chat, shell("mv a moved; mv src lib"));
  server.write("a", "mine\n");
  fs.symlinkSync("lib", server.path("src"));
  expect((await undo(chat, turn)).conflicts).toEqual(["a", "lib/file", "moved", "src/file"]);
  expect(["a", "moved", "lib/file"].map(server.read)).toEqual(["mine\n", TEXT, "source\n"]);
});

test("a file that conflicted can be undone once it no longer does", async ({ server, chat }) => {
  const turn = await play(chat, edit("a", "line 5", "agent"), edit("b", "line 5", "agent"));
  byHand(server, "b", "agent", "mine");
  await undo(chat, turn);
  await redo(chat, turn);
  byHand(server, "b", "mine", "agent");
  expect(await undo(chat, turn)).toMatchObject({ reverted: ["a", "b"], conflicts: [] });
  expect(server.read("b")).toBe(TEXT);
});

test("a folder that has become a link is not written through", async ({ server, chat }) => {
  server.write("src/file", "old\n");
  const turn = await play(chat, edit("src/file", "old", "new"));
  fs.renameSync(server.path("src"), server.path("../moved"));
  fs.symlinkSync("../moved", server.path("src"));
  expect(await undo(chat, turn)).toMatchObject({ reverted: [], conflicts: ["src/file"] });
  expect(server.read("../moved/file")).toBe("new\n");
});

test("a later turn's changes stay, and another conversation's", async ({ server, api, chat }) => {
  const first = await play(chat, edit("a", "line 3", "first"));
  await play(chat, edit("a", "line 9", "later"));
  await play(await api.chat(), shell("sed -i 's/line 15/other/' a"));
  await undo(chat, first);
  expect(server.read("a")).toBe(TEXT.replace("line 9", "later").replace("line 15", "other"));
});

test("what another conversation writes while a command runs is not the command's", async ({ server, api, chat, model }) => {
  const [other, held] = [await api.chat(), heldCommand(server, "echo command > a")];
  model.script(held.step);
  const id = await chat.send("Go on.");
  await printed(chat, "waiting");
  const written = await play(other, edit("b", "line 5", "other"));
  held.release();

  expect((await undo(chat, await chat.finished(id))).reverted).toEqual(["a"]);
  expect(server.read("b")).toContain("other");
  expect((await undo(other, written)).reverted).toEqual(["b"]);
});

test("of two commands that run at once, each has its own changes", async ({ server, api, chat, model }) => {
  const [other, held] = [await api.chat(), heldCommand(server, "echo first > a")];
  model.script(held.step);
  const id = await chat.send("Go on.");
  await printed(chat, "waiting");
  const second = await play(other, shell("echo other > b"));
  held.release();

  expect(await undo(chat, await chat.finished(id))).toEqual({ reverted: ["a"], conflicts: [], unsaved: [] });
  expect(server.read("b")).toBe("other\n");
  expect(await undo(other, second)).toEqual({ reverted: ["b"], conflicts: [], unsaved: [] });
});
