// Several repositories on one server.

import { rmSync } from "node:fs";
import { PROJECT, branchWith, output } from "../support/branches.mjs";
import { runCall } from "../support/calls.mjs";
import { expect, test } from "../support/fixtures.mjs";
import { memorise } from "../support/plugins.mjs";
import { exchange, read, search } from "../support/steps.mjs";

const OTHER = { name: "other", git: true, files: { "own.txt": "of the other\n", "package.json": '{"scripts":{"test":"touch ran"}}' } };

test.use({ serverOptions: PROJECT });

test("a project has its own files, rules and instructions, and is added once", async ({ server, api, prepare, model }) => {
  const { workspace: path } = prepare(OTHER);
  const { id } = await api.post("/ui/projects", { path, deny: ["Read(package.json)"], instructions: "Speak of herons." });
  expect((await api.request("POST", "/ui/projects", { path })).body.error.message).toMatch(/already/);
  await server.restart();
  const chat = await api.chat({ project: id });
  expect(await output(chat, "cat own.txt")).toContain("of the other");
  expect(JSON.stringify(model.requests.at(-1).body)).toContain("Speak of herons.");
  expect((await runCall(chat, read("package.json"))).status).not.toBe("success");
  expect(await output(await api.chat(), `cat ${path}/own.txt`)).not.toContain("of the other");
  expect(JSON.stringify(model.requests.at(-1).body)).not.toContain("herons");
});

test("each project remembers a fact for itself, and says when its folder is gone", async ({ api, prepare }) => {
  const { workspace: path } = prepare(OTHER);
  const chats = [await api.chat(), await api.chat({ project: (await api.post("/ui/projects", { path })).id })];
  for (const chat of chats) await memorise(chat, "The build needs a heron.");
  expect((await api.get("/ui/memories")).memories).toHaveLength(2);
  rmSync(path, { recursive: true });
  expect(JSON.stringify((await chats[1].ask()).end)).toContain("folder is gone");
});

test("a clone only suggests checks, and the owner's set-up runs in each new checkout", async ({ api, prepare }) => {
  test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");
  const added = await api.post("/ui/projects", { url: `file://${prepare(OTHER).workspace}`, setup: "echo ready > set-up.txt" });
  expect([added.name, added.checks, Object.keys(added.suggested_checks)]).toEqual(["other", {}, ["test"]]);
  const chat = await branchWith(api, "test ! -e ran", { project: added.id });
  expect(await output(chat, "cat set-up.txt own.txt")).toContain("ready\nof the other");
});

test("the command adds a project, with what it held as a workspace", async ({ server, api, prepare }) => {
  const other = prepare(OTHER);
  Object.defineProperty(other, "place", { value: ["--workspace", other.workspace] });
  other.options.env = { HOME: server.home };
  await other.start();
  await exchange(await other.api.chat(), "About the heron", "It wades.");
  await other.stop();
  const added = await server.run(["project", "add", other.workspace, "--import", ...server.place]);
  expect(added).toMatchObject({ code: 0 });
  const listed = await server.run(["project", "list", ...server.place]);
  expect(listed.stdout).toContain(`${added.stdout.trim()}\tother\t${other.workspace}\n`);
  expect((await api.get("/ui/conversations")).conversations).toMatchObject([{ project: added.stdout.trim() }]);
  expect(await search(api, "wades")).toHaveLength(1);
});
