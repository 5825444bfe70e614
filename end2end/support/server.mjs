// The real executable, in a scratch folder with its own workspace, data, home and config.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { Client } from "./client.mjs";
import { Watch } from "./waiting.mjs";

export const TOKEN = "owner-token-for-tests";

/** A `wrapper` under which the modes of files bind the server, as they would not bind root. */
export const UNPRIVILEGED = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] : [];

export function executable() {
  if (!process.env.CODUMENTOR_BIN) throw new Error("Set CODUMENTOR_BIN to the executable, or use scripts/test.");
  return resolve(process.env.CODUMENTOR_BIN);
}

/**
 * Options, all optional:
 *
 *   name     of the workspace's folder
 *   files    { path: content } in the workspace
 *   git      make the workspace a repository, with `files` committed
 *   config   keys of the trusted codumentor.yaml, whose `model` is the scripted one; or the file's whole text
 *   args     more arguments for `codumentor api`
 *   env      more variables; undefined removes one
 *   rules    some of { auto_approve, allow, deny }, saved after the first start
 *   wrapper  a command and its arguments to run the executable through
 */
export class Server {
  /** What the running process has printed, on both streams. */
  output = "";
  /** What the processes before it printed. */
  earlierOutput = "";
  port = 0;
  #watch = new Watch();

  constructor(model, options = {}) {
    this.options = { ...options };
    this.model = model;
    this.root = options.root ?? fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "codumentor-test-")));
    [this.workspace, this.data, this.home] = [options.name ?? "workspace", "data", "home"].map((name) =>
      join(this.root, name),
    );
    this.configFile = join(this.home, ".config/codumentor/codumentor.yaml");
    this.api = new Client(this, TOKEN);
    this.anonymous = new Client(this);
        if (options.root) return;
    fs.mkdirSync(this.workspace);
    this.write(join(this.home, ".gitconfig"), "[user]\nname = Tester\nemail = tester@example.invalid\n");
    this.configure(options.config);
    for (const [path, content] of Object.entries(options.files ?? {})) this.write(path, content);
    if (options.git) {
      this.git("init", "--initial-branch=main");
      this.git("add", ".");
      this.git("commit", "--allow-empty", "--message=Start");
    }
  }

    /** Another server with the same folders, for a store that several can share. */
  twin() {
    return new Server(this.model, { ...this.options, root: this.root });
  }

  /** Replaces the trusted config, for the next start. JSON is YAML too. */
  configure(config) {
    const isText = typeof config === "string" || Buffer.isBuffer(config);
    this.write(this.configFile, isText ? config : JSON.stringify({ model: this.model.config(), ...config }, null, 2));
  }

  /** Nothing is inherited but PATH, so that a developer's keys and proxies stay out of the tests. */
  get env() {
    const own = { HOME: this.home, LANG: "C.UTF-8", CODUMENTOR_TOKEN: TOKEN, HF_ENDPOINT: this.model.origin };
    return { PATH: process.env.PATH, ...own, ...this.options.env };
  }

  /** The arguments that tell any subcommand where the workspace and the data are. */
  get place() {
    return ["--workspace", this.workspace, "--data-dir", this.data];
  }

  path = (path) => resolve(this.workspace, path);
  exists = (path) => fs.existsSync(this.path(path));
  read = (path) => fs.readFileSync(this.path(path), "utf8");
  bytes = (path) => fs.readFileSync(this.path(path));

  write(path, content, mode) {
    fs.mkdirSync(dirname(this.path(path)), { recursive: true });
    fs.writeFileSync(this.path(path), content, { mode });
    return this.path(path);
  }

  git(...args) {
    return execFileSync("git", args, { cwd: this.workspace, env: this.env, encoding: "utf8", stdio: "pipe" });
  }

  /** Runs the executable to its end, and gives { code, stdout, stderr }. */
  async run(args, input = "") {
    const child = spawn(executable(), args, { cwd: this.workspace, env: this.env, timeout: 30_000 });
    const printed = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => (printed[name] += text));
    child.stdin.on("error", () => {}).end(input);
    const [code] = await once(child, "close");
    return { code, ...printed };
  }

  /** Starts the server; again on the same port, where the conversations that `api` follows reconnect. */
  async start() {
    const isFirst = !this.process;
    const { wrapper = [], args = [], rules } = this.options;
    const [program, ...rest] = [...wrapper, executable(), "api", "--port", String(this.port), ...this.place, ...args];
    this.earlierOutput += this.output;
    this.output = "";
    this.process = spawn(program, rest, { cwd: this.root, env: this.env, stdio: ["ignore", "pipe", "pipe"] });
    this.exited = once(this.process, "exit");
    this.process.once("close", () => this.#watch.changed());
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        this.output += text;
        this.#watch.changed();
      });
    }
    [, this.loginUrl] = await this.printed(/(http:\/\/\S+\/login\?token=\S+)\n/);
    const link = new URL(this.loginUrl);
    [this.url, this.port, this.token] = [link.origin, Number(link.port), link.searchParams.get("token")];
    this.api.token = this.token;
    if (isFirst && rules) await this.api.setRules(rules);
    await this.api.reconnect();
    return this;
  }

  get isRunning() {
    return Boolean(this.process) && this.process.exitCode === null && this.process.signalCode === null;
  }

  /** Waits for the server to print something, and gives the match. */
  printed(pattern) {
    const find = () => {
      const match = pattern.exec(this.output);
      if (!match && !this.isRunning) throw new Error(`The server ended:\n${this.output}`);
      return match;
    };
    return this.#watch.until(find, () => `${pattern} in:\n${this.output}`);
  }

  /** Gives the exit code. */
  async stop(signal = "SIGTERM") {
    if (this.isRunning) this.process.kill(signal);
    return (await this.exited)?.[0];
  }

  kill() {
    return this.stop("SIGKILL");
  }

  async restart(signal) {
    await this.stop(signal);
    return this.start();
  }

  /** kill -9, then start again. */
  crash() {
    return this.restart("SIGKILL");
  }

  async remove() {
    await this.kill();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
