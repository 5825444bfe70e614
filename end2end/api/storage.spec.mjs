// The store: how it grows, a file that must not be touched, and backups.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { AUTO_APPROVE, askingCall, runCall, upTo } from "../support/calls.mjs";
import { call, expect, gate, shell, test } from "../support/fixtures.mjs";
import { sql, storeFile } from "../support/inspect.mjs";

const size = (file) => fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;

// The store compresses, so only text that does not repeat shows that all of it has been kept. It has no words, as ten
// thousand different ones would measure the search index.
const SIGNS = "!#$%&()*+,-./:;<=>?@[]^_{|}~";
const noise = (length) =>
  Array.from(createHash("shake128", { outputLength: length }).digest(), (byte) => SIGNS[byte % SIGNS.length]).join("");

const STREAMS = {
  "an answer": (pieces) => ({ text: noise(pieces * 10), chunk: 10 }),
  "a command's output": (pieces) =>
    shell(`for ((i = 0; i < ${pieces}; i++)); do printf '%09x\\n' $((RANDOM << 21 ^ RANDOM << 6 ^ RANDOM)); done; sleep 0.2`),
};

for (const [what, step] of Object.entries(STREAMS)) {
  test(`${what} in many pieces takes space in proportion to its text`, async ({ launch, model }) => {
    const server = await launch({ rules: AUTO_APPROVE });
    const settledSize = async () => {
      // The write-ahead log is bounded, and is folded into the store at a clean stop.
      expect(size(`${storeFile(server)}-wal`)).toBeLessThan(5_000_000);
      await server.restart();
      return size(storeFile(server));
    };
    for (const pieces of [10_000, 20_000]) {
      const before = await settledSize();
      model.script(step(pieces));
      expect((await (await server.api.chat()).ask()).end.type).toBe("turn.completed");
      const growth = (await settledSize()) - before;
      expect(growth).toBeGreaterThan(pieces * 5);
      expect(growth).toBeLessThan(pieces * 10 * 4);
    }
  });
}

test("a large diff is in the log once", async ({ chat }) => {
  const content = upTo(5000)
    .map((line) => `line ${line}\n`)
    .join("");
  await (await askingCall(chat, call("Write", { path: "large.txt", content }))).answer("allow_once");
  expect(chat.events.filter((event) => JSON.stringify(event).includes("+line 4999"))).toHaveLength(1);
});

const UNUSABLE = {
  "from a newer version": [(file) => sql(file, "PRAGMA user_version = 9999"), /newer Codumentor.*upgrade/],
  "that is no database": [
    (file) => fs.writeFileSync(file, "nonsense ".repeat(1000)),
    /cannot be opened.*restore a backup/,
  ],
};

for (const [kind, [spoil, complaint]] of Object.entries(UNUSABLE)) {
  test(`a store ${kind} is refused untouched`, async ({ server, chat }) => {
    await chat.ask();
    await server.stop();
    spoil(storeFile(server));
    const before = server.bytes(storeFile(server));
    const outcome = await server.run(["api", "--port", "0", ...server.place]);
    expect(outcome).toMatchObject({ code: 1, stderr: expect.stringMatching(complaint) });
    expect(server.bytes(storeFile(server)).equals(before)).toBe(true);
  });
}

test("a backup made during a reply is a store that another server can start from", async ({
  server,
  chat,
  model,
  prepare,
}) => {
  await server.api.setRules({ deny: ["Read(.env)"] });
  await runCall(chat, call("Glob", { pattern: "*" }));
  const hold = gate();
  model.script({ text: "So far", hold });
  const id = await chat.send("Second");
  await chat.until(() => chat.text(id));
  const [seen, restored] = [[...chat.events], prepare()];
  fs.mkdirSync(restored.data);
  expect(await server.run(["backup", storeFile(restored), ...server.place])).toMatchObject({ code: 0, stderr: "" });
  expect(fs.statSync(storeFile(restored)).mode & 0o077).toBe(0);
  hold.release();
  expect((await chat.finished(id)).text).toBe("So far");

  const copy = await (await restored.start()).api.open(chat.id);
  expect((await copy.finished(id)).end.type).toBe("turn.completed");
  expect(copy.events.slice(0, seen.length)).toEqual(seen);
  expect((await restored.api.get("/ui/permissions")).deny).toEqual(["Read(.env)"]);
});

test("a backup overwrites nothing, and says what is missing", async ({ server }) => {
  const failure = (message) => ({ code: 1, stderr: expect.stringMatching(message) });
  const [taken, absent] = [server.write("../taken.db", "mine"), join(server.root, "absent")];
  expect(await server.run(["backup", taken, ...server.place])).toMatchObject(failure(/already exists/));
  expect(server.read(taken)).toBe("mine");
  expect(await server.run(["backup", join(absent, "a.db"), ...server.place])).toMatchObject(failure(/folder exists/));
  expect(await server.run(["backup", "../a.db", "--data-dir", absent])).toMatchObject(failure(/no store.*--data-dir/));
});
