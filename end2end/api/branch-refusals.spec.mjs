// Repositories that cannot have branches: the refusal names the cause, and work in place goes on.

import { PROJECT, branchWith, land, review } from "../support/branches.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { conversations, play } from "../support/steps.mjs";

test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");

const LFS = "*.bin filter=lfs diff=lfs merge=lfs -text\n";

function commit(server, path, content) {
  server.write(path, content);
  server.git("add", ".");
  server.git("commit", "--message=Add a file");
}

function addSubmodule(server) {
  server.git("clone", ".", "../library");
  server.git("-c", "protocol.file.allow=always", "submodule", "add", server.path("../library"), "vendor/library");
  server.git("commit", "--message=Add a submodule");
}

function enterSubfolder(server) {
  commit(server, "part/b.txt", "b\n");
  server.workspace = server.path("part");
}

for (const [project, cause, spoil] of [
  ["a submodule", /submodules/, addSubmodule],
  ["Git LFS", /Git LFS/, (server) => commit(server, ".gitattributes", LFS)],
  ["Git LFS in one folder", /Git LFS/, (server) => commit(server, "art/.gitattributes", LFS)],
  ["another filter", /another filter/, (server) => commit(server, ".gitattributes", "*.key filter=crypt\n")],
  ["its repository above it", /only a folder of a repository/, enterSubfolder],
]) {
  test(`a project with ${project} is refused a branch, and can be worked on in place`, async ({ prepare }) => {
    const server = prepare(PROJECT);
    spoil(server);
    const { api } = await server.start();
    const { status, body } = await api.request("POST", "/ui/conversations", { checkout: "branch" });
    expect([status, body.error.message]).toEqual([409, expect.stringMatching(cause)]);
    expect(body.error.message).toMatch(/work in place/i);
    expect(await conversations(api)).toEqual([]);

    const chat = await api.chat();
    await play(chat, shell("echo changed > b.txt"));
    expect(server.read("b.txt")).toBe("changed\n");
    expect((await review(chat)).files).toMatchObject([{ path: "b.txt", status: "modified" }]);
  });
}

test("attributes that name a filter only in a comment are no cause", async ({ launch }) => {
  const server = await launch(PROJECT);
  commit(server, ".gitattributes", `# ${LFS}*.txt text\n`);
  expect((await land(await branchWith(server.api, "echo changed > b.txt"))).status).toBe(200);
  expect(server.read("b.txt")).toBe("changed\n");
});

test.describe("a project that takes up LFS after the branch has begun", () => {
  test.use({ serverOptions: PROJECT });

  test("refuses the landing", async ({ server, api }) => {
    const chat = await branchWith(api, "touch a.bin");
    commit(server, ".gitattributes", LFS);
    expect((await land(chat)).body.error.message).toContain("Git LFS");
  });
});
