// The data that a released executable wrote, and what that executable answered about it.

import * as fs from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const FORMAT_1 = fileURLToPath(new URL("../released/format-1", import.meta.url));

export const releasedJson = (name) => JSON.parse(fs.readFileSync(join(FORMAT_1, name), "utf8"));

export const launchReleased = (prepare) => prepareReleased(prepare).start();

/** A server on a copy of the released data and its workspace, given the `prepare` fixture. */
export function prepareReleased(prepare) {
  // Without the variable, the owner's token is the one in the data folder.
  const server = prepare({ env: { CODUMENTOR_TOKEN: undefined } });
  fs.cpSync(join(FORMAT_1, "data"), server.data, { recursive: true });
  fs.cpSync(join(FORMAT_1, "workspace"), server.workspace, { recursive: true });
  // Checkpoints hold the modes of files, which a checkout sets by its own umask.
  for (const name of fs.readdirSync(server.workspace, { recursive: true })) {
    if (fs.statSync(server.path(name)).isFile()) fs.chmodSync(server.path(name), 0o644);
  }
  return server;
}

/** Gets a path in a form that JSON can hold, also where the answer is an image. */
export async function answerTo(client, path) {
  const response = await client.fetch(path);
  if (!response.ok) throw new Error(`GET ${path}: ${response.status} ${await response.text()}`);
  const type = response.headers.get("content-type");
  if (type.includes("json")) return response.json();
  return { type, base64: Buffer.from(await response.arrayBuffer()).toString("base64") };
}
