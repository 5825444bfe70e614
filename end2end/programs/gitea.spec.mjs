// Pull requests and clones, against a real Gitea.

import { randomUUID } from "node:crypto";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { PROJECT, branchWith, output, review } from "../support/branches.mjs";
import { Client } from "../support/client.mjs";
import { test as base, expect } from "../support/fixtures.mjs";
import { SHARED, startProgram, watching } from "./program.mjs";

const USER = "tester";
const PASSWORD = "password-for-tests";

const CONFIG = `
; In a container the tests may run as root, which Gitea refuses by default.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[server]
DISABLE_SSH = true
OFFLINE_MODE = true
`;

// Gitea has no --host, so the address and the port, which come as $2 and $4, go into its config.
const START = `
set -e
export GITEA_WORK_DIR="$PWD"
printf 'HTTP_ADDR = %s\\nHTTP_PORT = %s\\nROOT_URL = http://%s:%s/\\n' "$2" "$4" "$2" "$4" >> app.ini
"$0" --config "$PWD/app.ini" migrate
"$0" --config "$PWD/app.ini" admin user create --username ${USER} --password ${PASSWORD} \\
  --email ${USER}@example.invalid --must-change-password=false
exec "$0" --config "$PWD/app.ini" web
`;

const base64 = (text) => Buffer.from(text).toString("base64");
const AS_USER = { authorization: `Basic ${base64(`${USER}:${PASSWORD}`)}` };

const test = base.extend({
  gitea: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const program = await startProgram("sh", {
        args: ["-c", START, process.env.CODUMENTOR_GITEA ?? "gitea"],
        files: { "app.ini": CONFIG },
        health: "/api/healthz",
      });
      await use(program);
      await program.stop();
    },
    SHARED,
  ],

  /** A private repository that has the workspace's `main`, and is its forge. */
  async forge({ gitea, server, api }, use, testInfo) {
    const name = randomUUID();
    const client = new Client({ url: `${gitea.url}/api/v1` });
    const asUser = async (method, path, body) => {
      const answer = await client.request(method, path, body, AS_USER);
      expect(answer.status, JSON.stringify(answer.body)).toBeLessThan(300);
      return answer.body;
    };
    const { sha1: token } = await asUser("POST", `/users/${USER}/tokens`, { name, scopes: ["write:repository"] });
    const { html_url: url } = await asUser("POST", "/user/repos", { name, private: true, default_branch: "main" });
    server.git("-c", `http.extraHeader=Authorization: ${AS_USER.authorization}`, "push", `${url}.git`, "main");
    const ask = (method, path, body) => asUser(method, `/repos/${USER}/${name}${path}`, body);
    const forge = { name, url, token, ask, get: (path) => ask("GET", path) };
    // Gitea takes a push in a moment after git has ended.
    await expect.poll(async () => (await forge.get("")).empty).toBe(false);
    await setForge(api, url, token);
    await watching(gitea, () => use(forge), testInfo);
  },
});

const setForge = (api, url, token) => api.patch("/ui/projects/workspace", { forge: { kind: "gitea", url }, token });
const hasToken = async (api) => (await api.get("/ui/projects")).projects[0].has_token;
const open = (chat, params = {}) => chat.api.request("POST", `${chat.path}/pull-request`, params);

/** Whether `text` has the token as it is, or as the login that git sends. */
const holds = (text, token) => [token, base64(`oauth2:${token}`)].some((form) => text.includes(form));

const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

test.use({ serverOptions: PROJECT });
test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");

test("a pull request opens with the commit, and a second call only pushes what is new", async ({ server, api, forge }) => {
  const start = server.git("rev-parse", "main").trim();
  const chat = await branchWith(api, "echo first > new.txt");
  const opened = await open(chat, { message: "Add a file\n\nIt was missing." });
  expect(opened).toMatchObject({ status: 200, body: { url: `${forge.url}/pulls/1` } });
  const { branch } = await review(chat);
  const request = await forge.get("/pulls/1");
  expect(request).toMatchObject({
    state: "open",
    title: "Add a file",
    body: "It was missing.",
    head: { ref: branch },
    base: { ref: "main", sha: start },
  });
  expect(await forge.get("/pulls/1/commits")).toMatchObject([
    { commit: { author: { name: "Tester", email: "tester@example.invalid" } }, files: [{ filename: "new.txt" }] },
  ]);

  await output(chat, "echo second >> new.txt");
  expect(await open(chat, { message: "Add a line" })).toMatchObject({ status: 200 });
  const commits = () => forge.get("/pulls/1/commits");
  await expect.poll(commits).toHaveLength(2);
  const newest = (await commits()).find(({ commit }) => commit.message.startsWith("Add a line"));
  expect(newest.parents).toMatchObject([{ sha: request.head.sha }]);
  expect(await forge.get(`/raw/new.txt?ref=${newest.sha}`)).toBe("first\nsecond\n");
  expect(await forge.get("/pulls?state=all")).toMatchObject([{ number: 1 }]);
  expect(server.git("rev-parse", "main").trim()).toBe(start);
});

test("a wrong token gives an error that does not repeat it, and the right one then works", async ({ server, api, forge }) => {
  const wrong = "0123456789abcdef0123456789abcdef01234567";
  await setForge(api, forge.url, wrong);
  const chat = await branchWith(api, "echo first > new.txt");
  const refused = await open(chat);
  expect(refused.body.error.message).toContain("The forge did not take it.");
  expect(holds(JSON.stringify(refused.body) + server.output, wrong)).toBe(false);
  expect(await forge.get("/branches")).toMatchObject([{ name: "main" }]);

  await setForge(api, forge.url, forge.token);
  expect(await open(chat)).toMatchObject({ status: 200, body: { url: `${forge.url}/pulls/1` } });
  expect(await forge.get("/pulls/1/files")).toMatchObject([{ filename: "new.txt" }]);
});

test("the token is in no checkout, git config, command or list of projects", async ({ server, api, model, forge }) => {
  const chat = await branchWith(api, "echo first > new.txt");
  expect(await open(chat)).toMatchObject({ status: 200 });

  for (const folder of [join(server.data, "branches"), join(server.data, "projects"), server.workspace]) {
    const files = filesUnder(folder);
    expect(files).toContainEqual(expect.stringMatching(/\/config$/));
    expect(files.filter((file) => holds(readFileSync(file), forge.token))).toEqual([]);
  }
  for (const conversation of [chat, await api.chat()]) {
    const seen = await output(conversation, "env; git config --list --show-origin");
    expect(seen).toMatch(/PATH=.*core\.repositoryformatversion/s);
    expect(holds(seen, forge.token)).toBe(false);
  }
  expect(await hasToken(api)).toBe(true);
  const told = [await api.get("/ui/projects"), await review(chat), model.requests.map(({ body }) => body), server.output];
  expect(holds(JSON.stringify(told), forge.token)).toBe(false);
});

test("the token is dropped when the address changes, and not before", async ({ server, api, forge, serve }) => {
  const asked = [];
  const other = await serve((request, response) => {
    asked.push(request.url);
    response.writeHead(404).end();
  });
  const chat = await branchWith(api, "echo first > new.txt");
  await setForge(api, `${forge.url}.git`);
  expect(await hasToken(api)).toBe(true);

  await setForge(api, `${other.url}/${USER}/${forge.name}`);
  expect(await hasToken(api)).toBe(false);
  expect((await open(chat)).body.error.message).toContain("no forge with a token");
  expect(asked).toEqual([]);

  await server.restart();
  await setForge(api, forge.url);
  expect(await hasToken(api)).toBe(false);
});

test("a project is cloned by its address, once it is public, and opens pull requests", async ({ api, forge }) => {
  const url = `${forge.url}.git`;
  expect((await api.request("POST", "/ui/projects", { url })).status).toBeGreaterThanOrEqual(400);
  await forge.ask("PATCH", "", { private: false });
  const { id, name } = await api.post("/ui/projects", { url });
  expect(name).toBe(forge.name);

  await api.patch(`/ui/projects/${id}`, { forge: { kind: "gitea", url: forge.url }, token: forge.token });
  const chat = await branchWith(api, "echo more >> b.txt", { project: id });
  expect(await open(chat)).toMatchObject({ status: 200, body: { url: `${forge.url}/pulls/1` } });
  const { head } = await forge.get("/pulls/1");
  expect(await forge.get(`/raw/b.txt?ref=${head.sha}`)).toBe("b\nmore\n");
});
