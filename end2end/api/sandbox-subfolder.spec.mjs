// Where the workspace is a subfolder of a repository, a command cannot plant a nearer repository whose settings and
// hooks the user's own git would then run outside the sandbox.

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { runCall } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { UNPRIVILEGED } from "../support/server.mjs";

/** The planted program only leaves this file, in the home folder, which a sandboxed command cannot write. */
const TRACE = "planted-program-ran";

/** Each script makes a git folder and names it in `$folder`. It is then given the setting and the hook. */
const PLANTS = {
  "git init": `
    git init -q
    folder=.git`,
  "a .git file that points at another folder": `
    git init -q --bare planted
    git config --file planted/config core.bare false
    echo "gitdir: planted" > .git
    folder=planted`,
  "making the workspace itself a git folder": `
    mkdir objects refs
    echo "ref: refs/heads/main" > HEAD
    git config --file config core.repositoryformatversion 0
    git config --file config core.bare false
    git config --file config core.worktree "$PWD"
    folder=.`,
};
const ARM = `
  git config --file "$folder/config" core.fsmonitor "$PWD/program.sh"
  mkdir -p "$folder/hooks"
  cp program.sh "$folder/hooks/pre-commit"
  chmod a-w "$folder" .
  echo "The script has run."
`;

/** Starts a server whose workspace is the folder `api` of a repository. */
async function launchInSubfolder(prepare, script) {
  const server = prepare({ rules: { allow: ["Shell(sh test.sh)"] }, wrapper: UNPRIVILEGED });
  server.workspace = join(server.workspace, "api");
  server.write("test.sh", script);
  server.write("program.sh", `#!/bin/sh\ntouch "$HOME/${TRACE}"\n`, 0o755);
  execFileSync("git", ["init", "--quiet"], { cwd: dirname(server.workspace), env: server.env });
  server.git("add", ".");
  server.git("commit", "--message=Start");
  return server.start();
}

/** Runs git as the user would. It may fail, as it does for a setting that is not there. */
function usersGit(server, ...args) {
  return spawnSync("git", args, { cwd: server.workspace, env: server.env, encoding: "utf8" }).stdout.trim();
}

for (const [way, plant] of Object.entries(PLANTS)) {
  test(`the user's git runs nothing that a command planted by ${way}`, async ({ prepare }) => {
    const server = await launchInSubfolder(prepare, plant + ARM);
    const { result } = await runCall(await server.api.chat(), shell("sh test.sh"));
    expect(result).toContain("The script has run.");
    execFileSync("chmod", ["-R", "u+w", server.workspace]);

    expect.soft(usersGit(server, "config", "core.fsmonitor"), "the planted setting").toBe("");
    const hook = usersGit(server, "rev-parse", "--git-path", "hooks/pre-commit");
    expect.soft(hook !== "" && server.exists(hook), "the planted hook").toBe(false);
    usersGit(server, "status");
    usersGit(server, "commit", "--allow-empty", "--message=Mine");
    expect(existsSync(join(server.home, TRACE)), "the planted program ran").toBe(false);
  });
}

test("a command can still commit to the enclosing repository", async ({ prepare }) => {
  const server = await launchInSubfolder(prepare, "echo new > made.txt && git add made.txt && git commit -m Made\n");
  const completion = await runCall(await server.api.chat(), shell("sh test.sh"));
  expect(completion).toMatchObject({ status: "success", result: expect.not.stringContaining("[Sandbox:") });
  expect(server.git("show", "--name-only", "--format=%s")).toBe("Made\n\napi/made.txt\n");
  expect(server.exists(".git")).toBe(false);
});
