// Keeping rules, and what they make of the agent's calls.

import { AUTO_APPROVE, askingCall, runCall, whyItRan } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { edit, read, write } from "../support/steps.mjs";

const RULES = "/ui/permissions";

test("auto-approve still asks before leaving the workspace or the sandbox, or changing a protected file", async ({
  launch,
}) => {
  const server = await launch({ git: true, rules: { ...AUTO_APPROVE, allow: ["Write(**)"] } });
  const chat = await server.api.chat();
  expect(whyItRan(chat, await runCall(chat, shell("true", { network: true })))).toContain("auto-approve");
  const steps = [
    read("~/.gitconfig"),
    shell("true", { unsandboxed: true }),
    ...["../outside.txt", ".git/hooks/pre-commit", "codumentor.yaml"].map((path) => write(path)),
    edit(".git/config", "[core]", "[other]"),
  ];
  for (const step of steps) {
    expect(await (await askingCall(chat, step)).answer("deny")).toMatchObject({ status: "denied" });
  }
});

test("a deny rule that matches a committed file is pointed out", async ({ launch }) => {
  const rules = { deny: ["Read(*.pem)", "Read(.env)"] };
  const server = await launch({ git: true, files: { "certs/test.pem": "dummy" }, rules });
  server.write(".env", "dummy");
  expect(await server.api.get(`${RULES}/tracked`)).toEqual([{ rule: "Read(*.pem)", path: "certs/test.pem" }]);
});
