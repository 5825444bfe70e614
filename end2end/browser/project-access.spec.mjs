// The owner chooses a user's projects in Settings, and that user's page follows.

import { PHONE, Tab, button, test as base, expect, gate, named, refused } from "../support/browser.mjs";
import { exchange } from "../support/steps.mjs";
import { addUser, signInAs } from "../support/team.mjs";

const test = base.extend({
  /** The id of a second project. */
  async vault({ api, prepare }, use) {
    const { workspace: path } = prepare({ name: "vault", git: true, files: { "egret.txt": "heron\n" } });
    await use((await api.post("/ui/projects", { path })).id);
  },
  ada: async ({ server }, use) => use(await addUser(server, "ada")),
  /** A Tab in a browser profile of its own, whose console the `problems` fixture does not watch. */
  async colleague({ browser }, use) {
    const context = await browser.newContext();
    await use(new Tab(await context.newPage()));
    await context.close();
  },
});

async function enter(tab, address) {
  await tab.page.goto(address);
  await signInAs(tab, "ada");
  await expect(tab.page).not.toHaveURL(/\/login/);
  return tab.hydrated();
}

/** Gives Ada's line in Settings, with her projects unfolded. */
async function openProjects(tab) {
  const row = named(await tab.openSettings("Users"), "region", "Users").getByRole("listitem").filter({ hasText: "ada" });
  await button(row, "Projects").click();
  return row;
}

const picker = (row, project) => named(row, "combobox", project);
const accessOf = async (api) => (await api.get("/ui/users")).users[1].projects;

test("the owner takes a project away and gives it back, and the user's sidebar follows", async ({
  tab,
  colleague,
  server,
  api,
  ada,
  vault,
}) => {
  await exchange(await ada.chat({ title: "Sparrows" }), "Which bird?", "A small one.");
  await exchange(await ada.chat({ title: "Herons", project: vault }), "Which bird?", "A tall one.");
  await enter(colleague, server.url);
  await expect(colleague.entry("Herons")).toContainText("vault");
  const row = await openProjects(await tab.signIn(server));
  await picker(row, "vault").selectOption("No access");
  await expect(row).toContainText("workspace: member");
  expect(await accessOf(api)).toEqual({ only: { workspace: "member" } });
  await tab.expectAccessible();
  await expect(colleague.entry("Herons")).toBeHidden();
  await expect(colleague.entry("Sparrows")).toBeVisible();
  await expect(colleague.page.locator("body")).not.toContainText("vault", { useInnerText: true });

  await button(row, "All projects, later ones too").click();
  await expect(picker(row, "vault")).toHaveValue("member");
  await expect(colleague.entry("Herons")).toContainText("vault");
});

test("a conversation leaves the screen with its project", async ({ tab, server, api, ada, vault, problems }) => {
  problems.allow(refused(404));
  const chat = await ada.chat({ title: "Herons", project: vault });
  await exchange(chat, "Which bird?", "A tall one.");
  await enter(tab, `${server.url}/c/${chat.id}`);
  await expect(tab.answers).toHaveText(["A tall one."]);
  await api.patch("/ui/users/ada", { projects: { only: { workspace: "member" } } });
  await expect(tab.page.locator("body")).not.toContainText(/A tall one|Herons|vault/, { useInnerText: true });
  await expect(tab.reconnecting).toBeHidden();
  await tab.expectAccessible();
});

test("a user in no project is told so, and can start once they have one", async ({ tab, server, api, ada, vault, problems }) => {
  problems.allow(refused(403));
  await api.patch("/ui/users/ada", { projects: { only: {} } });
  await enter(tab, server.url);
  await expect(tab.page.getByRole("main")).toContainText("no project");
  await tab.expectAccessible();
  await api.patch("/ui/users/ada", { projects: { only: { [vault]: "member" } } });
  await expect(tab.page.locator("body")).toContainText("vault", { useInnerText: true });
  await expect(tab.composer).toBeVisible();
  await expect(await tab.ask()).toHaveText("Done.");
  expect((await ada.get("/ui/conversations")).conversations).toMatchObject([{ project: vault }]);
});

test("two choices in quick succession both hold", async ({ tab, page, server, api, ada, vault }) => {
  void [ada, vault];
  const row = await openProjects(await tab.signIn(server));
  const slow = gate();
  // They arrive late, and in the order in which they were sent.
  let line = slow;
  const pass = async (route) => route.fulfill({ response: await route.fetch() });
  await page.route("**/ui/users/ada", (route) => (line = line.then(() => pass(route))));
  await picker(row, "vault").selectOption("No access");
  await picker(row, "workspace").selectOption("Reader");
  slow.release();
  await expect(row).toContainText("workspace: reader");
  expect(await accessOf(api)).toEqual({ only: { workspace: "reader" } });
});

test.describe("on a phone", () => {
  test.use(PHONE);

  test("a user's projects fit the screen", async ({ tab, server, api, ada, vault }) => {
    void ada;
    const row = await openProjects(await tab.signIn(server));
    await picker(row, "vault").selectOption("Reader");
    await expect(row).toContainText("vault: reader");
    expect(await accessOf(api)).toEqual({ only: { workspace: "member", [vault]: "reader" } });
    for (const control of await row.locator("button, select").all()) await expect(control).toBeInViewport({ ratio: 1 });
    await tab.expectAccessible();
  });
});
