// The proxy through which commands reach out. Names lead to a proxy that the test runs, so none is ever looked up.

import { once } from "node:events";
import { createServer } from "node:http";
import { AUTO_APPROVE, askingCall, runCall } from "../support/calls.mjs";
import { test as base, expect, shell } from "../support/fixtures.mjs";
import { output, start, stop } from "../support/jobs.mjs";

const test = base.extend({
  /** The server's own proxy. It answers with the address that it was asked for, and notes it. */
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  async upstream({}, use) {
    const asked = [];
    const proxy = createServer((request, response) => {
      asked.push(`${request.url} ${request.headers["proxy-authorization"]}`);
      response.end(`${request.url}\n`);
    });
    proxy.on("connect", (request, socket) => {
      socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
      socket.once("data", () => socket.end(`HTTP/1.0 200 OK\r\n\r\ntunnel to ${request.url}\n`));
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    await use({ asked, url: `http://me:secret@127.0.0.1:${proxy.address().port}` });
    proxy.closeAllConnections();
    proxy.close();
  },
  async server({ launch, upstream }, use) {
    const env = { HTTP_PROXY: upstream.url, HTTPS_PROXY: upstream.url, NO_PROXY: "127.0.0.1" };
    await use(await launch({ env, rules: { allow: ["Shell"] } }));
  },
});

const fetching = (...urls) => shell(`curl -s --noproxy '' ${urls.join(" ")}`);

test("a new host asks once while the command waits, and a grant remembers it", async ({ chat, upstream }) => {
  const command = shell("curl -s http://a.test/1; curl -s --proxytunnel http://a.test:443/; echo $HTTP_PROXY | grep -c secret");
  const { request, answer } = await askingCall(chat, command);
  expect(request).toMatchObject({ permission_type: "network_host", target: "a.test", similar: ["Host(a.test)"] });
  expect(upstream.asked).toEqual([]);
  expect((await answer("allow_once")).result).toBe("http://a.test/1\ntunnel to a.test:443\n0\n[Exit code 1]");
  expect(upstream.asked).toEqual([`http://a.test/1 Basic ${btoa("me:secret")}`]);
  await (await askingCall(chat, fetching("http://a.test/"))).answer("allow_conversation");
  expect((await runCall(chat, fetching("http://A.test./2"))).status).toBe("success");
  expect(chat.all("permission.requested")).toHaveLength(2);
});

test("rules allow and deny hosts, and registries as a set", async ({ api, chat, upstream }) => {
  await api.setRules({ allow: ["Shell", "Host(*.a.test)"], deny: ["Host(bad.a.test)"] });
  const { result } = await runCall(chat, fetching("http://good.a.test/", "http://bad.a.test/"));
  expect(result).toContain("[Sandbox: bad.a.test is denied by the rule Host(bad.a.test).]");
  expect(upstream.asked).toHaveLength(1);
  const { request, completion } = await askingCall(chat, fetching("http://pypi.org/", "http://files.pythonhosted.org/"));
  expect(request.similar).toEqual(["Host(@registries)"]);
  await api.setRules({ allow: ["Shell", "Host(@registries)"] });
  expect((await completion()).result).toBe("http://pypi.org/\nhttp://files.pythonhosted.org/\n[Exit code 0]");
});

test("auto-approve and Network rules keep their meaning", async ({ api, chat }) => {
  for (const rules of [{ allow: ["Shell", "Network(curl:*)"] }, { ...AUTO_APPROVE, allow: [] }]) {
    await api.setRules(rules);
    expect((await runCall(chat, fetching("http://a.test/"))).result).toBe("http://a.test/\n[Exit code 0]");
  }
  await api.setRules({ allow: ["Host"], deny: ["Network(curl:*)"] });
  expect((await runCall(chat, fetching("http://a.test/"))).result).toContain("denied by the rule Network(curl:*)");
});

test("the host's own addresses need a rule that names them, however they are written", async ({ api, chat, serve }) => {
  let requests = 0;
  const { url } = await serve((_, response) => response.end(`answer ${++requests}\n`));
  const { host, port } = new URL(url);
  await api.setRules({ ...AUTO_APPROVE, allow: ["Host", "Host(*.0.0.1)"] });
  for (const name of ["127.0.0.1", "[::ffff:127.0.0.1]"]) {
    const { request, answer } = await askingCall(chat, fetching(`'http://${name}:${port}/'`));
    expect(request.target).toBe(host);
    expect((await answer("deny", { note: "Not that" })).result).toContain("The user says: Not that");
  }
  await api.setRules({ allow: [`Host(${host})`] });
  expect((await runCall(chat, fetching(url))).result).toBe("answer 1\n[Exit code 0]");
});

test("a request ends with its process, and the wait does not count against its time", async ({ chat, model }) => {
  const gaveUp = await (await askingCall(chat, shell("curl -s --max-time 3 http://a.test/", { timeout_s: 1 }))).completion();
  expect(gaveUp.result).toContain("[Exit code 28]");
  const { turnId } = await askingCall(chat, fetching("http://b.test/"));
  await chat.cancel(turnId);
  expect((await chat.snapshot()).pending_permissions).toEqual([]);
  expect([chat.all("tool.running").length, model.faults]).toEqual([2, []]);
});

test("a job's request waits between turns, and ends with the job or the server", async ({ server, api, chat }) => {
  const pending = async () => (await chat.snapshot()).pending_permissions.map(({ target }) => target);
  await start(chat, "curl -s http://a.test/; curl -s http://b.test/");
  const first = await chat.permission();
  await chat.ask();
  expect(await pending()).toEqual(["a.test"]);
  expect((await api.get("/ui/conversations")).conversations[0].activity).toBe("waiting");
  await chat.answer(first, "allow_once");
  await chat.permission(1);
  await stop(chat);
  expect([await pending(), await output(chat)]).toEqual([[], expect.stringContaining("http://a.test/\n")]);

  await askingCall(chat, fetching("http://c.test/"));
  await server.crash();
  expect((await chat.event("tool.completed", ({ data }) => data.status === "interrupted")).data.result).toContain("not run again");
  expect(await pending()).toEqual([]);
});
