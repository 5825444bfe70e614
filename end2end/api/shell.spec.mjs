// Shell, inside the sandbox and without it: nothing hangs, and nothing is left running.

import { AUTO_APPROVE, printed, runCall, runCalls } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { commandsRunning } from "../support/inspect.mjs";

const STUBBORN = `sleep 600 | (trap '' TERM; echo started; sleep 601)`;
const BACKGROUND_JOBS = [
  "sleep 600",
  "setsid sleep 600",
  "nohup sleep 600 >/dev/null 2>&1",
  "while sleep 0.01; do echo tick; done",
];

for (const enabled of [true, false]) {
  test.describe(enabled ? "in the sandbox" : "with the sandbox off", () => {
    test.use({ serverOptions: { rules: AUTO_APPROVE, config: { sandbox: { enabled } } } });

    test("a command runs in the workspace, and gives both streams in order and its exit code", async ({
      server,
      chat,
    }) => {
      expect(
        await runCalls(chat, shell("pwd"), shell("echo a; echo b >&2; echo c; exit 3"), shell("absent")),
      ).toMatchObject([
        { status: "success", result: `${server.workspace}\n[Exit code 0]` },
        { status: "error", result: "a\nb\nc\n[Exit code 3]" },
        { status: "error", result: expect.stringMatching(/absent: command not found\n\[Exit code 127\]/) },
      ]);
    });

    test("output is streamed while the command runs, whole characters at a time", async ({ server, chat, model }) => {
      model.script(shell(String.raw`printf 'caf\303'; until [ -e go ]; do sleep 0.01; done; printf '\251 \377'`));
      const id = await chat.send("Go on.");
      await printed(chat, "caf");
      expect((await chat.snapshot()).items.at(-1)).toMatchObject({ output: "caf", status: null });
      server.write("go", "");
      expect((await chat.finished(id)).tools[0].result).toBe("café \ufffd\n[Exit code 0]");
    });

    test("a command that wants input gets none", async ({ chat }) => {
      const [piped, terminal] = await runCalls(chat, shell("cat; read answer; echo $?"), shell("head -1 /dev/tty"));
      expect(piped.result).toBe("1\n[Exit code 0]");
      expect(terminal).toMatchObject({ status: "error", summary: "exit 1" });
    });

    test("a background job neither holds the result back nor outlives it", async ({ server, chat }) => {
      for (const job of BACKGROUND_JOBS) {
        const { status, result } = await runCall(chat, shell(`${job} & echo ready`));
        expect(status, job).toBe("success");
        expect(result, job).toMatch(/ready\n.*Background processes were stopped/s);
        await expect.poll(() => commandsRunning(server), job).toEqual([]);
      }
    });

    test("Stop ends every child, and keeps the output so far", async ({ server, chat, model }) => {
      model.script(shell(`setsid sleep 602 & ${STUBBORN}`));
      const id = await chat.send("Go on.");
      await printed(chat, "started");
      const children = expect.arrayContaining(["sleep 600", "sleep 601", "sleep 602"]);
      await expect.poll(() => commandsRunning(server)).toEqual(children);
      await chat.cancel(id);
      const { tools, end } = await chat.finished(id);
      expect(tools).toMatchObject([{ status: "cancelled", result: expect.stringContaining("started") }]);
      expect(end.type).toBe("turn.cancelled");
      await expect.poll(() => commandsRunning(server)).toEqual([]);
    });

    test("a timeout does the same, and the turn goes on", async ({ server, chat }) => {
      const completion = await runCall(chat, shell(STUBBORN, { timeout_s: 2 }));
      expect(completion).toMatchObject({
        status: "error",
        result: expect.stringMatching(/^started\n.*Timed out.*timeout_s/s),
      });
      await expect.poll(() => commandsRunning(server)).toEqual([]);
    });

    test("a command inherits neither the model's key nor the owner's token", async ({ launch, model }) => {
      const env = { MY_KEY: "dummy-model-key", OPENAI_API_KEY: "dummy-usual-key", KEPT: "ordinary" };
      const config = { model: model.config({ api_key_env: "MY_KEY" }), sandbox: { enabled, pass_env: ["KEPT"] } };
      const server = await launch({ rules: AUTO_APPROVE, env, config });
      const { result } = await runCall(await server.api.chat(), shell("env"));
      expect(result).toContain("KEPT=ordinary");
      for (const secret of ["dummy-", server.token]) expect(result).not.toContain(secret);
    });
  });
}

test("a flood of output keeps its start and its end, and is not all streamed", async ({ launch }) => {
  const chat = await (await launch({ rules: AUTO_APPROVE })).api.chat();
  const { result } = await runCall(chat, shell("seq 1 1000000"));
  expect(result).toMatch(/^1\n2\n.*\[… \d+ bytes clipped …\].*\n1000000\n\[Exit code 0\]$/s);
  expect(result.length).toBeLessThan(41_000);
  expect(JSON.stringify(chat.all("tool.output")).length).toBeLessThan(1_000_000);
});
