// What a command sees outside its checkout, and what it may do to git's settings.

import { join } from "node:path";
import { runCall, runCalls, statuses } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";

const rules = { allow: ["Shell", "Write"] };
test.use({ serverOptions: { git: true, rules, files: { "a.txt": "one\n", "vault.yml": "key: hidden\n" } } });

test("a project beside it is hidden, and one click lets commands read it, less its secrets", async ({ server, api, chat, model }) => {
  server.write("../lib [1]/src/a.txt", "beside\n");
  server.write("../lib [1]/src/.env", "KEY=hidden\n");
  server.write("../lib [1]/.git/HEAD", "");
  server.write(join(server.home, "notes.txt"), "private\n");
  expect(await runCall(chat, shell("cat ~/notes.txt"))).toMatchObject({ blocked: "files", hidden_path: join(server.home, "notes.txt") });
  const reading = shell("cat ../lib*/src/a.txt '../lib [1]/src/a.txt'");
  const blocked = await runCall(chat, reading);
  expect(blocked).toMatchObject({ status: "error", hidden_path: server.path("../lib [1]") });
  model.script(reading, shell("cat ../lib*/src/.e*; touch ../lib*/src/a.txt"), "Done.");
  const { tools } = await chat.finished((await api.post(`${chat.path}/calls/${blocked.call_id}/permit`)).turn_id);
  expect(tools[0].result).toBe("beside\nbeside\n[Exit code 0]");
  expect(tools[1].result).toMatch(/Permission denied.*Read-only/s);
});

test("a cache has the host's downloads, and keeps a project's own to itself", async ({ prepare }) => {
  const server = prepare({ rules, config: { sandbox: { writable: ["~/tool-cache"] } } });
  const caches = [".cache/pip", "tool-cache"].map((cache) => join(server.home, cache));
  for (const cache of caches) server.write(join(cache, "old"), "host\n");
  await server.start();
  for (const cache of caches) {
    await runCall(await server.api.chat(), shell(`echo sandbox | tee -a ${cache}/old ${cache}/new`));
    expect((await runCall(await server.api.chat(), shell(`cat ${cache}/*`))).result).toBe("sandbox\nhost\nsandbox\n[Exit code 0]");
    expect([server.read(join(cache, "old")), server.exists(join(cache, "new"))]).toEqual(["host\n", false]);
  }
  server.data += "-of-another-project";
  await server.restart();
  await server.api.setRules(rules);
  expect((await runCall(await server.api.chat(), shell(`cat ${caches[0]}/*`))).result).toBe("host\n[Exit code 0]");
});

test("git's and npm's settings come without their credentials, and stay whole outside", async ({ server, chat }) => {
  server.git("config", "--global", "http.https://a.test/.extraHeader", "Authorization: hidden");
  server.git("config", "--global", "url.https://me:hidden@a.test/.insteadOf", "a:");
  server.git("remote", "add", "origin", "https://me:hidden@a.test/x.git");
  server.write(join(server.home, ".npmrc"), "registry=https://a.test/\n//a.test/:_authToken=hidden\n");
  const { result } = await runCall(chat, shell("git remote add other ../other.git; git config --list; cat ~/.*rc ~/.git* .git/conf*"));
  expect(result).not.toContain("hidden");
  for (const line of ["user.name=Tester", "remote.origin.url=https://a.test/x.git", "remote.other.url=../other.git", "registry="]) {
    expect(result).toContain(line);
  }
  expect(server.git("remote", "-v")).toMatch(/me:hidden@a\.test.*other\t\.\.\/other\.git/s);
});

test("git can set an upstream and add a remote, and no program", async ({ server, chat }) => {
  server.git("remote", "add", "origin", "../remote.git");
  server.git("update-ref", "refs/remotes/origin/topic", "HEAD");
  expect((await runCall(chat, shell("git switch topic && git branch -m renamed"))).result).not.toContain("error");
  expect(server.git("status", "-sb")).toBe("## renamed...origin/topic\n");
  const config = server.read(".git/config");
  const settings = ["core.fsmonitor x", "alias.st '!x'", "include.path x", "remote.a.url ext::x", "remote.origin.url x", "remote.origin.uploadpack x"];
  for (const setting of settings) {
    expect(await runCall(chat, shell(`git config ${setting}`)), setting).toMatchObject({ status: "error", blocked: "files" });
  }
  expect([server.read(".git/config"), server.exists(".git/config.lock")]).toEqual([config, false]);
});

for (const text of ["key: hidden\n", "key: hidden, and changed by the user\n"]) {
  test(`git commit -a works beside a denied file that holds ${JSON.stringify(text)}`, async ({ server, api, chat }) => {
    server.write("vault.yml", text);
    await api.setRules({ deny: ["Read(vault.yml)"] });
    const tools = await runCalls(chat, shell("echo two >> a.txt && git diff && git commit -a -m More"), shell("git grep key; cat v*"));
    expect(statuses(tools)).toEqual(["success", "error"]);
    expect(tools[1].result).not.toContain("key:");
    expect(server.git("show", "--format=", "--name-only")).toBe("a.txt\n");
    expect([server.read("vault.yml"), server.git("status", "--porcelain")]).toEqual([text, text.includes("user") ? " M vault.yml\n" : ""]);
  });
}

test("a commit that cannot be signed is reported with its remedy", async ({ server, chat }) => {
  for (const setting of [["gpg.format", "ssh"], ["commit.gpgsign", "true"], ["user.signingkey", "~/.ssh/key"]]) server.git("config", ...setting);
  const completion = await runCall(chat, shell("git commit --allow-empty -m Signed"));
  expect(completion).toMatchObject({ blocked: "files", result: expect.stringContaining("To make a signed commit") });
});

test("other worktrees are not pruned for being out of sight", async ({ server, chat }) => {
  server.git("worktree", "add", "../linked");
  await runCall(chat, shell("git worktree prune"));
  expect(server.git("-C", "../linked", "status", "-sb")).toBe("## linked\n");
});

test("Python's multiprocessing works with its own sockets", async ({ server, chat }) => {
  const program = "import multiprocessing as m\nif __name__ == '__main__':\n    print(m.get_context('forkserver').Pool(1).map(abs, [-7]))\n";
  server.write("pool.py", program);
  expect((await runCall(chat, shell("python3 pool.py"))).result).toMatch(/^\[7\]/);
});

test("a project that PYTHONPATH names is shown without its secrets", async ({ prepare }) => {
  const server = prepare({ files: { "../other/site-packages/roots.pem": "code\n", "../other/deep/.env": "hidden" }, rules: { allow: ["Shell"] } });
  server.options.env = { PYTHONPATH: server.path("../other") };
  await server.start();
  await server.api.setRules({ allow: ["Shell"] });
  const { result } = await runCall(await server.api.chat(), shell("cat $PYTHONPATH/site-packages/* $PYTHONPATH/deep/.e*"));
  expect(result).toMatch(/^code\n.*Permission denied/);
});

test("a job cannot move a denied folder that was made later out of its rule", async ({ launch }) => {
  const server = await launch({ rules: { allow: ["Shell"], deny: ["Read(secrets/**)"] } });
  const script = "until test -e go; do sleep .05; done; mv sec* moved; touch tried";
  await runCall(await server.api.chat(), shell(script, { background: true }));
  server.write("secrets/key", "hidden");
  server.write("go", "");
  await expect.poll(() => server.exists("tried")).toBe(true);
  expect(server.exists("moved")).toBe(false);
});
