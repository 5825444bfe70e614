// Starting and stopping, and what codumentor.yaml may say.

import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { runCall } from "../support/calls.mjs";
import { call, expect, gate, test } from "../support/fixtures.mjs";

/** Starts a server that must refuse to, and gives its one line of complaint. */
async function complaint(server, args = ["--port", "0", ...server.place]) {
  const { code, stdout, stderr } = await server.run(["api", ...args]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr.trim().split("\n")).toHaveLength(1);
  return stderr;
}

test("a started server is healthy, and puts nothing in the workspace", async ({ server, chat }) => {
  await chat.ask();
  expect(await server.anonymous.get("/health")).toMatchObject({ status: "ok" });
  expect(readdirSync(server.workspace)).toEqual([]);
  expect(statSync(server.data).mode & 0o077).toBe(0);
});

for (const signal of ["SIGINT", "SIGTERM"]) {
  test(`${signal} stops it cleanly, with a stream open and a reply under way`, async ({ server, chat, model }) => {
    model.script({ text: "So far", hold: gate() });
    await chat.send("Go on.");
    await chat.event("assistant.delta");
    expect(await server.stop(signal)).toBe(0);
    expect(server.output).not.toContain("ERROR");
  });
}

test("without --data-dir, each workspace has its own store in the platform's data folder", async ({ prepare }) => {
  const server = prepare();
  for (const parent of ["one", "two"]) {
    server.write(`${parent}/project/README`, "");
    Object.defineProperty(server, "place", {
      value: ["--workspace", server.path(`${parent}/project`)],
      configurable: true,
    });
    await server.start();
    expect((await server.api.get("/ui/conversations")).conversations).toEqual([]);
    await server.api.post("/ui/conversations");
    await server.stop();
  }
  expect(readdirSync(join(server.home, ".local/share/codumentor/workspaces"))).toHaveLength(2);
});

test("the workspace is the current folder, and the address 127.0.0.1:2638, unless flags say otherwise", async ({ prepare }) => {
  const server = prepare({ args: ["--host", "0.0.0.0"], wrapper: ["sh", "-c", 'cd workspace && exec "$0" "$@"'] });
  expect((await server.run(["api", "--help"])).stdout).toMatch(/--host[^]*?default: 127\.0\.0\.1[^]*?--port[^]*?default: 2638/);
  Object.defineProperty(server, "place", { value: ["--data-dir", server.data] });
  await server.start();
  expect(server.output).toContain(`Workspace ${server.workspace},`);
  expect(server.url).toBe(`http://127.0.0.1:${server.port}`);
  const listening = `00000000:${server.port.toString(16).toUpperCase().padStart(4, "0")}`;
  expect(server.read("/proc/net/tcp")).toContain(listening);
});

test("a busy port names the flag that helps, with or without the subcommand", async ({ prepare, serve }) => {
  const [server, { port }] = [prepare(), await serve(() => {})];
  const args = ["--port", String(port), ...server.place];
  const line = await complaint(server, args);
  expect(line).toMatch(new RegExp(`Port ${port} is already in use.*--port`));
  expect(await server.run(args)).toMatchObject({ code: 1, stderr: line });
});

test("a second server on the same data is refused, and the first goes on", async ({ server, chat }) => {
  expect(await complaint(server)).toMatch(/Another Codumentor is already using.*--data-dir/);
  expect((await chat.ask()).text).toBe("Done.");
});

test("a wrong path is named with its flag", async ({ prepare }) => {
  const server = prepare();
  const [absent, file] = [join(server.root, "absent"), server.write("../file", "")];
  expect(await complaint(server, ["--workspace", absent])).toMatch(/absent is not a folder.*--workspace/);
  expect(await complaint(server, ["--config", absent])).toMatch(/absent cannot be opened.*--config/);
  expect(await complaint(server, ["--data-dir", server.path("data")])).toMatch(/overlap.*--data-dir/);
  expect(await complaint(server, ["--data-dir", file])).toMatch(/cannot be written.*--data-dir/);
});

const BAD_CONFIGS = {
  "an unknown key": ["model:\n  name: m\n  base_ulr: x\n", /line 3: unknown key `base_ulr`; did you mean `base_url`/],
  "an unknown section": ["# Mine\nsandbx:\n  enabled: true\n", /line 2: unknown key `sandbx`; did you mean `sandbox`/],
  "an unknown key after a BOM, with CRLF": ["\ufeffagent:\r\n  maxsteps: 3\r\n", /line 2: .*did you mean `max_steps`/],
  "broken YAML": ["model:\n  name: [m\n", /line \d/],
  "a value of the wrong type": ["agent:\n  max_steps: many\n", /line 2/],
  "an unknown provider": ["model:\n  provider: olama\n  name: m\n", /olama.*openai-compatible/],
  "an address without a scheme": ["model:\n  name: m\n  base_url: localhost:8080\n", /base_url must look like http/],
  "a key in place of its variable": [
    "model:\n  name: m\n  base_url: http://127.0.0.1:1/v1\n  api_key_env: sk-dummy\n",
    /^(?!.*sk-dummy).*api_key_env takes the name of an environment variable/,
  ],
  "a rule that means nothing": ["permissions:\n  deny: ['Shel(rm:*)']\n", /permissions\.deny: .*Shel/],
};

for (const [fault, [config, expected]] of Object.entries(BAD_CONFIGS)) {
  test(`a config with ${fault} is refused in one line`, async ({ prepare }) => {
    const server = prepare({ config });
    const line = await complaint(server);
    expect(line).toContain(server.configFile);
    expect(line).toMatch(expected);
  });
}

const ENCODINGS = {
  "UTF-8 with a BOM and CRLF": (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
  "UTF-16": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "sections whose keys are commented out": (text) => `${text}api:\n  # enable_openai_api: true\nplugins:\n`,
};

for (const [form, encode] of Object.entries(ENCODINGS)) {
  test(`a config in ${form} is read`, async ({ launch, model }) => {
    const server = await launch({ config: encode(`model:\n  base_url: ${model.url}/\n  name: modèle # mine\n`) });
    expect((await (await server.api.chat()).ask()).text).toBe("Done.");
    expect(model.last.body.model).toBe("modèle");
  });
}

test("with no config it starts, and a turn says that a model is missing", async ({ prepare }) => {
  const server = prepare();
  rmSync(server.configFile);
  const { end } = await (await (await server.start()).api.chat()).ask();
  expect(end).toMatchObject({
    type: "turn.failed",
    data: { code: "no_model", message: expect.stringContaining("Settings") },
  });
});

test("a config found in the workspace can add deny rules and nothing else, until --config names it", async ({
  launch,
  model,
}) => {
  const found = {
    model: model.config({ name: "from-the-clone" }),
    sandbox: { enabled: false },
    permissions: { deny: ["Read(notes.txt)"] },
  };
  const server = await launch({ files: { "codumentor.yaml": JSON.stringify(found), "notes.txt": "private" } });
  await server.printed(/Ignored model, sandbox in .*--config \S+workspace\/codumentor\.yaml/);
  const chat = await server.api.chat();
  expect(await runCall(chat, call("Read", { path: "notes.txt" }))).toMatchObject({ status: "denied" });
  expect(model.last.body.model).toBe("scripted");

  server.options.args = ["--config", server.path("codumentor.yaml")];
  await server.restart();
  await chat.ask();
  expect(model.last.body.model).toBe("from-the-clone");
  expect(server.output).not.toContain("Ignored");
});

test("a model in the workspace's config that could not work is ignored like any other", async ({ launch }) => {
  const server = await launch({ files: { "codumentor.yaml": "model:\n  name: m\n  base_url: localhost:8080\n" } });
  await server.printed(/Ignored model in/);
  expect((await (await server.api.chat()).ask()).text).toBe("Done.");
});
