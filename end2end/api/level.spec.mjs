// With `approval: sandboxed`, what stays in the checkout runs unasked, and nothing is lost by it.

import { chmodSync } from "node:fs";
import { askingCall, refusal, runCall, runCalls, statuses } from "../support/calls.mjs";
import { test as base, expect, shell } from "../support/fixtures.mjs";
import { job } from "../support/jobs.mjs";
import { edit, read, write } from "../support/steps.mjs";

const test = base.extend({ chat: async ({ api }, use) => use(await api.chat({ approval: "sandboxed" })) });

test.use({ serverOptions: { git: true, files: { "a.txt": "one\n", ".gitignore": ".env\n" } } });

test("everyday work asks nothing", async ({ server, chat }) => {
  const steps = [
    write("src/b.txt"),
    edit("a.txt", "one", "two"),
    shell("for f in src/*; do cp $f $f.copy > $(mktemp); done"),
    shell("git switch -c topic && git add -A && git stash && git stash pop && git add -A && git commit -m Work"),
    shell("git commit --amend -m Better && git switch main && git merge topic && git branch -d topic"),
  ];
  expect(statuses(await runCalls(chat, ...steps))).toEqual(steps.map(() => "success"));
  expect(server.git("log", "-1", "--format=%s")).toBe("Better\n");
});

test("secrets, protected files, the network and leaving still ask, and deny rules hold", async ({ server, api, chat }) => {
  server.write(".env", "KEY=1");
  const asking = [read(".env"), edit(".env", "KEY=1", "KEY=2"), shell("cat .env"), write("codumentor.yaml"), write("../outside.txt")];
  for (const step of [...asking, shell("true", { network: true }), shell("true", { unsandboxed: true })]) {
    const { request, answer } = await askingCall(chat, step);
    expect(request.offers_sandboxed).toBeUndefined();
    await answer("deny");
  }
  await api.setRules({ deny: ["Shell(rm:*)", "Write(a.txt)"] });
  expect(statuses(await runCalls(chat, shell("rm a.txt"), write("a.txt")))).toEqual(["denied", "denied"]);
});

test("a branch or a stash that git lets go of is kept under another name", async ({ server, chat }) => {
  server.git("switch", "-c", "topic");
  server.git("commit", "--allow-empty", "--message=Unmerged");
  server.git("switch", "main");
  for (const text of ["older", "newer"]) {
    server.write("a.txt", text);
    server.git("stash", "--message", text);
  }
  const { result } = await runCall(chat, shell("git branch -D topic && git stash clear && git reflog expire --expire=now --all"));
  expect(result).toContain("is kept as refs/codumentor/saved/");
  server.git("gc", "--prune=now");
  const kept = server.git("for-each-ref", "--format=%(subject)", "refs/codumentor");
  expect(kept.trim().split("\n").sort()).toEqual(["On main: newer", "On main: older", "Unmerged"]);
});

test("git's objects and a file over the limit are not touched without leave", async ({ server, chat }) => {
  server.write("big.bin", Buffer.alloc(11_000_000));
  for (const command of ["rm -r .git/objects", "rm -r .git/refs .git/HEAD", "rm big.bin", "truncate -s 0 big.bin"]) {
    const { request, answer } = await askingCall(chat, shell(command));
    expect(request.concerns[0].reason, command).toContain("which Undo cannot restore");
    expect((await answer("deny")).status).toBe("error");
  }
  expect(server.git("log", "--format=%s")).toBe("Start\n");
  expect(server.bytes("big.bin")).toHaveLength(11_000_000);
  expect((await runCall(chat, shell("mv big.bin moved.bin"))).status).toBe("success");
  await (await askingCall(chat, shell("rm moved.bin"))).answer("allow_once");
  expect(server.exists("moved.bin")).toBe(false);
});

test("no allow rule, and no move, gets round that", async ({ server, api, chat }) => {
  await api.setRules({ allow: ["Shell"] });
  server.write(".gitignore", "build\n");
  server.write("data/big.bin", Buffer.alloc(11_000_000));
  server.git("init", "inner");
  for (const command of ["git clean -fdq data", "mv data/big.bin build/", "mv data build/", "mv inner old"]) {
    const { request, answer } = await askingCall(chat, shell(`mkdir -p build; ${command}`));
    expect(request.concerns[0].reason, command).toContain("which Undo cannot restore");
    await answer("deny");
  }
  expect(server.bytes("data/big.bin")).toHaveLength(11_000_000);
  expect((await runCall(chat, shell("head -c 11000000 /dev/zero > own.bin && rm own.bin"))).status).toBe("success");
});

for (const [name, text] of Object.entries({ "new.bin": Buffer.alloc(11_000_000), "a.txt": "the user's" })) {
  test(`a job asks before it removes ${name} that the user has written meanwhile`, async ({ server, chat }) => {
    await runCall(chat, shell(`echo job > a.txt; until test -e go; do sleep .05; done; rm ${name}`, { background: true }));
    server.write(name, text);
    server.write("go", "");
    await expect.poll(async () => (await chat.snapshot()).pending_permissions).toHaveLength(1);
    expect((await runCall(chat, job(1))).result).toContain("waiting for the user's approval");
    expect(server.bytes(name)).toHaveLength(text.length);
  });
}

test("a folder that is too much only as a whole is not moved into a cache unasked", async ({ server, chat }) => {
  server.write(".gitignore", "build\ndata\n");
  for (const name of "abcdef") server.write(`data/${name}`, Buffer.alloc(5_000_000));
  const { request, answer } = await askingCall(chat, shell("mkdir build; mv data build/"));
  expect(request.concerns[0].reason).toContain("too much has changed at once");
  await answer("deny");
  expect(server.exists("data/a")).toBe(true);
});

test("a hook may edit a commit's message", async ({ server, chat }) => {
  server.write(".git/hooks/commit-msg", '#!/bin/sh\nsed -i "s/^/Ticket: /" "$1"\n');
  chmodSync(server.path(".git/hooks/commit-msg"), 0o755);
  await runCall(chat, shell("git commit --allow-empty -m Work"));
  expect(server.git("log", "-1", "--format=%s")).toBe("Ticket: Work\n");
});

test("a job and a command take turns at a database unasked", async ({ server, chat }) => {
  const insert = `python3 -c "import sqlite3; db = sqlite3.connect('a.sqlite3'); db.execute('create table if not exists t(a)'); db.execute('insert into t values (1)'); db.commit()"`;
  await runCall(chat, shell(`${insert}; touch ready; until test -e go; do sleep .05; done; ${insert}; touch finished`, { background: true }));
  await expect.poll(() => server.exists("ready")).toBe(true);
  await runCall(chat, shell(`${insert}; touch go`));
  await expect.poll(() => server.exists("finished")).toBe(true);
});

test("a branch that a job has deleted is kept although the server dies", async ({ server, chat }) => {
  server.git("branch", "topic", server.git("commit-tree", "-m", "Unmerged", "HEAD^{tree}").trim());
  await runCall(chat, shell("git branch -D topic; sleep 600", { background: true }));
  await expect.poll(() => server.git("branch", "--list", "topic")).toBe("");
  await server.stop("SIGKILL");
  await server.start();
  expect(server.git("for-each-ref", "--format=%(subject)", "refs/codumentor")).toBe("Unmerged\n");
});

test("a request offers the level, which settles it, and a user can make it their default", async ({ api }) => {
  const chat = await api.chat();
  const { request, completion } = await askingCall(chat, shell("touch b.txt"));
  expect(request.offers_sandboxed).toBe(true);
  await api.patch(chat.path, { approval: "sandboxed" });
  expect((await completion()).status).toBe("success");
  await api.setRules({ default_approval: "sandboxed" });
  expect((await (await api.chat()).snapshot()).approval).toBe("sandboxed");
  expect((await (await api.chat({ approval: "ask" })).snapshot()).approval).toBe("ask");
});

for (const sandbox of [{ enabled: false }, { journal: false }]) {
  test(`with ${JSON.stringify(sandbox)} the level is refused, and no longer in force`, async ({ server, api, chat }) => {
    server.configure({ sandbox });
    await server.restart();
    expect(await api.request("POST", "/ui/conversations", { approval: "sandboxed" })).toMatchObject(refusal(409, "no_sandbox"));
    expect((await askingCall(chat, shell("true"))).request.offers_sandboxed).toBeUndefined();
  });
}

test("Allow All is offered only if it covers every part, and a here-document needs no rule", async ({ api }) => {
  await api.setRules({ allow: ["Shell(git commit:*)"] });
  const chat = await api.chat();
  const committing = shell("git commit --allow-empty -m \"$(cat <<'EOF'\nSubject\nEOF\n)\"");
  expect((await runCall(chat, committing)).status).toBe("success");
  expect((await askingCall(chat, shell("ls && $PROGRAM"))).request.similar).toEqual([]);
});
