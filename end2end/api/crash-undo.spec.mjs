// Kills the server at random moments of an Undo or a Redo, on a disk that is sometimes full, and then holds
// the turn's card against the files.

import * as fs from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { AUTO_APPROVE, upTo } from "../support/calls.mjs";
import { diskFixture } from "../support/disk.mjs";
import { test as base, expect, shell } from "../support/fixtures.mjs";
import { KILLS, KILLS_PER_STORE, pick } from "../support/kills.mjs";
import { contents, numbered, play, redo, turnPath, undo } from "../support/steps.mjs";

const test = base.extend(diskFixture);
const files = Object.fromEntries(
  ["edited", "removed", "moved"].flatMap((folder) => upTo(4).map((n) => [`${folder}/${n}`, numbered(20, folder + n)])),
);
const COMMAND = "sed -i '5s/.*/agent/' edited/*; rm -r removed; mv moved there; mkdir new; echo x | tee new/{1..4}";

async function isUndone(chat) {
  const { items } = await chat.snapshot();
  return Boolean(items.findLast((item) => item.summary).undone);
}

/** Requests the next step, and kills the server after `millis`. Gives the answer's status, if one came. */
async function killDuring(server, path, millis, meanwhile) {
  const answer = server.api.request("POST", path, {}).catch(() => ({}));
  await delay(millis / 2);
  meanwhile();
  await delay(millis / 2);
  await server.kill();
  return (await answer).status;
}

for (let first = 0; first < KILLS; first += KILLS_PER_STORE) {
  const kills = Math.min(KILLS_PER_STORE, KILLS - first);

  test(`after kills ${first + 1} to ${first + kills}, the card says what is on disk`, async ({ server, api, chat, disk }) => {
    test.setTimeout(60_000 + kills * 5000);
    Object.entries(files).forEach(([path, text]) => server.write(path, text));
    await api.setRules(AUTO_APPROVE);
    const turn = await play(chat, shell(COMMAND));
    const states = { done: contents(server.workspace) };
    const startedAt = performance.now();
    await undo(chat, turn);
    states.undone = contents(server.workspace);
    await redo(chat, turn);
    const usualMillis = Math.ceil((performance.now() - startedAt) / 2);
    const counts = { "half-way": 0, "full disk": 0, refused: 0 };

    for (const kill of upTo(kills).map((n) => first + n)) {
      fs.appendFileSync(server.path("edited/1"), `by hand ${kill}\n`);
      for (const state of Object.values(states)) state["edited/1"] += `by hand ${kill}\n`;
      const wasUndone = await isUndone(chat);
      // The disk fills before the request, in the middle of it, or not at all.
      const filling = ["before", "during", "no", "no"][pick(4, "filling", kill)];
      if (filling === "before") disk.fill();
      const path = turnPath(chat, turn, wasUndone ? "redo" : "undo");
      const millis = pick(2 * usualMillis, "delay", kill);
      const status = await killDuring(server, path, millis, () => filling === "during" && disk.fill());
      expect([200, 507, undefined]).toContain(status);
      const left = JSON.stringify(contents(server.workspace));
      counts["half-way"] += Object.values(states).every((state) => JSON.stringify(state) !== left);
      counts["full disk"] += filling !== "no";
      counts.refused += status === 507;

      server.port = 0;
      await server.start();
      if (filling !== "no") disk.free();
      await expect(async () => {
        expect(contents(server.workspace)).toEqual((await isUndone(chat)) ? states.undone : states.done);
      }).toPass({ timeout: 20_000, intervals: [50] });
      // A preview waits for what is still being finished.
      await api.request("POST", turnPath(chat, turn, "undo"), { preview: true });
      if (status === 200) expect(await isUndone(chat), "what was answered stays done").toBe(!wasUndone);
    }
    if (process.env.CRASH_KILLS) console.log(counts);
  });
}
