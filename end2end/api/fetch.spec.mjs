// Fetch, against servers that the tests run. Names lead to a proxy of theirs, so none is ever looked up.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";
import { connect } from "node:net";
import { gzipSync } from "node:zlib";
import { askingCall, failure, runCall } from "../support/calls.mjs";
import { call, expect, test } from "../support/fixtures.mjs";

const fetching = (url, offset) => call("Fetch", { url, offset });
const rule = (site) => `Host(127.0.0.1:${site.port})`;
const answering =
  (body, type, headers = {}) =>
  (request, response) =>
    response.writeHead(200, { "content-type": type, ...headers }).end(body);
const redirecting = (location) => (request, response) => response.writeHead(302, { location }).end();

test("a page comes as Markdown once its host is allowed, in Ask mode too", async ({ server, api, serve }) => {
  const html =
    "<nav>Menu</nav><main><h1>Caf\xe9</h1><script>evil()</script><pre><code>a &lt; b</code></pre><a href='/x'>On</a></main>";
  const site = await serve(
    answering(gzipSync(Buffer.from(html, "latin1")), "text/html; charset=ISO-8859-1", { "content-encoding": "gzip" }),
  );
  const chat = await api.chat({ mode: "ask" });
  const { request, answer } = await askingCall(chat, fetching(`${site.url}/docs?q=1`));
  expect(request).toMatchObject({ permission_type: "network_host", target: `127.0.0.1:${site.port}` });
  expect(request.concerns[0].reason).toContain("/docs?q=1");
  await server.crash();
  const { result } = await answer("allow_once");
  expect(result).toMatch(/^\[From .* untrusted .*\]\n# Café\n\n```\na < b\n```\n\n\[On\]\(\/x\)\n\[End of the page\.\]$/);
});

test("each redirect is judged", async ({ api, chat, serve }) => {
  let visits = 0;
  const inner = await serve((request, response) => response.end(`Visit ${++visits}`));
  const outer = await serve(redirecting(inner.url));
  await api.setRules({ auto_approve: true, allow: [rule(outer)] });
  const { request, answer } = await askingCall(chat, fetching(outer.url));
  expect(request.target).toBe(`127.0.0.1:${inner.port}`);
  expect(await answer("deny")).toMatchObject(failure(/It leads to 127.0.0.1.*Denied/));
  expect((await (await askingCall(chat, fetching(outer.url))).answer("allow_once")).result).toContain("Visit 1");

  const toFile = await serve(redirecting("file:///a.txt"));
  const circle = await serve(redirecting("/again"));
  await api.setRules({ allow: [rule(toFile), rule(circle)] });
  expect(await runCall(chat, fetching(toFile.url))).toMatchObject(failure(/has to start with https/));
  expect(await runCall(chat, fetching(circle.url))).toMatchObject(failure(/more than 10 times/));
  await api.setRules({ allow: [rule(inner)], deny: ["Network"] });
  expect((await runCall(chat, fetching(inner.url))).status).toBe("denied");
});

test("a long page comes in parts that join up, and one past the limit is refused", async ({ api, chat, serve }) => {
  const text = Array.from({ length: 5000 }, (_, index) => `Line ${index} é`).join("\n");
  const long = await serve(answering(text, "text/plain"));
  const huge = await serve(answering("x".repeat(10_000_001), "text/plain"));
  const bomb = await serve(answering(gzipSync("x".repeat(10_000_001)), "text/html", { "content-encoding": "gzip" }));
  await api.setRules({ allow: [long, huge, bomb].map(rule) });
  const parts = [];
  for (let offset = 0; offset !== undefined; ) {
    const lines = (await runCall(chat, fetching(long.url, offset))).result.split("\n");
    offset = /offset (\d+)/.exec(lines.at(-1))?.[1];
    parts.push(lines.slice(1, -1).join("\n"));
  }
  expect([parts.length, parts.join("\n") === text]).toEqual([3, true]);
  for (const site of [huge, bomb]) expect(await runCall(chat, fetching(site.url))).toMatchObject(failure(/10 MB/));
});

test("HTTPS goes through the server's own proxy, and checks the certificate", async ({ prepare, serve }) => {
  const server = prepare({ rules: { allow: ["Host(*.test)"] } });
  const [key, cert] = ["../key.pem", "../cert.pem"].map(server.path);
  const subject = "-subj /CN=a.test -addext subjectAltName=DNS:a.test -addext basicConstraints=CA:FALSE";
  const words = `req -x509 -newkey rsa:2048 -nodes -keyout ${key} -out ${cert} ${subject}`.split(" ");
  execFileSync("openssl", words, { stdio: "pipe" });
  const site = createServer({ key: server.read(key), cert: server.read(cert) }, answering("Secure", "text/plain"));
  await once(site.listen(0, "127.0.0.1"), "listening");
  prepare.atEnd(() => site.close());
  const proxy = await serve(answering("", "text/plain"));
  proxy.server.on("connect", (request, socket) => {
    const onward = connect(site.address().port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const end of [socket, onward]) end.on("error", () => {});
    socket.pipe(onward).pipe(socket);
  });
  server.options.env = { HTTPS_PROXY: proxy.url, SSL_CERT_FILE: cert };
  const chat = await (await server.start()).api.chat();
  expect((await runCall(chat, fetching("a.test/docs"))).result).toContain("Secure");
  expect(await runCall(chat, fetching("https://b.test/"))).toMatchObject(failure(/TLS .* failed/));
});
