// `codumentor run`, alone and beside a server.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { askingCall } from "../support/calls.mjs";
import { call, expect, gate, shell, test } from "../support/fixtures.mjs";
import { executable } from "../support/server.mjs";
import { read, write } from "../support/steps.mjs";

const files = { "a.txt": "alpha\n" };
const run = (server, args, input) => server.run(["run", ...server.place, ...args], input);

test("alone, it prints the answer alone, goes on with a conversation, and leaves it for the page", async ({
  prepare,
  model,
}) => {
  const server = prepare({ files });
  model.script({ ...read("a.txt"), text: "Looking\u001b[2J." }, "It says alpha.", "Still alpha.");
  const first = await run(server, ["What is it?"], "\ufeffsome\r\nlog\r\n");
  expect(first).toMatchObject({ code: 0, stdout: "It says alpha.\n" });
  expect(first.stderr).toMatch(/^Conversation \w+\nLooking\[2J\.\n> Read a\.txt\n$/);
  expect(model.last.prompt).toBe("What is it?\n\n<piped-input>\nsome\nlog\n</piped-input>");

  const second = await run(server, ["--continue", "--json", "--mode", "ask", "And now?"]);
  const events = second.stdout.trim().split("\n").map(JSON.parse);
  expect(events.at(-1).type).toBe("turn.completed");
  expect(model.last.json).toContain("It says alpha.");
  const [, id] = /Conversation (\w+)/.exec(first.stderr);
  const chat = await (await server.start()).api.open(id);
  expect(await chat.snapshot()).toMatchObject({ turns: 2, mode: "ask" });
});

test("what would ask is denied with its rule, unless the level allows it", async ({ prepare, model }) => {
  const server = prepare({ files });
  model.script(shell("touch made"), "Denied.", shell("touch made"), "Made.");
  expect((await run(server, ["Go."])).stderr).toContain("The allow rule `Shell(touch");
  expect(server.exists("made")).toBe(false);
  expect(await run(server, ["--level", "sandboxed", "Go."])).toMatchObject({ code: 0, stdout: "Made.\n" });
  expect(server.exists("made")).toBe(true);
});

test("an answer that comes beside the last update of the to-do list is the answer", async ({ prepare, model }) => {
  model.script({ text: "All done.", ...call("Todo", { items: [] }) }, "");
  expect(await run(prepare(), ["Go."])).toMatchObject({ code: 0, stdout: "All done.\n" });
});

test("a failure is in the exit status, with its cause", async ({ prepare, model }) => {
  const server = prepare();
  model.script({ status: 400, body: "No good" }, { text: "Half", stop: "length" }, "");
  for (const [args, cause] of [
    [["Go."], "No good"],
    [["Go."], "limit on output"],
    [["Go."], "no answer"],
    [[], "nothing to ask"],
    [["--model", "absent", "Go."], 'one of ["scripted"]'],
    [["--conversation", "absent", "Go."], "conversation"],
  ]) {
    expect(await run(server, args)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
  }
});

test("beside a server it is its client, without its token, and Ctrl-C stops the turn", async ({ launch, model }) => {
  const server = await launch();
  server.options.env = { CODUMENTOR_TOKEN: undefined };
  const { stdout, stderr } = await run(server, ["Go."]);
  expect([stdout, stderr]).toEqual(["Done.\n", expect.stringContaining(`, at ${server.url}/`)]);

  for (const signal of ["SIGINT", "SIGHUP"]) {
    model.script({ hold: gate() });
    const child = spawn(executable(), ["run", ...server.place, "Wait."], { env: server.env, stdio: "ignore" });
    const request = await model.request(model.requests.length);
    child.kill(signal);
    expect((await once(child, "exit"))[0]).toBe(130);
    await request.closed;
  }
});

test("alone, it resumes no other turn, and several take turns", async ({ server, api, chat, model }) => {
  const { answer } = await askingCall(chat, write("b.txt", "x"));
  const other = await api.chat();
  await other.ask();
  model.script({ text: "A false st", hold: gate() });
  const cutOff = await other.send("Go on.");
  await other.event("assistant.delta", (event) => event.turn_id === cutOff);
  await server.kill();

  const outcomes = await Promise.all(["One.", "Two.", "Three."].map((prompt) => run(server, [prompt])));
  expect(outcomes.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(model.requests).toHaveLength(6);
  expect((await run(server, ["--conversation", chat.id, "Go."])).stderr).toContain("not finished");
  await server.start();
  expect((await other.finished(cutOff)).end.type).toBe("turn.completed");
  expect((await answer("allow_once")).status).toBe("success");
});
