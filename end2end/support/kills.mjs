// CRASH_KILLS sets the number of kills, and CRASH_SEED the scripts and the delays. The operating system
// still decides where each kill lands, so no two runs are quite alike.

import { createHash } from "node:crypto";

export const KILLS = Number(process.env.CRASH_KILLS ?? 30);
const SEED = process.env.CRASH_SEED ?? "1";
/** A fresh store after this many, so that a long run is not spent on ever longer histories. */
export const KILLS_PER_STORE = 50;

/** A whole number below `bound`, fixed by the seed and the keys. */
export const pick = (bound, ...keys) => createHash("sha256").update(`${SEED} ${keys}`).digest().readUInt32BE() % bound;
