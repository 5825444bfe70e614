// An MCP server over HTTP, whose tools and ways a test sets. It can be its own OAuth service.

import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";

export const tool = (name, inputSchema = { type: "object" }) => ({ name, inputSchema });
export const says = (text) => ({ type: "text", text });

export class RemoteMcp {
  tools = [tool("echo")];
  /** Gives the result of a call, or { error }. */
  answer = ({ name }) => ({ content: [says(`I am ${name}`)] });
  /** It knows only the handshake of 2026. */
  isModern = false;
  wantsOAuth = false;
  /** The one access token that is good. */
  token;
  handshakes = 0;
  #issued = 0;
  #challenge;
  #notices = [];

  static async start(serve, settings) {
    const remote = Object.assign(new RemoteMcp(), settings);
    remote.origin = (await serve((request, response) => remote.#serve(request, response))).url;
    remote.url = `${remote.origin}/mcp`;
    return remote;
  }

  /** The client hears of it with the next answer. */
  change(tools) {
    this.tools = tools;
    this.#notices.push({ method: "notifications/tools/list_changed" });
  }

  async #serve(request, response) {
    const { pathname, searchParams } = new URL(request.url, this.origin);
    const body = await text(request);
    const json = (status, value) => response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    if (pathname === "/mcp") return response.writeHead(307, { location: "/mcp/" }).end();
    if (pathname === "/authorize") {
      this.#challenge = searchParams.get("code_challenge");
      return response.writeHead(302, { location: `${searchParams.get("redirect_uri")}?code=granted&state=${searchParams.get("state")}` }).end();
    }
    if (pathname !== "/mcp/") return json(...this.#oauth(pathname, body));
    if (this.wantsOAuth && request.headers.authorization !== `Bearer ${this.token}`) {
      const challenge = `Bearer resource_metadata="${this.origin}/.well-known/oauth-protected-resource/mcp"`;
      return response.writeHead(401, { "www-authenticate": challenge }).end();
    }
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(body);
    if (id === undefined) return response.writeHead(202).end();
    const { error, ...result } = this.#result(method, params);
    const messages = [...this.#notices.splice(0), error ? { id, error } : { id, result }];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(messages.map((message) => `data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`).join(""));
  }

  #result(method, params) {
    const about = { capabilities: { tools: { listChanged: true } }, instructions: "Echo with care." };
    if (method === "tools/call") return this.answer(params);
    if (method === "tools/list") {
      const from = Number(params?.cursor ?? 0);
      return { tools: this.tools.slice(from, from + 50), nextCursor: from + 50 < this.tools.length ? `${from + 50}` : undefined };
    }
    if (method !== (this.isModern ? "server/discover" : "initialize")) return { error: { code: -32601, message: "Method not found" } };
    this.handshakes++;
    if (this.isModern) return { ...about, resultType: "complete", supportedVersions: ["2026-07-28"], ttlMs: 0, cacheScope: "private" };
    return { ...about, protocolVersion: "2025-06-18", serverInfo: { name: "remote", version: "1" } };
  }

  #oauth(path, body) {
    const { origin } = this;
    if (path.includes("oauth-protected-resource")) return [200, { resource: this.url, authorization_servers: [origin] }];
    if (path.includes("oauth-authorization-server")) {
      const endpoints = { authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token`, registration_endpoint: `${origin}/register` };
      return [200, { issuer: origin, ...endpoints, response_types_supported: ["code"], code_challenge_methods_supported: ["S256"] }];
    }
    if (path === "/register") return [201, { ...JSON.parse(body), client_id: "registered" }];
    if (path !== "/token") return [404, {}];
    const form = new URLSearchParams(body);
    const proof = createHash("sha256").update(form.get("code_verifier") ?? "").digest("base64url");
    const isGranted = form.get("code") === "granted" && proof === this.#challenge;
    if (!isGranted && form.get("refresh_token") !== `sesame-refresh-${this.#issued}`) return [400, { error: "invalid_grant" }];
    this.token = `sesame-access-${++this.#issued}`;
    return [200, { access_token: this.token, token_type: "Bearer", expires_in: 3600, refresh_token: `sesame-refresh-${this.#issued}` }];
  }
}
