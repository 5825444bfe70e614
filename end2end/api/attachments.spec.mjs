// Text files: what the model gets of them, their limits, and whose they are.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DOCUMENT_LIMIT, TEXT_LIMIT, askWith, attach, numberedLines, paddedPdf, preview, sample, upload } from "../support/attachments.mjs";
import { AUTO_APPROVE, refusal, runCall, runCalls, statuses, upTo } from "../support/calls.mjs";
import { call, expect, test } from "../support/fixtures.mjs";
import { busy, read, write } from "../support/steps.mjs";
import { addUser } from "../support/team.mjs";

async function piece(chat, body, query) {
  const path = `${chat.path}/uploads/key?${new URLSearchParams({ name: "a.txt", ...query })}`;
  const response = await chat.api.fetch(path, { method: "PUT", body });
  return { status: response.status, body: await response.json() };
}

test("files go with one message as their preview shows them, and outlive a crash", async ({ server, chat, model }) => {
  const files = [await attach(chat, "a.py", "print('é')\n"), await attach(chat, "b.md", "# Bravo")];
  await askWith(chat, ...files);
  const [first, second] = [await preview(chat, files[0]), await preview(chat, files[1])];
  expect(first).toBe("[Attached file: @attachments/a.py]\n1\tprint('é')\n[End of @attachments/a.py]");
  expect(model.last.prompt).toBe(`${first}\n\n${second}\n\nLook.`);
  expect(chat.all("turn.started")[0].data.attachments).toMatchObject([{ name: "a.py", bytes: 12 }, { name: "b.md" }]);

  await server.crash();
  await chat.ask("And now?");
  expect(model.last.prompt).toBe("And now?");
  expect(model.last.messages[0].text).toBe(model.requests[0].prompt);
});

test("text reads the same however it was saved", async ({ chat }) => {
  const text = "név = '渡轮 😀'\n\n\tend\n";
  const wide = () => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
  const files = {
    "clean.py": text,
    "marked.py": `\ufeff${text}`,
    "windows.py": text.replaceAll("\n", "\r\n"),
    "little.py": wide(),
    "big.py": wide().swap16(),
    "UPPER.PY": text,
    Makefile: text,
    "unfinished.py": text.trimEnd(),
  };
  for (const [name, content] of Object.entries(files)) {
    expect(numberedLines(await preview(chat, await attach(chat, name, content))), name).toBe(text.trimEnd());
  }
});

test("text that begins like another format is still text", async ({ chat }) => {
  for (const text of ["GIF89a is the header", "PK,name", "RIFF notes"]) {
    expect(numberedLines(await preview(chat, await attach(chat, "a.txt", text)))).toBe(text);
  }
});

test("a binary, undecodable or empty file is refused by name", async ({ chat }) => {
  const cases = [
    ["tool.exe", Buffer.from([0x4d, 0x5a, 0, 1, 0xff]), /^tool\.exe .*binary/],
    
    ["half.txt", Buffer.from("\ufeffab", "utf16le").subarray(0, 5), /^half\.txt cannot be read/],
    ["empty.txt", "", /^empty\.txt .*empty/],
  ];
  for (const [name, content, message] of cases) {
    expect(await upload(chat, name, content)).toMatchObject(refusal(422, "unreadable_file", message));
  }
  expect((await chat.api.request("POST", `${chat.path}/attachments`, {})).status).toBe(400);
});

test("a file at its limit is taken, and one byte more is refused with name, size and limit", async ({ chat }) => {
  await attach(chat, "full.txt", "x".repeat(TEXT_LIMIT));
  await attach(chat, "full.pdf", paddedPdf(DOCUMENT_LIMIT));
  const tooLarge = (message) => refusal(413, "too_large", message);
  expect(await upload(chat, "a.txt", "x".repeat(TEXT_LIMIT + 1))).toMatchObject(tooLarge(/^a\.txt is 201 KB.* 200 KB/));
  const over = tooLarge(/^a\.pdf is 20\.1 MB.* 20 MB/);
  expect(await upload(chat, "a.pdf", paddedPdf(DOCUMENT_LIMIT + 1))).toMatchObject(over);
  expect(await piece(chat, "%PDF-", { name: "a.pdf", size: DOCUMENT_LIMIT + 1, offset: 0 })).toMatchObject(over);
  expect(await piece(chat, "x".repeat(TEXT_LIMIT + 1), { size: TEXT_LIMIT + 1, offset: 0 })).toMatchObject(tooLarge());
});

test("a message takes 20 attachments and no more", async ({ api, chat }) => {
  const files = await Promise.all(upTo(21).map((number) => attach(chat, "a.txt", `${number}`)));
  expect(new Set(files.map(({ name }) => name)).size).toBe(21);
  const body = { text: "Look.", attachments: files.map(({ id }) => id) };
  expect(await api.request("POST", `${chat.path}/turns`, body)).toMatchObject(refusal(413, "too_large", /at most 20/));
  expect((await askWith(chat, ...files.slice(1))).end.type).toBe("turn.completed");
});

test("pieces may be repeated, but not skipped or overrun, and leave nothing behind", async ({ server, chat }) => {
  const send = (body, offset) => piece(chat, body, { size: 6, offset });
  expect((await send("ab", 0)).body).toEqual({ attachment: null });
  expect(await send("ef", 4)).toMatchObject(refusal(409, "piece_out_of_order"));
  expect(await send("cdefg", 2)).toMatchObject(refusal(409, "piece_out_of_order"));
  await send("cd", 2);
  await send("cd", 2);
  expect(numberedLines(await preview(chat, (await send("ef", 4)).body.attachment))).toBe("abcdef");
  expect(readdirSync(join(server.data, "uploads"))).toEqual([]);
});

test("of a text too long for the window the agent gets the start, and reads and searches the rest", async ({ launch, model }) => {
  const chat = await (await launch({ config: { model: model.config({ context_window: 16_000 }) } })).api.chat();
  const file = await attach(chat, "long.log", upTo(9000).map((number) => `entry ${number}\n`).join(""));
  const path = "@attachments/long.log";
  model.script(
    call("Grep", { pattern: "entry 8765", path }),
    call("Read", { path, offset: 8999 }),
    call("Grep", { pattern: "entry 7654", path: "@attachments" }),
    call("Glob", { pattern: "@attachments/*" }),
  );
  const { tools } = await askWith(chat, file);
  const { prompt } = model.requests[0];
  expect(prompt).toContain(await preview(chat, file));
  expect(prompt).toMatch(/^(\d+)\tentry \1\n\[Only the start is here: \1 of 9000 lines.*@attachments\/long\.log/m);
  expect(prompt.length).toBeLessThan(32_000);
  expect(tools.map(({ result }) => result)).toEqual(
    [`${path}:8765:entry 8765`, "9000\tentry 9000", `${path}:7654:`, path].map((part) => expect.stringContaining(part)),
  );
});

test("a text that overflows an unknown window is shortened with a notice, and stays readable", async ({ chat, model }) => {
  const overflow = { status: 400, body: "This model's maximum context length is 8000 tokens." };
  model.intercept = (request) => (request.json.length > 32_000 ? overflow : undefined);
  const file = await attach(chat, "long.log", upTo(9000).map((number) => `entry ${number}\n`).join(""));
  expect((await askWith(chat, file)).end.type).toBe("turn.completed");
  expect(model.last.json).toMatch(/Only the start is here.*Look\./);
  expect((await runCall(chat, call("Read", { path: "@attachments/long.log", offset: 9000 }))).result).toContain("entry 9000");
});

test("a name is one plain part of a path, and an attachment cannot be written", async ({ api, chat }) => {
  await api.setRules(AUTO_APPROVE);
  const uploaded = [];
  const names = { "../../a.txt": "a.txt", "C:\\me\\a.txt": "a-2.txt", "..": "file", "é\n<b>.md": "é<b>.md" };
  for (const name of Object.keys(names)) uploaded.push((await piece(chat, "a", { name, size: 1, offset: 0 })).body.attachment);
  expect(uploaded.map(({ name }) => name)).toEqual(Object.values(names));
  await askWith(chat, ...uploaded);
  const steps = [read("@attachments/é<b>.md"), write("@attachments/a.txt", "b")];
  expect(statuses(await runCalls(chat, ...steps))).toEqual(["success", "denied"]);
});

test("the agent can read neither a file that was never sent nor one that was withdrawn", async ({ chat }) => {
  await attach(chat, "unsent.txt", "private");
  const withdrawn = await attach(chat, "withdrawn.txt", "private");
  const first = await busy(chat);
  await chat.cancel(await chat.send("Look.", { attachments: [withdrawn.id] }));
  first.release();
  await chat.finished(first.id);
  const steps = [read("@attachments/unsent.txt"), read("@attachments/withdrawn.txt"), call("Grep", { pattern: "priv", path: "@attachments" })];
  const completions = await runCalls(chat, ...steps);
  expect(statuses(completions)).toEqual(["error", "error", "success"]);
  expect(JSON.stringify(completions)).not.toContain("private");
});

test("an attachment can be removed until it is sent", async ({ api, chat }) => {
  const [kept, dropped] = [await attach(chat, "kept.txt", "a"), await attach(chat, "dropped.txt", "b")];
  await api.delete(`${chat.path}/attachments/${dropped.id}`);
  await askWith(chat, kept);
  expect((await runCall(chat, read("@attachments/dropped.txt"))).status).toBe("error");
  expect(await api.request("DELETE", `${chat.path}/attachments/${kept.id}`)).toMatchObject(refusal(409, "attachment_sent"));
});

test("another conversation cannot reach an attachment", async ({ api, chat, model }) => {
  const [{ id }, other] = [await attach(chat, "a.txt", "for one conversation"), await api.chat()];
  const missing = refusal(404, "attachment_not_found");
  for (const method of ["GET", "DELETE"]) {
    expect(await api.request(method, `${other.path}/attachments/${id}`)).toMatchObject(missing);
  }
  expect(await api.request("POST", `${other.path}/turns`, { text: "Look.", attachments: [id] })).toMatchObject(missing);
  expect((await runCall(other, read("@attachments/a.txt"))).status).toBe("error");
  expect(model.received).not.toContain("for one conversation");
});

test("another user reaches neither attachments nor the folder", async ({ server, api, chat }) => {
  const { id } = await attach(chat, "dot.png");
  await api.put(`${chat.path}/folder`, { name: "notes" });
  const member = await addUser(server, "mira");
  const routes = [
    ...[`GET attachments/${id}`, `GET attachments/${id}/image`, `DELETE attachments/${id}`, "POST attachments"],
    ...["PUT uploads/key?name=a&size=1&offset=0", "PUT folder", "POST folder/jobs", "PUT folder/jobs/a"],
  ];
  for (const [method, route] of routes.map((route) => route.split(" "))) {
    const as = (client) => client.request(method, `${chat.path}/${route}`);
    expect(await as(server.anonymous), route).toMatchObject(refusal(401, "unauthorized"));
    expect(await as(member), route).toMatchObject(refusal(404, "conversation_not_found"));
  }
});

test("a fork keeps the attachments of the turns that it copies", async ({ api, chat, model }) => {
  const turn = await askWith(chat, await attach(chat, "a.txt", "alpha"), await attach(chat, "dot.png"));
  const fork = await api.open((await api.post(`${chat.path}/turns/${turn.id}/fork`)).id);
  expect((await runCall(fork, read("@attachments/a.txt"))).result).toContain("alpha");
  expect(model.last.json).toContain(sample("dot.png").toString("base64"));
});

test("the plugin is on by default, and switched off it takes neither files nor a folder", async ({ api, chat }) => {
  const sent = await attach(chat, "a.txt", "alpha");
  await askWith(chat, sent);
  await api.put(`${chat.path}/folder`, { name: "notes" });
  await api.patch("/ui/extensions/client_filesystem", { enabled: false });
  const off = refusal(403, "plugin_disabled", /Client Filesystem/);
  // Large, so that the refusal comes while it is still being sent.
  expect(await upload(chat, "b.pdf", Buffer.alloc(15_000_000))).toMatchObject(off);
  expect(await piece(chat, "b", { size: 1, offset: 0 })).toMatchObject(off);
  expect(await api.request("PUT", `${chat.path}/folder`, { name: "other" })).toMatchObject(off);
  expect((await runCall(chat, read("@local/a.txt"))).result).toContain("No local folder");
  expect(await preview(chat, sent)).toContain("alpha");
});
