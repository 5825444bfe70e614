import { NETWORK_ERROR, button, expect, gate, named, shell, test, together } from "../support/browser.mjs";
import { AUTO_APPROVE } from "../support/calls.mjs";
import { read, write } from "../support/steps.mjs";

/** Longer than the dialog ignores keys. */
const GUARD_MS = 1000;

test.use({ serverOptions: { files: { "notes.txt": "old\n", ".env": "KEY=dummy\n", ".env.local": "KEY=other\n" } } });

async function readyForKeys(ui) {
  await expect(ui.approval).toBeFocused();
  await ui.skipAhead(GUARD_MS);
}

test.describe("buttons", () => {
  test("Allow Once runs the command, and the next one asks again", async ({ ui, model, server }) => {
    model.script(shell("touch a"), shell("touch b"));
    await ui.send();
    await expect(ui.approval).toHaveAccessibleDescription("touch a");
    await expect(ui.announcer).toHaveText("Approval needed: touch a");
    await expect(ui.tools).toContainText("waiting for approval");
    expect(server.exists("a")).toBe(false);

    await button(ui.approval, "Allow Once").click();
    await expect(ui.approval).toHaveAccessibleDescription("touch b");
    expect([server.exists("a"), server.exists("b")]).toEqual([true, false]);
    await ui.tools.first().getByRole("button").click();
    await expect(ui.tools.first()).toContainText("Allowed once by");
  });

  test("the second click of a double click does not answer the next request", async ({ ui, page, model, server }) => {
    model.script(shell("touch a"), shell("touch b"));
    await ui.send();
    await button(ui.approval, "Allow Once").click();
    await expect(ui.approval).toHaveAccessibleDescription("touch b");
    await button(ui.approval, "Allow Once").hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button(ui.approval, "Deny").click();
    await expect(ui.tools.last()).toHaveAttribute("data-state", "denied");
    expect(server.exists("b")).toBe(false);
  });

  test("a write shows its diff, and Deny passes a word to the model", async ({ ui, model, server }) => {
    model.script(read("notes.txt"), write("notes.txt", "new\n"));
    await ui.send();
    await expect(ui.approval.locator(".removed, .added")).toHaveText(["-old", "+new"]);
    await named(ui.approval, "textbox", "A word to the model if you deny").fill("Leave my notes alone");
    await button(ui.approval, "Deny").click();
    await expect(ui.answers.last()).toHaveText("Done.");
    await expect(ui.tools.last()).toHaveAttribute("data-state", "denied");
    expect(model.last.results.at(-1)).toContain("Leave my notes alone");
    expect(server.read("notes.txt")).toBe("old\n");
  });

  test("Allow All covers what it says, in this conversation, until it is revoked", async ({ ui, model, server }) => {
    model.script(shell("touch a"), shell("touch b"), shell("mkdir c"));
    await ui.send();
    await expect(ui.approval).toContainText("Allow All covers Shell(touch:*)");
    await button(ui.approval, "Allow All in this Conversation").click();
    await expect(ui.approval).toHaveAccessibleDescription("mkdir c");
    expect(server.exists("b")).toBe(true);
    await ui.button("Stop").click();
    await expect(ui.approval).toBeHidden();

    model.script(shell("touch elsewhere"));
    const other = await server.api.chat();
    await other.send("Go on.");
    expect((await other.permission()).target).toBe("touch elsewhere");

    const grants = named(await ui.openSettings(), "region", "Grants");
    await expect(grants.getByRole("listitem")).toContainText(["Shell(touch:*)"]);
    await button(grants, "Revoke").click();
    await expect(grants).toContainText("Nothing yet.");
    await ui.closeSettings();
    model.script(shell("touch d"));
    await ui.send();
    await expect(ui.approval).toHaveAccessibleDescription("touch d");
  });

  test("Create Rule offers patterns from narrow to broad, saves one and applies it", async ({ ui, api, model }) => {
    model.script(shell("git config --list"), shell("git config user.name"));
    await ui.send();
    await button(ui.approval, "Create Rule").click();
    const patterns = named(ui.approval, "group", "Suggested patterns, from narrow to broad");
    await expect(patterns.getByRole("button")).toHaveText(["Shell(git config --list)", "Shell(git config:*)", "Shell(git:*)"]);
    await button(patterns, "Shell(git config:*)").click();
    await button(ui.approval, "Create Rule").click();

    await expect(ui.answers.last()).toHaveText("Done.");
    expect(model.last.results).toHaveLength(2);
    expect((await api.get("/ui/permissions")).allow).toEqual(["Shell(git config:*)"]);
    await expect(named(await ui.openSettings(), "region", "Allow rules")).toContainText("Shell(git config:*)");
  });

  test("a new rule settles only the part that it covers, and Deny chooses anew", async ({ ui, model, server }) => {
    model.script(shell("git --version && rm notes.txt"));
    await ui.send();
    await button(ui.approval, "Create Rule").click();
    await button(named(ui.approval, "group", "Kind of rule"), "Deny").click();
    await expect(named(ui.approval, "textbox", "Pattern")).toHaveValue("");
    await button(named(ui.approval, "group", "Kind of rule"), "Allow").click();
    await button(ui.approval, "Shell(git --version)").click();
    await button(ui.approval, "Create Rule").click();
    await expect(ui.approval.locator("mark")).toHaveText(["rm notes.txt"]);
    expect(server.exists("notes.txt")).toBe(true);
    await button(ui.approval, "Allow Once").click();
    await expect(ui.answers.last()).toHaveText("Done.");
    expect(server.exists("notes.txt")).toBe(false);
  });

  test("a long command says its length, gives every reason, and scrolls by key", async ({ ui, page, model }) => {
    model.script(shell(Array.from({ length: 40 }, (_, n) => `touch ${n}`).join("\n")));
    await ui.send();
    await expect(ui.approval).toContainText("40 lines");
    await readyForKeys(ui);
    await page.keyboard.press("End");
    await expect(ui.approval.getByRole("listitem").nth(39)).toBeInViewport();
    await page.keyboard.press("Enter");
    await expect(ui.answers.last()).toHaveText("Done.");
  });

  test("a double click removes one rule, and not the next too", async ({ ui, api }) => {
    await api.setRules({ deny: ["Read(a)", "Read(b)", "Read(c)"] });
    await ui.reload();
    const rules = named(await ui.openSettings(), "region", "Deny rules");
    const { x, y } = await rules.getByRole("listitem").first().getByRole("button").boundingBox();
    await ui.page.mouse.click(x + 5, y + 5);
    await expect(rules.getByRole("listitem")).toHaveCount(2);
    await ui.page.mouse.down({ clickCount: 2 });
    await ui.page.mouse.up({ clickCount: 2 });
    await rules.getByRole("listitem").last().getByRole("button").click();
    await expect(rules).not.toContainText("Read(c)");
    expect((await api.get("/ui/permissions")).deny).toEqual(["Read(b)"]);
  });

  test("a deny rule of one's own is checked, and settles the other requests that it covers", async ({ ui, api, model }) => {
    model.script(together(read(".env"), read(".env.local")));
    await ui.send();
    await expect(ui.approval).toContainText("1 more waiting");
    await button(ui.approval, "Create Rule").click();
    await button(named(ui.approval, "group", "Kind of rule"), "Deny").click();
    const pattern = named(ui.approval, "textbox", "Pattern");
    await pattern.fill("Read(.env*");
    await expect(ui.approval.getByRole("alert")).toHaveText("The closing bracket is missing.");
    await expect(button(ui.approval, "Create Rule")).toBeDisabled();
    await pattern.fill("Read(.env*)");
    await pattern.press("Enter");

    await expect(ui.answers.last()).toHaveText("Done.");
    expect(model.received).not.toContain("KEY=");
    expect((await api.get("/ui/permissions")).deny).toEqual(["Read(.env*)"]);
  });
});

test.describe("keys", () => {
  test("Enter allows once, Esc denies, and so does Enter in the note", async ({ ui, page, model, server }) => {
    model.script(shell("touch a"), shell("touch b"), shell("touch c"));
    await ui.send();
    await readyForKeys(ui);
    await page.keyboard.press("Enter");
    await expect(ui.approval).toHaveAccessibleDescription("touch b");
    await readyForKeys(ui);
    await page.keyboard.press("Escape");
    await expect(ui.approval).toHaveAccessibleDescription("touch c");
    await readyForKeys(ui);
    await ui.approval.getByRole("textbox").fill("Not that");
    await page.keyboard.press("Enter");

    await expect(ui.answers.last()).toHaveText("Done.");
    expect(["a", "b", "c"].map(server.exists)).toEqual([true, false, false]);
    await expect(ui.composer).toBeFocused();
  });

  test("keys in the dialog's first moment are ignored", async ({ ui, page, model, server }) => {
    await ui.stopClock();
    model.script(shell("touch a"));
    await ui.send();
    await expect(ui.approval).toBeFocused();
    await page.keyboard.press("Enter");
    await button(ui.approval, "Deny").click();
    await expect(ui.tools).toHaveAttribute("data-state", "denied");
    expect(server.exists("a")).toBe(false);
  });

  test("keys meant for the composer never answer", async ({ ui, page, model, chat }) => {
    const hold = gate();
    model.script({ ...shell("touch a"), hold });
    await ui.send();
    await page.keyboard.type("Typed before");
    hold.release();
    await expect(ui.approval).toBeVisible();
    await ui.painted();
    await ui.skipAhead(GUARD_MS);
    await page.keyboard.press("Escape");
    await page.keyboard.press("Enter");
    await expect(ui.composer).toHaveValue("");

    await ui.approval.focus();
    await page.keyboard.type("Typed after\n");
    await expect(ui.queue.getByRole("listitem")).toContainText(["Typed before", "Typed after"]);
    expect(chat.all("permission.resolved")).toEqual([]);
  });

  test("Esc and Back leave the rule form without answering, and keep the focus in the dialog", async ({ ui, page, model, chat }) => {
    model.script(shell("touch a"));
    await ui.send();
    await readyForKeys(ui);
    for (const leave of [() => page.keyboard.press("Escape"), () => button(ui.approval, "Back").press("Enter")]) {
      await button(ui.approval, "Create Rule").click();
      await expect(named(ui.approval, "textbox", "Pattern")).toBeFocused();
      await leave();
      await expect(button(ui.approval, "Allow Once")).toBeVisible();
      await expect(page.locator(".approval:focus-within")).toBeVisible();
    }
    expect(chat.all("permission.resolved")).toEqual([]);
  });
});

test("the dialog marks the part that asks, hidden characters, and what more is wanted", async ({ ui, api, model }) => {
  await api.setRules({ allow: ["Shell(echo:*)"] });
  model.script(shell("echo a && touch b\u202etxt"), shell("echo a", { network: true }), shell("echo a", { unsandboxed: true }));
  await ui.send();
  await expect(ui.approval.locator("mark")).toHaveText(["touch bU+202Etxt"]);
  await button(ui.approval, "Deny").click();
  await expect(ui.approval.getByText("Wants the network", { exact: true })).toBeVisible();
  await button(ui.approval, "Deny").click();
  await expect(ui.approval.getByText("Outside the sandbox", { exact: true })).toBeVisible();
});

test("where no sandbox can start, the header and the dialog say so", async ({ tab, prepare, model }) => {
  const server = prepare({ rules: AUTO_APPROVE });
  server.write("../bin/bwrap", "#!/bin/sh\nexit 1\n", 0o755);
  server.options.env = { PATH: `${server.path("../bin")}:${process.env.PATH}` };
  model.script(shell("touch a"));
  await tab.signIn(await server.start());
  await tab.send();
  await expect(tab.approval.locator(".caution")).toContainText(/sandbox/i);
  await tab.button("No sandbox").click();
  await expect(tab.settings.locator(".caution")).toContainText(/sandbox/i);
});

test("a request outlives a reload and a crash, and answered in one tab closes in all", async ({ ui, page, newTab, model, server, problems }) => {
  problems.allow(NETWORK_ERROR);
  model.script(shell("echo x >> count.txt"));
  await ui.send();
  await expect(ui.approval).toBeVisible();
  await ui.reload();
  const other = await newTab(page.url());
  await server.crash();
  await expect(ui.approval).toBeVisible();

  await button(other.approval, "Allow Once").click();
  for (const tab of [ui, other]) {
    await expect(tab.answers.last()).toHaveText("Done.");
    await expect(tab.approval).toBeHidden();
  }
  expect(server.read("count.txt")).toBe("x\n");
});
