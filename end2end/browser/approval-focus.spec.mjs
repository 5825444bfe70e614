// Only a key that was meant for a visible request for approval answers it.

import { PHONE, button, expect, gate, shell, test } from "../support/browser.mjs";
import { codePane } from "../support/code-pane.mjs";

/** At this size the code pane covers the conversation. */
const NARROW = { width: 1024, height: 768 };
const WIDE = { width: 1280, height: 800 };
/** Longer than the dialog ignores keys, as within that time no key would answer it anyway. */
const GUARD_MS = 1000;
/** Long enough for a new dialog to take the focus, and for a key's answer to reach the server. */
const SETTLE_MS = 300;

test.use({ serverOptions: { files: { "README.md": "kept\n", "src/main.txt": "code\n" } } });

const noticeIn = (pane) => pane.root.getByRole("alert").filter({ hasText: "Approval needed" });

/** Starts a turn, and gives a function that has it ask for approval and waits until keys would count. */
async function heldRequest(ui, chat, model) {
  const hold = gate();
  model.script({ ...shell("rm README.md"), hold });
  await chat.send("Tidy up.");
  return async () => {
    hold.release();
    await expect(ui.page.locator(".approval")).toBeAttached();
    await settle(ui);
  };
}

async function settle(ui) {
  await ui.page.waitForTimeout(SETTLE_MS);
  await ui.skipAhead(GUARD_MS);
}

async function focusInPane(ui) {
  const folder = button(codePane(ui).root, "src");
  await ui.button("Browse files").click();
  await folder.click();
  await expect(folder).toBeFocused();
  return folder;
}

async function expectKeyNotToAnswer(ui, chat, key) {
  await ui.page.keyboard.press(key);
  await ui.page.waitForTimeout(SETTLE_MS);
  const { pending_permissions } = await chat.snapshot();
  expect(pending_permissions, `the requests that still wait after ${key}`).toHaveLength(1);
}

async function expectEnterToAnswer(ui, server) {
  await expect(ui.approval).toBeFocused();
  await settle(ui);
  await ui.page.keyboard.press("Enter");
  await expect(ui.answers.last()).toHaveText("Done.");
  expect(server.exists("README.md")).toBe(false);
}

for (const viewport of [NARROW, WIDE]) {
  test.describe(`with the focus in the code pane, at ${viewport.width} pixels`, () => {
    test.use({ viewport });

    test("a request leaves the focus where it is", async ({ ui, chat, model }) => {
      const ask = await heldRequest(ui, chat, model);
      const folder = await focusInPane(ui);
      await ask();
      await expect(folder).toBeFocused({ timeout: SETTLE_MS });
    });

    for (const key of ["Enter", "Escape"]) {
      test(`${key} does not answer a request`, async ({ ui, chat, model }) => {
        const ask = await heldRequest(ui, chat, model);
        await focusInPane(ui);
        await ask();
        await expectKeyNotToAnswer(ui, chat, key);
      });
    }
  });
}

test.describe("where the pane covers the dialog", () => {
  test.use({ viewport: NARROW });

  test("Enter on Show, pressed twice, does not answer", async ({ ui, chat, model }) => {
    const ask = await heldRequest(ui, chat, model);
    await focusInPane(ui);
    await ask();
    await ui.stopClock();
    await button(noticeIn(codePane(ui)), "Show").press("Enter");
    await expect(ui.approval).toBeFocused();
    await expectKeyNotToAnswer(ui, chat, "Enter");
  });

  test("the pane announces the request, and Show leads to it", async ({ ui, chat, model, server }) => {
    const pane = codePane(ui);
    const ask = await heldRequest(ui, chat, model);
    await focusInPane(ui);
    await expect(noticeIn(pane)).toBeHidden();
    await ask();
    await expect(noticeIn(pane)).toBeInViewport();
    await button(noticeIn(pane), "Show").click();
    await expect(pane.root).toBeHidden();
    await expect(ui.approval).toBeInViewport({ ratio: 1 });
    await expectEnterToAnswer(ui, server);
  });
});

test.describe("where the dialog is beside the pane", () => {
  test.use({ viewport: WIDE });

  test("Enter answers it once it has been clicked, and the pane has no notice", async ({ ui, chat, model, server }) => {
    const ask = await heldRequest(ui, chat, model);
    await focusInPane(ui);
    await ask();
    await expect(noticeIn(codePane(ui))).toBeHidden();
    await ui.approval.getByRole("heading").click();
    await expectEnterToAnswer(ui, server);
  });

  test("Enter does not answer it once a narrower window has put the pane over it", async ({ ui, chat, model }) => {
    const ask = await heldRequest(ui, chat, model);
    await focusInPane(ui);
    await ask();
    await ui.approval.getByRole("heading").click();
    await expect(ui.approval).toBeFocused();
    await ui.page.setViewportSize(NARROW);
    await settle(ui);
    await expectKeyNotToAnswer(ui, chat, "Enter");
  });
});

test.describe("on a phone", () => {
  test.use(PHONE);

  for (const key of ["Enter", "Escape"]) {
    test(`${key} does not answer a request that came under the open drawer`, async ({ ui, chat, model }) => {
      const ask = await heldRequest(ui, chat, model);
      await ui.button("Conversations").tap();
      await expect(ui.button("New conversation")).toBeFocused();
      await ask();
      await expectKeyNotToAnswer(ui, chat, key);
    });
  }

  test("Enter does not answer a request that has the focus under the open drawer", async ({ ui, chat, model }) => {
    const ask = await heldRequest(ui, chat, model);
    await ask();
    await ui.button("Conversations").tap();
    await expect(ui.button("New conversation")).toBeFocused();
    // A screen reader can move the focus there, unless the page has made the dialog inert.
    await ui.page.locator(".approval").focus();
    await expectKeyNotToAnswer(ui, chat, "Enter");
  });
});

test.describe("in a window too short for the whole dialog", () => {
  test.use({ viewport: { width: 320, height: 256 } });

  test("Enter works on a button that is in view", async ({ ui, chat, model, server }) => {
    const ask = await heldRequest(ui, chat, model);
    await ask();
    await button(ui.approval, "Allow Once").press("Enter");
    await expect.poll(() => server.exists("README.md")).toBe(false);
  });
});
