// Citations of attachments. The rest is in app/tests/api/citations.rs.

import { askWith, attach } from "../support/attachments.mjs";
import { expect, test } from "../support/fixtures.mjs";
import { numbered } from "../support/steps.mjs";

const listed = async (chat) => (await chat.api.get(`${chat.path}/citations`)).citations;
const states = async (chat) => (await listed(chat)).map((one) => `${one.path}:${one.start_line}-${one.end_line} ${one.state}`);

test("an attachment can be cited", async ({ chat, model }) => {
  model.script("See notes.txt:2, `@attachments/notes.txt:1-3` and notes.txt:4.");
  await askWith(chat, await attach(chat, "notes.txt", numbered(3)));
  expect(await states(chat)).toEqual(["2-2 unchanged", "1-3 unchanged", "4-4 missing"].map((rest) => `@attachments/notes.txt:${rest}`));
});
