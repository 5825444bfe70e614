// The counts by which a client knows what to fetch again, and what a conversation keeps of its model.

import { askingCall, refusal } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { addUser } from "../support/team.mjs";

const TOPICS = ["conversations", "rules", "models", "plugins", "memories", "accounts", "files"];

/** The topics whose counts grow for `client` by an action. */
async function grownBy(client, action) {
  const before = await client.get("/ui/revisions");
  await action();
  const after = await client.get("/ui/revisions");
  return TOPICS.filter((_, index) => after.topics[index] > before.topics[index]);
}

test("a count grows for those whose pages show the change, and for all after a restart", async ({ server, api }) => {
  const ada = await addUser(server, "ada");
  expect(await grownBy(ada, () => ada.chat())).toEqual(["conversations"]);
  expect(await grownBy(ada, () => api.chat())).toEqual([]);
  expect(await grownBy(api, () => ada.setRules({ deny: ["Write"] }))).toEqual([]);
  expect(await grownBy(ada, () => api.setRules({ deny: ["Write"] }))).toEqual(["rules"]);
  expect(await grownBy(ada, () => server.restart())).toEqual(TOPICS);
});

test("a stream has the counts only if they are asked for", async ({ api, chat }) => {
  const stream = await api.stream(`${chat.path}/events?revisions=true`);
  await api.chat();
  const expected = await api.get("/ui/revisions");
  const newest = () => JSON.parse(stream.heartbeats.at(-1)?.data ?? "{}").revisions;
  await stream.until(() => newest()?.topics[0] === expected.topics[0]);
  expect(newest()).toEqual(expected);
  expect(Object.keys(JSON.parse(chat.heartbeats[0].data))).toEqual(["build"]);
});

test("a conversation keeps its model when the default changes, and the default lasts", async ({ launch, model }) => {
  const server = await launch({ config: { model: null } });
  const { api } = server;
  const add = async (name) => (await api.post("/ui/models", model.config({ name }))).models.find((own) => own.name === name);
  const answerer = async (chat) => (await chat.ask()) && model.last.body.model;
  const first = await add("first");
  const chat = await api.chat();
  expect(await answerer(chat)).toBe("first");
  await add("second");
  expect(await answerer(chat)).toBe("first");
  expect(await answerer(await api.chat())).toBe("second");

  await api.post(`/ui/models/default?id=${encodeURIComponent(first.id)}`);
  await add("third");
  await server.restart();
  expect(await answerer(await api.chat())).toBe("first");
  expect(await api.request("POST", "/ui/models/default?id=none", {})).toMatchObject(refusal(400, "invalid_request"));
});

test("Allow All is refused if it would grant other rules than the client showed", async ({ api, chat }) => {
  const { request, answer } = await askingCall(chat, shell("touch a && rm a"));
  const path = `${chat.path}/permissions/${request.request_id}`;
  const stale = { decision: "allow_conversation", similar: request.similar.slice(1) };
  expect(await api.request("POST", path, stale)).toMatchObject(refusal(409, "request_changed"));
  expect(await answer("allow_conversation", { similar: request.similar })).toMatchObject({ status: "success" });
});
