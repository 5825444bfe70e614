// Whether a step costs more late in a long turn, or in a large repository.

import path from "node:path";
import { api } from "../adapters/codumentor.mjs";
import { reading, takeSteps } from "../compare/steps.mjs";
import { median } from "../lib/numbers.mjs";
import { withServer } from "../lib/server.mjs";
import { ownCpu } from "../lib/system.mjs";
import { tinyFiles } from "../lib/workspaces.mjs";

/** @import { Answer, Scenario, Server } from "../lib/types.js" */
/** @typedef {{wallMs: number, callMs: number, cpuMs: number}} Step */

const STEPS = 500;
const STEPS_IN_A_MEDIAN = 9;
// The kernel counts CPU time in ticks of 10 ms, which only a sum over many steps evens out.
const STEPS_IN_A_MEAN = 50;
const STEPS_AMONG_FILES = 40;

/** @type {Scenario} */
export const steps500 = {
  figures: {
    earlyWall: ["500 commands in one turn: wall time of a step around the 5th", "ms"],
    lateWall: ["The same at the 500th", "ms"],
    earlyCall: ["Of that, the call without the model's request: around the 5th", "ms"],
    lateCall: ["The same at the 500th", "ms"],
    earlyCpu: ["The server's own CPU per step, over the first 50", "ms"],
    lateCpu: ["The same over the last 50", "ms"],
  },
  run(context) {
    const files = tinyFiles(context.keptDir, STEPS + 1);
    // The answer after the last command is a step too.
    const settings = { maxSteps: STEPS + 1 };
    return withServer({ ...context, workspace: files.workspace, settings }, async (server) => {
      await server.autoApprove?.();
      // What a server's first command loads is not counted.
      await server.ask(await server.create(), reading(context, files, STEPS, 1));
      const steps = await watchSteps(server, reading(context, files, 0, STEPS));
      if (steps.length !== STEPS) throw new Error(`The turn had ${steps.length} steps.`);
      const early = steps.slice(0, STEPS_IN_A_MEDIAN);
      const late = steps.slice(-STEPS_IN_A_MEDIAN);
      return {
        earlyWall: median(early.map((step) => step.wallMs)),
        lateWall: median(late.map((step) => step.wallMs)),
        earlyCall: median(early.map((step) => step.callMs)),
        lateCall: median(late.map((step) => step.callMs)),
        earlyCpu: meanCpu(steps.slice(0, STEPS_IN_A_MEAN)),
        lateCpu: meanCpu(steps.slice(-STEPS_IN_A_MEAN)),
      };
    });
  },
};

/** @type {Scenario} */
export const stepfiles = {
  figures: {
    smallWall: ["40 commands among 50 files: wall time per step", "ms"],
    largeWall: ["The same among 50,000 files", "ms"],
    smallCpu: ["40 commands among 50 files: server CPU per step, children included", "ms"],
    largeCpu: ["The same among 50,000 files", "ms"],
  },
  async run(context) {
    /** @param {number} count */
    function among(count) {
      const dir = path.join(context.dir, String(count));
      return takeSteps({ ...context, dir }, tinyFiles(context.keptDir, count), 1, STEPS_AMONG_FILES);
    }
    const small = await among(50);
    const large = await among(50_000);
    return { smallWall: small.wall, largeWall: large.wall, smallCpu: small.cpu, largeCpu: large.cpu };
  },
};

/** @param {Step[]} steps */
const meanCpu = (steps) => steps.reduce((total, step) => total + step.cpuMs, 0) / steps.length;

/**
 * Takes the turn in a new conversation. A step lasts from one call's result to the next one's.
 * @param {Server} server
 * @param {Answer} answer
 */
async function watchSteps(server, answer) {
  const id = await server.create();
  /** @type {Step[]} */
  const steps = [];
  let stepStartedAt = 0;
  let callStartedAt = 0;
  let cpuBefore = ownCpu(server.pid);
  const close = await api(server.origin).events(id, ({ type, at }) => {
    if (type === "turn.started") stepStartedAt = at;
    if (type === "tool.started") callStartedAt = at;
    if (type !== "tool.completed") return;
    const cpu = ownCpu(server.pid);
    steps.push({ wallMs: at - stepStartedAt, callMs: at - callStartedAt, cpuMs: (cpu - cpuBefore) * 1000 });
    stepStartedAt = at;
    cpuBefore = cpu;
  });
  await server.ask(id, answer).finally(close);
  return steps;
}
