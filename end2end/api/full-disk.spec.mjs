// Turns on a disk that really fills.

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";

import { AUTO_APPROVE, refusal, upTo } from "../support/calls.mjs";
import { diskFixture } from "../support/disk.mjs";
import { test as base, expect, gate, shell } from "../support/fixtures.mjs";
import { sql } from "../support/inspect.mjs";
import { play, undo } from "../support/steps.mjs";

const test = base.extend(diskFixture);

/** Starts a reply, and fills the disk under it. The reply goes on at `release`. */
async function fillDuringReply({ chat, model, disk }) {
  const rest = gate();
  model.fallback = { text: ["So far", rest, "and more ".repeat(400_000)] };
  const id = await chat.send("During");
  await chat.until(() => chat.text(id));
  disk.fill();
  return { id, release: rest.release };
}

async function expectAllWellWithRoom({ server, chat, model, disk }) {
  disk.free();
  model.script("After.");
  expect((await chat.ask()).text).toBe("After.");
  expect(chat.events.map((event) => event.seq)).toEqual(upTo(chat.lastSeq));
  await server.stop();
  const copy = server.write("../copy.db", fs.readFileSync(disk.path("codumentor.db")));
  expect(sql(copy, "PRAGMA integrity_check")).toEqual([["ok"]]);
}

const DISK_FULL = { type: "turn.failed", data: { code: "disk_full", message: expect.stringContaining("Free some") } };

test("a full disk fails the turn clearly, refuses the next, and leaves the rest readable", async ({
  server,
  api,
  chat,
  model,
  disk,
}) => {
  await chat.ask("Before");
  const { id, release } = await fillDuringReply({ chat, model, disk });
  release();
  expect((await chat.finished(id)).end).toMatchObject(DISK_FULL);
  expect(await api.request("POST", `${chat.path}/turns`, { text: "Still full" })).toMatchObject(
    refusal(507, "disk_full"),
  );
  expect((await chat.snapshot()).items[0].text).toBe("Before");
  await expectAllWellWithRoom({ server, chat, model, disk });
});

for (const signal of ["SIGKILL", "SIGTERM"]) {
  test(`after ${signal}, the server starts on a full disk and ends the turn that was running`, async ({
    server,
    chat,
    model,
    disk,
  }) => {
    const { id, release } = await fillDuringReply({ chat, model, disk });
    await server.stop(signal);
    disk.fill();
    release();
    await server.start();
    expect((await chat.finished(id)).end).toMatchObject(DISK_FULL);
    await expectAllWellWithRoom({ server, chat, model, disk });
  });
}

test("a moved file that finds no room to go back stays where it is, and goes back once there is", async ({ server, api, chat }) => {
  const [enter, ...options] = server.options.wrapper;
  const inside = (script) => execFileSync(enter, [...options, "sh", "-c", `cd "$0" && ${script}`, server.workspace], { encoding: "utf8" });
  inside("mkdir small && mount -t tmpfs -o size=64k tmpfs small && seq 5000 > small/data");
  await api.setRules(AUTO_APPROVE);
  const turn = await play(chat, shell("mv small/data moved"));
  const data = server.read("moved");
  inside("head -c 64k /dev/zero > small/filler");
  expect(await undo(chat, turn)).toMatchObject({ reverted: [], conflicts: ["moved", "small/data"] });
  expect(server.read("moved")).toBe(data);

  inside("rm small/filler");
  expect((await undo(chat, turn)).reverted).toEqual(["moved", "small/data"]);
  expect(inside("cat small/data")).toBe(data);
});
