// The MCP project's own server-everything and server-filesystem, over stdio and streamable HTTP.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { AUTO_APPROVE, failure, runCall, runCalls, statuses } from "../support/calls.mjs";
import { test as base, call, expect, together } from "../support/fixtures.mjs";
import { ON_LOOPBACK, REFERENCE_SERVER, extensions } from "../support/plugins.mjs";

const FILE_SERVER = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"));
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const files = { "top.txt": "top\n", "docs/a.txt": "alpha\n", "docs/dot.png": Buffer.from(PNG, "base64") };

const node = (...args) => ({ command: process.execPath, args });
const tool = (name, args = {}) => call(`mcp__real__${name}`, args);
const images = (request) => request.messages.flatMap((message) => message.images ?? []);

const test = base.extend({
  /** Starts Codumentor with the entry that `entryFor(server)` gives as `real`, and gives { server, chat }. */
  connect: ({ prepare }, use) =>
    use(async (entryFor) => {
      const server = prepare({ files, rules: AUTO_APPROVE });
      server.configure({ mcpServers: { real: await entryFor(server) } });
      return { server, chat: await started(server) };
    }),

  /** Gives the entry of a server-everything that listens itself. */
  everythingOverHttp: ({ prepare }, use) =>
    use(async () => {
      const args = ["--import", ON_LOOPBACK, REFERENCE_SERVER, "streamableHttp"];
      const child = spawn(process.execPath, args, { env: {}, stdio: ["ignore", "pipe", "ignore"] });
      prepare.atEnd(() => child.kill("SIGKILL"));
      for (;;) {
        const port = /port (\d+)/.exec(await once(child.stdout, "data"))?.[1];
        if (port) return { type: "http", url: `http://127.0.0.1:${port}/mcp` };
      }
    }),

  /** Turns the entry of a stdio server into one for HTTP, with one session whose messages pass unchanged. */
  bridge: ({ prepare, serve }, use) =>
    use(async (entry) => {
      const inner = new StdioClientTransport({ ...entry, stderr: "ignore" });
      const outer = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
      inner.onmessage = (message) => outer.send(message);
      outer.onmessage = (message) => inner.send(message);
      await inner.start();
      prepare.atEnd(() => inner.close());
      const { url } = await serve((request, response) => outer.handleRequest(request, response));
      return { type: "http", url: `${url}/mcp` };
    }),
});

async function started(server) {
  const { api } = await server.start();
  await expect.poll(async () => (await extensions(api))["mcp-real"].tools, { timeout: 45_000 }).not.toEqual([]);
  return api.chat();
}

/** What the SDK's own client gets from a server. */
async function seenBySdk(entry) {
  const client = new Client({ name: "tests", version: "1" });
  await client.connect(new StdioClientTransport({ ...entry, stderr: "ignore" }));
  const { tools } = await client.listTools();
  const instructions = client.getInstructions();
  await client.close();
  return { names: tools.map(({ name }) => `mcp__real__${name}`), instructions };
}

/** The file server asks for roots only after the handshake, so they take a moment to apply. */
const expectFolders = (chat, ...folders) =>
  expect
    .poll(async () => (await runCall(chat, tool("list_allowed_directories"))).result.split("\n").slice(1))
    .toEqual(folders);

for (const transport of ["stdio", "HTTP"]) {
  test.describe(`over ${transport}`, () => {
    const isHttp = transport === "HTTP";

    test("all of server-everything's tools are offered, with its instructions", async ({
      connect,
      everythingOverHttp,
      model,
    }) => {
      const { chat } = await connect(isHttp ? everythingOverHttp : () => node(REFERENCE_SERVER));
      expect((await runCall(chat, tool("echo", { message: "héllo" }))).result).toBe("Echo: héllo");
      const { names, instructions } = await seenBySdk(node(REFERENCE_SERVER));
      expect(model.last.tools).toEqual(expect.arrayContaining(names));
      for (const line of instructions.trim().split("\n")) expect(model.last.system).toContain(line);
    });

    test("each kind of server-everything's results reaches the model", async ({
      connect,
      everythingOverHttp,
      model,
    }) => {
      const { chat } = await connect(isHttp ? everythingOverHttp : () => node(REFERENCE_SERVER));
      const calls = await runCalls(
        chat,
        tool("get-structured-content", { location: "Chicago" }),
        tool("get-resource-links", { count: 3 }),
        tool("get-resource-reference", { resourceType: "Text" }),
        tool("get-resource-reference", { resourceType: "Blob" }),
        tool("trigger-long-running-operation", { duration: 1, steps: 2 }),
        together(tool("get-tiny-image"), tool("get-annotated-message", { messageType: "success", includeImage: true })),
        tool("get-sum", { a: "x" }),
      );
      expect(statuses(calls)).toEqual([...Array(7).fill("success"), "error"]);
      const [structured, links, text, blob, long] = model.last.results;
      expect(JSON.parse(structured)).toEqual({ temperature: 36, conditions: "Light rain / drizzle", humidity: 82 });
      expect(links.match(/demo:\/\/resource\/dynamic\/(text|blob)\/\d/g)).toHaveLength(3);
      expect(text).toContain("This is a plaintext resource");
      expect(blob).toMatch(/This is a base64 blob|Left out.*blob\/1/);
      expect(long).toContain("completed");
      expect(images(model.last)).toHaveLength(2);
    });

    test("server-filesystem works in the folder in its arguments, and in no other", async ({
      connect,
      bridge,
      model,
    }) => {
      const entry = (server) => node(FILE_SERVER, server.path("docs"));
      const { server, chat } = await connect((server) => (isHttp ? bridge(entry(server)) : entry(server)));
      const [written, text, image, outside] = await runCalls(
        chat,
        tool("write_file", { path: server.path("docs/b.txt"), content: "beta\n" }),
        tool("read_text_file", { path: server.path("docs/a.txt") }),
        tool("read_media_file", { path: server.path("docs/dot.png") }),
        tool("read_text_file", { path: server.path("top.txt") }),
      );
      expect([written.status, server.read("docs/b.txt")]).toEqual(["success", "beta\n"]);
      expect(text.result).toBe("alpha\n");
      expect(images(model.last)).toEqual([`data:image/png;base64,${PNG}`]);
      expect.soft(image.result, "an image's bytes, once more as text").not.toContain(PNG);
      expect(outside).toMatchObject(failure(/outside allowed directories/));
      expect(model.last.tools).toEqual(expect.arrayContaining((await seenBySdk(entry(server))).names));
      await expectFolders(chat, server.path("docs"));
    });
  });
}

test("server-filesystem without a folder gets the workspace", async ({ connect }) => {
  const { server, chat } = await connect(() => node(FILE_SERVER));
  await expectFolders(chat, server.workspace);
  expect((await runCall(chat, tool("read_text_file", { path: server.path("top.txt") }))).result).toBe("top\n");
});

test("server-filesystem keeps to its folder when another of its folders is gone", async ({ prepare, model }) => {
  const server = prepare({ files, rules: AUTO_APPROVE });
  server.configure({ mcpServers: { real: node(FILE_SERVER, server.path("docs"), server.path("gone")) } });
  const chat = await started(server);
  await runCall(chat, tool("read_text_file", { path: server.path("top.txt") }));
  expect(model.last.results).toEqual([expect.stringContaining("outside allowed directories")]);
});

test("server-everything is told the workspace as its root", async ({ connect, model }) => {
  const { server, chat } = await connect(() => node(REFERENCE_SERVER));
  // It adds this tool only after the handshake.
  await expect.poll(() => chat.ask().then(() => model.last.tools)).toContain("mcp__real__get-roots-list");
  expect((await runCall(chat, tool("get-roots-list"))).result).toContain(`URI: ${pathToFileURL(server.workspace)}\n`);
});

test("VS Code's mcp.json works as it is pasted", async ({ prepare }) => {
  const server = prepare({ name: "my project", files, rules: AUTO_APPROVE });
  const pasted = `{
    // The project's documents.
    "inputs": [],
    "servers": {
      "real": {
        "type": "stdio",
        "command": "node",
        "args": [${JSON.stringify(FILE_SERVER)}, "\${workspaceFolder}/docs"],
      },
    },
  }`;
  server.write(join(dirname(server.configFile), "mcp.json"), pasted);
  const chat = await started(server);
  expect((await runCall(chat, tool("read_text_file", { path: server.path("docs/a.txt") }))).result).toBe("alpha\n");
  await expectFolders(chat, server.path("docs"));
});
