// The page behind a real nginx, under a made-up host name, so that plain HTTP is no secure context.

import { expectPills, pickFiles } from "../support/attaching.mjs";
import { DOCUMENT_LIMIT, paddedPdf } from "../support/attachments.mjs";
import { HOST, test as base, button, expect, gate, hostFixture, named, refused } from "../support/browser.mjs";
import { nginxFixture } from "../support/nginx.mjs";
import { read, write } from "../support/steps.mjs";
import { addUser, signInAs } from "../support/team.mjs";

const addressOf = (proxy, prefix) => proxy.url.replace("127.0.0.1", HOST) + prefix;

const test = base.extend({
  ...nginxFixture,
  ignoreHTTPSErrors: true,
  ...hostFixture,
  /** Where the server is mounted. The test fails on any request that goes elsewhere. */
  async site({ server, nginx, context, page }, use) {
    const site = addressOf(await nginx({ "/team/a": server }), "/team/a");
    const requests = [];
    context.on("request", (request) => requests.push(request.url()));
    await use(site);
    // A page complains when its proxy is taken away.
    await page.close();
    expect(requests.filter((url) => url.startsWith("http") && !url.startsWith(`${site}/`))).toEqual([]);
  },
});

test.use({ serverOptions: { files: { "src/main.py": "first = 1\nsecond = 2\n" } } });

/** The clipboard cannot be read here, but it can be pasted. */
async function pasted(tab) {
  await tab.composer.fill("");
  await tab.composer.press("ControlOrMeta+V");
  return tab.composer.inputValue();
}

test("a turn's link leads through sign-in, and links, history and sign-out keep the prefix", async ({
  tab,
  page,
  context,
  server,
  site,
  problems,
}) => {
  problems.allow(refused(401));
  const chat = await (await addUser(server, "ada")).chat();
  const link = `${site}/c/${chat.id}/t/${(await chat.ask("The linked question")).id}`;
  await page.goto(link);
  expect(await page.evaluate(() => isSecureContext)).toBe(false);
  await signInAs(tab, "ada");
  await expect(page).toHaveURL(link);
  await tab.reload();
  expect(await context.cookies()).toMatchObject([{ path: "/team/a/", secure: false, httpOnly: true }]);

  await tab.questions.hover();
  await tab.button("Copy link to this turn").click();
  expect(await pasted(tab)).toBe(link);
  await page.getByLabel("More", { exact: true }).click();
  await tab.button("Copy link").click();
  expect(await pasted(tab)).toBe(`${site}/c/${chat.id}`);
  await page.getByLabel("More", { exact: true }).click();
  const download = page.waitForEvent("download");
  await named(page, "link", "Export as Markdown").click();
  expect(await (await download).failure()).toBeNull();

  await tab.button("New conversation").click();
  await expect(tab.questions).toHaveCount(0);
  await expect(page).toHaveURL(new RegExp(`^${site}/c/[\\w-]+$`));
  await page.goBack();
  await expect(tab.questions).toContainText(["The linked question"]);

  await button(await tab.openSettings("General"), "Sign out").click();
  await expect(page).toHaveURL(new RegExp(`^${site}/login`));
  expect(await context.cookies()).toEqual([]);
});

test("a reply streams, an approval is answered, and a diagram and a citation show", async ({
  tab,
  page,
  server,
  model,
  site,
}) => {
  const rest = gate();
  const diagram = "```mermaid\nflowchart LR\n  A --> B\n```";
  model.script(
    { text: ["Let me ", rest, "look."], ...read("src/main.py") },
    write("a.txt", "made\n"),
    `See \`src/main.py:2\`.\n\n${diagram}`,
  );
  await tab.signIn(server, "/", site);
  await tab.send();
  await expect(tab.answers).toHaveText(["Let me"]);
  rest.release();
  await button(tab.approval, "Allow Once").click();
  const image = tab.answers.last().getByRole("img", { name: /Flowchart/ });
  await expect.poll(() => image.evaluate((element) => element.naturalWidth)).toBeGreaterThan(0);
  expect(server.read("a.txt")).toBe("made\n");

  await named(page, "link", "src/main.py:2, unchanged").click();
  const lines = named(page, "region", "Lines");
  await expect(lines).toContainText("second = 2");
  await tab.button("Copy link to this code").click();
  await tab.goto(await pasted(tab));
  await expect(lines).toContainText("second = 2");
});

test("a 20 MB document passes nginx's limit of 1 MB", async ({ tab, chat, model, site }) => {
  await tab.show(chat, site);
  await pickFiles(tab, { "report.pdf": paddedPdf(DOCUMENT_LIMIT) });
  await expectPills(tab, "report.pdf");
  await tab.ask("What does it say?");
  expect(model.last.json).toContain("Harbour ferry report");
});

test("what a stricter proxy refuses is laid at its door, and the draft stays", async ({
  tab,
  page,
  server,
  chat,
  nginx,
  problems,
}) => {
  problems.allow(refused(413));
  await tab.show(chat, addressOf(await nginx({ "/codumentor": server }, { maxBody: "10k" }), "/codumentor"));
  const draft = "A long draft. ".repeat(1000);
  await tab.composer.fill(draft);
  await pickFiles(tab, { "notes.txt": draft });
  const complaints = page.getByRole("alert").filter({ hasText: /proxy.*client_max_body_size/ });
  await expect(complaints).toHaveCount(1);
  await tab.reload();
  await expect(tab.composer).toHaveValue(draft);
  await tab.composer.press("Enter");
  await expect(complaints).toHaveCount(1);
  await expect(tab.composer).toHaveValue(draft);
  await page.close();
});

test("behind HTTPS the cookie is Secure, by the form and by the printed link", async ({
  tab,
  page,
  context,
  server,
  nginx,
}) => {
  await addUser(server, "ada");
  const site = addressOf(await nginx({ "/codumentor": server }, { tls: true }), "/codumentor");
  await page.goto(`${site}/`);
  await signInAs(tab, "ada");
  await expect(tab.composer).toBeFocused();
  await expect(await tab.ask()).toHaveText("Done.");
  expect(await context.cookies()).toMatchObject([{ secure: true }]);
  await tab.signIn(server, "/extensions", site);
  expect(await context.cookies()).toMatchObject([{ secure: true }]);
  await page.close();
});
