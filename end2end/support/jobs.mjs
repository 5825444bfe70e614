// Starting background jobs, and looking at them.

import { request } from "node:http";
import { text } from "node:stream/consumers";
import { runCall } from "./calls.mjs";
import { call, shell } from "./model.mjs";

export const background = (command) => shell(command, { background: true });
export const job = (job_id, action = "output", wait_s) => call("Job", { job_id, action, wait_s });
export const start = (chat, command) => runCall(chat, background(command));
export const jobs = (chat) => chat.api.get(`${chat.path}/jobs`);
export const output = async (chat, id = 1) => (await chat.api.get(`${chat.path}/jobs/${id}/output`)).text;
export const stop = (chat, id = 1) => chat.api.post(`${chat.path}/jobs/${id}/stop`);

/** A command that answers each request on port 3000 with the value of a JavaScript expression. */
export const serving = (expression) =>
  `node -e 'http.createServer((request, response) => response.end(${expression})).listen(3000, () => console.log("up"))'`;

/** As a browser would, which takes each name under .localhost for this machine. */
export function visit(url, headers) {
  const { host, port, pathname, search } = new URL(url);
  return new Promise((resolve, reject) => {
    const options = { host: "127.0.0.1", port, path: pathname + search, headers: { host, ...headers } };
    const answered = async (response) => resolve({ status: response.statusCode, headers: response.headers, body: await text(response) });
    request(options, answered).on("error", reject).end();
  });
}
