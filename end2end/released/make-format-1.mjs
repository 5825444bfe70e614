// Writes format-1/data, format-1/workspace and format-1/recorded.json with the executable of commit 1aafb62:
//
//   CODUMENTOR_BIN=path/to/codumentor node end2end/released/make-format-1.mjs
//
// The folder stands for what users have on their disks, so it must never be made again with a later executable.
// A later format gets a folder and a script of its own. Every secret here is made up.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { PIXEL, attach } from "../support/attachments.mjs";
import { askingCall } from "../support/calls.mjs";
import { sql, storeFile } from "../support/inspect.mjs";
import { ScriptedModel, call, shell } from "../support/model.mjs";
import { emit, install, pluginFolder, prints, switchPlugin, teach } from "../support/plugins.mjs";
import { FORMAT_1, answerTo } from "../support/released.mjs";
import { Server } from "../support/server.mjs";
import { busy, edit, exchange, numbered, play, read, turnPath, undo, write } from "../support/steps.mjs";
import { PASSWORD, addUser, share } from "../support/team.mjs";

const EVENT_TYPES = `
  conversation.titled conversation.configured folder.set notice
  turn.queued turn.started turn.steered turn.resumed turn.completed turn.cancelled turn.failed
  assistant.delta assistant.reasoning assistant.completed assistant.replaced model.waiting model.used citations.checked
  context.compacted context.added context.imported
  tool.started tool.running tool.output tool.completed
  permission.requested permission.resolved permission.granted permission.revoked
  files.changed turn.changes turn.undone
  plugin.agentic_memory.storage_started plugin.agentic_memory.stored plugin.agentic_memory.retrieved plugin.greeter.said
`;
const TOOLS = ["Read", "Grep", "Glob", "Outline", "Write", "Edit", "Shell", "Explore"];
const SEARCHES = ["heron", '"grey heron"', "http_header", "连接"];
/** The rest of a data folder is scratch, or is made anew at each start. */
const KEPT_DATA = ["codumentor.db", "mirror.db", "models.json", "token"];

// Each tool is shown a file of its own, so that a citation can be known through that tool alone.
const FILES = {
  "seen/read.txt": `first line\n${"A very long line. ".repeat(130)}\nthird line\nfourth line\n`,
  "seen/grep.txt": "hay\nthe needle\nhay again\n",
  "seen/outline.go": "package birds\n\nfunc Fly() int {\n\treturn 1\n}\n",
  "seen/edit.txt": numbered(20),
  "seen/quoted.txt": "other\nthe quoted line\n",
  "seen/printed.txt": "A line that a command prints without its number.\nA line that no command prints at all.\n",
  "seen/explored.txt": "Only the sub-agent reads this.\n",
  "seen/never.txt": "Nobody reads this.\n",
  "changed/overwritten.txt": "before Write\n",
  "changed/edited.txt": "before Edit\n",
  "changed/rewritten.txt": "before Shell\n",
  "changed/removed.txt": "removed by Shell\n",
  "undone/edited.txt": "before the undone turn\n",
  "change.sh": `#!/bin/sh
echo 'after Shell' > changed/rewritten.txt
rm changed/removed.txt
echo new > changed/made.txt
`,
};
const RULES = {
  allow: ["Write", "Shell(sh change.sh)", "Shell(grep:*)", "Shell(head:*)"],
  deny: ["Read(vault/**)", "Shell(git push:*)"],
};

async function useEveryTool(api) {
  const chat = await api.chat({ title: "Every tool" });
  const text = await attach(chat, "notes.txt", "An attached line.\n");
  const image = await attach(chat, "pixel.png", Buffer.from(PIXEL, "base64"));
  api.server.model.script({ reasoning: "They want a look.", text: "A grey heron, says @attachments/notes.txt:1." });
  await chat.ask("What of parse_http_header and the 连接池?", { attachments: [text.id, image.id] });
  const turn = await play(
    chat,
    read("seen/read.txt", 1, 3),
    call("Grep", { pattern: "needle" }),
    call("Glob", { pattern: "seen/*.go" }),
    call("Outline", { path: "seen/outline.go" }),
    write("seen/written.txt", "written one\nwritten two\n"),
    read("seen/edit.txt", 1, 5),
    edit("seen/edit.txt", "line 2\n", "edited two\nadded three\n"),
    shell("grep -Hn quoted seen/quoted.txt"),
    shell("head -n 1 seen/printed.txt"),
    call("Explore", { task: "Find what the sub-agent reads." }),
    read("seen/explored.txt"),
    "It is at seen/explored.txt:1.",
    "See seen/read.txt:1, seen/never.txt:1 and seen/absent.txt:1.",
  );
  const fork = await api.post(turnPath(chat, turn, "fork"));
  return { tools: chat.id, fork: fork.id };
}

async function changeFiles(api) {
  const chat = await api.chat({ title: "Changes" });
  const undoable = await play(
    chat,
    read("changed/overwritten.txt"),
    write("changed/overwritten.txt", "after Write\n"),
    write("changed/folder/written.txt"),
    read("changed/edited.txt"),
    edit("changed/edited.txt", "before", "after"),
    shell("sh change.sh"),
  );
  const undone = await play(
    chat,
    read("undone/edited.txt"),
    edit("undone/edited.txt", "before", "after"),
    write("undone/written.txt"),
  );
  await undo(chat, undone);
  return { id: chat.id, undoable: undoable.id, undone: undone.id };
}

async function askAndGrant(api) {
  const chat = await api.chat({ title: "Approvals" });
  const denied = await askingCall(chat, shell("rm change.sh"));
  await denied.answer("deny", { note: "It is still needed." });
  const similar = await askingCall(chat, shell("mkdir -p seen"));
  await similar.answer("allow_conversation");
  const outside = await askingCall(chat, shell("touch ../outside"));
  const blocked = await outside.answer("allow_once");
  const permitted = await api.post(`${chat.path}/calls/${blocked.call_id}/permit`);
  await chat.finished(permitted.turn_id);
  const granted = await chat.event("permission.granted");
  await api.delete(`${chat.path}/grants`, { rule: granted.data.rules[0] });
}

async function steerAndStop(api) {
  const chat = await api.chat();
  // A message joins a turn only at its next step, so the reply ends with a call.
  const steered = await busy(chat, call("Glob", { pattern: "*.sh" }));
  const joining = await chat.send("And this too.");
  await api.patch(`${chat.path}/turns/${joining}`, { send_now: true });
  await chat.cancel(await chat.send("Never mind."));
  steered.release();
  await chat.finished(steered.id);
  const stopped = await busy(chat);
  await chat.cancel(stopped.id);
  await chat.finished(stopped.id);
  await api.put(`${chat.path}/folder`, { name: "notes" });
  await api.put(`${chat.path}/folder`, { name: null });
  await api.patch(chat.path, { mode: "ask" });
}

async function meetTrouble(server) {
  const chat = await server.api.chat({ title: "Trouble" });
  server.model.script({ text: "This breaks", cut: true }, "This is whole.");
  await chat.ask("Try twice.");
  await exchange(chat, "Be refused.", { status: 401, body: "The key is wrong." });
  await exchange(chat, "Say nothing.", { text: "" });
  await exchange(chat, `Remember ${"many words, ".repeat(300)}`, "I will.");
  server.model.side = "A summary of what went before.";
  server.model.script({ status: 400, body: { error: { code: "context_length_exceeded", message: "Too long" } } });
  await chat.ask("Overflow the window.");
  server.model.side = "NONE";
  const interrupted = await busy(chat);
  await server.crash();
  await chat.finished(interrupted.id);
}

async function usePlugins(server) {
  const greeting = emit("greeter.said", { status: "success", words: ["hello"] });
  await install(server, { greeter: { hooks: { turn_start: prints(greeting, { context: "Be polite." }) } } });
  const chat = await server.api.chat({ title: "Plugins" });
  await teach(chat, "fact: Deployments go through the Zephyr pipeline.\npreference: The developer likes tabs.");
  await switchPlugin(server.api, "greeter", false);
  fs.rmSync(pluginFolder(server, "greeter"), { recursive: true });
  await switchPlugin(server.api, "diagrams", false);
}

async function importHistory(api) {
  const messages = [
    { role: "user", content: "An earlier question." },
    { role: "assistant", content: "An earlier answer." },
    { role: "user", content: "How is a deployment made?" },
  ];
  await api.post("/v1/chat/completions", { model: "codumentor", messages });
}

async function shareAndDelete(member) {
  await member.setRules({ auto_approve: true, deny: ["Write(seen/**)"] });
  const shared = await member.chat({ title: "Shared" });
  await exchange(shared, "Which bird is that?", "A heron.");
  await teach(shared, "preference: Ada wants short answers.");
  await share(shared);
  const deleted = await member.chat({ title: "Deleted" });
  await exchange(deleted, "Is the heron gone?", "It has flown.");
  await member.delete(deleted.path);
  return { shared: shared.id, deleted: deleted.id };
}

async function leaveWaiting(api) {
  const chat = await api.chat({ title: "Waiting" });
  api.server.model.script(shell("touch approved.txt"));
  const asking = await chat.send("Make the file.");
  const request = await chat.permission();
  const queued = await chat.send("The queued message.");
  return { id: chat.id, asking, queued, request_id: request.request_id };
}

/** Gives the paths under which a conversation and all that belongs to it can be fetched. */
async function pathsOf(client, id) {
  const base = `/ui/conversations/${id}`;
  const { events, last_seq } = await client.get(`${base}/poll?after_seq=0`);
  assert.equal(events.length, last_seq, "One poll must give the whole conversation.");
  const paths = new Set([`${base}/poll?after_seq=0`, `${base}/snapshot`, `${base}/citations`]);
  for (const event of events) {
    if (event.type === "turn.changes") paths.add(`${base}/turns/${event.turn_id}/changes`);
    for (const attachment of event.data.attachments ?? []) {
      paths.add(`${base}/attachments/${attachment.id}`);
      if (attachment.image) paths.add(`${base}/attachments/${attachment.id}/image`);
    }
  }
  return paths;
}

async function recordAnswers(clients, sharedId) {
  const answers = {};
  for (const [user, client] of Object.entries(clients)) {
    const paths = ["/ui/conversations", "/ui/conversations?deleted=true", "/ui/permissions", "/ui/memories"];
    for (const query of SEARCHES) paths.push(`/ui/search?${new URLSearchParams({ q: query })}`);
    if (user === "owner") paths.push("/ui/users", "/ui/models");
    if (user === "rex") paths.push(...(await pathsOf(client, sharedId)));
    const { conversations } = await client.get("/ui/conversations");
    for (const { id } of conversations) paths.push(...(await pathsOf(client, id)));
    answers[user] = {};
    for (const path of paths) {
      const answer = await answerTo(client, path);
      // It names the executable, and is no part of the data.
      delete answer.build;
      answers[user][path] = answer;
    }
  }
  // The first model is the config's, whose port differs in each run.
  answers.owner["/ui/models"] = { models: [{}, ...answers.owner["/ui/models"].models.slice(1)] };
  return answers;
}

function checkCoverage(store) {
  const types = sql(store, "SELECT DISTINCT type FROM events").flat();
  const expectedTypes = EVENT_TYPES.trim().split(/\s+/);
  const missingTypes = expectedTypes.filter((type) => !types.includes(type));
  assert.deepEqual(missingTypes, [], "The store lacks these events.");
  const calls = sql(store, "SELECT data FROM events WHERE type = 'tool.started'").flat();
  const names = calls.map((data) => JSON.parse(data).name);
  const missingTools = TOOLS.filter((name) => !names.includes(name));
  assert.deepEqual(missingTools, [], "The store lacks calls of these tools.");
}

function keep(server, recorded) {
  for (const name of ["data", "workspace"]) fs.rmSync(join(FORMAT_1, name), { recursive: true, force: true });
  for (const name of KEPT_DATA) {
    const file = join(server.data, name);
    if (name.endsWith(".db")) sql(file, "PRAGMA wal_checkpoint(TRUNCATE)");
    assert(!fs.existsSync(`${file}-wal`), `${name} still has a write-ahead log.`);
    fs.cpSync(file, join(FORMAT_1, "data", name));
  }
  fs.cpSync(server.workspace, join(FORMAT_1, "workspace"), { recursive: true });
  fs.writeFileSync(join(FORMAT_1, "recorded.json"), `${JSON.stringify(recorded)}\n`);
}

// Checkpoints hold the modes of files, and a copy of the workspace is given these same modes.
process.umask(0o022);
const model = await ScriptedModel.start();
// Without the variable, the server makes a token and keeps it in the data folder.
const env = { CODUMENTOR_TOKEN: undefined };
const server = new Server(model, { files: FILES, rules: RULES, args: ["--openai-api"], env });
try {
  await server.start();
  const owner = server.api;
  const ada = await addUser(server, "ada");
  const rex = await addUser(server, "rex", "reader");
  const { tools, fork } = await useEveryTool(owner);
  const changes = await changeFiles(owner);
  await askAndGrant(owner);
  await steerAndStop(owner);
  await meetTrouble(server);
  await usePlugins(server);
  await importHistory(owner);
  const { shared, deleted } = await shareAndDelete(ada);
  const waiting = await leaveWaiting(owner);
  await owner.post("/ui/models", {
    provider: "openai-compatible",
    base_url: model.url,
    name: "saved",
    api_key: "made-up-model-key",
    context_window: 64_000,
  });

  // A restart ends the side jobs, so that nothing is stored after the answers have been recorded.
  await server.restart();
  const answers = await recordAnswers({ owner, ada, rex }, shared);
  await server.stop();
  assert.deepEqual(model.faults, []);
  checkCoverage(storeFile(server));
  keep(server, {
    password: PASSWORD,
    tokens: { owner: owner.token, ada: ada.token, rex: rex.token },
    conversations: { tools, fork, shared, deleted },
    changes,
    waiting,
    answers,
  });
} finally {
  await server.remove();
  await model.close();
}
