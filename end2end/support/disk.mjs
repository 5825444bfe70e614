// A data folder on a disk that really fills: a small tmpfs, in a mount namespace of the test's own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";

export const diskFixture = {
  async disk({ prepare }, use) {
    const server = prepare();
    // This process keeps the mount alive while the server is down.
    const mount = 'mkdir "$0" && mount -t tmpfs -o size=12m tmpfs "$0" && echo && exec cat';
    const holder = spawn("unshare", ["--map-root-user", "--mount", "sh", "-c", mount, server.data], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    await once(holder.stdout, "data");
    server.options.wrapper = ["nsenter", `--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials"];
    const path = (name) => join(`/proc/${holder.pid}/root`, server.data, name);
    const fill = () => expect(() => fs.appendFileSync(path("filler"), Buffer.alloc(13_000_000))).toThrow("ENOSPC");
    await use({ server, path, fill, free: () => fs.rmSync(path("filler")) });
    holder.stdin.end();
  },
  server: async ({ disk }, use) => use(await disk.server.start()),
};
