// A real OpenID Connect provider on a free loopback port, and the fixtures that go with it:
//
//   provider  the provider, which knows ada, who is in the group "staff"
//   sso       sso(settings, url) restarts `server` with `provider` and these keys of `oidc`, to be opened at `url`

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { Client } from "./client.mjs";
import { listen } from "./listener.mjs";

export const CLIENT = { client_id: "codumentor", client_secret: "client-secret-for-tests" };
export const CALLBACK = "/login/sso/callback";

const LASTING = ["AccessToken", "Grant", "IdToken", "Interaction", "RefreshToken", "Session"];

// The package's own pages load a font from the internet.
const FORM = `<!doctype html><html lang="en"><title>Provider</title><link rel="icon" href="data:,">
<form method="post"><label>Account <input name="account"></label>
<button>Continue</button> <button name="cancel" value="yes">Cancel</button></form>`;

export function newKey() {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const about = { kid: randomUUID(), alg: "RS256", use: "sig" };
  const asJwk = (key) => ({ ...key.export({ format: "jwk" }), ...about });
  return { privateKey, privateJwk: asJwk(privateKey), publicJwk: asJwk(publicKey) };
}

/** Where the provider keeps one kind of thing. The package's own store is shared by all providers of a process. */
function shelf(all, kind) {
  const key = (id) => `${kind} ${id}`;
  return {
    upsert: async (id, payload) => void all.set(key(id), payload),
    find: async (id) => all.get(key(id)),
    findByUid: async (uid) => [...all.values()].find((own) => own.kind === kind && own.uid === uid),
    consume: async (id) => void (all.get(key(id)).consumed = Math.floor(Date.now() / 1000)),
    destroy: async (id) => void all.delete(key(id)),
    revokeByGrantId: async (id) => all.forEach((own, name) => own.grantId === id && all.delete(name)),
  };
}

export class IdentityProvider {
  /** The claims of each subject. A change shows in the provider's next answer. */
  accounts = { ada: { preferred_username: "ada", groups: ["staff"] } };
  /** How often a refresh token was used. Each is good for one use, and a second one ends the grant. */
  refreshes = 0;
  #stored = new Map();
  #key = newKey();
  #isStopped = false;
  #callback;
  #provider;

  static async start() {
    const own = new IdentityProvider();
    const { port, close } = await listen((request, response) => own.#answer(request, response));
    // To a browser this is another site than 127.0.0.1, so the cookies have to last through a real trip.
    return Object.assign(own, { issuer: `http://localhost:${port}`, close });
  }

  /** Registers the Codumentor at `url`. */
  allow(url) {
    this.#callback = url + CALLBACK;
    this.#build();
  }

  /** The old key is withdrawn at once. Grants and refresh tokens stay. */
  rotateKey() {
    this.#key = newKey();
    this.#build();
  }

  revokeGrants() {
    this.#stored.clear();
  }

  /** Hangs up on every request. The port stays taken, so that no other test gets it. */
  stop() {
    this.#isStopped = true;
  }

  resume() {
    this.#isStopped = false;
  }

  #build() {
    const grants = ["authorization_code", "refresh_token"];
    this.#provider = new Provider(this.issuer, {
      adapter: (kind) => shelf(this.#stored, kind),
      clients: [{ ...CLIENT, redirect_uris: [this.#callback], grant_types: grants }],
      jwks: { keys: [this.#key.privateJwk] },
      cookies: { keys: ["cookie-key-for-tests"] },
      claims: { profile: ["preferred_username", "name", "email"], groups: ["groups"] },
      features: { devInteractions: { enabled: false } },
      pkce: { required: () => true },
      rotateRefreshToken: true,
      ttl: Object.fromEntries(LASTING.map((kind) => [kind, 3600])),
      findAccount: (_, sub) => this.accounts[sub] && { accountId: sub, claims: () => ({ sub, ...this.accounts[sub] }) },
      renderError: (context, error) => void (context.body = error),
    });
    this.#provider.on("refresh_token.consumed", () => this.refreshes++);
  }

  async #answer(request, response) {
    if (this.#isStopped) return request.socket.destroy();
    if (!request.url.startsWith("/interaction/")) return this.#provider.callback()(request, response);
    if (request.method === "GET") return response.writeHead(200, { "content-type": "text/html" }).end(FORM);
    const form = new URLSearchParams(await text(request));
    const finish = (result) => this.#provider.interactionFinished(request, response, result);
    if (form.has("cancel")) return finish({ error: "access_denied" });
    const { params } = await this.#provider.interactionDetails(request, response);
    const accountId = form.get("account");
    const grant = new this.#provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    return finish({ login: { accountId }, consent: { grantId: await grant.save() } });
  }
}

/** A browser without pages: a client that keeps the cookies it is given. */
export class Visitor extends Client {
  #jars = {};

  fetch(path, options) {
    return this.#visit(new URL(path, this.server.url), options);
  }

  async #visit(url, options = {}) {
    const jar = (this.#jars[url.origin] ??= new Map());
    const cookie = [...jar].map((pair) => pair.join("=")).join("; ");
    const headers = { cookie, "x-requested-with": "test", ...options.headers };
    const response = await fetch(url, { ...options, redirect: "manual", headers });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
      if (value) jar.set(name, value);
      else jar.delete(name);
    }
    return response;
  }

  /** Signs in at the provider, and gives the address that it sends the browser back to. */
  async depart(account, query = "") {
    let url = new URL(`/login/sso${query}`, this.server.url);
    while (url.pathname !== CALLBACK) {
      const isForm = url.pathname.startsWith("/interaction/");
      const response = await this.#visit(url, isForm ? { method: "POST", body: new URLSearchParams({ account }) } : {});
      const body = await response.text();
      if (!response.headers.has("location")) throw new Error(`${url}: ${response.status} ${body}`);
      url = new URL(response.headers.get("location"), url);
    }
    return url;
  }

  /** Gives Codumentor's answer to the browser's return. */
  async signIn(account, query) {
    return this.request("GET", await this.depart(account, query));
  }
}

export const ssoFixtures = {
  // On `prepare`, so that it outlives the pages.
  async provider({ prepare }, use) {
    const provider = await IdentityProvider.start();
    prepare.atEnd(provider.close);
    await use(provider);
  },

  // The server has to know its own address, which it has only once it runs.
  sso: ({ server, provider }, use) =>
    use((settings, url = server.url) => {
      provider.allow(url);
      // OpenID Connect gives no refresh token without the prompt for consent.
      const usual = { issuer: provider.issuer, url, name: "Acme", prompt: "consent", groups: { staff: "member" } };
      server.configure({ oidc: { ...CLIENT, ...usual, ...settings } });
      return server.restart();
    }),
};
