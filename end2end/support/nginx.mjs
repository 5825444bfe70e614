// A real nginx on a free loopback port, and the fixture that starts one:
//
//   nginx({ "/prefix": server }, { timeout, maxBody, tls, beside })
//
// The options are set around the location blocks, which stay as docs/deploying.md has them. `beside` gives more
// of the config for the port.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { listen } from "./listener.mjs";

export const BLOCK = `location /codumentor/ {
    proxy_pass http://127.0.0.1:2638/;
    proxy_set_header X-Forwarded-Prefix /codumentor;
    proxy_set_header Host $host;
    proxy_set_header X-Real-IP $remote_addr;
}`;

const CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=codumentor.test";
const TEMPORARY = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];

function configuration(port, mounts, { timeout, maxBody, tls, beside }) {
  const block = ([prefix, server]) => BLOCK.replaceAll("/codumentor", prefix).replace("2638", server.port);
  return `daemon off; master_process off; pid nginx.pid; error_log stderr notice;
    worker_rlimit_nofile 16384; events { worker_connections 8192; }
    http {
      access_log off;
      ${TEMPORARY.map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
      server {
        listen 127.0.0.1:${port} ${tls ? "ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem" : ""};
        ${timeout ? `proxy_read_timeout ${timeout};` : ""}
        ${maxBody ? `client_max_body_size ${maxBody};` : ""}
        ${Object.entries(mounts).map(block).join("\n")}
      }
      ${beside?.(port) ?? ""}
    }`;
}

async function start(mounts, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "codumentor-nginx-"));
  if (options.tls) {
    const args = [...CERTIFICATE.split(" "), "-keyout", "key.pem", "-out", "cert.pem"];
    execFileSync("openssl", args, { cwd: folder, stdio: "pipe" });
  }
  // nginx cannot be told to take any free port.
  const { port, close } = await listen(() => {});
  writeFileSync(join(folder, "nginx.conf"), configuration(port, mounts, options));
  await close();
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const child = spawn("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], { env });
  const exited = once(child, "close");
  const proxy = { port, url: `${options.tls ? "https" : "http"}://127.0.0.1:${port}`, log: "" };
  await new Promise((resolve, reject) => {
    // It names its event method once its sockets are open.
    child.stderr.on("data", (text) => (proxy.log += text).includes("event method") && resolve());
    exited.then(() => reject(new Error(`nginx ended:\n${proxy.log}`)), reject);
  });
  proxy.close = async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  return proxy;
}

export const nginxFixture = {
  // On `prepare`, which outlives the pages: a page complains when its proxy is taken away.
  nginx: ({ prepare }, use) =>
    use(async (mounts, options) => {
      const proxy = await start(mounts, options);
      prepare.atEnd(proxy.close);
      return proxy;
    }),
};
