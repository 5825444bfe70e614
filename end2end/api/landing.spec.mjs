// Review, checks and landing.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT, branchWith, expectChecks, land, output, review, setChecks } from "../support/branches.mjs";
import { refusal, upTo } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { play } from "../support/steps.mjs";

test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");
test.use({ serverOptions: PROJECT });

test("landing moves the target and its files, once, and leaves the user's own work", async ({ server, api }) => {
  const chat = await branchWith(api, "sed -i s/one/uno/ a.txt");
  server.write("staged.txt", "staged\n");
  server.git("add", "staged.txt");
  server.write("b.txt", "unstaged\n");
  const before = server.git("status", "--porcelain");
  const [first, second] = await Promise.all([land(chat, { message: "Translate" }), land(chat, { message: "Translate" })]);
  expect([first.body, second.body]).toEqual(Array(2).fill({ commit: server.git("rev-parse", "main").trim() }));
  expect(server.git("log", "--format=%s %an")).toBe("Translate Tester\nStart Tester\n");
  expect([server.read("a.txt").slice(0, 4), server.git("status", "--porcelain")]).toEqual(["uno\n", before]);
  expect((await review(chat)).files).toEqual([]);
});

test("work that is in the way is named, and a target that is not checked out moves alone", async ({ server, api }) => {
  const chat = await branchWith(api, "echo theirs > b.txt; echo theirs > new.txt");
  server.write("b.txt", "mine\n");
  server.write("new.txt", "mine\n");
  expect(await land(chat)).toMatchObject(refusal(409, "conflict", /b\.txt, new\.txt/));
  server.git("switch", "--create", "elsewhere");
  expect((await land(chat)).status).toBe(200);
  expect([server.git("show", "main:b.txt"), server.read("b.txt")]).toEqual(["theirs\n", "mine\n"]);
});

test("a commit that the target has dropped does not come back", async ({ server, api }) => {
  server.write("dropped.txt", "secret\n");
  server.git("add", ".");
  server.git("commit", "--message=Dropped");
  const chat = await branchWith(api, "touch own && git add . && git commit -qm Own");
  server.git("reset", "--hard", "HEAD~");
  const { files, behind, dropped } = await review(chat);
  expect(files).toMatchObject([{ path: "own" }]);
  expect(await land(chat)).toMatchObject(refusal(409, "conflict", /dropped/));
  await play(chat, shell(`git rebase --onto ${behind} ${dropped}`));
  expect((await land(chat)).status).toBe(200);
  expect(server.git("log", "--format=%s")).toBe("Own\nStart\n");
});

for (const command of ["touch own", "touch own && git add . && git commit -qm Own"]) {
  test(`a landing that the user takes back can be made again (${command})`, async ({ server, api }) => {
    const chat = await branchWith(api, command);
    await land(chat);
    expect(await review(chat)).toMatchObject({ files: [], behind: null });
    server.git("reset", "--hard", "HEAD~");
    expect(await review(chat)).toMatchObject({ files: [{ path: "own" }], dropped: null });
    expect([(await land(chat)).status, server.exists("own")]).toEqual([200, true]);
  });
}

test("work stays the branch's own after it has merged its landing, if that is taken back", async ({ server, api }) => {
  const chat = await branchWith(api, "touch one");
  server.git("commit", "--allow-empty", "--message=Meanwhile");
  const { commit } = (await land(chat)).body;
  await play(chat, shell(`git merge -q ${commit} && touch two`));
  server.git("reset", "--hard", "HEAD~");
  expect(await review(chat)).toMatchObject({ files: [{ path: "one" }, { path: "two" }], dropped: null });
});

test("deleting a conversation notices what an editor has left in its branch", async ({ api }) => {
  const chat = await branchWith(api, "true");
  await api.post(`${chat.path}/review/editor`, {});
  writeFileSync(join((await review(chat)).commands.at(-1)[1].replace("code ", ""), "mine.txt"), "");
  await api.request("DELETE", chat.path);
  expect((await api.get("/ui/branches")).branches).toMatchObject([{ unlanded: true }]);
});

test("the revert of a rename is taken back whole, and one with a folder in its way says so", async ({ api }) => {
  const chat = await branchWith(api, "mv a.txt m.txt; rm b.txt; mkdir b.txt; echo other > b.txt/f");
  const { base, files } = await review(chat);
  const file = { path: "m.txt", old_path: "a.txt", base };
  const { digest } = await api.get(`${chat.path}/review/diff?${new URLSearchParams(file)}`);
  await api.post(`${chat.path}/review/restore`, await api.post(`${chat.path}/review/revert`, { ...file, digest }));
  expect((await review(chat)).files).toEqual(files);
  const blocked = await api.request("POST", `${chat.path}/review/revert`, { path: "b.txt", base, digest: "" });
  expect(blocked).toMatchObject(refusal(409, "conflict", /in the place of b\.txt/));
});

test("what was not shown does not land", async ({ server, api }) => {
  const chat = await branchWith(api, "touch shown");
  const { tree } = await review(chat);
  await output(chat, "touch later");
  expect(await land(chat, { tree })).toMatchObject(refusal(409, "conflict", /changed since/));
  await play(chat, shell("git add . && git commit -qm Both"));
  await api.setRules({ deny: ["Write(later)"] });
  expect(await land(chat)).toMatchObject(refusal(409, "conflict", /denied files: later/));
  expect(server.git("log", "--format=%s")).toBe("Start\n");
});

test("a job keeps its open file through a run of the checks", async ({ api }) => {
  await setChecks(api, { test: "touch started; sleep 1" });
  const chat = await branchWith(api, "true");
  const job = "exec 3>>deps/log; until test -e go; do echo a >> deps/log; sleep 0.05; done; echo last >&3; touch ended";
  await play(chat, shell(job, { background: true }));
  await api.post(`${chat.path}/checks`);
  await expectChecks(chat, "passed");
  await play(chat, shell("touch go; until test -e ended; do sleep 0.05; done; grep last deps/log"));
});

test("a check is about one tree, on a branch and in place", async ({ server, api }) => {
  await setChecks(api, { fails: "echo because; false", passes: "test -e deps/library.txt && touch made.txt" });
  const onBranch = await branchWith(api, "echo 1 > b.txt");
  const inPlace = await api.chat();
  for (const [chat, change] of [[onBranch, () => output(onBranch, "echo 2 > b.txt")], [inPlace, () => server.write("b.txt", "3\n")]]) {
    await expectChecks(chat, "not_run", "not_run");
    await api.post(`${chat.path}/checks`);
    await expectChecks(chat, "failed", "passed");
    expect((await review(chat)).checks[0].output).toContain("because");
    await change();
    await expectChecks(chat, "stale", "stale");
  }
  expect(server.exists("made.txt")).toBe(false);
});

test("of two that pass alone and fail together, one lands", async ({ server, api }) => {
  await setChecks(api, { test: "! test -e x -a -e y" });
  const chats = [await branchWith(api, "touch x"), await branchWith(api, "touch y")];
  const answers = await Promise.all(chats.map((chat) => land(chat)));
  expect(answers.map(({ body }) => body.error?.code ?? "landed").sort()).toEqual(["checks_failed", "landed"]);
  expect(server.exists("x")).not.toBe(server.exists("y"));
});

test("a conflict shows with a live branch, then with the target, and the agent can resolve it", async ({ server, api }) => {
  const [first, second] = [await branchWith(api, "echo first > b.txt"), await branchWith(api, "echo second > b.txt")];
  const { branch } = await review(first);
  expect((await review(second)).clashes).toEqual([{ branch, paths: ["b.txt"] }]);
  await land(first);
  expect((await review(await branchWith(api, "touch apart"))).clashes).toEqual([]);
  const { conflicts, behind } = await review(second);
  expect(conflicts).toEqual(["b.txt"]);
  expect(await land(second)).toMatchObject(refusal(409, "conflict", /b\.txt/));
  await play(second, shell(`git commit -qam Mine; git merge ${behind}; echo both > b.txt; git commit -qam Merge`));
  expect((await land(second)).status).toBe(200);
  expect(server.read("b.txt")).toBe("both\n");
});

for (const checkout of ["branch", "in_place"]) {
  test(`comments follow their lines, and a revert can be taken back (${checkout})`, async ({ api, model }) => {
    const chat = await branchWith(api, "sed -i s/ten/diez/ a.txt", { checkout });
    await api.post(`${chat.path}/review/comments`, { path: "a.txt", line: 10, text: "Why Spanish?" });
    await output(chat, "sed -i '1i zero' a.txt");
    const { base, comments } = await review(chat);
    expect(comments).toMatchObject([{ line: 11, quote: "diez", is_outdated: false }]);

    const { digest } = await api.get(`${chat.path}/review/diff?path=a.txt${base ? `&base=${base}` : ""}`);
    const late = { path: "a.txt", line: 1, text: "Late.", digest: "of an earlier diff" };
    expect(await api.request("POST", `${chat.path}/review/comments`, late)).toMatchObject(refusal(409, "conflict"));
    const revert = { path: "a.txt", base, hunk: 0, digest };
    const reverted = await api.post(`${chat.path}/review/revert`, revert);
    expect(await output(chat, "sed -n '1p;$p' a.txt")).toContain("one\ndiez");
    expect((await api.request("POST", `${chat.path}/review/revert`, revert)).status).toBe(409);
    await api.post(`${chat.path}/review/restore`, reverted);
    expect(await output(chat, "head -1 a.txt")).toContain("zero");

    model.script("Mended.");
    await api.post(`${chat.path}/review/send`);
    await chat.event("assistant.delta", ({ data }) => data.text === "Mended.");
    expect(JSON.stringify(model.requests.at(-1).body)).toMatch(/a\.txt:11.*Why Spanish\?/);
    expect((await review(chat)).comments).toEqual([]);
  });
}

test("what is new since the last look", async ({ api }) => {
  const chat = await branchWith(api, "touch first");
  await api.post(`${chat.path}/review/seen`, { tree: (await review(chat)).tree });
  await output(chat, "touch second");
  expect((await review(chat, "?only_new=true")).files).toMatchObject([{ path: "second" }]);
});

test("ten conversations serve the same port, and all land", async ({ server, api }) => {
  test.slow();
  await setChecks(api, { test: "test -e deps/library.txt" });
  const chats = [];
  for (const number of upTo(10)) {
    chats.push(await branchWith(api, `echo page ${number} > ${number}.html`));
    await play(chats.at(-1), shell("python3 -m http.server 5173", { background: true }));
  }
  for (const [index, chat] of chats.entries()) {
    const fetched = await output(chat, `curl -s --retry 9 --retry-connrefused localhost:5173/${index + 1}.html`);
    expect(fetched).toContain(`page ${index + 1}`);
  }
  expect((await Promise.all(chats.map((chat) => land(chat)))).map(({ status }) => status)).toEqual(Array(10).fill(200));
  expect(upTo(10).filter((number) => !server.exists(`${number}.html`))).toEqual([]);
});

test("in place, a whole file is reverted only if the user has not edited it too", async ({ server, chat }) => {
  const revert = async (path) => {
    const { digest } = await chat.api.get(`${chat.path}/review/diff?path=${path}`);
    return chat.api.request("POST", `${chat.path}/review/revert`, { path, digest });
  };
  const refused = refusal(409, "conflict", /a\.txt has also been changed outside/);
  await play(chat, shell("echo agent | tee -a a.txt b.txt"));
  server.write("a.txt", `${server.read("a.txt")}user\n`);
  expect(await revert("a.txt")).toMatchObject(refused);
  await play(chat, shell("echo again | tee -a a.txt b.txt"));
  expect(await revert("a.txt")).toMatchObject(refused);
  expect(server.read("a.txt")).toContain("agent\nuser\nagain\n");
  expect((await revert("b.txt")).status).toBe(200);
  expect(server.read("b.txt")).toBe("b\n");
});

test("in place, a whole file is reverted after one of its changes has been", async ({ server, chat }) => {
  const revert = async (part) => {
    const { digest } = await chat.api.get(`${chat.path}/review/diff?path=long.txt`);
    return chat.api.request("POST", `${chat.path}/review/revert`, { path: "long.txt", digest, ...part });
  };
  const original = Array.from({ length: 40 }, (_, line) => `line ${line}\n`).join("");
  server.write("long.txt", original);
  await play(chat, shell("sed -i '2s/line/early/; 38s/line/late/' long.txt"));
  expect((await revert({ hunk: 0 })).status).toBe(200);
  expect(server.read("long.txt")).toBe(original.replace("line 37", "late 37"));
  expect((await revert()).status).toBe(200);
  expect(server.read("long.txt")).toBe(original);
});
