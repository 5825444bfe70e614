// Effort and cost in the page, and signing in to an MCP server.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { NETWORK_ERROR, call, expect, named, test } from "../support/browser.mjs";
import { runCall } from "../support/calls.mjs";
import { extensions, switchPlugin } from "../support/plugins.mjs";
import { RemoteMcp } from "../support/remote-mcp.mjs";

test("effort is chosen in the composer, and each turn shows what it cost", async ({ ui, api, server, model, problems }) => {
  problems.allow(NETWORK_ERROR);
  server.configure({ models: { priced: model.config({ price: { input: 2, cached_input: 0.5, output: 10 } }) } });
  await switchPlugin(api, "agentic_memory", false);
  await server.restart();
  await ui.reload();
  model.fallback = { text: "Done.", usage: { input: 10_000, cached: 6000, output: 100 } };
  model.title = { text: "Title", usage: { input: 1, output: 1 } };
  await ui.page.getByTitle("Options").click();
  await named(ui.page, "combobox", "Effort").selectOption("High effort");
  await ui.page.keyboard.press("Escape");
  await ui.send();
  const [first, second] = [0, 1].map((index) => ui.questions.nth(index).locator(".turn-usage"));
  await expect(first).toHaveAttribute("data-usage", /10k in, (60|59)% cached · 10\d out$/);
  expect(model.last.body.reasoning_effort).toBe("high");
  await named(ui.page, "combobox", "Model").selectOption("priced");
  await ui.send();
  await expect(second).toHaveAttribute("data-usage", /\$0\.0120$/);
  await ui.reload();
  await expect(second).toHaveAttribute("data-usage", /\$0\.0120$/);
  await expect(ui.page.locator(".usage summary")).toContainText("over $0.0120");
  await ui.page.getByTitle("Options").filter({ hasText: "High effort" }).click();
  await expect(named(ui.page, "combobox", "Effort")).toHaveValue("High effort");
  await ui.expectAccessible();
});

test("the owner signs in to an MCP server, whose tokens are renewed, kept private and forgotten", async ({ ui, api, server, serve, chat, problems }) => {
  problems.allow(NETWORK_ERROR);
  const remote = await RemoteMcp.start(serve, { wantsOAuth: true });
  server.configure({ mcpServers: { far: { url: remote.url } } });
  await api.setRules({ auto_approve: true });
  await server.restart();
  await ui.page.goto(`${server.url}/extensions`);
  await ui.button("Sign in to far").click();
  await ui.page.getByText("Tools: 1 of 1 offered").click();
  await ui.expectAccessible();
  const kept = readdirSync(server.root, { recursive: true }).filter((path) => /mcp-sign-ins\/./.test(path));
  expect(kept.map((path) => statSync(join(server.root, path)).mode & 0o777)).toEqual([0o600]);

  remote.token = "revoked";
  await server.restart();
  expect((await runCall(chat, call("mcp__far__echo", {}))).result).toBe("I am echo");
  expect(JSON.stringify(await extensions(api)) + server.earlierOutput + server.output).not.toContain("sesame");
  await named(ui.page, "checkbox", "mcp__far__echo").uncheck();
  await expect(ui.page.getByText("Tools: 0 of 1 offered")).toBeVisible();
  await ui.button("Sign out of far").click();
  await expect(ui.button("Sign in to far")).toBeVisible();
  expect(server.exists(join(server.root, kept[0]))).toBe(false);
  await ui.page.goto(`${server.url}/ui/mcp/far/signed-in?code=granted&state=stale`);
  await expect(ui.page.getByText("that try was over")).toBeVisible();
});
