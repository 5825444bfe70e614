// An event that the server can parse can still be too deep for the page, which gets it wrapped in a snapshot.

import { expect, test } from "../support/browser.mjs";
import { install } from "../support/plugins.mjs";

const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;

for (const depth of [124, 125]) {
  test(`the page works after a hook's event with data nested ${depth} deep`, async ({ server, chat, tab }) => {
    const line = `{"event": {"type": "plugin.deep.said", "data": ${nested(depth)}}}`;
    await install(server, { deep: { hooks: { turn_start: ["echo", line] } } });
    await chat.ask();
    await tab.page.goto(`${server.loginUrl}&redirect=/c/${chat.id}`);
    await expect(tab.page.locator("html[data-hydrated]")).toBeAttached();
    await tab.ask("Are you there?");
    await expect(tab.answers).toHaveText(["Done.", "Done."]);
  });
}
