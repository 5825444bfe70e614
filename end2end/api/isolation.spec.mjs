// One conversation, one user or one failed write cannot take the server down, or harm another conversation.

import * as fs from "node:fs";
import { join } from "node:path";
import { AUTO_APPROVE, refusal, runCall } from "../support/calls.mjs";
import { diskFixture } from "../support/disk.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { install, pluginFolder, sh } from "../support/plugins.mjs";
import { UNPRIVILEGED } from "../support/server.mjs";
import { busy, play, undo } from "../support/steps.mjs";
import { addUser } from "../support/team.mjs";

const onSmallDisk = test.extend(diskFixture);
const through = (script) => ["sh", "-c", script, "sh"];

test("a log that cannot be written stops nothing", async ({ launch }) => {
  const server = await launch({ wrapper: through('exec "$@" 2> /dev/full'), files: { "codumentor.yaml": "warned: 1" } });
  expect((await (await server.api.chat()).ask()).end.type).toBe("turn.completed");
});

onSmallDisk("a command that fills its /tmp loses it, and others go on", async ({ api, chat }) => {
  await api.setRules(AUTO_APPROVE);
  expect((await runCall(chat, shell("dd if=/dev/zero of=/tmp/big bs=1M count=20"))).result).toContain("/tmp outgrew its limit");
  expect((await runCall(await api.chat(), shell("seq 50000"))).status).toBe("success");
});

test("a user's streams are bounded, above a low soft limit that commands keep", async ({ launch }) => {
  const server = await launch({ wrapper: through('ulimit -Sn 256; exec "$@"'), rules: AUTO_APPROVE });
  const member = await addUser(server, "mia", "member");
  const { id } = await member.post("/ui/conversations", {});
  const path = `/ui/conversations/${id}/events`;
  const streams = [];
  while (streams.length < 1000) streams.push(await member.fetch(path));
  expect(streams.filter((stream) => stream.status !== 200)).toEqual([]);
  expect(await member.request("GET", path)).toMatchObject(refusal(429, "too_many_streams"));
  expect((await runCall(await server.api.chat(), shell("ulimit -Sn"))).result).toMatch(/^256\n/);
  await Promise.all(streams.map((stream) => stream.body.cancel()));
});

test("saved models that cannot be read are not overwritten", async ({ launch, model }) => {
  const server = await launch({ wrapper: UNPRIVILEGED });
  await server.api.post("/ui/models", model.config({ name: "one", api_key: "dummy-key-one" }));
  const saved = join(server.data, "models.json");
  fs.chmodSync(saved, 0);
  const answer = await server.api.request("POST", "/ui/models", model.config({ name: "two" }));
  expect(answer).toMatchObject(refusal(500, "models_damaged", "cannot be read"));
  fs.chmodSync(saved, 0o600);
  expect(server.read(saved)).toContain("dummy-key-one");
});

test("a slow hook of an ended turn does not split the next reply", async ({ server, chat, model }) => {
  const hook = sh(`until test -e go; do sleep 0.02; done; echo '{"context": "late note"}'`);
  await install(server, { slow: { hooks: { turn_end: hook } } });
  await chat.ask();
  const second = await busy(chat);
  server.write(join(pluginFolder(server, "slow"), "go"), "");
  await chat.event("context.added");
  second.release();
  await chat.finished(second.id);
  await chat.ask();
  expect(model.last.messages.map(({ role }) => role).filter((role) => role === "assistant")).toHaveLength(2);
  expect(model.last.prompt).toContain("late note");
  expect(JSON.stringify(model.last.messages.slice(0, -1))).not.toContain("late note");
});

/** Runs its arguments under a filter that fails seccomp(2), as some containers do. */
const WITHOUT_SECCOMP = `
import ctypes, os, platform, struct, sys
number = {"x86_64": 317, "aarch64": 277}[platform.machine()]
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (0x06, 0, 0, 0x50026), (0x06, 0, 0, 0x7fff0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(program))) == 0
os.execv(sys.argv[1], sys.argv[1:])`;

test("where the kernel allows no journal, the start says so and nothing is reverted unasked", async ({ launch }) => {
  const server = await launch({ wrapper: ["python3", "-c", WITHOUT_SECCOMP], rules: AUTO_APPROVE, files: { a: "old\n" } });
  await server.printed(/writes are not heard/);
  const chat = await server.api.chat();
  const turn = await play(chat, shell("echo new > a"));
  expect(await undo(chat, turn)).toMatchObject({ reverted: [], unknown: ["a"] });
  await undo(chat, turn, { also: ["a"] });
  expect(server.read("a")).toBe("old\n");
});
