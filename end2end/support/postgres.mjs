// A real PostgreSQL in a scratch folder, on a free loopback port.
//
// As a program, it runs a command with CODUMENTOR_TEST_POSTGRES naming one:  node postgres.mjs COMMAND...

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { listen } from "./listener.mjs";

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65534;
/** It refuses to run as root. */
const ACCOUNT = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

function program(name) {
  const versions = fs.existsSync(DEBIAN) ? fs.readdirSync(DEBIAN).sort().reverse() : [];
  const folders = [...versions.map((version) => join(DEBIAN, version, "bin")), ...process.env.PATH.split(delimiter)];
  const found = folders.map((folder) => join(folder, name)).find(fs.existsSync);
  if (!found) throw new Error("Install PostgreSQL, or use scripts/test.");
  return found;
}

export class Postgres {
  /** Only with `isDurable` does it wait for the disk. */
  static async start({ isDurable = false } = {}) {
    const postgres = new Postgres();
    // The usual temporary folder may be closed to its account.
    postgres.folder = fs.mkdtempSync(join(ACCOUNT.uid ? "/tmp" : tmpdir(), "codumentor-postgres-"));
    if (ACCOUNT.uid) fs.chownSync(postgres.folder, NOBODY, NOBODY);
    const options = ["--username=codumentor", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
    execFileSync(program("initdb"), [...options, postgres.folder], { ...ACCOUNT, cwd: "/", stdio: "pipe" });
    const { port, close } = await listen(() => {});
    await close();
    postgres.port = port;
    postgres.settings = { port, fsync: isDurable, unix_socket_directories: "", max_connections: 300 };
    postgres.origin = `postgres://codumentor:database-password@127.0.0.1:${port}`;
    postgres.url = `${postgres.origin}/postgres`;
    return postgres.resume();
  }

  async resume() {
    const settings = Object.entries(this.settings).map(([name, value]) => `--${name}=${value}`);
    const options = { ...ACCOUNT, cwd: "/", stdio: ["ignore", "ignore", "pipe"] };
    this.process = spawn(program("postgres"), ["-D", this.folder, ...settings], options);
    this.exited = once(this.process, "close");
    this.log = "";
    await new Promise((resolve, reject) => {
      this.process.stderr.on("data", (text) => {
        this.log = (this.log + text).slice(-20_000);
        if (this.log.includes("ready to accept connections")) resolve();
      });
      this.exited.then(() => reject(new Error(`PostgreSQL ended:\n${this.log}`)), reject);
    });
    return this;
  }

  /** As a crash does, unless the signal is SIGINT. */
  async halt(signal = "SIGQUIT") {
    this.process.kill(signal);
    await this.exited;
  }

  /** Gives what psql prints of the rows. */
  sql(statement) {
    return execFileSync(program("psql"), ["-XAtc", statement, this.url], { encoding: "utf8" }).trim();
  }

  async remove() {
    await this.halt();
    fs.rmSync(this.folder, { recursive: true, force: true });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const postgres = await Postgres.start();
  const env = { ...process.env, CODUMENTOR_TEST_POSTGRES: postgres.origin };
  const [code] = await once(spawn(process.argv[2], process.argv.slice(3), { env, stdio: "inherit" }), "exit");
  await postgres.remove();
  process.exitCode = code ?? 1;
}
