// Background jobs, the conversation's own localhost, and previews of it.

import { execFileSync } from "node:child_process";
import { renameSync } from "node:fs";
import { AUTO_APPROVE, refusal, runCall, runCalls, upTo } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { background, job, jobs, output, serving, start, stop, visit } from "../support/jobs.mjs";
import { play, undo, write } from "../support/steps.mjs";
import { addUser, share } from "../support/team.mjs";

test.use({ serverOptions: { git: true, rules: { allow: ["Shell", "Write"] }, files: { ".gitignore": ".env\n" } } });

const untilFile = (name) => `until test -e .git/${name}; do sleep 0.02; done`;
const processesWith = (words) => execFileSync("ps", ["-eo", "args"], { encoding: "utf8" }).split("\n").filter((line) => line.includes(words));

test("a job outlives its turn, and the agent reads each piece once and hears of its end", async ({ server, chat, model }) => {
  const started = await start(chat, `echo one; ${untilFile("go")}; echo two; ${untilFile("end")}; exit 3`);
  expect(started.result).toBe("one\n[Job 1 is running.]");
  expect((await jobs(chat)).jobs).toMatchObject([{ job_id: 1, running: true }]);
  server.write(".git/go", "");
  expect((await runCall(chat, job(1, "output", 20))).result).toBe("two\n[Job 1 is running.]");
  server.write(".git/end", "");
  expect((await chat.event("job.exited")).data).toMatchObject({ job_id: 1, exit_code: 3 });
  await chat.ask("And now?");
  expect(model.last.prompt).toBe("[Job 1 exited with code 3.]\n\nAnd now?");
  expect(await output(chat)).toBe("one\ntwo\n");
  expect((await runCall(chat, job(7))).result).toBe("There is no job 7. There are 1.");
});

for (const unsandboxed of [false, true]) {
  test(`a stop lets a trap finish, ${unsandboxed ? "outside" : "in"} the sandbox`, async ({ server, api, chat }) => {
    await api.setRules({ allow: ["Shell", "Unsandboxed"] });
    server.write("serve.sh", "trap 'sleep 1; echo tidied; exit' TERM; echo up; while true; do sleep 0.1; done");
    await runCall(chat, shell("bash serve.sh 2>/dev/null; true", { background: true, unsandboxed }));
    await Promise.all([stop(chat), stop(chat)]);
    expect(await output(chat)).toBe("up\ntidied\n");
    expect(chat.all("job.exited").length).toBeLessThan(2);
    expect((await jobs(chat)).jobs).toMatchObject([{ running: false, outcome: "was stopped by the user" }]);
  });
}

test("a command at its time limit can go on as a job", async ({ server, chat }) => {
  const { result } = await runCall(chat, shell(`echo one; ${untilFile("go")}; echo two`, { timeout_s: 1, keep_running: true }));
  expect(result).toBe("one\n[Not done after 1 s, so it goes on.]\n[Job 1 is running.]");
  server.write(".git/go", "");
  await chat.event("job.exited");
  expect((await runCall(chat, job(1))).result).toBe("two\n[Job 1 exited with code 0.]");
});

test("output and the number of jobs are bounded", async ({ chat }) => {
  await start(chat, "seq 2000000");
  await chat.event("job.exited");
  const { text, skipped } = await chat.api.get(`${chat.path}/jobs/1/output`);
  expect([text.length < 300_000, text.endsWith("2000000\n"), skipped > 0]).toEqual([true, true, true]);
  const tools = await runCalls(chat, ...upTo(9).map((number) => background(`echo ${number}; sleep 600`)));
  expect(tools.at(-1)).toMatchObject({ status: "error", result: expect.stringContaining("8 jobs at most") });
});

test("after a crash, a deletion or a fork, no job is shown as running or left behind", async ({ server, api, chat }) => {
  const command = `echo up; sleep 600.${server.port}`;
  await start(chat, command);
  const fork = await api.post(`${chat.path}/turns/${chat.events.findLast((event) => event.turn_id).turn_id}/fork`);
  expect((await api.get(`/ui/conversations/${fork.id}/jobs`)).jobs).toMatchObject([{ running: false }]);
  await server.crash();
  expect((await jobs(chat)).jobs).toMatchObject([{ running: false, outcome: "ended when the server stopped" }]);
  await expect.poll(() => processesWith(`600.${server.port}`)).toEqual([]);
  await start(chat, command);
  await api.delete(chat.path);
  expect(processesWith(`600.${server.port}`)).toEqual([]);
});

test("a job's writes are those of the turn that started it", async ({ server, chat }) => {
  const first = await play(chat, background(`echo up; ${untilFile("go")}; echo job > job.txt; echo wrote; sleep 600`));
  const second = await play(chat, shell("touch .git/go; until test -e job.txt; do sleep 0.02; done; echo own > own.txt"));
  expect((await undo(chat, second)).reverted).toEqual(["own.txt"]);
  expect(await undo(chat, first, { preview: true })).toMatchObject({ stops_jobs: true });
  expect((await undo(chat, first)).reverted).toEqual(["job.txt"]);
  expect([server.exists("job.txt"), (await jobs(chat)).jobs[0].running]).toEqual([false, false]);
});

test("what is withheld stays so when it is replaced, made later, or denied later", async ({ server, api, chat }) => {
  server.write(".env", "secret-first");
  server.write("notes.txt", "plain\n");
  const attempts = "cat .env .env.local link; mv .env moved; ln .env.local linked; cat moved linked; echo '[x]' >> .git/config";
  server.write("try.sh", `ln -s .env link; echo up; ${untilFile("go")}; ${attempts}; cat notes.txt; git config core.pager cat; echo end`);
  await start(chat, "bash try.sh");
  renameSync(server.write("saved", "secret-second"), server.path(".env"));
  server.write(".env.local", "secret-third");
  server.git("config", "user.name", "Another");
  const config = server.read(".git/config");
  await api.setRules({ deny: ["Read(notes.txt)"] });
  server.write(".git/go", "");
  await chat.event("job.exited");
  expect(await output(chat)).toContain("end\n");
  expect(await output(chat)).not.toMatch(/secret-|plain/);
  expect(server.read(".git/config")).toBe(config);
});

test("a job is stopped when it cannot be held to a new rule, or without a journal to a new file", async ({ launch, api, chat }) => {
  await start(chat, "echo up; sleep 600");
  await api.setRules({ deny: ["Shell(sleep:*)"] });
  expect((await chat.event("job.exited")).data.outcome).toContain("is denied by the rule Shell(sleep:*)");

  const unheard = await launch({ config: { sandbox: { journal: false } }, rules: { allow: ["Shell"] } });
  const other = await unheard.api.chat();
  await start(other, "echo up; sleep 600");
  unheard.write(".env", "KEY=1");
  expect((await other.event("job.exited")).data.outcome).toContain(".env");
});

test("ten conversations each serve port 3000, and each reaches its own", async ({ api }) => {
  const chats = [];
  for (const number of upTo(10)) {
    chats.push(await api.chat());
    await start(chats.at(-1), serving(`"${number}"`));
  }
  for (const [index, chat] of chats.entries()) {
    const fetching = shell("curl -s --retry 20 --retry-delay 1 --retry-connrefused localhost:3000");
    expect((await runCall(chat, fetching)).result).toBe(`${index + 1}\n[Exit code 0]`);
    expect((await jobs(chat)).ports.map(({ port }) => port)).toEqual([3000]);
  }
});

test("a job's Unix sockets are open to its conversation alone", async ({ server, api, chat }) => {
  const places = ["in-checkout.sock", "/tmp/in-tmp.sock", "\\0abstract"];
  server.write("listen.cjs", `for (const path of ["${places.join('","')}"]) require("net").createServer((s) => s.end("hi")).listen(path); console.log("up")`);
  await start(chat, "node listen.cjs");
  await expect.poll(() => output(chat)).toContain("up");
  for (const place of places) {
    const connecting = shell(`node -e 'net.connect("${place}").pipe(process.stdout)'`);
    expect((await runCall(chat, connecting)).result, place).toBe("hi\n[Exit code 0]");
    expect((await runCall(await api.chat(), connecting)).status, place).toBe("error");
  }
});

test("a preview opens with a pass alone, gets nothing of ours, and closes with the caller's access", async ({ server, api }) => {
  const ada = await addUser(server, "ada");
  await ada.setRules({ ...AUTO_APPROVE, allow: ["Host(cdn.example.org)", "Host(127.0.0.1)"] });
  const chat = await ada.chat();
  await start(chat, serving("JSON.stringify(request.headers)"));
  await expect.poll(() => output(chat)).toContain("up");
  const [{ url }] = (await jobs(chat)).ports;
  const { origin } = new URL(url);
  expect(origin).not.toBe(server.url);
  for (const path of ["/", "/ui/conversations"]) {
    expect((await visit(origin + path, { authorization: `Bearer ${server.token}` })).status).toBe(403);
  }
  const pass = (await visit(url)).headers["set-cookie"][0].split(";")[0];
  const cookie = `${pass}; own=1`;
  const page = await visit(`${origin}/ui/conversations`, { cookie });
  expect(JSON.parse(page.body)).toEqual({ host: "localhost:3000", cookie: "own=1" });
  expect(page.headers["content-security-policy"]).toMatch(/^default-src 'self' ws:\S+ (\w+:\/\/cdn\.example\.org:\* ){4}'unsafe/);
  expect((await visit(origin.replace("p3000", "p3001"), { cookie })).status).toBe(403);

  await share(chat);
  expect(await api.get(`${chat.path}/jobs`)).toMatchObject({ jobs: [{ running: true }], ports: [] });
  expect(await api.request("POST", `${chat.path}/jobs/1/stop`, {})).toMatchObject(refusal(403, "read_only"));
  await api.patch("/ui/users/ada", { role: "reader" });
  expect((await visit(origin, { cookie })).status).toBe(403);
});

test("Read, Write and commands share /tmp, without a question or a card", async ({ api, chat }) => {
  await api.setRules({ allow: ["Shell"] });
  const file = `/tmp/note-${chat.id}`;
  const turn = await play(chat, write(file, "one\n"), shell(`cd /tmp && echo two >> ${file}`), { calls: [{ name: "Read", arguments: { path: file } }] });
  expect(turn.tools[2].result).toBe("1\tone\n2\ttwo\n");
  expect(chat.all("turn.changes")).toEqual([]);
});

test("a job that fails at once is a failed call, and a wrong port is not blamed on the network", async ({ api, chat }) => {
  await api.setRules({ allow: ["Shell"] });
  expect((await runCall(chat, shell("exit 3", { background: true }))).status).toBe("error");
  await runCall(chat, shell("python3 -m http.server 8000", { background: true }));
  await expect.poll(async () => (await api.get(`${chat.path}/jobs`)).ports).toHaveLength(1);
  const refused = await runCall(chat, shell("curl -sS localhost:8001"));
  expect(refused.result).toContain("only these ports listen: 8000");
  expect(refused.blocked).toBeFalsy();
});

test("a previewed app's cookie gets the frame's attributes only in the frame", async ({ chat }) => {
  await start(chat, serving('void response.setHeader("set-cookie", "own=1; Domain=localhost; SameSite=Strict; HttpOnly")'));
  await expect.poll(() => output(chat)).toContain("up");
  const [{ url }] = (await jobs(chat)).ports;
  const cookiesAfter = async (entering) => {
    const passes = (await visit(url, entering)).headers["set-cookie"].map((line) => line.split(";")[0]);
    return (await visit(new URL(url).origin, { cookie: passes.join("; ") })).headers["set-cookie"];
  };
  expect(await cookiesAfter({ "sec-fetch-dest": "document" })).toEqual(["own=1; SameSite=Strict; HttpOnly"]);
  const framed = { "sec-fetch-dest": "iframe", "sec-fetch-site": "cross-site" };
  expect(await cookiesAfter(framed)).toEqual(["own=1; HttpOnly; SameSite=None; Secure; Partitioned"]);
});
