// Files on their way in: dropped, picked or pasted.

import { attachMenu, expectPills, pickFiles, pills, transfer } from "../support/attaching.mjs";
import { DOCUMENT_LIMIT, TEXT_LIMIT, numberedLines, paddedPdf, sample } from "../support/attachments.mjs";
import { NETWORK_ERROR, test as base, button, expect, gate, named, refused } from "../support/browser.mjs";
import { upTo } from "../support/calls.mjs";
import { nginxFixture } from "../support/nginx.mjs";

const test = base.extend(nginxFixture);
const UPLOADS = /\/uploads\//;
const alert = (ui) => ui.page.getByRole("alert").filter({ hasText: /\w/ });

async function pasteText(ui, text) {
  await ui.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await ui.page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await ui.composer.press("ControlOrMeta+V");
}

async function openPill(ui, scope, name) {
  await scope.getByRole("button").filter({ hasText: name }).click();
  return named(ui.page, "dialog", name);
}

test("files dropped anywhere go with the next message, and stay in the transcript", async ({ ui, page, model }) => {
  const overlay = page.getByText("Drop files to attach");
  const drag = { dataTransfer: await transfer(ui, { "a.py": "alpha\n", "b.md": "bravo\n" }) };
  await ui.heading.dispatchEvent("dragenter", { dataTransfer: await transfer(ui, {}, "only text") });
  await expect(overlay).toBeHidden();
  await ui.composer.dispatchEvent("dragenter", drag);
  await expect(overlay).toBeVisible();
  await ui.composer.dispatchEvent("dragleave", drag);
  await expect(overlay).toBeHidden();

  await ui.composer.dispatchEvent("dragenter", drag);
  await ui.heading.dispatchEvent("dragenter", drag);
  await ui.composer.dispatchEvent("dragleave", drag);
  await expect(overlay).toBeVisible();
  await ui.heading.dispatchEvent("drop", drag);
  await expect(overlay).toBeHidden();
  await expectPills(ui, "a.py", "b.md");
  await ui.ask();
  expect(numberedLines(model.last.prompt).split("\n").sort()).toEqual(["alpha", "bravo"]);
  await expectPills(ui);

  await ui.reload();
  const shown = (await openPill(ui, ui.questions, "a.py")).locator("pre");
  await expect(shown).toContainText("alpha");
  expect(model.last.prompt).toContain(await shown.textContent());
  await expectPills(ui);
});

test("a pill shows size and note, opens to what the model gets, and outlives a reload", async ({ ui, model }) => {
  await pickFiles(ui, { "a.txt": "x".repeat(5000), "b.pdf": sample("partly-scanned.pdf"), "c.txt": "unwanted" });
  await expectPills(ui, "a.txt", "b.pdf", "c.txt");
  await ui.composer.fill("A draft");
  await ui.button("Remove c.txt").click();
  await expect(ui.composer).toBeFocused();
  await ui.reload();
  await expectPills(ui, "a.txt", "b.pdf");
  await expect(ui.composer).toHaveValue("A draft");
  await expect(pills(ui).filter({ hasText: "a.txt" })).toContainText(/(5|5\.0|4\.9) KB/);
  await expect(pills(ui).filter({ hasText: "b.pdf" })).toContainText("scan) on page 2");
  await ui.expectAccessible();

  const dialog = await openPill(ui, pills(ui), "b.pdf");
  await expect(dialog).toContainText("Tides and timetables");
  const shown = await dialog.locator("pre").textContent();
  await ui.expectAccessible();
  await button(dialog, "Close").click();
  await ui.ask();
  expect(model.last.prompt).toContain(shown);
  expect(model.last.prompt).not.toContain("unwanted");
});

test("a file can be attached before the first message, and stays with its own conversation", async ({ tab, server, chat, model }) => {
  await chat.ask();
  await tab.signIn(server);
  await tab.button("New conversation").first().click();
  await expect(tab.questions).toHaveCount(0);
  await pickFiles(tab, { "a.txt": "alpha" });
  await expectPills(tab, "a.txt");
  await tab.sidebar.locator(`a[href$="${chat.id}"]`).click();
  await expect(tab.questions).toHaveCount(1);
  await expectPills(tab);
  await tab.page.goBack();
  await expectPills(tab, "a.txt");
  await tab.ask();
  expect(model.last.prompt).toContain("alpha");
});

test("an upload shows its progress, holds the message back, and can be stopped", async ({ ui, page, chat, model }) => {
  const held = gate();
  await page.route(/offset=900000/, (route) => held.then(() => route.continue()));
  await pickFiles(ui, { "large.pdf": paddedPdf(3_000_000) });
  const progress = named(page, "progressbar", "Uploading large.pdf");
  await expect.poll(() => progress.evaluate((bar) => bar.position)).toBeGreaterThan(0.25);
  expect(await progress.evaluate((bar) => bar.position)).toBeLessThan(1);
  await ui.composer.fill("Too early");
  await ui.composer.press("Enter");
  await expect(alert(ui)).toContainText(/upload/i);
  await expect(ui.composer).toHaveValue("Too early");

  await ui.button("Remove large.pdf").click();
  held.release();
  await ui.ask("Without it");
  await expectPills(ui);
  expect([chat.all("turn.started").length, model.last.prompt]).toEqual([1, "Without it"]);
});

test("the page refuses files over the limits without sending them, and takes the others", async ({ ui, page }) => {
  const sent = [];
  page.on("request", (request) => UPLOADS.test(request.url()) && sent.push(new URL(request.url()).searchParams.get("name")));
  const large = { "big.txt": "x".repeat(TEXT_LIMIT + 1), "BIG.PDF": paddedPdf(DOCUMENT_LIMIT + 1) };
  await pickFiles(ui, { ...large, "full.txt": "x".repeat(TEXT_LIMIT) });
  await expect(alert(ui)).toContainText(/big\.txt is 201 KB, .* 200 KB/);
  await expect(alert(ui)).toContainText(/BIG\.PDF is 20\.1 MB, .* 20 MB/);
  await expectPills(ui, "full.txt");
  expect(sent).toEqual(["full.txt"]);
});

test("what cannot be read or sent is named in an alert, and can be tried again", async ({ ui, page, problems }) => {
  problems.allow(refused(422), NETWORK_ERROR);
  await pickFiles(ui, { "tool.exe": Buffer.from([1, 0, 255]), "scan.pdf": sample("scan.pdf"), "empty.txt": "" });
  for (const cause of [/tool\.exe .*binary/, /scan\.pdf .*OCR/, /empty\.txt .*empty/]) await expect(alert(ui)).toContainText(cause);
  await page.route(UPLOADS, (route) => route.abort());
  await pickFiles(ui, { "a.txt": "alpha" });
  await expect(alert(ui)).toContainText("a.txt was not attached");
  await page.unroute(UPLOADS);
  await pickFiles(ui, { "a.txt": "alpha" });
  await expectPills(ui, "a.txt");
  await expect(alert(ui)).toHaveCount(0);
});

test("a 20 MB PDF passes nginx's default limit, under a prefix", async ({ tab, chat, server, nginx, model }) => {
  const proxy = await nginx({ "/team/a": server });
  await tab.show(chat, `${proxy.url}/team/a`);
  await pickFiles(tab, { "large.pdf": paddedPdf(DOCUMENT_LIMIT) });
  await expectPills(tab, "large.pdf");
  await tab.ask();
  expect(model.last.prompt).toContain("# Harbour ferry report");
});

test("a proxy that refuses a piece is named, and the draft stays", async ({ tab, chat, server, nginx, problems }) => {
  problems.allow(refused(413));
  const proxy = await nginx({ "/a": server }, { maxBody: "100k" });
  await tab.show(chat, `${proxy.url}/a`);
  await tab.composer.fill("A draft");
  await pickFiles(tab, { "large.pdf": paddedPdf(2_000_000) });
  await expect(alert(tab)).toContainText(/large\.pdf.*proxy/);
  await expect(tab.composer).toHaveValue("A draft");
});

test("attachments stay when sending fails, and the retry makes one turn", async ({ ui, page, chat, model, problems }) => {
  problems.allow(NETWORK_ERROR);
  await pickFiles(ui, { "a.txt": "alpha" });
  await expectPills(ui, "a.txt");
  await page.route(/\/turns$/, (route) => route.fetch().then(() => route.abort()));
  await ui.composer.fill("Look.");
  await ui.composer.press("Enter");
  await expect(alert(ui)).toBeVisible();
  await page.unroute(/\/turns$/);
  await ui.reload();
  await expectPills(ui, "a.txt");
  await ui.composer.press("Enter");
  await expectPills(ui);
  await chat.ask("Last.");
  expect(model.requests.map(({ prompt }) => numberedLines(prompt))).toEqual(["alpha", ""]);
});

test("a pasted image becomes a pill that opens to the picture", async ({ ui, page, context, model }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const copy = (bytes) => {
    const image = new Blob([new Uint8Array(bytes)], { type: "image/png" });
    return navigator.clipboard.write([new ClipboardItem({ "image/png": image })]);
  };
  await page.evaluate(copy, [...sample("dot.png")]);
  await ui.composer.press("ControlOrMeta+V");
  await expectPills(ui, "image.png");
  await ui.ask();
  expect(model.last.json).toContain("data:image/png;base64,");
  await expect((await openPill(ui, ui.questions, "image.png")).locator("img")).toHaveJSProperty("naturalWidth", 32);
});

test("a short paste is typed, and a very long one becomes a pill", async ({ ui }) => {
  await pasteText(ui, "short");
  await pasteText(ui, "a line of a log\n".repeat(2000));
  await expectPills(ui, "pasted.txt");
  await expect(ui.composer).toHaveValue("short");
});

test("a paste of 20,000 lines arrives whole and in order", async ({ ui, page, chat }) => {
  const log = upTo(20_000).map((number) => `12:00:00 INFO request ${number} served`);
  const first = gate();
  await page.route(/name=pasted-part-1/, (route) => first.then(() => route.continue()));
  await pasteText(ui, log.join("\n"));
  await expect(pills(ui)).toHaveCount(4);
  await expect(page.getByRole("progressbar")).toHaveCount(4);
  first.release();
  await expect(page.getByRole("progressbar")).toHaveCount(0);
  await ui.ask();
  const parts = (await chat.event("turn.started")).data.attachments;
  const whole = ({ id }) => chat.api.get(`${chat.path}/attachments/${id}?inline_bytes=${TEXT_LIMIT}`);
  expect(parts.map(({ name }) => name)).toEqual(upTo(4).map((number) => `pasted-part-${number}.txt`));
  expect((await Promise.all(parts.map(whole))).map(({ text }) => numberedLines(text)).join("\n")).toBe(log.join("\n"));
});

test("a paste over the limit is refused with the limit, and leaves the draft alone", async ({ ui, page }) => {
  await ui.composer.fill("draft");
  await pasteText(ui, "123456789\n".repeat(409_600));
  await expect(page.getByRole("alert").filter({ hasText: "pasted" })).toContainText("is 4000 KB and the limit is 3600 KB");
  await expect(ui.composer).toHaveValue("draft");
  await expectPills(ui);
});

test("names and contents stay text", async ({ ui, page }) => {
  const name = '<img src=x> & "é" #1?.html';
  await pickFiles(ui, { [name]: "<img src=x><script>document.title = 1</script> &amp;" });
  await expectPills(ui, name);
  await ui.ask();
  await ui.reload();
  await expect(await openPill(ui, ui.questions, name)).toContainText("<img src=x><script>document.title = 1</script> &amp;");
  await expect(page.locator("img[src=x]")).toHaveCount(0);
});

test("with the plugin off there is no way to attach, and chat works", async ({ tab, api, chat, page }) => {
  await api.patch("/ui/extensions/client_filesystem", { enabled: false });
  await tab.show(chat);
  const drag = { dataTransfer: await transfer(tab, { "a.txt": "alpha" }) };
  await tab.composer.dispatchEvent("dragenter", drag);
  await expect(await tab.ask()).toHaveText("Done.");
  await expect(page.getByText("Drop files to attach")).toBeHidden();
  await expect(attachMenu(tab)).toBeHidden();
  await tab.composer.dispatchEvent("drop", drag);
  await expectPills(tab);
});

test("an upload goes on while another page is shown, and goes with the message", async ({ ui, page, model }) => {
  const slow = gate();
  await page.route(UPLOADS, async (route) => {
    await slow;
    await route.continue();
  });
  await ui.heading.dispatchEvent("drop", { dataTransfer: await transfer(ui, { "late.txt": "came late\n" }) });
  await named(page, "link", "Extensions").click();
  await expect(ui.composer).toBeHidden();
  await page.goBack();
  await expect(named(page, "progressbar", "Uploading late.txt")).toBeVisible();
  slow.release();
  await expectPills(ui, "late.txt");
  await ui.ask("Look.");
  expect(model.last.prompt).toContain("came late");
});
