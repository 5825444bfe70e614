// Real package managers and compilers work in a branch, in the ignored folders that it shares with others.

import { execSync } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { branchWith, review } from "../support/branches.mjs";
import { AUTO_APPROVE } from "../support/calls.mjs";
import { expect, shell, test } from "../support/fixtures.mjs";
import { contents, play } from "../support/steps.mjs";

test.skip(process.platform !== "linux", "A branch needs the sandbox of Linux.");

const project = (files, env) => ({ git: true, rules: AUTO_APPROVE, files, env });

/** Runs a command as the user would, outside the server. */
const byHand = (server, command, folder = ".") =>
  execSync(command, { cwd: server.path(folder), env: server.env, encoding: "utf8", stdio: "pipe" });

const succeed = async (chat, command) => (await play(chat, shell(command))).tools[0].result;

/**
 * Runs `change` in one of two branches. `probe` must then print `after` there, and still `before` in the other and in
 * the project, whose ignored `folder` must be the same to the byte. Only the `changed` files are left to review.
 */
async function expectOwnChange(server, { folder, change, probe, before, after, changed }) {
  await server.start();
  const other = await branchWith(server.api, "true");
  expect(await succeed(other, probe)).toContain(before);
  const chat = await branchWith(server.api, "true");
  const elsewhere = [server.path(folder), join(server.data, "branches", other.id, "files", folder)];
  const held = elsewhere.map((place) => contents(place));

  await succeed(chat, change);
  expect(await succeed(chat, probe)).toContain(after);
  expect((await review(chat)).files.map((file) => file.path)).toEqual(changed);

  // By name, as a diff of the bytes would take minutes to print.
  for (const [index, place] of elsewhere.entries()) {
    const [old, now] = [held[index], contents(place)];
    expect(Object.keys({ ...old, ...now }).filter((path) => old[path] !== now[path]), place).toEqual([]);
  }
  expect(await succeed(other, probe)).toContain(before);
  expect(byHand(server, probe)).toContain(before);
  expect(server.git("status", "--porcelain")).toBe("");
}

test("npm install upgrades a package and adds another", async ({ prepare }) => {
  const server = prepare(
    project({
      ".gitignore": "node_modules/\n",
      ".npmrc": "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n",
      "package.json": JSON.stringify({ name: "shop", private: true }),
    }),
  );
  const pack = (name, version) => {
    server.write("../package/package.json", JSON.stringify({ name, version, bin: "main.js" }));
    server.write("../package/main.js", `#!/usr/bin/env node\nconsole.log("${name} ${version}");\n`);
    byHand(server, `tar -czf ${name}-${version}.tgz -C .. package`);
  };
  pack("greeter", "1.0.0");
  pack("greeter", "2.0.0");
  pack("extra", "1.0.0");
  byHand(server, "npm install ./greeter-1.0.0.tgz && git add . && git commit -m Install");
  await expectOwnChange(server, {
    folder: "node_modules",
    change: "npm install ./greeter-2.0.0.tgz ./extra-1.0.0.tgz",
    probe: "for program in node_modules/.bin/*; do $program; done; echo end",
    before: "greeter 1.0.0\nend",
    after: "extra 1.0.0\ngreeter 2.0.0\nend",
    changed: ["package-lock.json", "package.json"],
  });
});

/** Puts a wheel into the project. Building one from source would need a backend from the network. */
function wheel(server, name, version, files, entryPoints = "") {
  const info = `${name}-${version}.dist-info`;
  const all = {
    ...files,
    [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n`,
    [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${info}/entry_points.txt`]: entryPoints,
  };
  all[`${info}/RECORD`] = [...Object.keys(all), `${info}/RECORD`].map((path) => `${path},,\n`).join("");
  const [source, file] = [`../${name}-${version}`, `${name}-${version}-py3-none-any.whl`];
  for (const [path, content] of Object.entries(all)) server.write(join(source, path), content);
  byHand(server, `python3 -m zipfile --create '${server.path(file)}' *`, source);
  return file;
}

test("pip install upgrades a package in the project's venv, which runs the branch's code", async ({ prepare }) => {
  const code = 'import greeter\n\ndef main():\n    print("code of the project, greeter", greeter.VERSION)\n';
  const server = prepare(project({ ".gitignore": "venv/\n__pycache__/\n", "src/shop.py": code }));
  const [old, fresh] = [1, 2].map((version) => wheel(server, "greeter", version, { "greeter.py": `VERSION = ${version}\n` }));
  // As an editable install does, it names the project's folder by its absolute path. So does its script's first line.
  const own = wheel(server, "shop", 1, { "shop.pth": `${server.path("src")}\n` }, "[console_scripts]\nshop = shop:main\n");
  const install = "venv/bin/pip install --no-index --disable-pip-version-check";
  byHand(server, `python3 -m venv venv && ${install} ${old} ${own} && git add . && git commit -m Install`);
  await expectOwnChange(server, {
    folder: "venv",
    change: `${install} ${fresh} && sed -i 's/the project/the branch/' src/shop.py`,
    probe: "venv/bin/shop",
    before: "code of the project, greeter 1",
    after: "code of the branch, greeter 2",
    changed: ["src/shop.py"],
  });
});

test("cargo build rebuilds in the project's target folder", async ({ prepare }) => {
  const files = {
    ".gitignore": "target/\n",
    "Cargo.toml": '[package]\nname = "tiny"\nedition = "2021"\n',
    "src/main.rs": 'fn main() { println!("built in the project"); }\n',
  };
  // rustup finds its toolchains through the home folder, which the test's server does not share.
  const env = {
    RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
    RUSTUP_TOOLCHAIN: process.env.RUSTUP_TOOLCHAIN,
  };
  const server = prepare(project(files, env));
  byHand(server, "cargo build --offline && git add . && git commit -m Lock");
  await expectOwnChange(server, {
    folder: "target",
    change: "sed -i 's/the project/the branch/' src/main.rs && cargo build --offline",
    probe: "target/debug/tiny",
    before: "built in the project",
    after: "built in the branch",
    changed: ["src/main.rs"],
  });
});
