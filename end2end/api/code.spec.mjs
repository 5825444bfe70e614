// What the code pane is given of an attachment. The rest is in app/tests/api/code.rs.

import { askWith, attach } from "../support/attachments.mjs";
import { refusal } from "../support/calls.mjs";
import { expect, test } from "../support/fixtures.mjs";

const open = (chat, path, from_line = 1) => chat.api.request("GET", `${chat.path}/file?${new URLSearchParams({ path, from_line })}`);
const page = async (...args) => (await open(...args)).body;
const plain = (html) => html.replace(/<[^>]*>/g, "");

test("an attachment opens like a file, in its own conversation only", async ({ api, chat }) => {
  await askWith(chat, await attach(chat, "notes.txt", "one\ntwo\n"));
  expect((await page(chat, "@attachments/notes.txt")).lines.map(plain)).toEqual(["one", "two"]);
  expect(await open(await api.chat(), "@attachments/notes.txt")).toMatchObject(refusal(404, "file_not_found"));
});
