// Single sign-on: who gets in and as whom, which answers of a provider are refused, and how access ends.

import { sign } from "node:crypto";
import { Client } from "../support/client.mjs";
import { test as base, expect } from "../support/fixtures.mjs";
import { CALLBACK, CLIENT, Visitor, newKey, ssoFixtures } from "../support/identity-provider.mjs";
import { PASSWORD, addUser, submitLogin } from "../support/team.mjs";

const test = base.extend(ssoFixtures);

const OFTEN = { recheck_s: 1 };

const statusOf = async (client, path = "/ui/account") => (await client.request("GET", path)).status;
const externals = async (api) => (await api.get("/ui/users")).users.filter((user) => user.is_external);
const problemOf = (answer) => /role="alert"[^>]*>([^<]*)/.exec(answer.body)?.[1];

async function enter(server, account = "ada") {
  const visitor = new Visitor(server);
  const answer = await visitor.signIn(account);
  expect(answer.status, problemOf(answer)).toBe(303);
  return visitor;
}

async function tokenOf(visitor, user = "ada") {
  return new Client(visitor.server, (await visitor.post("/ui/tokens", { user })).secret);
}

async function expectRefused(visitor, answer, reason) {
  expect([answer.status, problemOf(answer)]).toEqual([403, expect.stringMatching(reason)]);
  expect(await statusOf(visitor)).toBe(401);
}

/** Uses a client, which must work all along, until the provider has been asked about it twice more. */
async function outlastChecks(provider, client) {
  const before = provider.refreshes;
  let failure;
  const isSettled = async () => {
    const statuses = await Promise.all([1, 2, 3, 4].map(() => statusOf(client)));
    failure = statuses.find((status) => status !== 200);
    return Boolean(failure) || provider.refreshes >= before + 2;
  };
  await expect.poll(isSettled, { intervals: [200] }).toBe(true);
  expect(failure).toBeUndefined();
}

test("groups give roles and projects, and the most that any gives counts", async ({ server, api, provider, sso, prepare }) => {
  const { workspace: path } = prepare({ name: "other", git: true });
  const { id: other } = await api.post("/ui/projects", { path });
  const { id: first } = (await api.get("/ui/projects")).projects.find(({ id }) => id !== other);
  await sso({ groups: { staff: "member", guests: "reader", crew: { role: "member", projects: ["other"] } } });
  const groups = { ada: ["guests", "staff"], bob: ["guests", "unmapped"], cy: ["crew"], di: ["crew", "guests"] };
  const visitors = {};
  for (const name of Object.keys(groups)) {
    provider.accounts[name] = { preferred_username: name, groups: groups[name] };
    visitors[name] = await enter(server, name);
  }
  expect((await externals(api)).map(({ name, role, projects }) => [name, role, projects])).toEqual([
    ["ada", "member", undefined],
    ["bob", "reader", undefined],
    ["cy", "member", { only: { [other]: "member" } }],
    ["di", "member", { only: { [other]: "member", [first]: "reader" } }],
  ]);
  expect((await visitors.cy.get("/ui/projects")).projects.map(({ id }) => id)).toEqual([other]);
  expect((await visitors.cy.request("POST", "/ui/conversations", { project: first })).status).toBe(404);
  expect(await statusOf(visitors.ada, "/ui/users")).toBe(403);
});

test("someone in no mapped group is refused, and gets no account", async ({ server, api, provider, sso }) => {
  await sso();
  for (const groups of [["Staff", "staff-alumni"], [], undefined]) {
    provider.accounts.ada.groups = groups;
    const visitor = new Visitor(server);
    await expectRefused(visitor, await visitor.signIn("ada"), /no group that has access/);
  }
  expect(await externals(api)).toEqual([]);
});

test("a name that is taken leads to an account of its own", async ({ server, api, provider, sso }) => {
  const local = await addUser(server, "ada");
  const chats = [await local.chat(), await api.chat()];
  await sso();
  for (const [subject, name] of ["ada", "ADA", "owner"].entries()) {
    provider.accounts[subject] = { preferred_username: name, groups: ["staff"] };
    const visitor = await enter(server, String(subject));
    for (const chat of chats) expect(await statusOf(visitor, `${chat.path}/snapshot`)).toBe(404);
    expect((await visitor.request("POST", "/ui/tokens", { user: name })).status).toBe(403);
  }
  const accounts = (await externals(api)).map(({ name, role }) => `${name} ${role}`);
  expect(accounts.sort()).toEqual(["ADA-3 member", "ada-2 member", "owner-2 member"]);
  expect((await submitLogin(server.anonymous, { name: "ada" })).status).toBe(303);
});

test("the account follows the subject through a change of name, and takes no password", async ({ server, api, provider, sso }) => {
  await sso();
  const chat = await (await enter(server)).chat();
  provider.accounts.ada.preferred_username = "lovelace";
  const again = await enter(server);
  expect(await statusOf(again, `${chat.path}/snapshot`)).toBe(200);
  const [{ name }, ...others] = await externals(api);
  expect(others).toEqual([]);
  expect((await api.request("PATCH", `/ui/users/${name}`, { password: PASSWORD })).status).toBe(409);
  expect((await again.request("POST", "/ui/account/password", { current: "", new: PASSWORD })).status).toBe(409);
  expect((await submitLogin(server.anonymous, { name })).status).toBe(401);
});

test("a return counts only with its state, in the browser that left, and once", async ({ server, sso }) => {
  await sso();
  const [visitor, stranger] = [new Visitor(server), new Visitor(server)];
  const [back, ofOtherTab] = [await visitor.depart("ada"), await visitor.depart("ada")];
  const code = back.searchParams.get("code");
  for (const query of [`code=${code}`, `code=${code}&state=`, `code=${code}&state=wrong`]) {
    await expectRefused(visitor, await visitor.request("GET", `${CALLBACK}?${query}`), /not begun in this browser/);
  }
  await expectRefused(stranger, await stranger.request("GET", back), /not begun in this browser/);
  expect([await statusOf(visitor, back), await statusOf(visitor, ofOtherTab)]).toEqual([303, 303]);
  await visitor.post("/ui/logout");
  await expectRefused(visitor, await visitor.request("GET", back), /not begun in this browser/);
});

test("a code is of no use under the state of another departure", async ({ server, sso }) => {
  await sso();
  const visitor = new Visitor(server);
  const [mixed, other] = [await visitor.depart("ada"), await new Visitor(server).depart("ada")];
  mixed.searchParams.set("code", other.searchParams.get("code"));
  await expectRefused(visitor, await visitor.request("GET", mixed), /no longer accepts/);
});

test("signing in leads only to a page of this site", async ({ server, sso }) => {
  await sso();
  for (const [redirect, expected] of [["/c/abc?a=1&b=2", "/c/abc?a=1&b=2"], ["//example.invalid", "/"]]) {
    const answer = await new Visitor(server).signIn("ada", `?${new URLSearchParams({ redirect })}`);
    expect(answer.headers.get("location")).toBe(expected);
  }
});

test("an ID token with any flaw is refused", async ({ server, api, sso, serve }) => {
  const key = newKey();
  let flaw, nonce;
  const idToken = () => {
    const now = Math.floor(Date.now() / 1000);
    const claims = { iss: issuer, aud: CLIENT.client_id, sub: "ada", iat: now - 7200, exp: now + 3600, nonce };
    const header = { alg: flaw.alg ?? "RS256", kid: key.publicJwk.kid };
    const parts = [header, { ...claims, groups: ["staff"], ...flaw.claims }];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    const signature = sign("sha256", Buffer.from(signed), (flaw.key ?? key).privateKey).toString("base64url");
    return `${signed}.${flaw.alg ? "" : signature}`;
  };
  const { url: issuer } = await serve((request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, issuer);
    if (pathname === "/auth") {
      nonce = query.get("nonce");
      const location = `${query.get("redirect_uri")}?code=any&state=${query.get("state")}`;
      return response.writeHead(303, { location }).end();
    }
    const answers = {
      "/.well-known/openid-configuration": () => ({
        issuer,
        authorization_endpoint: `${issuer}/auth`,
        token_endpoint: `${issuer}/token`,
        jwks_uri: `${issuer}/keys`,
        response_types_supported: ["code"],
        subject_types_supported: ["public"],
        id_token_signing_alg_values_supported: ["RS256", "none"],
      }),
      "/keys": () => ({ keys: [key.publicJwk] }),
      "/token": () => ({ token_type: "Bearer", access_token: "any", id_token: idToken(), ...flaw.answer }),
    };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answers[pathname]()));
  });
  await sso({ issuer });
  const flaws = [
    [{ claims: { nonce: "of another sign-in" } }, /nonce/i],
    [{ claims: { nonce: undefined } }, /nonce/i],
    [{ claims: { iss: `${issuer}/other` } }, /issuer/i],
    [{ claims: { aud: "another client" } }, /audience/i],
    [{ claims: { exp: Math.floor(Date.now() / 1000) - 3600 } }, /expired/i],
    [{ key: newKey() }, /signature/i],
    [{ alg: "none" }, /signature/i],
    [{ answer: { id_token: undefined } }, /no ID token/],
  ];
  for (const [own, reason] of flaws) {
    flaw = own;
    const visitor = new Visitor(server);
    await expectRefused(visitor, await visitor.signIn(), reason);
  }
  expect(await externals(api)).toEqual([]);
  flaw = {};
  expect(await statusOf(await enter(server))).toBe(200);
});

test("a new key is picked up, by a sign-in under way and by a session", async ({ server, provider, sso }) => {
  await sso(OFTEN);
  const [earlier, later] = [await enter(server), new Visitor(server)];
  provider.accounts.bob = { groups: ["staff"] };
  const back = await later.depart("bob");
  provider.rotateKey();
  expect(await statusOf(later, back)).toBe(303);
  await outlastChecks(provider, earlier);
});

const REMOVALS = {
  "leaving the group": (provider) => (provider.accounts.ada.groups = ["alumni"]),
  "a deleted account": (provider) => delete provider.accounts.ada,
  "a revoked grant": (provider) => provider.revokeGrants(),
};

for (const [name, remove] of Object.entries(REMOVALS)) {
  for (const [index, first] of ["session", "API token"].entries()) {
    test(`${name} ends all access, when the ${first} is used first`, async ({ server, provider, sso }) => {
      await sso(OFTEN);
      const visitor = await enter(server);
      const clients = [visitor, await tokenOf(visitor)];
      expect(await statusOf(clients[1])).toBe(200);
      remove(provider);
      await expect.poll(() => statusOf(clients[index])).toBe(401);
      expect(await statusOf(clients[1 - index])).toBe(401);
    });
  }
}

test("an open stream ends by its next heartbeat, though no request follows", async ({ server, provider, sso }) => {
  await sso(OFTEN);
  const chat = await (await tokenOf(await enter(server))).chat();
  await chat.until(() => chat.heartbeats.length);
  provider.accounts.ada.groups = [];
  const beats = chat.heartbeats.length;
  await chat.ended;
  expect(chat.heartbeats.length - beats).toBeLessThanOrEqual(1);
  expect(await statusOf(chat.api)).toBe(401);
});

test("a change of groups changes the role of someone who stays signed in", async ({ server, api, provider, sso }) => {
  await sso({ ...OFTEN, groups: { staff: "member", guests: "reader" } });
  const program = await tokenOf(await enter(server));
  provider.accounts.ada.groups = ["guests"];
  await outlastChecks(provider, program);
  expect(await externals(api)).toMatchObject([{ role: "reader" }]);
});

test("with only the keys that are required, access lasts beyond the first check", async ({ server, provider, sso }) => {
  await sso({ ...OFTEN, prompt: undefined });
  await outlastChecks(provider, await enter(server));
});

test("while the provider is down its users wait, and others work", async ({ server, api, provider, sso }) => {
  const local = await addUser(server, "bob");
  await sso(OFTEN);
  const program = await tokenOf(await enter(server));
  provider.stop();
  await expect.poll(async () => (await program.request("GET", "/ui/account")).body.error?.code).toBe("provider_away");
  expect([await statusOf(api), await statusOf(local)]).toEqual([200, 200]);
  await server.restart();
  const owner = new Visitor(server);
  expect([await statusOf(owner, server.loginUrl), await statusOf(owner, "/ui/users")]).toEqual([303, 200]);
  provider.resume();
  await expect.poll(() => statusOf(program)).toBe(200);
});

test("signing out works while the provider is down", async ({ server, provider, sso }) => {
  await sso(OFTEN);
  const visitor = await enter(server);
  provider.stop();
  await expect.poll(() => statusOf(visitor)).toBe(503);
  await visitor.post("/ui/logout");
  expect(await statusOf(visitor)).toBe(401);
});
