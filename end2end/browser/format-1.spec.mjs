// The page shows the calls in a data folder that the first release wrote.

import { expect, test } from "../support/browser.mjs";
import { launchReleased, releasedJson } from "../support/released.mjs";

const recorded = releasedJson("recorded.json");

const HEADINGS = [
  "Read seen/read.txt",
  "Search needle",
  "List seen/*.go",
  "Outline seen/outline.go",
  "Write seen/written.txt",
  "Read seen/edit.txt",
  "Edit seen/edit.txt",
  "Run grep -Hn quoted seen/quoted.txt",
  "Run head -n 1 seen/printed.txt",
  "Explore Find what the sub-agent reads.",
];

test("each old call's card shows its verb and its target", async ({ prepare, tab }) => {
  const server = await launchReleased(prepare);
  await tab.signIn(server, `/c/${recorded.conversations.tools}`);
  await tab.transcript.getByRole("button", { name: /^\d+ steps/ }).click();
  for (const heading of HEADINGS) {
    await expect(tab.tools.getByRole("button", { name: heading })).toBeVisible();
  }
  await tab.tools.getByRole("button", { name: "Explore" }).click();
  await expect(tab.transcript.getByRole("button", { name: "Read seen/explored.txt" })).toBeVisible();
});
