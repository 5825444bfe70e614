// Guides: saving one, checking it from the command line, and what the agent and a review make of it.

import * as fs from "node:fs";
import { review } from "../support/branches.mjs";
import { refusal } from "../support/calls.mjs";
import { call, expect, shell, test } from "../support/fixtures.mjs";
import { CODE, GUIDE, RETRY, answerAboutRetries, resultOf, saveGuide, writeGuide } from "../support/guides.mjs";
import { edit, play, read, write } from "../support/steps.mjs";
import { addUser } from "../support/team.mjs";

test.use({ serverOptions: { git: true, rules: { auto_approve: true }, files: CODE } });

const guides = (server, ...args) => server.run(["guides", ...args, "--workspace", server.workspace]);
const listed = async (chat) => (await chat.api.get(`${chat.path}/guides`)).guides;
const SLOWER = RETRY.replace("2 **", "3 **");

test("an answer is saved with links that a forge follows, once, and over nothing", async ({ server, chat }) => {
  const turn = await answerAboutRetries(chat);
  server.write("src/retry.py", `import os\n${RETRY}`);
  for (const saved of await Promise.all([saveGuide(chat, turn), saveGuide(chat, turn)])) {
    expect(saved.body).toEqual({ path: GUIDE, title: "How do retries work?", citations: 2, holding: 2 });
  }
  expect(server.read(GUIDE)).toContain("It backs off in [`src/retry.py:5-10`](../../src/retry.py#L5-L10).");
  server.write(GUIDE, "Mine.\n");
  expect((await saveGuide(chat, turn)).body.path).toBe(GUIDE.replace(".md", "-2.md"));
  expect(server.read(GUIDE)).toBe("Mine.\n");
});

test("what has changed since the answer is not vouched for", async ({ server, chat }) => {
  const turn = await answerAboutRetries(chat);
  server.write("src/retry.py", SLOWER);
  expect((await saveGuide(chat, turn)).body).toMatchObject({ citations: 2, holding: 1 });
  await play(chat, edit(GUIDE, "Then it", "In the end it"));
  expect(await listed(chat)).toMatchObject([{ holding: 1 }]);
});

test("a link that the agent renumbers does not get the fingerprint of the one that had its address", async ({ server, chat }) => {
  const text = (first) => `- Timeout [a](/s.py#L${first})\n- Retries [b](/s.py#L${first + 1})\n`;
  server.write("s.py", "timeout_seconds = 1\nretry_attempts = 2\n");
  await play(chat, write(GUIDE, text(1)));
  server.write("s.py", "import os\ntimeout_seconds = 5\nretry_attempts = 2\n");
  await play(chat, edit(GUIDE, text(1), text(2)));
  expect(server.read(GUIDE)).toContain(text(2));
  expect(await guides(server, "check")).toMatchObject({ code: 0, stdout: "2 of 2 citations hold, in 1 guide.\n" });
});

test("a reader cannot save one, and nor can anyone whom a rule forbids", async ({ server, api, chat }) => {
  const reader = await (await addUser(server, "rita", "reader")).chat();
  expect(await saveGuide(reader, await answerAboutRetries(reader))).toMatchObject(refusal(403, "forbidden"));
  const { revision } = await api.get("/ui/permissions");
  await api.put("/ui/permissions", { revision, auto_approve: true, allow: [], deny: ["Write(docs/**)"] });
  expect(await saveGuide(chat, await answerAboutRetries(chat))).toMatchObject(refusal(403, "forbidden", /rules/));
  expect(server.exists("docs")).toBe(false);
});

test("the check names what has changed, and --fix renumbers what has moved", async ({ server, chat }) => {
  await writeGuide(chat);
  server.write(GUIDE, `\ufeff${server.read(GUIDE).replaceAll("\n", "\r\n")}`);
  expect(await guides(server, "check")).toMatchObject({ code: 0, stdout: "2 of 2 citations hold, in 1 guide.\n" });
  fs.rmSync(server.path("src/retry.py"));
  server.write("lib/again.py", `import os\n${RETRY}`);
  expect(await guides(server, "check")).toMatchObject({ code: 0, stdout: expect.stringContaining("moved to lib/again.py:5-10") });
  server.write("lib/again.py", `import os\n${SLOWER}`);
  const changed = `${GUIDE}:3: src/retry.py:4-9 has changed, and is now at lib/again.py:5-10\n`;
  expect(await guides(server, "check", "--fix")).toMatchObject({ code: 1, stdout: expect.stringContaining(changed) });
  expect(server.read(GUIDE)).toMatch(/^\ufeff# How[^]*\[`lib\/again.py:13-14`\]\(..\/..\/lib\/again.py#L13-L14\).\r\n/);
  expect(await guides(server, "accept", GUIDE)).toMatchObject({ code: 1, stderr: expect.stringContaining("that link first") });
  server.write(GUIDE, server.read(GUIDE).replace("../../src/retry.py#L4-L9", "../../lib/again.py#L5-L10"));
  expect(await guides(server, "check", "--fix")).toMatchObject({ code: 1, stdout: expect.stringContaining("no fingerprint") });
  expect((await guides(server, "accept", GUIDE)).code).toBe(0);
  expect((await guides(server, "check")).code).toBe(0);
});

test("the agent finds a guide, hears what is stale, and mends it with Edit", async ({ server, chat }) => {
  await writeGuide(chat);
  server.write("src/retry.py", `import os\n${SLOWER}`);
  const told = "1 of 2 citations hold. src/retry.py:4-9 has changed, and is now at src/retry.py:5-10.";
  expect(await resultOf(chat, call("Search", { query: "how do retries work" }))).toContain(told);
  expect(await resultOf(chat, read(GUIDE))).toContain(told);
  expect(await resultOf(chat, edit(GUIDE, "Then it", "In the end it"))).toContain(told);
  expect(await listed(chat)).toMatchObject([{ holding: 1 }]);
  await play(chat, edit(GUIDE, "[`src/retry.py:4-9`](../../src/retry.py#L4-L9)", "src/retry.py:5-10"));
  expect(await guides(server, "check")).toMatchObject({ code: 0, stdout: "2 of 2 citations hold, in 1 guide.\n" });
});

test("a guide that the agent writes is recorded, and other documents beside it are left alone", async ({ server, chat }) => {
  server.write("docs/guides/old.md", "See src/retry.py:1.\n");
  await play(chat, write("docs/guides/new.md", "# New\nSee src/retry.py:12.\n"), edit("docs/guides/old.md", "See", "Read"));
  expect(await listed(chat)).toEqual([{ path: "docs/guides/new.md", title: "New", citations: 1, holding: 1 }]);
  expect(server.read("docs/guides/old.md")).toBe("Read src/retry.py:1.\n");
});

test("a branch keeps its guide to itself, and its review names only what it has made stale", async ({ server, api, chat }) => {
  test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");
  const other = await api.chat({ checkout: "branch" });
  await writeGuide(other);
  expect([server.exists(GUIDE), (await review(other)).files]).toMatchObject([false, [{ path: GUIDE }]]);
  await writeGuide(chat);
  server.write("src/retry.py", SLOWER);
  server.git("add", ".");
  server.git("commit", "--message=A guide");
  const branch = await api.chat({ checkout: "branch" });
  await play(branch, shell("sed -i '1i import os' src/retry.py"));
  expect((await review(branch)).stale_guides).toEqual([]);
  await play(branch, shell("sed -i s/RuntimeError/OSError/ src/retry.py"));
  expect((await review(branch)).stale_guides).toMatchObject([{ path: GUIDE, citations: [{ label: "src/retry.py:12-13" }] }]);
});
