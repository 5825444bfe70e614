// Everything that was said can be found, until its conversation is deleted.

import { TITLE, expect, test } from "../support/fixtures.mjs";
import { exchange, search } from "../support/steps.mjs";

test("a hit names its turn, for a question and for an answer, the newest first", async ({ server, api, chat }) => {
  const first = await exchange(chat, "Where is the walrus?", "Asleep.");
  const second = await exchange(chat, "And now?", { text: "The Walrus is awake.", chunk: 3 });
  await chat.event("conversation.titled", (event) => event.data.title === TITLE);
  await server.crash();
  expect(await search(api, "walrus")).toMatchObject([
    { conversation_id: chat.id, turn_id: second.id, snippet: ["The ", "Walrus", " is awake."] },
    { conversation_id: chat.id, turn_id: first.id, snippet: ["Where is the ", "walrus", "?"] },
  ]);
});
