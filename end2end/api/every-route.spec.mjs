// Every route and page, as a stranger, a reader, another member and the owner, against one member's things.
// Then as users who have no access to that member's project, and as its author once a reader of it.

import { readFileSync, readdirSync } from "node:fs";
import { PIXEL, attach } from "../support/attachments.mjs";
import { askingCall, runCall } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { memorise } from "../support/plugins.mjs";
import { contents, write } from "../support/steps.mjs";
import { PASSWORD, addUser, share } from "../support/team.mjs";

const C = "/ui/conversations/{id}";
/** In all that is the member's own. */
const MARK = "heron";
const QUESTION = "What does the build need?";

/** Each route under who may use it, with the `query` and `body` that make the request a valid one. */
const TABLE = {
  anyone: {
    "GET /health": {},
    "GET /login": {},
    "POST /login": { status: 400 },
    // No provider is configured.
    "GET /login/sso": { status: 404 },
    "GET /login/sso/callback": { status: 404 },
    "GET /pkg/{path}": {},
  },
  // These answer with the caller's own things, or with the workspace's.
  // Those that say `needsProject` refuse a user who is in none.
  users: {
    "GET /": {},
    "GET /deleted": {},
    "GET /extensions": {},
    "GET /openapi.json": {},
    "GET /ui/account": {},
    "POST /ui/account/password": { body: { current: PASSWORD, new: "short" }, status: 400 },
    "GET /ui/budgets": {},
    "GET /ui/code-search": { query: "q=one&all=true", needsProject: true },
    "GET /ui/commands": { needsProject: true },
    "GET /ui/conversations": {},
    "POST /ui/conversations": { needsProject: true },
    "GET /ui/extensions": {},
    "GET /ui/extensions/plugins/{plugin_id}/{path}": {},
    "GET /ui/files": { needsProject: true },
    "GET /ui/tree": { needsProject: true },
    "POST /ui/highlight": { body: { blocks: [] } },
    "POST /ui/render": { body: { figures: [] } },
    "POST /ui/logout": {},
    "GET /ui/memories": {},
    "POST /ui/memories": { status: 400 },
    "GET /ui/projects": {},
    "GET /ui/revisions": {},
    "PATCH /ui/memories/{memory_id}": { body: { text: "Reworded." }, status: 404 },
    "DELETE /ui/memories/{memory_id}": { status: 404 },
    "GET /ui/models": {},
    "GET /ui/permissions": {},
    "PUT /ui/permissions": { body: { revision: 0, auto_approve: true, allow: [], deny: [] } },
    "GET /ui/permissions/tracked": { needsProject: true },
    "POST /ui/permissions/try": { body: { tool: "Read", arguments: { path: "a.txt" } }, needsProject: true },
    "GET /ui/search": { query: `q=${MARK}` },
    "DELETE /ui/tokens/{token_id}": { status: 404 },
    "GET /ui/usage": {},
    "GET /ui/usage/export/{format}": { ids: { format: "csv" } },
    "GET /v1/models": {},
    "POST /v1/chat/completions": {
      body: { messages: [{ role: "user", content: QUESTION }] },
      needsProject: true,
    },
  },
  owner: {
    [`POST ${C}/review/editor`]: {},
    "GET /metrics": {},
    "GET /ui/audit": {},
    "PUT /ui/audit": { body: { keep_days: 1 } },
    "GET /ui/audit/export/{format}": { ids: { format: "jsonl" } },
    "PUT /ui/budgets": { body: { budgets: [] } },
    "PATCH /ui/extensions/{plugin_id}": { body: { enabled: false } },
    "POST /ui/mcp/{server}/sign-in": {},
    "DELETE /ui/mcp/{server}/sign-in": {},
    "GET /ui/mcp/{server}/signed-in": {},
    "POST /ui/models": {},
    "DELETE /ui/models": {},
    "POST /ui/models/restore": {},
    "POST /ui/models/default": {},
    "GET /ui/models/local": {},
    "POST /ui/models/local": {},
    "DELETE /ui/models/local": {},
    "POST /ui/models/offered": {},
    "POST /ui/models/test": {},
    "POST /ui/projects": {},
    "PATCH /ui/projects/{project_id}": {},
    "DELETE /ui/projects/{project_id}": {},
    "GET /ui/branches": {},
    "DELETE /ui/branches/{conversation_id}": {},
    "GET /ui/users": {},
    "POST /ui/users": { body: { name: "eve", role: "member", password: "long enough" } },
    "PATCH /ui/users/{name}": { body: { role: "reader" } },
    "DELETE /ui/users/{name}": {},
    // For someone else: a user may make their own.
    "POST /ui/tokens": { body: { user: "owner" } },
  },
  // The conversation's user, and every user once it is shared.
  viewers: {
    "GET /c/{id}": {},
    "GET /c/{id}/t/{turn_id}": {},
    [`GET ${C}/snapshot`]: {},
    [`GET ${C}/events`]: {},
    [`GET ${C}/poll`]: {},
    [`GET ${C}/export`]: {},
    [`GET ${C}/citations`]: {},
    [`GET ${C}/citation`]: { query: "message_id={message_id}&label=a.txt:1" },
    [`GET ${C}/file`]: { query: "path=a.txt" },
    [`GET ${C}/turns/{turn_id}/changes`]: {},
    [`GET ${C}/turns/{turn_id}/diff`]: { query: "path=a.txt" },
    [`GET ${C}/guides`]: {},
    [`GET ${C}/guide`]: { query: "path=docs/guides/a.md" },
    [`GET ${C}/usage`]: {},
    [`GET ${C}/jobs`]: {},
    [`GET ${C}/jobs/{job_id}/output`]: {},
    [`GET ${C}/attachments/{attachment_id}`]: {},
    [`GET ${C}/attachments/{attachment_id}/image`]: {},
  },
  // Those that say `changes` change the project's files or run something in it, which a reader may not.
  author: {
    [`PATCH ${C}`]: { body: { title: "Renamed" } },
    [`DELETE ${C}`]: {},
    [`POST ${C}/restore`]: {},
    [`POST ${C}/erase`]: {},
    [`PUT ${C}/sharing`]: { body: { shared: true } },
    [`POST ${C}/turns`]: { body: { text: "Go on." } },
    [`PATCH ${C}/turns/{turn_id}`]: {},
    [`POST ${C}/turns/{turn_id}/cancel`]: {},
    [`POST ${C}/turns/{turn_id}/undo`]: { changes: true },
    [`POST ${C}/turns/{turn_id}/redo`]: { changes: true },
    [`POST ${C}/turns/{turn_id}/fork`]: {},
    [`POST ${C}/permissions/{request_id}`]: { body: { decision: "allow_once" } },
    [`POST ${C}/questions/{question_id}`]: { body: { answer: "Yes" } },
    [`POST ${C}/calls/{call_id}/permit`]: {},
    [`POST ${C}/jobs/{job_id}/stop`]: {},
    [`DELETE ${C}/grants`]: { body: { rule: "Write" } },
    [`GET ${C}/review`]: {},
    [`GET ${C}/review/diff`]: { query: "path=a.txt" },
    [`POST ${C}/review/seen`]: {},
    [`POST ${C}/review/revert`]: { changes: true, body: { path: "a.txt", digest: "" } },
    [`POST ${C}/review/restore`]: { changes: true, body: { path: "a.txt", digest: "" } },
    [`POST ${C}/review/comments`]: {},
    [`DELETE ${C}/review/comments/{comment_id}`]: {},
    [`POST ${C}/review/send`]: {},
    [`POST ${C}/guides`]: { changes: true, body: { turn_id: "{turn_id}" } },
    [`POST ${C}/checks`]: { changes: true },
    [`POST ${C}/land`]: { changes: true },
    [`POST ${C}/pull-request`]: { changes: true },
    [`POST ${C}/attachments`]: {},
    [`DELETE ${C}/attachments/{attachment_id}`]: {},
    [`PUT ${C}/uploads/{key}`]: { query: "name=b.txt&size=2&offset=0" },
    [`PUT ${C}/folder`]: { body: { name: "folder" } },
    [`POST ${C}/folder/jobs`]: {},
    [`PUT ${C}/folder/jobs/{job_id}`]: {},
  },
};

const ROUTES = Object.entries(TABLE).flatMap(([who, routes]) =>
  Object.entries(routes).map(([route, more]) => ({ who, route, ...more })),
);

/** In the name and the files of the member's project. */
const PROJECT_MARK = "egret";
const MARKED = {
  name: PROJECT_MARK,
  files: { "a.txt": "one\n", "docs/guides/a.md": "[a](/a.txt#L1)", [`${PROJECT_MARK}.txt`]: `one ${PROJECT_MARK}\n` },
};
const PLAIN = { name: "plain", files: { "a.txt": "one\n" } };
const args = ["--openai-api"];

test.use({ serverOptions: { ...MARKED, args } });

/** The routes and pages that the description leaves out, from the code that declares them. */
function undescribed() {
  const source = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
  const files = readdirSync(new URL("../../app/src/server/http", import.meta.url), { recursive: true });
  const http = files.filter((name) => name.endsWith(".rs")).map((name) => source(`app/src/server/http/${name}`));
  const routes = [...http.join("").matchAll(/\.route\(\s*"([^"]+)"/g)].map(([, path]) => path.replace("{*", "{"));
  const pages = [...source("crates/protocol/src/route.rs").matchAll(/^\s+\[(.*)\] => Some\(/gm)].map(([, segments]) =>
    `/${segments.replaceAll(", ", "/")}`.replace(/(?<=\/)\w+/g, "{$&}").replace("{turn}", "{turn_id}"),
  );
  return [...routes, ...pages.map((page) => page.replaceAll('"', ""))];
}

test("the table has every route, and no other", async ({ prepare }) => {
  const { paths } = JSON.parse((await prepare().run(["openapi"])).stdout);
  const described = Object.entries(paths).flatMap(([path, item]) =>
    Object.keys(item).flatMap((method) => (method === "parameters" ? [] : `${method.toUpperCase()} ${path}`)),
  );
  const [listed, pathOf] = [ROUTES.map(({ route }) => route), (route) => route.split(" ")[1]];
  expect(listed.filter((route) => pathOf(route) in paths).sort()).toEqual(described.sort());
  expect(new Set(listed.map(pathOf).filter((path) => !(path in paths)))).toEqual(new Set(undescribed()));
});

/** A member with one of everything, and the ids that fill in the routes. */
async function furnish(server, model, project = "workspace") {
  const ada = await addUser(server, "ada");
  await ada.setRules({ allow: ["Shell"], deny: [`Read(${MARK})`] });
  const chat = await ada.chat({ title: MARK, project });
  await runCall(chat, shell(`echo job-${MARK}; sleep 600`, { background: true }));
  await memorise(chat, `The build needs a ${MARK}.`);
  const image = await attach(chat, `${MARK}.png`, Buffer.from(PIXEL, "base64"));
  model.script("See a.txt:1.");
  await chat.ask(`About the ${MARK}`, { attachments: [image.id] });
  const { turnId, request } = await askingCall(chat, write("b.txt", MARK));
  const ids = {
    ...request,
    ...(await ada.get(`${chat.path}/citations`)).citations[0],
    id: chat.id,
    conversation_id: chat.id,
    project_id: project,
    comment_id: 1,
    turn_id: turnId,
    attachment_id: image.id,
    memory_id: (await ada.get("/ui/memories")).memories[0].id,
    token_id: (await server.api.get("/ui/users")).tokens[0].id,
    ...{ name: "ada", plugin_id: "diagrams", path: "index.js", key: "key", job_id: 1, server: "far", question_id: "any" },
  };
  const state = async () => {
    const { last_seq, pending_permissions } = await chat.snapshot();
    const own = await Promise.all(["conversations", "memories", "permissions"].map((path) => ada.get(`/ui/${path}`)));
    return { last_seq, pending_permissions, own, accounts: await server.api.get("/ui/users") };
  };
  return { ada, chat, ids, state };
}

/** Gives the status, with the error's code or the place that it redirects to. */
async function visit(client, { route, query, body = {}, ids: own }, ids) {
  // Rules are saved only over the revision that the caller has.
  if ("revision" in body && client.token) body = { ...body, revision: (await client.get("/ui/permissions")).revision };
  const [method, template] = route.replace("/pkg/{path}", "/pkg/any/style.css").split(" ");
  const fill = (text) => text.replace(/\{(\w+)\}/g, (_, name) => own?.[name] ?? ids[name]);
  const path = fill(`${template}${query ? `?${query}` : ""}`);
  const response = await client.fetch(path, { method, body: method === "GET" ? undefined : fill(JSON.stringify(body)) });
  const type = response.headers.get("content-type") ?? "";
  const text = type.includes("event-stream") ? await response.body.cancel() : await response.text();
  const code = !response.ok && type.includes("json") ? JSON.parse(text).error.code : undefined;
  const detail = code ?? response.headers.get("location")?.split("?")[0];
  return { outcome: [response.status, detail].join(" ").trim(), text: text ?? "" };
}

function expected({ who, route, status = 200 }, isStranger, isShared) {
  const isPage = /^GET \/(c\/|deleted|extensions|$)/.test(route);
  if (who === "anyone") return isStranger ? `^${status}` : `^(${status}|303)`;
  if (isStranger) return isPage ? "^303 /login$" : "^401 unauthorized$";
  if (who === "users") return `^${status}`;
  if (who === "owner") return "^403 forbidden$";
  if (!isShared) return isPage ? "^404$" : "^404 conversation_not_found$";
  return who === "viewers" ? "^200$" : "^403 read_only$";
}

/** The owner may revoke anyone's token, and the member their own. */
const revokes = ({ route }) => route.startsWith("DELETE /ui/tokens/");

for (const isShared of [false, true]) {
  test(`each route keeps to its users, with the conversation ${isShared ? "shared" : "private"}`, async ({
    server,
    model,
  }) => {
    const { chat, ids, state } = await furnish(server, model);
    await share(chat, isShared);
    const [reader, member] = await Promise.all([addUser(server, "rex", "reader"), addUser(server, "bob")]);
    const [before, asked] = [await state(), model.requests.length];
    for (const [caller, client] of Object.entries({ stranger: server.anonymous, reader, member, owner: server.api })) {
      for (const entry of ROUTES.filter((own) => own.who !== caller && !(caller === "owner" && revokes(own)))) {
        const { outcome, text } = await visit(client, entry, ids);
        const what = `${entry.route} as ${caller}`;
        expect.soft(outcome, what).toMatch(new RegExp(expected(entry, caller === "stranger", isShared)));
        if (!isShared || entry.who !== "viewers") expect.soft(text.includes(MARK), `${what} leaks`).toBe(false);
      }
    }
    expect(await state()).toEqual(before);
    expect(JSON.stringify(model.requests.slice(asked).map(({ body }) => body))).not.toContain(MARK);
    expect(server.exists("b.txt")).toBe(false);
  });
}

// The first project is the one that a request falls back on when it names none.
for (const isFirst of [true, false]) {
  test(`no route tells of ${isFirst ? "the first" : "an added"} project to users without it`, async ({
    launch,
    prepare,
    model,
  }) => {
    const server = await launch({ ...(isFirst ? MARKED : PLAIN), args });
    const added = await server.api.post("/ui/projects", { path: prepare(isFirst ? PLAIN : MARKED).workspace });
    const [hidden, visible] = isFirst ? ["workspace", added.id] : [added.id, "workspace"];
    const { ada, chat, ids } = await furnish(server, model, hidden);
    await share(chat);
    const [bob, nia] = await Promise.all([addUser(server, "bob"), addUser(server, "nia")]);
    for (const [name, only] of Object.entries({ ada: { [visible]: "member" }, bob: { [visible]: "member" }, nia: {} })) {
      await server.api.patch(`/ui/users/${name}`, { projects: { only } });
    }
    // Ada's own rules hold the mark, and are hers to see.
    await ada.setRules({ deny: [] });
    const telling = new RegExp(`.{0,80}(${MARK}|${PROJECT_MARK}|${isFirst ? 'project\\W+workspace"' : hidden}).{0,80}`);
    const callers = { "its former member": ada, "a member of another": bob, "a user in no project": nia };
    for (const [caller, client] of Object.entries(callers)) {
      for (const entry of ROUTES.filter((own) => !(client === ada && revokes(own)))) {
        const { outcome, text } = await visit(client, entry, ids);
        const what = `${entry.route} as ${caller}`;
        const wanted = client === nia && entry.needsProject ? "^403 forbidden$" : expected(entry, false, false);
        expect.soft(outcome, what).toMatch(new RegExp(wanted));
        // The description of the API is the same for all.
        if (entry.route !== "GET /openapi.json") expect.soft(telling.exec(text)?.[0], `${what} leaks`).toBeUndefined();
      }
    }
    const throughV1 = model.requests.filter(({ json }) => json.includes(QUESTION));
    expect(throughV1.length).toBeGreaterThan(0);
    expect(telling.exec(throughV1.map(({ json }) => json).join())?.[0]).toBeUndefined();

    await server.api.patch("/ui/users/ada", { projects: "all" });
    expect((await ada.get("/ui/conversations")).conversations).toContainEqual(
      expect.objectContaining({ id: chat.id, title: MARK }),
    );
    expect((await ada.get("/ui/memories")).memories).toMatchObject([{ text: `The build needs a ${MARK}.` }]);
  });
}

test("an author who has become a reader of the project keeps the conversation, and changes no file", async ({
  server,
  model,
  prepare,
}) => {
  const other = await server.api.post("/ui/projects", { path: prepare(PLAIN).workspace });
  const { ada, ids } = await furnish(server, model);
  await server.api.patch("/ui/users/ada", { projects: { only: { workspace: "reader", [other.id]: "member" } } });
  const before = contents(server.workspace);
  // These take the conversation away, so they come last.
  const last = [`DELETE ${C}`, `POST ${C}/restore`, `POST ${C}/erase`];
  // It waits for a page to hold the folder.
  const entries = ROUTES.filter((own) => !revokes(own) && own.route !== `POST ${C}/folder/jobs`);
  for (const entry of entries.toSorted((a, b) => last.indexOf(a.route) - last.indexOf(b.route))) {
    const { outcome, text } = await visit(ada, entry, ids);
    let wanted = expected(entry, false, true);
    if (entry.who === "author") wanted = entry.changes ? "^403 forbidden$" : "^(?!5|401|403 read_only|404 conversation)";
    else if (entry.route.includes("{memory_id}")) wanted = "^200$";
    expect.soft(outcome, `${entry.route}: ${text.slice(0, 200)}`).toMatch(new RegExp(wanted));
  }
  expect(contents(server.workspace)).toEqual(before);
});
