// A slow link between the browser and a server.
//
// Chromium's own throttling of the network is not used. On a page that asks for many files at once, it now and then
// stops reading from all of its sockets for good, although the server has answered.

import { once } from "node:events";
import net from "node:net";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { portOf } from "./system.mjs";

/**
 * A relay whose connections share this speed in each direction. `flag` has Chromium reach the server through it, under
 * the server's own address.
 * @param {string} origin
 * @param {number} megabits
 */
export async function startLink(origin, megabits) {
  const { host, hostname, port } = new URL(origin);
  const upload = pacer(megabits);
  const download = pacer(megabits);
  const options = { noDelay: true, allowHalfOpen: true };
  let connections = 0;
  const relay = net.createServer(options, (browser) => {
    connections++;
    const server = net.connect({ ...options, host: hostname, port: Number(port) });
    // A side that breaks off takes the other with it, and the page deals with that as it would on a real link.
    Promise.all([pipeline(browser, upload, server), pipeline(server, download, browser)]).catch(() => {
      browser.destroy();
      server.destroy();
    });
  });
  await once(relay.listen(0, "127.0.0.1").unref(), "listening");
  return {
    flag: `--host-resolver-rules=MAP ${host} 127.0.0.1:${portOf(relay)}`,
    wasUsed: () => connections > 0,
    stop: () => relay.close(),
  };
}

/**
 * Holds each chunk back until the link has carried it, and all that any connection gave it before.
 * @param {number} megabits
 */
function pacer(megabits) {
  const bytesPerMs = (megabits * 1000) / 8;
  let busyUntil = 0;
  /** @param {AsyncIterable<Buffer>} chunks */
  return async function* (chunks) {
    for await (const chunk of chunks) {
      const now = performance.now();
      busyUntil = Math.max(busyUntil, now) + chunk.length / bytesPerMs;
      await sleep(busyUntil - now);
      yield chunk;
    }
  };
}
