// What the agent may do for a member and for a reader.

import { AUTO_APPROVE, askingCall, refusal, runCall, runCalls, statuses } from "../support/calls.mjs";
import { call, expect, shell, test, together } from "../support/fixtures.mjs";
import { read, write } from "../support/steps.mjs";
import { addUser } from "../support/team.mjs";

const SECRET = "KEY=dummy-heron";
const ALLOW_ALL = { ...AUTO_APPROVE, allow: ["Read", "Write", "Shell", "Read(.env)", "Write(.git/config)"] };

test.use({ serverOptions: { git: true, files: { "notes.txt": "plain\n", "plans.txt": "takeover\n" } } });

async function chatOf(server, role, rules) {
  const user = await addUser(server, "ada", role);
  if (rules) await user.setRules(rules);
  return user.chat();
}

test("a member approves writes and commands, under their own name", async ({ server }) => {
  const chat = await chatOf(server, "member");
  for (const step of [write("a.txt"), shell("touch b.txt")]) {
    expect(await (await askingCall(chat, step)).answer("allow_once")).toMatchObject({ status: "success" });
  }
  expect([server.exists("a.txt"), server.exists("b.txt")]).toEqual([true, true]);
  expect(chat.all("permission.resolved")[0].data.why).toBe("Allowed once by ada");
});

test("a reader's agent reads the workspace and nothing more, whatever their rules", async ({ server, model }) => {
  const chat = await chatOf(server, "reader", ALLOW_ALL);
  server.write(".env", SECRET);
  const outside = server.write("../outside.txt", SECRET);
  const allowed = [read("notes.txt"), call("Grep", { pattern: "plain|KEY" }), call("Glob", { pattern: "*.txt" })];
  const edit = call("Edit", { path: "notes.txt", old_text: "plain", new_text: "edited" });
  const refused = [write("a.txt"), edit, shell("touch b.txt"), read(".env"), read(outside)];
  const done = await runCalls(chat, ...allowed, ...refused);
  expect(statuses(done)).toEqual([...allowed.map(() => "success"), ...refused.map(() => "denied")]);
  expect(server.git("status", "--porcelain")).toBe("?? .env\n");
  expect(model.received).not.toContain(SECRET);
});

test("only the owner can permit secrets, protected files, and the outside", async ({ server, chat, model }) => {
  const member = await chatOf(server, "member", ALLOW_ALL);
  server.write(".env", SECRET);
  const outside = server.write("../outside.txt", SECRET);
  const steps = [
    read(".env"),
    read(outside),
    write(".env.local"),
    write(".git/hooks/pre-commit"),
    write("codumentor.yaml"),
    write("../made.txt"),
    shell("true", { unsandboxed: true }),
  ];
  for (const done of await runCalls(member, ...steps)) {
    expect(done).toMatchObject({ status: "denied", result: expect.stringContaining("only the owner can permit") });
  }
  expect(member.all("permission.requested")).toEqual([]);
  expect(model.received).not.toContain(SECRET);
  for (const step of steps) {
    expect(await (await askingCall(chat, step)).answer("allow_once")).toMatchObject({ status: "success" });
  }
});

test("a member's commands reach no secret, no data and nothing protected", async ({ server, model }) => {
  const chat = await chatOf(server, "member", ALLOW_ALL);
  server.write(".env", SECRET);
  const config = server.read(".git/config");
  const script = `cat .env; head -c 15 ${server.data}/codumentor.db; env; echo x >> .git/config; echo ran`;
  server.write("job.sh", script);
  const done = await runCalls(chat, shell("cat .env"), shell("sh job.sh"));
  expect(done[1].result).toContain("ran");
  for (const hidden of [SECRET, "SQLite format", server.token]) expect(model.received).not.toContain(hidden);
  expect(server.read(".git/config")).toBe(config);
});

test("a member's commands cannot read the server account's own files", async ({ server }) => {
  const chat = await chatOf(server, "member", ALLOW_ALL);
  server.write(`${server.home}/diary.txt`, SECRET);
  server.write("job.sh", "cat ~/diary.txt; echo ran");
  const { result } = await runCall(chat, shell("sh job.sh"));
  expect([result.includes("ran"), result.includes(SECRET)]).toEqual([true, false]);
});

test("a member gets no command where no sandbox can start", async ({ prepare }) => {
  const server = prepare();
  const broken = server.write("../bin/bwrap", "#!/bin/sh\nexit 1\n", 0o755);
  server.options.env = { PATH: `${broken.replace("/bwrap", "")}:${process.env.PATH}` };
  const chat = await chatOf(await server.start(), "member", ALLOW_ALL);
  expect(await runCall(chat, shell("touch a"))).toMatchObject({
    status: "denied",
    result: expect.stringContaining("only the owner"),
  });
  expect(server.exists("a")).toBe(false);
});

test("the owner's deny rules bind a member, in tools and in the file viewer", async ({ server, api, model }) => {
  const deny = ["Read(plans.txt)", "Shell(touch:*)"];
  await api.setRules({ deny });
  const chat = await chatOf(server, "member", ALLOW_ALL);
  expect(await chat.api.get("/ui/permissions")).toMatchObject({ deny: [], locked_deny: deny });
  const done = await runCalls(chat, together(read("plans.txt"), shell("touch a")), call("Grep", { pattern: "take" }));
  expect(statuses(done)).toEqual(["denied", "denied", "success"]);
  expect(model.received).not.toContain("takeover");
  expect(await chat.api.request("GET", `${chat.path}/file?path=plans.txt`)).toMatchObject(refusal(403, "not_shown"));
  expect(await chat.api.get("/ui/tree")).toEqual({ paths: ["notes.txt"] });
});

test("nobody's allow rules count for another, nor do a member's deny rules", async ({ server, api, chat }) => {
  await api.setRules(ALLOW_ALL);
  const member = await chatOf(server, "member", { deny: ["Read(notes.txt)"] });
  expect(await (await askingCall(member, write("a.txt"))).answer("deny")).toMatchObject({ status: "denied" });
  expect(await runCall(chat, read("notes.txt"))).toMatchObject({ status: "success" });
});

test("a member who is made a reader loses the request that was waiting, and undo", async ({ server, api }) => {
  const chat = await chatOf(server, "member");
  const first = await askingCall(chat, write("a.txt"));
  await first.answer("allow_once");
  const second = await askingCall(chat, write("b.txt"));
  await api.patch("/ui/users/ada", { role: "reader" });
  expect(await second.completion()).toMatchObject({ status: "denied" });
  const undo = await chat.api.request("POST", `${chat.path}/turns/${first.turnId}/undo`, {});
  expect(undo).toMatchObject(refusal(403, "forbidden"));
  expect([server.exists("a.txt"), server.exists("b.txt")]).toEqual([true, false]);
});

test("others learn a model's name, and not its address", async ({ server, model }) => {
  const chat = await chatOf(server, "member");
  const seen = JSON.stringify(await chat.api.get("/ui/models")) + (await chat.api.get(`/c/${chat.id}`));
  expect(seen).toContain("scripted");
  expect(seen).not.toContain(model.origin);
});

test("a member reaches the server's own network only where the owner's rule names it", async ({ server, api, serve }) => {
  let requests = 0;
  const { url } = await serve((_, response) => response.end(`answer ${++requests}\n`));
  const rule = `Host(${new URL(url).host})`;
  const fetching = shell(`curl -s --noproxy '' ${url}`);
  const chat = await chatOf(server, "member");
  await api.setRules({ allow: ["Host"] });
  for (const allow of [["Shell"], ["Shell", rule]]) {
    await chat.api.setRules({ allow });
    expect((await runCall(chat, fetching)).result).toContain("only the owner can permit");
  }
  expect([requests, chat.all("permission.requested")]).toEqual([0, []]);
  await api.setRules({ allow: [rule] });
  expect((await runCall(chat, fetching)).result).toBe("answer 1\n[Exit code 0]");
});

test("a member's command that asks for the network does not get the host's", async ({ server, api, chat, serve }) => {
  test.skip(process.platform !== "linux", "Only Linux gives a command a network of its own.");
  let requests = 0;
  const { url } = await serve((_, response) => response.end(`answer ${++requests}\n`));
  const [direct, proxied] = ["'*'", "''"].map((except) => shell(`curl -s --noproxy ${except} ${url}`, { network: true }));
  const rules = { allow: ["Shell", "Network"] };
  const member = await chatOf(server, "member", rules);
  expect((await runCall(member, direct)).result).toContain("[Exit code 7]");
  await api.setRules(rules);
  expect((await runCall(chat, direct)).result).toBe("answer 1\n[Exit code 0]");
  await api.setRules({ allow: [] });
  expect((await runCall(member, proxied)).result).toContain("only the owner can permit");
});
