// A user is a member or a reader of each project, or cannot tell that it exists.

import { land, output, review } from "../support/branches.mjs";
import { AUTO_APPROVE, askingCall, refusal, runCall, runCalls } from "../support/calls.mjs";
import { test as base, call, expect, shell, together } from "../support/fixtures.mjs";
import { output as jobOutput, jobs, serving, start, visit } from "../support/jobs.mjs";
import { memorise } from "../support/plugins.mjs";
import { busy, conversations, exchange, play, read, search, write } from "../support/steps.mjs";
import { PASSWORD, addUser, share } from "../support/team.mjs";

const OPEN = { git: true, args: ["--openai-api"], files: { "open.txt": "wading sparrow\n" } };
const VAULT = { name: "vault", git: true, files: { "egret.txt": "wading heron\n" } };

const grant = (server, only) => server.api.patch("/ui/users/ada", { projects: { only } });

const test = base.extend({
  /** A second project. */
  async vault({ api, prepare }, use) {
    const folder = prepare(VAULT);
    await use(Object.assign(folder, { id: (await api.post("/ui/projects", { path: folder.workspace })).id }));
  },
  /** A member of all projects, at first. */
  async ada({ server }, use) {
    const ada = await addUser(server, "ada");
    await ada.setRules(AUTO_APPROVE);
    await use(ada);
  },
});

test.use({ serverOptions: OPEN });

test("a user is added with projects, and access that makes no sense is refused", async ({ api, vault }) => {
  const projects = { only: { [vault.id]: "reader" } };
  const added = await api.post("/ui/users", { name: "ada", role: "member", password: PASSWORD, projects });
  expect(added).toMatchObject({ role: "reader", projects });
  for (const wrong of [{ only: { nowhere: "member" } }, { only: [] }, "some"]) {
    const answer = await api.request("PATCH", "/ui/users/ada", { projects: wrong });
    expect.soft(answer, JSON.stringify(wrong)).toMatchObject(refusal(400, "invalid_request"));
  }
  for (const [name, only] of Object.entries({ owner: projects.only, ada: { workspace: "owner" } })) {
    expect(await api.request("PATCH", `/ui/users/${name}`, { projects: { only } })).toMatchObject(refusal(409, "one_owner"));
  }
  expect((await api.get("/ui/users")).users[1]).toEqual(added);
});

test("the list, search and share links lose a project's conversations, and get them back", async ({
  server,
  api,
  ada,
  vault,
}) => {
  const [kept, lost, binned] = [await ada.chat(), await ada.chat({ project: vault.id }), await ada.chat({ project: vault.id })];
  const owners = await api.chat({ project: vault.id });
  for (const chat of [kept, lost, binned, owners]) await exchange(chat, "About birds", "They wade.");
  await ada.patch(lost.path, { title: "Those who wade" });
  await ada.delete(binned.path);
  await share(owners);
  const seen = async () => ({
    projects: (await ada.get("/ui/projects")).projects.length,
    listed: (await conversations(ada)).length,
    deleted: (await conversations(ada, "?deleted=true")).length,
    found: new Set((await search(ada, "wade")).map((hit) => hit.conversation_id)),
    also: Boolean((await ada.get(`/ui/conversations?also=${lost.id}`)).also),
    link: (await ada.request("GET", `/c/${owners.id}`)).status,
  });
  const all = { projects: 2, listed: 2, deleted: 1, found: new Set([kept.id, lost.id]), also: true, link: 200 };
  expect(await seen()).toEqual(all);
  await grant(server, { workspace: "member" });
  expect(await seen()).toEqual({ projects: 1, listed: 1, deleted: 0, found: new Set([kept.id]), also: false, link: 404 });
  await grant(server, { workspace: "member", [vault.id]: "reader" });
  expect(await seen()).toEqual(all);
});

test("code search covers the user's projects, and a hidden one is refused like one that never was", async ({
  server,
  ada,
  vault,
}) => {
  const found = async () => (await ada.get("/ui/code-search?q=wading&all=true")).hits.map((hit) => hit.path).sort();
  expect(await found()).toEqual(["egret.txt", "open.txt"]);
  await grant(server, { workspace: "member" });
  expect(await found()).toEqual(["open.txt"]);
  const answers = async (project) => {
    const searched = await ada.request("GET", `/ui/code-search?q=wading&project=${project}`);
    const created = await ada.request("POST", "/ui/conversations", { project });
    return [searched, created].map(({ status, body }) => ({ status, body }));
  };
  expect(await answers(vault.id)).toEqual(await answers("nowhere"));
  expect(await answers(vault.id)).toMatchObject([{ status: 404 }, { status: 404 }]);
});

test("what was remembered in a project is neither listed, changed nor recalled without it", async ({
  server,
  model,
  ada,
  vault,
}) => {
  await memorise(await ada.chat({ project: vault.id }), "The build needs a heron.");
  const { memories } = await ada.get("/ui/memories");
  await grant(server, { workspace: "member" });
  expect.soft((await ada.get("/ui/memories")).memories).toEqual([]);
  const asked = model.requests.length;
  await exchange(await ada.chat(), "What does the build need?", "Nothing.");
  expect.soft(model.requests.slice(asked).map(({ json }) => json).join()).not.toContain("heron");
  const path = `/ui/memories/${memories[0].id}`;
  expect.soft((await ada.request("PATCH", path, { text: "Reworded." })).status).toBe(404);
  expect.soft((await ada.request("DELETE", path)).status).toBe(404);
  await server.api.patch("/ui/users/ada", { projects: "all" });
  expect((await ada.get("/ui/memories")).memories).toEqual(memories);
});

test("open streams of the project end, the user's own and shared ones", async ({ server, api, ada, vault }) => {
  const owners = await api.chat({ project: vault.id });
  await share(owners);
  const [own, shared, kept] = [await ada.chat({ project: vault.id }), await ada.open(owners.id), await ada.chat()];
  await grant(server, { workspace: "member" });
  await exchange(owners, "And now?", "A heron.");
  await Promise.all([own.ended, shared.ended]);
  expect(JSON.stringify(shared.events)).not.toContain("heron");
  await expect(shared.reconnect()).rejects.toThrow("404");
  expect((await exchange(kept, "And here?", "A sparrow.")).text).toBe("A sparrow.");
});

test("a turn under way reads and writes nothing more", async ({ server, model, ada, vault }) => {
  const chat = await ada.chat({ project: vault.id });
  const turn = await busy(chat, together(read("egret.txt"), call("Grep", { pattern: "wading" }), write("late.txt")));
  await grant(server, { workspace: "member" });
  turn.release();
  await expect.poll(async () => (await server.api.request("GET", "/metrics")).body).toMatch(/^codumentor_turns_running 0$/m);
  await grant(server, { [vault.id]: "member" });
  const { tools, end } = await (await ada.open(chat.id)).finished(turn.id);
  expect(tools.map(({ status }) => status)).toEqual(["denied", "denied", "denied"]);
  expect([end.data.code, model.requests.length]).toEqual(["no_access", 1]);
  expect(JSON.stringify(tools)).not.toContain("heron");
  expect(vault.exists("late.txt")).toBe(false);
});

for (const role of [undefined, "reader"]) {
  test(`a job stops and its preview closes when its user ${role ? "becomes a reader of" : "loses"} the project`, async ({
    server,
    ada,
    vault,
  }) => {
    const [chat, kept] = [await ada.chat({ project: vault.id }), await ada.chat()];
    await start(chat, serving('"heron"'));
    await start(kept, "echo up; sleep 600");
    await expect.poll(() => jobOutput(chat)).toContain("up");
    const [{ url }] = (await jobs(chat)).ports;
    const cookie = (await visit(url)).headers["set-cookie"][0].split(";")[0];
    const { origin } = new URL(url);
    expect((await visit(origin, { cookie })).body).toBe("heron");

    await grant(server, { workspace: "member", [vault.id]: role });
    expect([(await visit(origin, { cookie })).status, (await visit(url)).status]).toEqual([403, 403]);
    await grant(server, { workspace: "member", [vault.id]: "reader" });
    await expect.poll(async () => (await jobs(chat)).jobs).toMatchObject([{ running: false }]);
    expect((await jobs(kept)).jobs).toMatchObject([{ running: true }]);
  });
}

test("/v1 works in the user's first project, and carries on no thread of a lost one", async ({ server, model, ada, vault }) => {
  const complete = (messages) => ada.request("POST", "/v1/chat/completions", { messages });
  const question = { role: "user", content: "Which bird?" };
  model.script(read("open.txt"), "A small one.");
  const answer = (await complete([question])).body.choices[0].message;
  expect(model.requests.map(({ json }) => json).join()).toContain("sparrow");

  await grant(server, { [vault.id]: "member" });
  const asked = model.requests.length;
  model.script(call("Grep", { pattern: "wading" }), "A tall one.");
  expect((await complete([question, answer, { role: "user", content: "And now?" }])).status).toBe(200);
  const sent = model.requests.slice(asked).map(({ json }) => json);
  expect([sent.join().includes("heron"), sent.join().includes("sparrow")]).toEqual([true, false]);

  await grant(server, {});
  expect(await complete([question])).toMatchObject(refusal(403, "forbidden", /no project/));
});

test("usage still counts what was spent in a lost project, without naming it", async ({ server, api, ada, vault }) => {
  await exchange(await ada.chat({ project: vault.id }), "Which bird?", "A tall one.");
  expect(await ada.get("/ui/usage/export/csv")).toContain("vault");
  await grant(server, { workspace: "member" });
  const { days } = await ada.get("/ui/usage");
  expect(days.map((day) => day.project)).toEqual([""]);
  expect(days[0].usage.output_tokens).toBeGreaterThan(0);
  expect(await ada.get("/ui/usage/export/csv")).not.toMatch(new RegExp(`vault|${vault.id}`));
  expect((await api.get("/ui/usage")).days).toMatchObject([{ user: "ada", project: vault.id }]);
});

test("a reader of one project and member of another writes only in the second", async ({ server, ada, vault }) => {
  await grant(server, { workspace: "member", [vault.id]: "reader" });
  const { projects } = await ada.get("/ui/projects");
  expect(projects.map((project) => Boolean(project.is_read_only))).toEqual([false, true]);
  const [writing, reading] = [await ada.chat(), await ada.chat({ project: vault.id })];
  await play(writing, write("new.txt"), shell("touch made.txt"));
  const [seen, ...refused] = await runCalls(reading, read("egret.txt"), write("new.txt"), shell("touch made.txt"));
  expect(seen.result).toContain("heron");
  expect(refused.map((own) => own.status)).not.toContain("success");
  await runCall(writing, shell(`touch ${vault.path("across.txt")}`));
  expect(vault.git("status", "--porcelain")).toBe("");
});

test("an approval or a branch from before gives a reader no write", async ({ server, ada, vault }) => {
  const branch = await ada.chat({ project: vault.id, checkout: "branch" });
  await play(branch, write("landed.txt"));
  await ada.setRules({ auto_approve: false });
  const chat = await ada.chat({ project: vault.id, approval: "ask" });
  const { request, completion } = await askingCall(chat, write("late.txt"));
  await grant(server, { workspace: "member", [vault.id]: "reader" });
  await ada.request("POST", `${chat.path}/permissions/${request.request_id}`, { decision: "allow_once" });
  expect((await completion()).status).not.toBe("success");
  expect(await land(branch)).toMatchObject(refusal(403, "forbidden"));
  expect(JSON.stringify(await review(branch))).toContain("landed.txt");
  expect([vault.exists("late.txt"), vault.exists("landed.txt")]).toEqual([false, false]);
});

test("a project that the user only reads is not written from one around it", async ({ server, api, ada }) => {
  server.write("inner/egret.txt", "wading heron\n");
  server.git("-C", "inner", "init");
  const { id } = await api.post("/ui/projects", { path: server.path("inner") });
  await grant(server, { workspace: "member", [id]: "reader" });
  await runCalls(await ada.chat(), write("inner/written.txt"), shell("touch inner/made.txt"));
  expect([server.exists("inner/written.txt"), server.exists("inner/made.txt")]).toEqual([false, false]);
});

const PLACES = {
  beside: (server) => server.path("../vault"),
  inside: (server) => server.path("libs/vault"),
};

for (const [place, folderOf] of Object.entries(PLACES)) {
  for (const checkout of ["in_place", "branch"]) {
    test(`a hidden project ${place} a visible one cannot be read, ${checkout === "branch" ? "on a branch" : "in place"}`, async ({
      server,
      api,
      ada,
    }) => {
      const folder = folderOf(server);
      server.write(`${folder}/egret.txt`, "wading heron\n");
      for (const words of ["init", "add .", "commit --message=Heron"]) server.git("-C", folder, ...words.split(" "));
      await api.post("/ui/projects", { path: folder });
      // The index of the visible project is built by someone who sees both.
      await api.get("/ui/code-search?q=wading");
      await grant(server, { workspace: "member" });
      await ada.setRules({ allow: ["Read", "Shell"] });
      const chat = await ada.chat({ checkout });
      const near = place === "inside" ? "libs/vault" : "../vault";
      const steps = [folder, near].flatMap((path) => [
        read(`${path}/egret.txt`),
        call("Grep", { pattern: "wading", path }),
        call("Glob", { pattern: "**/*.txt", path }),
      ]);
      const wide = [call("Grep", { pattern: "wading" }), call("Glob", { pattern: "**/*" }), call("Search", { query: "wading" })];
      const results = (await runCalls(chat, ...steps, ...wide)).map((own) => own.result);
      for (const result of results.slice(0, steps.length)) expect.soft(result).not.toMatch(/heron|^\S*egret\.txt$/m);
      for (const result of results.slice(steps.length)) {
        expect.soft(result).toContain("open.txt");
        expect.soft(result).not.toMatch(/heron|egret|vault/);
      }

      const routes = ["tree?path=libs", `tree?path=${near}`, "files?q=egr", "files?q=vau", "code-search?q=wading"];
      for (const route of routes) {
        const { body } = await ada.request("GET", `/ui/${route}&conversation=${chat.id}`);
        expect.soft(JSON.stringify(body.error ? {} : body), route).not.toMatch(/heron|egret|vault/);
      }
      expect.soft((await ada.request("GET", `${chat.path}/file?path=${near}/egret.txt`)).status).toBeGreaterThan(399);
      expect.soft(JSON.stringify(await ada.get("/ui/permissions")), "the rules").not.toContain("vault");

      // In a script, since a command that names the folder is refused before the sandbox has a say.
      await play(chat, write("look.sh", `cat open.txt ${folder}/*.txt; ls -R ${near}; grep -r wading .; git -C ${near} log -p`));
      const printed = await output(chat, "bash look.sh");
      expect(printed).toContain("sparrow");
      expect(printed).not.toMatch(/heron|egret/i);
    });
  }
}

test("a hidden project whose files a visible one tracks is not read from that history", async ({ server, api, ada }) => {
  server.write("libs/vault/egret.txt", "wading heron\n");
  server.git("add", ".");
  server.git("commit", "--message=More");
  await api.post("/ui/projects", { path: server.path("libs/vault") });
  await grant(server, { workspace: "member" });
  for (const checkout of ["in_place", "branch"]) {
    expect.soft(await output(await ada.chat({ checkout }), "git log -p"), checkout).not.toContain("heron");
  }
});
