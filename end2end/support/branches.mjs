// Conversations on branches of their own.

import { expect } from "@playwright/test";
import { runCall } from "./calls.mjs";
import { shell } from "./model.mjs";
import { play } from "./steps.mjs";

export const PROJECT = {
  git: true,
  rules: { auto_approve: true },
  files: {
    ".gitignore": "deps/\n.env\n",
    "a.txt": "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\nten\n",
    "b.txt": "b\n",
    "deps/library.txt": "as installed\n",
  },
};

/** A conversation whose branch has had `command` run in it. */
export async function branchWith(api, command, more) {
  const chat = await api.chat({ checkout: "branch", title: "Some work", ...more });
  await play(chat, shell(command));
  return chat;
}

export const output = async (chat, command) => (await runCall(chat, shell(command))).result;
export const review = (chat, query = "") => chat.api.get(`${chat.path}/review${query}`);
export const land = (chat, params = {}) => chat.api.request("POST", `${chat.path}/land`, params);
export const setChecks = (api, checks) => api.patch("/ui/projects/workspace", { checks });

export const expectChecks = (chat, ...states) =>
  expect.poll(async () => (await review(chat)).checks.map((check) => check.state)).toEqual(states);
