// A data folder that the first release wrote opens with all that it held, and the work in it can go on.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Client } from "../support/client.mjs";
import { test as base, expect, shell } from "../support/fixtures.mjs";
import { sql, storeFile } from "../support/inspect.mjs";
import { extensions } from "../support/plugins.mjs";
import { answerTo, launchReleased, prepareReleased, releasedJson } from "../support/released.mjs";
import { contents, exchange, play, redo, undo } from "../support/steps.mjs";
import { submitLogin } from "../support/team.mjs";

const recorded = releasedJson("recorded.json");
const test = base.extend({ server: async ({ prepare }, use) => use(await launchReleased(prepare)) });

const clientOf = (server, user) => new Client(server, recorded.tokens[user]);

/** Opens an old conversation, and waits until its stream has given all of its events. */
async function reopen(client, id) {
  const chat = await client.open(id);
  const { last_seq } = await chat.snapshot();
  await chat.until(() => chat.lastSeq >= last_seq, "the stored events");
  return chat;
}

async function expectRecordedAnswers(server) {
  for (const [user, answers] of Object.entries(recorded.answers)) {
    for (const [path, answer] of Object.entries(answers)) {
      // An object may have gained fields, but arrays must have the same length, and scalars the same value.
      expect.soft(await answerTo(clientOf(server, user), path), `${path} as ${user}`).toMatchObject(answer);
    }
  }
}

test("each stored token gets every answer that the release gave, also after a second start", async ({ server }) => {
  await expectRecordedAnswers(server);
  await server.restart();
  await expectRecordedAnswers(server);
});

test("the stored password signs in, and no other does", async ({ server }) => {
  const wrong = await submitLogin(server.anonymous, { name: "ada", password: "not the password" });
  expect(wrong.cookie).toBeUndefined();
  const { cookie } = await submitLogin(server.anonymous, { name: "ada", password: recorded.password });
  const { body } = await server.anonymous.request("GET", "/ui/conversations", undefined, { cookie });
  expect(body.conversations).toMatchObject([{ id: recorded.conversations.shared }]);
});

test("the disabled plugin is still off, and the others are on", async ({ api }) => {
  expect(await extensions(api)).toMatchObject({ diagrams: { enabled: false }, agentic_memory: { enabled: true } });
});

test("the deleted conversation can be restored", async ({ server }) => {
  const ada = clientOf(server, "ada");
  await ada.post(`/ui/conversations/${recorded.conversations.deleted}/restore`);
  const chat = await reopen(ada, recorded.conversations.deleted);
  expect(chat.text()).toBe("It has flown.");
});

test("an old memory reaches the model in a new conversation", async ({ chat, model }) => {
  await chat.ask("How is a deployment made?");
  expect(model.last.prompt).toContain("Deployments go through the Zephyr pipeline.");
});

test("the waiting approval runs its call, and the turn and the queued message go on", async ({ server, model }) => {
  const chat = await reopen(server.api, recorded.waiting.id);
  expect(server.exists("approved.txt")).toBe(false);
  model.script("The file is made.", "The queue has moved.");
  await chat.answer(recorded.waiting, "allow_once");
  expect(await chat.finished(recorded.waiting.asking)).toMatchObject({
    end: { type: "turn.completed" },
    tools: [{ status: "success" }],
    text: "The file is made.",
  });
  expect(server.exists("approved.txt")).toBe(true);
  expect(await chat.finished(recorded.waiting.queued)).toMatchObject({
    end: { type: "turn.completed" },
    text: "The queue has moved.",
  });
  expect(model.last.prompt).toContain("The queued message.");
});

test("each idle conversation takes a new turn, with a history that a provider accepts", async ({ api, model }) => {
  const { conversations } = recorded.answers.owner["/ui/conversations"];
  for (const { id, title } of conversations) {
    if (id === recorded.waiting.id) continue;
    const turn = await exchange(await reopen(api, id), "Are you there?", "I am.");
    expect(turn, title).toMatchObject({ end: { type: "turn.completed" }, text: "I am." });
    expect(model.last.messages.length, title).toBeGreaterThan(2);
  }
});

test("the model is sent the old attachments and results again", async ({ api, model }) => {
  const chat = await reopen(api, recorded.conversations.tools);
  await chat.ask();
  expect(model.last.messages[0].text).toContain("An attached line.");
  expect(model.last.messages[0].images).toEqual([expect.stringMatching(/^data:image\/png;base64,/)]);
  expect(model.last.results).toContainEqual(expect.stringContaining("the needle"));
});

test("an old turn is undone, whether Write, Edit or Shell changed the file", async ({ server, api }) => {
  const chat = await reopen(api, recorded.changes.id);
  expect(await undo(chat, { id: recorded.changes.undoable })).toMatchObject({ conflicts: [], unsaved: [] });
  expect(contents(server.path("changed"))).toEqual({
    "overwritten.txt": "100644 before Write\n",
    "edited.txt": "100644 before Edit\n",
    "rewritten.txt": "100644 before Shell\n",
    "removed.txt": "100644 removed by Shell\n",
  });
});

test("the turn that was undone is redone", async ({ server, api }) => {
  const chat = await reopen(api, recorded.changes.id);
  expect(await redo(chat, { id: recorded.changes.undone })).toMatchObject({ conflicts: [], unsaved: [] });
  expect(contents(server.path("undone"))).toEqual({
    "edited.txt": "100644 after the undone turn\n",
    "written.txt": "100644 new\n",
  });
});

test("a new command's changes are told from the old ones, and can be undone", async ({ server, api }) => {
  const chat = await reopen(api, recorded.changes.id);
  const before = contents(server.workspace);
  // Auto-approve would also start the command that waits in another conversation.
  await api.setRules({ allow: ["Shell(rm:*)"] });
  const turn = await play(chat, shell("rm changed/rewritten.txt"));
  expect(await undo(chat, turn)).toMatchObject({ reverted: ["changed/rewritten.txt"], conflicts: [] });
  expect(contents(server.workspace)).toEqual(before);
});

const CITATIONS = [
  { label: "seen/read.txt:1", state: "unchanged", why: "Read showed it" },
  { label: "seen/read.txt:2-3", state: "unchanged", why: "Read showed it, with the long line cut short" },
  { label: "seen/read.txt:4", state: "unread", why: "it is past the limit of the Read" },
  { label: "seen/grep.txt:2", state: "unchanged", why: "Grep showed it" },
  { label: "seen/grep.txt:3", state: "unread", why: "Grep did not match it" },
  { label: "seen/outline.go:3", state: "unchanged", why: "Outline showed it" },
  { label: "seen/outline.go:4", state: "unread", why: "Outline shows no body" },
  { label: "seen/written.txt:1-2", state: "unchanged", why: "Write wrote it" },
  { label: "seen/edit.txt:2-3", state: "unchanged", why: "Edit wrote it" },
  { label: "seen/edit.txt:6", state: "unchanged", why: "Read showed it, and Edit renumbered it" },
  { label: "seen/edit.txt:15", state: "unread", why: "neither Read nor Edit came near it" },
  { label: "seen/quoted.txt:2", state: "unchanged", why: "Shell printed it with its path and number" },
  { label: "seen/quoted.txt:1", state: "unread", why: "Shell printed another line" },
  { label: "seen/printed.txt:1", state: "unchanged", why: "Shell printed it bare" },
  { label: "seen/printed.txt:2", state: "unread", why: "Shell stopped before it" },
  { label: "seen/explored.txt:1", state: "unchanged", why: "the sub-agent read it" },
  { label: "@attachments/notes.txt:1", state: "unchanged", why: "it was attached" },
  { label: "seen/never.txt:1", state: "unread", why: "no call showed the file" },
];

for (const conversation of ["tools", "fork"]) {
  test(`a new answer may cite what old calls showed, in the "${conversation}" conversation`, async ({ api }) => {
    const chat = await reopen(api, recorded.conversations[conversation]);
    const labels = CITATIONS.map((citation) => citation.label);
    const turn = await exchange(chat, "Where was that?", `See ${labels.join(" and ")}.`);
    const checked = await chat.event("citations.checked", (event) => event.turn_id === turn.id);
    for (const { label, state, why } of CITATIONS) {
      const citation = checked.data.citations.find((candidate) => candidate.label === label);
      expect.soft(citation?.state, `${label}, as ${why}`).toBe(state);
    }
  });
}

test("neither doctor nor a command beside a running server upgrades the store", async ({ prepare }) => {
  const server = prepareReleased(prepare);
  const format = () => sql(storeFile(server), "PRAGMA user_version")[0][0];
  expect((await server.run(["doctor", ...server.place])).stdout).toContain("the next start upgrades it");
  // It holds the lock as a running server does.
  const holder = spawn("flock", [`${server.data}/lock`, "sh", "-c", "echo held; read line"]);
  await once(holder.stdout, "data");
  expect((await server.run(["user", "list", ...server.place])).stderr).toContain("Another Codumentor");
  expect(format()).toBe(1);

  holder.stdin.end();
  await once(holder, "close");
  expect((await server.run(["user", "list", ...server.place])).stdout).toContain("owner");
  expect(format()).toBeGreaterThan(1);
});
