// A model server on loopback that plays a script, one step for each request, and records what it is sent.
//
// A step is a string (the answer), an object, or a function of the request that returns one of those:
//
//   text       the answer; an array is sent piece by piece, and a promise in it is waited for
//   chunk      characters a piece (default: all at once)
//   rate       pieces a second (default: as fast as possible)
//   reasoning  thinking before the answer, which `signature` signs where the format has that
//   calls      [{ name, arguments, id? }]; arguments given as a string are sent as they are
//   usage      { input, cached, output } in tokens (default: a token for four bytes)
//   stop       "length" or "refused"
//   hold       a promise, such as a gate(), to wait for after the text and before the reply ends
//   cut        drop the connection after the text
//   status     an HTTP error instead of a reply, with `headers` and `body` (a message, or JSON)
//   raw        the response instead of a reply: objects become SSE events, strings and buffers go as they are
//
// Past the end of the script, `model.fallback` is played. A request that offers no tools is a side job
// and takes no step: `model.title` answers those for a title, and `model.side` all others.
// A test of the connection that has no script gets the call that it asks for.

import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { listen } from "./listener.mjs";
import { strictFault } from "./strictness.mjs";
import { Watch } from "./waiting.mjs";
import { WIRES, pairingFault } from "./wires.mjs";

export const TITLE = "Scripted title";

/** A step that makes one tool call. */
export const call = (name, args) => ({ calls: [{ name, arguments: args }] });
export const shell = (command, more) => call("Shell", { command, ...more });
/** A request's JSON without the marks for the cache, which move on and are no part of what is cached. */
export const unmarked = (json) => json.replaceAll(/,"cache_control":\{[^}]*\}/g, "");
/** One step that makes the calls of several. */
export const together = (...steps) => ({ calls: steps.flatMap((step) => step.calls) });

export class ScriptedModel {
  /** The agent's requests: { wire, url, headers, body, json, system, tools, messages, results, prompt, closed }. */
  requests = [];
  sideRequests = [];
  /** Why histories were refused. The fixture fails a test that leaves any. */
  faults = [];
  fallback = "Done.";
  title = TITLE;
  side = "NONE";
  /** Sees every request first; a step that it returns is played instead of the script's. */
  intercept = () => undefined;
  /** The JSON that GET requests are answered with, by path. */
  pages = { "/v1/models": { object: "list", data: [{ id: "scripted", object: "model" }] } };

  #steps = [];
  #replies = 0;
  #watch = new Watch();

  static async start() {
    const model = new ScriptedModel();
    const { url, close } = await listen((request, response) =>
      model.#serve(request, response).catch((error) => {
        // A server that is killed while it sends leaves half a request, which is nobody's fault.
        if (request.complete) model.faults.push(error.stack);
        response.destroy();
      }),
    );
    return Object.assign(model, { origin: url, url: `${url}/v1`, close });
  }

  /** Adds steps to the script. */
  script(...steps) {
    this.#steps.push(...steps);
    return this;
  }

  /** A `model` section of codumentor.yaml that points here. */
  config(more) {
    return { provider: "openai-compatible", base_url: this.url, name: "scripted", ...more };
  }

  get last() {
    return this.requests.at(-1);
  }

  /** Everything that was sent, side jobs included, as one text. */
  get received() {
    return [...this.requests, ...this.sideRequests].map((request) => request.json).join("\n");
  }

  /** Waits for the agent's request with this index. */
  request(index) {
    return this.#watch.until(
      () => this.requests[index],
      () => `model request ${index}; ${this.requests.length} came`,
    );
  }

  sideRequest(matches) {
    return this.#watch.until(
      () => this.sideRequests.find(matches),
      () => "a side job",
    );
  }

  async #serve(incoming, response) {
    const path = incoming.url.split("?")[0];
    if (incoming.method === "GET" && this.pages[path]) return sendJson(response, 200, this.pages[path]);
    const wire = incoming.method === "POST" && WIRES[path.replace(/\/publishers\/anthropic\/.*:streamRawPredict$/, "/messages")];
    if (!wire) return sendJson(response, 404, { error: { message: "no such route" } });

    const request = { ...describe(wire, incoming.headers, await json(incoming), response), url: incoming.url };
    (request.tools.length ? this.requests : this.sideRequests).push(request);
    this.#watch.changed();
    const fault = pairingFault(request.messages) ?? strictFault(wire.name, request.body);
    if (fault) {
      this.faults.push(fault);
      return sendJson(response, 400, { error: { message: fault } });
    }
    let step = (await this.intercept(request)) ?? this.#next(request);
    if (typeof step === "function") step = await step(request);
    await play(typeof step === "string" ? { text: step } : step, wire, request, response, ++this.#replies);
  }

  #next(request) {
    const isTrial = request.prompt.startsWith("This is a test of the connection");
    if (isTrial && !this.#steps.length) return request.results.length ? "OK" : call("Glob", { pattern: "*" });
    if (request.tools.length) return this.#steps.shift() ?? this.fallback;
    return request.prompt.startsWith("Give a title") ? this.title : this.side;
  }
}

function describe(wire, headers, body, response) {
  const read = wire.read(body);
  return {
    ...read,
    wire: wire.name,
    headers,
    body,
    json: JSON.stringify(body),
    results: read.messages.filter((message) => message.role === "tool").map((message) => message.text),
    prompt: read.messages.findLast((message) => message.role === "user")?.text ?? "",
    closed: new Promise((resolve) => response.once("close", resolve)),
  };
}

function sendJson(response, status, body, headers) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

function frame(event) {
  const data = `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;
  return event.type ? `event: ${event.type}\n${data}` : data;
}

function piecesOf({ text = "", chunk }) {
  const split = (part) => (typeof part === "string" && chunk ? part.match(new RegExp(`.{1,${chunk}}`, "gsu")) : [part]);
  return [text].flat().filter(Boolean).flatMap(split);
}

async function play(step, wire, request, response, number) {
  if (step.status) {
    const body = typeof step.body === "object" ? step.body : { error: { message: step.body ?? "scripted failure" } };
    return sendJson(response, step.status, body, step.headers);
  }
  response.writeHead(200, { "content-type": "text/event-stream", ...step.headers }).flushHeaders();
  const write = (data) => Promise.race([new Promise((resolve) => response.write(data, resolve)), request.closed]);
  const pieces = step.raw ?? piecesOf(step);
  const text = pieces.filter((piece) => typeof piece === "string").join("");
  const reply = {
    ...step,
    number,
    text,
    signature: step.signature ?? `signature-${number}`,
    usage: { input: Math.ceil(request.json.length / 4), cached: 0, output: Math.ceil(text.length / 4), ...step.usage },
    calls: (step.calls ?? []).map(({ id, name, arguments: args }, index) => ({
      id: id ?? `call_${number}_${index}`,
      name,
      json: typeof args === "string" ? args : JSON.stringify(args),
    })),
  };
  if (!step.raw) await write(wire.open(reply).map(frame).join(""));
  for (const piece of pieces) {
    if (response.destroyed) return;
    if (piece instanceof Promise) await piece;
    else if (!step.raw) await write(frame(wire.piece(piece, reply)));
    else await write(typeof piece === "string" || Buffer.isBuffer(piece) ? piece : frame(piece));
    if (step.rate) await delay(1000 / step.rate);
  }
  await step.hold;
  if (step.cut) response.destroy();
  else response.end(step.raw ? undefined : wire.close(reply).map(frame).join(""));
}
