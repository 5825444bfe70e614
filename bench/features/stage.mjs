// The ways of using a feature and timing it: the API, the page, the command line and a turn's events.
// Each fails unless the result holds the text that is expected of it.

import { execFile } from "node:child_process";
import { EventEmitter, once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { api, environment, headers, placeFlags } from "../adapters/codumentor.mjs";
import { script } from "../lib/model.mjs";
import { timed } from "../lib/numbers.mjs";
import { within } from "../lib/system.mjs";

/** @import { Tab } from "../lib/browser.mjs" */
/** @import { Context, LogEvent, Server } from "../lib/types.js" */
/** @typedef {ReturnType<typeof makeStage>} Stage */

const LIMIT_MS = 30_000;
// An idle page draws a frame or two after it has loaded, which should not count towards the next action.
const SETTLE_MS = 150;

/**
 * @param {Context & {workspace: string}} context
 * @param {Server} server
 * @param {Tab} tab
 * @param {number} scale 1 at the usual size.
 */
export function makeStage(context, server, tab, scale) {
  const { dir, workspace, model } = context;
  return {
    ...{ server, scale, dir, workspace },
    ...api(server.origin),
    ...throughApi(server),
    ...throughPage(server, tab),
    ...throughCommandLine(context),
    /**
     * A prompt that does not hold its script, so that neither the script's size nor its words are in the message.
     * @param {object[]} steps
     */
    promptFor(...steps) {
      const name = `feature-${crypto.randomUUID()}`;
      fs.writeFileSync(path.join(model.dir, `${name}.json`), JSON.stringify(steps));
      return `SCRIPT @${name}`;
    },
  };
}

/**
 * @param {string} text
 * @param {string} expected
 */
export function expectText(text, expected) {
  if (!text.includes(expected)) throw new Error(`"${expected}" is not in: ${text.slice(0, 500)}`);
}

/**
 * The ms between two of a turn's events, by the server's own clock.
 * @param {LogEvent[]} events
 * @param {string} fromType
 * @param {string} toType
 */
export const between = (events, fromType, toType) => lastOf(events, toType).at - lastOf(events, fromType).at;

/**
 * @param {LogEvent[]} events
 * @param {string} type
 */
export function lastOf(events, type) {
  const event = events.findLast((candidate) => candidate.type === type);
  if (!event) throw new Error(`There is no ${type} event. The last is ${JSON.stringify(events.at(-1))}.`);
  return event;
}

/**
 * A step of a script that makes one call.
 * @param {string} name
 * @param {object} args
 */
export const calling = (name, args) => ({ calls: [{ name, arguments: args }] });

/**
 * Rust of that many lines, in functions of five. The name of each has its number, from 1.
 * @param {number} lines
 */
export function source(lines, prefix = "step") {
  /** @param {number} n */
  const definition = (n) =>
    `pub fn ${prefix}_${n}(log: &[u32]) -> u32 {\n    let last = log[${n}];\n    last + 1\n}\n\n`;
  return Array.from({ length: lines / 5 }, (_, index) => definition(index + 1)).join("");
}

/** @param {Server} server */
function throughApi(server) {
  /**
   * Does `action`, and resolves to the conversation's events from then until one of this type.
   * @param {string} id
   * @param {string} type
   * @param {() => Promise<unknown>} action
   */
  async function eventsUntil(id, type, action) {
    /** @type {LogEvent[]} */
    const events = [];
    const arrivals = new EventEmitter();
    const arrived = Promise.race([once(arrivals, type), once(arrivals, "turn.failed")]);
    const close = await api(server.origin).events(id, (event) => {
      events.push(event);
      arrivals.emit(event.type);
    });
    const startedAt = performance.now();
    await within(LIMIT_MS, Promise.all([action(), arrived])).finally(close);
    return { events, event: lastOf(events, type), ms: performance.now() - startedAt };
  }

  /** @type {(id: string, prompt: string) => ReturnType<typeof eventsUntil>} */
  const takeTurn = (id, prompt) => eventsUntil(id, "turn.completed", () => server.send(id, prompt));

  return {
    eventsUntil,
    takeTurn,
    /**
     * @param {string} methodAndPath As in `GET /ui/usage`.
     * @param {{body?: object, expected?: string}} options Without `expected`, only the status is checked.
     */
    async timeRequest(methodAndPath, { body, expected } = {}) {
      const [method, route] = methodAndPath.split(" ");
      const startedAt = performance.now();
      const response = await fetch(server.origin + route, {
        method,
        headers: { ...headers, "content-type": "application/json" },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(LIMIT_MS),
      });
      const text = await response.text();
      const ms = performance.now() - startedAt;
      if (!response.ok) throw new Error(`${methodAndPath}: ${response.status} ${text}`);
      if (expected) expectText(text, expected);
      return ms;
    },
    /**
     * From the model's asking for a call to its result.
     * @param {string} id
     * @param {object} step
     * @param {string} expected
     */
    async timeTool(id, step, expected) {
      const { events } = await takeTurn(id, script(step));
      const { status, result } = lastOf(events, "tool.completed").data;
      if (status !== "success") throw new Error(`The call ended as ${status}: ${result}`);
      expectText(result, expected);
      return between(events, "tool.started", "tool.completed");
    },
  };
}

/**
 * @param {Server} server
 * @param {Tab} tab
 */
function throughPage(server, tab) {
  const { page } = tab;
  page.setDefaultTimeout(LIMIT_MS);

  /** @type {(name: string, scope?: string) => Promise<void>} */
  const press = (name, scope = "body") => page.locator(scope).getByRole("button", { name, exact: true }).last().click();

  /**
   * From the last click, key or input of `action` to the first frame that shows its effect. The page takes both
   * times, so neither counts what Playwright needs to find an element.
   * @param {() => Promise<unknown>} action
   * @param {string} selector
   */
  async function timeAction(action, selector, text = "") {
    const shown = tab.shown(selector, text);
    const [effect] = (await within(LIMIT_MS, Promise.all([shown, action()]))) ?? [];
    if (!effect) throw new Error(`The page never showed ${selector} with "${text}".`);
    const ms = effect.at - (await page.evaluate(() => window.bench.actedAt));
    if (ms < 0) throw new Error(`The page showed ${selector} with "${text}" before the action.`);
    await page.waitForTimeout(SETTLE_MS);
    return ms;
  }

  return {
    page,
    press,
    timeAction,
    /** @type {(name: string, selector: string, text?: string) => Promise<number>} */
    timePress: (name, selector, text) => timeAction(() => press(name), selector, text),
    /** @param {string} id */
    async show(id) {
      await page.goto(server.pageUrl(id));
      await tab.shown("html[data-hydrated]");
      await page.waitForTimeout(SETTLE_MS);
    },
  };
}

/** @param {Context & {workspace: string}} context */
function throughCommandLine({ adapter, dir, workspace }) {
  const home = path.join(dir, "home");
  const env = { PATH: process.env.PATH, HOME: home, ...environment };
  return {
    /**
     * Runs beside the server, on its store.
     * @param {string[]} args
     * @param {{input?: string, expected?: string}} options Without `expected`, only the exit status is checked.
     */
    timeCommand: (args, { input = "", expected } = {}) =>
      timed(async () => {
        const flags = placeFlags(home, workspace);
        const running = promisify(execFile)(adapter.executable(), [...args, ...flags], { env, timeout: LIMIT_MS });
        running.child.stdin?.end(input);
        const { stdout } = await running;
        if (expected) expectText(stdout, expected);
      }),
  };
}
