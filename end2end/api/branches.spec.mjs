// A branch for a conversation: what it reaches, and that it is not lost.

import { execFileSync } from "node:child_process";
import { rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { PROJECT, branchWith, expectChecks, land, output, review, setChecks } from "../support/branches.mjs";
import { refusal } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { sql, storeFile } from "../support/inspect.mjs";
import { pick } from "../support/kills.mjs";
import { edit, play, read, undo, write } from "../support/steps.mjs";
import { addUser } from "../support/team.mjs";

test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");
test.use({ serverOptions: PROJECT });

const branches = async (api) => (await api.get("/ui/branches")).branches;

test("a branch begins at the first write, and its edits, undo and files are its own", async ({ server, api }) => {
  const chat = await api.chat({ checkout: "branch" });
  await play(chat, read("b.txt"));
  expect(await branches(api)).toEqual([]);
  const turn = await play(chat, edit("b.txt", "b", "changed"), write("new.txt"));
  expect([server.read("b.txt"), server.exists("new.txt"), server.git("status", "--porcelain")]).toEqual(["b\n", false, ""]);
  expect((await review(chat)).files).toMatchObject([{ path: "b.txt", status: "modified" }, { path: "new.txt", status: "added" }]);
  expect((await api.get(`/ui/files?q=new&conversation=${chat.id}`)).paths).toEqual(["new.txt"]);
  expect((await api.get("/ui/conversations")).conversations[0].unlanded).toBe(true);
  await undo(chat, turn);
  expect((await review(chat)).files).toEqual([]);
});

test("ignored folders are there, and a change to them or by the project's path reaches no other checkout", async ({ server, api }) => {
  server.write(".worktreeinclude", ".env\n");
  server.write(".env", "A=1\n");
  const other = await branchWith(api, "true");
  const chat = await branchWith(api, `test -e .env && echo more >> deps/library.txt && echo mine > ${server.path("b.txt")}`);
  expect(await output(chat, "cat deps/library.txt b.txt")).toContain("as installed\nmore\nmine");
  expect(await output(other, "cat deps/library.txt b.txt")).toContain("as installed\nb");
  expect([server.read("deps/library.txt"), server.read("b.txt")]).toEqual(["as installed\n", "b\n"]);
});

test("an editor's save in a branch that was prepared for it reaches no other", async ({ api }) => {
  const other = await branchWith(api, "true");
  const chat = await branchWith(api, "true");
  expect((await review(chat)).commands.map(([purpose]) => purpose)).toEqual(["Fetch it", "Check it out"]);
  await api.post(`${chat.path}/review/editor`, {});
  const [, open] = (await review(chat)).commands.at(-1);
  writeFileSync(join(open.replace("code ", ""), "deps/library.txt"), "edited\n");
  expect(await output(chat, "cat deps/library.txt")).toContain("edited");
  expect(await output(other, "cat deps/library.txt")).toContain("as installed");
});

test("two writers of one shared file both keep their writes", async ({ server, api }) => {
  server.write("deps/large.txt", "x".repeat(50_000_000));
  const chat = await branchWith(api, "true");
  await play(chat, ...["A", "B"].map((mark) => shell(`sleep 1; printf ${mark} >> deps/large.txt`, { background: true })));
  await expect.poll(() => output(chat, "tail -c 2 deps/large.txt")).toMatch(/AB|BA/);
});

test("a new branch gets a dependency that was replaced by one of the same size and time", async ({ server, api }) => {
  for (const version of ["1.0.1", "1.0.2"]) {
    server.write("deps/version", version);
    utimesSync(server.path("deps/version"), 1, 1);
    await branchWith(api, `grep ${version} deps/version`);
  }
});

test("a mode or a time that is set through an open file reaches no other branch", async ({ api }) => {
  const other = await branchWith(api, "true");
  const status = () => output(other, "stat -c '%a %Y' deps/library.txt");
  const before = await status();
  const chat = await branchWith(api, "touch -d 2001-01-01 own.txt; test $(date -r own.txt +%Y) = 2001");
  for (const change of ["fchmod(0, 0o600)", "utime(0, (1, 1))"]) {
    expect(await output(chat, `python3 -c 'import os; os.${change}' < deps/library.txt`)).toContain("Error");
  }
  expect(await status()).toBe(before);
});

test("a folder of ignored files is not an ignored folder, but one that ignores all in it is", async ({ server, api }) => {
  server.write("deploy/.env", "KEY=1\n");
  server.write("venv/.gitignore", "*\n");
  server.write("venv/tool", "installed\n");
  await branchWith(api, "test ! -e deploy && grep installed venv/tool");
});

test("a set-up that was stopped runs again, and then no more", async ({ api, model }) => {
  await api.patch("/ui/projects/workspace", { setup: "echo ran >> runs; test $(wc -l < runs) = 2 || sleep 600" });
  const chat = await api.chat({ checkout: "branch" });
  model.script(shell("true"));
  const turnId = await chat.send("Go on.");
  await expect.poll(async () => (await review(chat)).files).toMatchObject([{ path: "runs" }]);
  await chat.cancel(turnId);
  await chat.finished(turnId);
  await play(chat, shell("true"));
  await play(chat, shell("test $(wc -l < runs) = 2"));
});

test("its commands commit, and harm no other branch or stash", async ({ server, api }) => {
  server.git("branch", "other");
  server.write("b.txt", "stashed\n");
  server.git("stash");
  const refs = server.git("for-each-ref");
  const chat = await branchWith(api, "echo x > x.txt && git add . && git commit -qm Mine");
  await output(chat, "git branch -f main HEAD; git branch -D other; git stash clear");
  expect(server.git("for-each-ref")).toBe(refs);
  const { branch, commands } = await review(chat);
  execFileSync("sh", ["-c", commands[0][1]], { cwd: server.workspace, env: server.env, stdio: "pipe" });
  expect(server.git("log", "-1", "--format=%s %an", branch)).toBe("Mine Tester\n");
});

test("the server's git runs nothing that the agent configured", async ({ server, api }) => {
  const planted = join(server.root, "planted");
  const chat = await branchWith(api, "echo '* filter=own' > .gitattributes");
  await output(chat, `git config filter.own.clean 'touch ${planted}; cat'; git config core.fsmonitor 'touch ${planted}'`);
  expect((await land(chat)).status).toBe(200);
  expect(server.exists(planted)).toBe(false);
});

test("a fork has a branch of its own, with the files as they were", async ({ api }) => {
  const chat = await api.chat({ checkout: "branch" });
  const turn = await play(chat, write("new.txt", "first\n"));
  const fork = await api.open((await api.post(`${chat.path}/turns/${turn.id}/fork`)).id);
  await setChecks(api, { test: "true" });
  await api.post(`${fork.path}/checks`);
  await expectChecks(fork, "passed");
  expect(await output(fork, "echo second >> new.txt; cat new.txt")).toContain("first\nsecond");
  expect(await output(chat, "cat new.txt")).not.toContain("second");
  expect((await review(fork)).branch).not.toBe((await review(chat)).branch);
});

test("a branch outlasts the collection of its base, and its user", async ({ server, api }) => {
  const ada = await addUser(server, "ada");
  await ada.setRules({ auto_approve: true });
  const chat = await branchWith(ada, "echo kept > kept.txt");
  server.git("commit", "--amend", "--message=Reworded");
  server.git("reflog", "expire", "--expire=now", "--all");
  server.git("gc", "--prune=now");
  expect(await output(chat, "git log --format=%s")).toContain("Start");
  await api.delete("/ui/users/ada");
  await server.restart();
  const [{ name, is_orphaned, unlanded, fetch_command }] = await branches(api);
  expect([is_orphaned, unlanded]).toEqual([true, true]);
  execFileSync("sh", ["-c", fetch_command], { cwd: server.workspace, env: server.env, stdio: "pipe" });
  expect(server.git("show", `${name}:kept.txt`)).toBe("kept\n");
});

test("the store alone brings a branch back, and only deleting for good discards it", async ({ server, api }) => {
  const chat = await branchWith(api, "echo x > x.txt && git add . && git commit -qm Mine && echo y > y.txt");
  await review(chat);
  await server.stop();
  for (const folder of ["branches", "projects"]) rmSync(join(server.data, folder), { recursive: true });
  await server.start();
  expect(await output(chat, "git log -1 --format=%s; git status --short")).toContain("Mine\n?? y.txt");
  await api.delete(chat.path);
  expect(await api.request("DELETE", `/ui/branches/${chat.id}`)).toMatchObject(refusal(400, "invalid_request", /for good/));
  await api.post(`${chat.path}/erase`);
  expect([await branches(api), server.exists(join(server.data, "branches", chat.id))]).toEqual([[], false]);
});

for (const [cause, spoil] of [
  [/no git repository/, (server) => rmSync(server.path(".git"), { recursive: true })],
  [/no commit/, (server) => server.git("switch", "--orphan", "empty")],
  [/detached/, (server) => server.git("switch", "--detach")],
]) {
  test(`a branch is refused with the cause ${cause}`, async ({ server, api }) => {
    spoil(server);
    expect((await api.request("POST", "/ui/conversations", { checkout: "branch" })).body.error.message).toMatch(cause);
    expect((await api.get("/ui/conversations")).conversations).toEqual([]);
  });
}

test("kills while branches are made, landed and removed lose nothing", async ({ server, api, model }) => {
  test.slow();
  await setChecks(api, { test: "true" });
  const killDuring = async (work, ...keys) => {
    const settled = work.catch(() => {});
    await delay(pick(350, ...keys));
    await server.kill();
    await settled;
    await server.start();
  };
  for (let round = 0; round < 5; round++) {
    const chat = await api.chat({ checkout: "branch", title: `Round ${round}` });
    model.fallback = { text: "Done." };
    model.script(shell("true"));
    await killDuring(chat.send("Go on."), round, "make");
    await expect.poll(async () => (await chat.snapshot()).active_turn_id ?? null).toBe(null);
    // The kill may have come before the step was taken.
    await chat.ask();
    await play(chat, write(`${round}.txt`));
    await killDuring(land(chat), round, "land");
    expect((await land(chat)).status).toBe(200);
    expect([server.read(`${round}.txt`), server.git("status", "--porcelain")]).toEqual(["new\n", ""]);
    expect((await review(chat)).files).toEqual([]);
    await api.delete(chat.path);
    chat.close();
    await killDuring(api.post(`${chat.path}/erase`), round, "remove");
  }
  server.git("fsck", "--strict");
});

test("git shows a branch none of the work that another has saved", async ({ api }) => {
  const everything = (chat) => output(chat, "git cat-file --batch-all-objects --batch | grep -a -e '^seven$' -e heron");
  const earlier = await branchWith(api, "true");
  const other = await branchWith(api, "echo committed heron > c.txt && git add . && git commit -qm Work && echo loose heron > d.txt");
  expect((await review(other)).files).toMatchObject([{ path: "c.txt" }, { path: "d.txt" }]);
  expect(await everything(other)).toContain("committed heron");
  for (const chat of [earlier, await branchWith(api, "true")]) expect(await everything(chat)).toBe("seven\n[Exit code 0]");
});

test("a backup fails with the name of an unlanded branch that it has no commits of", async ({ server, api }) => {
  await branchWith(api, "echo more >> b.txt");
  const [{ name }] = await branches(api);
  const backUp = (file) => server.run(["backup", join(server.root, file), ...server.place]);
  expect(await backUp("whole.db")).toMatchObject({ code: 0, stderr: "" });
  await server.stop();
  sql(storeFile(server), "UPDATE branches SET bundle = x''");
  expect(await backUp("partial.db")).toMatchObject({ code: 1, stderr: expect.stringContaining(`lacks the work on ${name},`) });
});
