// Signing in at an identity provider, and a user's own password and tokens.

import { PHONE, button, test as base, expect, named, refused } from "../support/browser.mjs";
import { Client } from "../support/client.mjs";
import { Visitor, ssoFixtures } from "../support/identity-provider.mjs";
import { nginxFixture } from "../support/nginx.mjs";
import { PASSWORD, addUser, signInAs, submitLogin } from "../support/team.mjs";

const test = base.extend({ ...ssoFixtures, ...nginxFixture });

const providerLink = (page) => named(page, "link", "Sign in with Acme");
const statusOf = async (client, headers) => (await client.request("GET", "/ui/account", undefined, headers)).status;

async function signInAtProvider(page, account = "ada") {
  await providerLink(page).click();
  await page.getByLabel("Account").fill(account);
  await button(page, "Continue").click();
}

async function enter(tab, address) {
  await tab.page.goto(address);
  await signInAtProvider(tab.page);
  return tab.hydrated();
}

async function openOwnSettings(tab, server) {
  await addUser(server, "bob");
  await tab.page.goto(server.url);
  await signInAs(tab, "bob");
  await tab.hydrated();
  return tab.openSettings("General");
}

for (const prefix of ["", "/team/a"]) {
  test(`a member signs in at the provider, asks, signs out, and comes back to ${prefix}/c/…`, async ({
    tab,
    page,
    server,
    sso,
    nginx,
  }) => {
    const site = prefix ? (await nginx({ [prefix]: server })).url + prefix : server.url;
    await sso({}, site);
    await enter(tab, `${site}/`);
    await expect(await tab.ask()).toHaveText("Done.");
    const address = page.url();
    expect(address).toContain(`${site}/c/`);

    const settings = await tab.openSettings("General");
    await expect(settings).toContainText("Signed in as ada");
    await expect(named(settings, "region", "Your API tokens")).toBeVisible();
    await expect(named(settings, "region", "Password")).toHaveCount(0);
    await button(settings, "Sign out").click();
    await expect(providerLink(page)).toBeVisible();
    await enter(tab, address);
    await expect(page).toHaveURL(address);
    await expect(tab.answers).toHaveText(["Done."]);
  });
}

test("someone who cancels, or is in no mapped group, is told, and can try again", async ({
  tab,
  page,
  server,
  provider,
  sso,
  problems,
}) => {
  problems.allow(refused(403));
  await sso();
  await page.goto(server.url);
  await tab.expectAccessible();
  await providerLink(page).click();
  await button(page, "Cancel").click();
  await expect(page.getByRole("alert")).toContainText("access_denied");

  provider.accounts.ada.groups = ["alumni"];
  await signInAtProvider(page);
  await expect(page.getByRole("alert")).toContainText("you are in no group that has access here");
  await tab.expectAccessible();

  provider.accounts.ada.groups = ["staff"];
  await signInAtProvider(page);
  await expect(tab.composer).toBeFocused();
});

test("a page whose user lost access leads to sign-in", async ({ tab, page, server, provider, sso, problems }) => {
  problems.allow(refused(401), refused(404));
  await sso({ recheck_s: 1 });
  await enter(tab, server.url);
  await tab.ask();
  provider.accounts.ada.groups = [];
  await expect.poll(async () => (await page.request.get(`${server.url}/ui/account`)).status()).toBe(401);
  await expect(providerLink(page)).toBeVisible();
});

test.describe("once the provider has been down for longer than its word lasts", () => {
  test.beforeEach(async ({ tab, page, server, provider, sso, problems }) => {
    problems.allow(refused(503));
    await sso({ recheck_s: 1 });
    await enter(tab, server.url);
    await page.goto("about:blank");
    provider.stop();
    await expect.poll(async () => (await page.request.get(`${server.url}/ui/account`)).status()).toBe(503);
  });

  test("someone who was signed in gets a page that says so", async ({ page, server }) => {
    const answer = await page.goto(server.url);
    expect(answer.headers()["content-type"]).toContain("text/html");
    await expect(page.getByRole("main")).toContainText("The identity provider cannot be used");
  });

  test("signing in says so, and the owner's link works", async ({ tab, page, server }) => {
    await page.goto(`${server.url}/login`);
    await providerLink(page).click();
    await expect(page.getByRole("alert")).toContainText("The owner's link works without it.");
    await tab.expectAccessible();
    await tab.goto(server.loginUrl);
    await expect(await tab.openSettings("General")).toContainText("Signed in as owner");
  });
});

test("the owner sees who came by single sign-on, and cannot set their role or password", async ({ tab, server, sso }) => {
  await sso();
  await new Visitor(server).signIn("ada");
  await tab.signIn(server);
  const row = named(await tab.openSettings("Users"), "region", "Users").getByRole("listitem").filter({ hasText: "ada" });
  await expect(row).toContainText("By single sign-on. A member of all projects");
  await expect(row.getByRole("button").or(row.getByRole("combobox"))).toHaveText(["Remove"]);
  await tab.expectAccessible();
});

test("a member changes their password, which ends their other sessions", async ({ tab, server, problems }) => {
  problems.allow(refused(400), refused(403));
  const section = named(await openOwnSettings(tab, server), "region", "Password");
  const { cookie } = await submitLogin(server.anonymous, { name: "bob" });
  expect(await statusOf(server.anonymous, { cookie })).toBe(200);
  const change = async (current, fresh) => {
    await section.getByLabel("Current password").fill(current);
    await section.getByLabel("New password").fill(fresh);
    await section.getByLabel("New password").press("Enter");
  };
  await change("a slip of the hand", "a new password");
  await expect(section.getByRole("alert")).toContainText(/current password/i);
  await change(PASSWORD, "short");
  await expect(section.getByRole("alert")).toContainText("from 8 to 1000 characters");
  await tab.expectAccessible();
  await change(PASSWORD, "a new password");
  await expect(section.getByRole("status")).toContainText("It is changed");
  await expect(section.getByLabel("Current password")).toHaveValue("");

  await tab.closeSettings();
  await expect(await tab.ask()).toHaveText("Done.");
  expect(await statusOf(server.anonymous, { cookie })).toBe(401);
  expect((await submitLogin(server.anonymous, { name: "bob" })).status).toBe(401);
  expect((await submitLogin(server.anonymous, { name: "bob", password: "a new password" })).status).toBe(303);
});

for (const [device, options] of Object.entries({ desktop: {}, phone: PHONE })) {
  test.describe(`on a ${device}`, () => {
    test.use(options);

    test("a member makes a token, sees it once, and revokes it", async ({ tab, server, api, sso }) => {
      await api.post("/ui/tokens", { user: "owner", label: "The owner's" });
      await sso();
      await enter(tab, server.url);
      const tokens = named(await tab.openSettings("General"), "region", "Your API tokens");
      await tokens.getByLabel("Label").fill("Editor");
      await button(tokens, "Create token").click();
      const program = new Client(server, await tokens.locator("code").textContent());
      expect(await statusOf(program)).toBe(200);
      await expect(tokens.getByRole("listitem")).toHaveText([/^Editor/]);
      await tab.expectAccessible();

      await button(tab.settings, "Tool Approvals").click();
      await button(tab.settings, "General").click();
      await expect(tokens.getByRole("listitem")).toHaveText([/^Editor/]);
      await expect(tokens).not.toContainText(program.token);
      await button(tokens, "Revoke").click();
      await expect(tokens).toContainText("Programs that use it stop working.");
      await button(tokens, "Revoke").click();
      await expect(tokens.getByRole("listitem")).toHaveCount(0);
      expect(await statusOf(program)).toBe(401);
    });
  });
}
