// An HTTP server on a free loopback port.

import { once } from "node:events";
import { createServer } from "node:http";

export async function listen(handler) {
  const server = createServer({ noDelay: true, keepAliveTimeout: 120_000 }, handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  const close = async () => {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  };
  return { server, port, url: `http://127.0.0.1:${port}`, close };
}
