// What is lost where the kernel lacks something, and what still works.

import { once } from "node:events";
import { createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { runCall } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { jobs, output, start, stop } from "../support/jobs.mjs";

const without = (call) => ({
  wrapper: ["python3", fileURLToPath(new URL("../support/without.py", import.meta.url)), call],
  rules: { allow: ["Shell", "Network"] },
});

test("where namespaces cannot be joined, jobs and the granted network work, and the rest is said", async ({ launch, serve }) => {
  const chat = await (await launch(without("setns"))).api.chat();
  const { url } = await serve((_, response) => response.end("answer\n"));
  await start(chat, "echo up; sleep 600");
  expect(await jobs(chat)).toMatchObject({ jobs: [{ running: true }], no_preview: expect.stringContaining("cannot share") });
  await expect.poll(() => output(chat)).toBe("up\n");
  await stop(chat);
  expect(await runCall(chat, shell(`curl -sS ${url}`))).toMatchObject({ blocked: "network" });
  expect((await runCall(chat, shell(`curl -sS ${url}`, { network: true }))).result).toBe("answer\n[Exit code 0]");
});

for (const [kernel, options] of Object.entries({ with: { rules: without().rules }, without: without("landlock") })) {
  test(`${kernel} Landlock, a command's own Unix sockets work, and none of the host's`, async ({ launch }) => {
    const server = await launch(options);
    const chat = await server.api.chat();
    const own = `node -e 'net.createServer((s) => s.end("hi", process.exit)).listen("own.sock", () => net.connect("own.sock"))'`;
    expect((await runCall(chat, shell(own))).status).toBe("success");

    let connections = 0;
    const listen = async (path) => {
      const listener = createServer((socket) => socket.end(String(++connections))).listen(path).unref();
      await once(listener, "listening");
      return listener;
    };
    const connecting = (path) => `node -e 'net.connect("${path}").resume()'`;
    await start(chat, `echo up; until test -e later.sock; do sleep 0.02; done; ${connecting("later.sock")}`);
    const listeners = [await listen(server.path("later.sock")), await listen(`\0abstract-${server.port}`)];
    expect((await chat.event("job.exited")).data.exit_code).toBe(1);
    for (const path of ["later.sock", `\\0abstract-${server.port}`]) {
      for (const network of [false, true]) expect((await runCall(chat, shell(connecting(path), { network }))).status).toBe("error");
    }
    for (const listener of listeners) listener.close();
    expect(connections).toBe(0);
  });
}
