import { createHash } from "node:crypto";
import { button, expect, gate, named, refused, test } from "../support/browser.mjs";

const KEY = "dummy-key-for-the-test";
const NO_MODEL = { config: { model: null } };

const choose = (scope, preset) => scope.getByRole("button", { name: new RegExp(`^${preset} `) }).click();
const field = (scope, label) => scope.getByLabel(label, { exact: true });

async function enterAddress(scope, url) {
  await choose(scope, "Any URL");
  await field(scope, "Address").fill(url);
  await field(scope, "Address").blur();
}

test.describe("with no model", () => {
  test.use({ serverOptions: { ...NO_MODEL, env: { OPENROUTER_API_KEY: KEY } } });

  test("the page guides set-up, and the key never comes back to it", async ({ ui, page, model, api }) => {
    model.pages["/v1/models"].data.push({ id: "larger", context_length: 32_000 });
    const setup = named(page, "region", "Connect a model");
    await enterAddress(setup, model.url);
    await expect(button(setup, "Save")).toBeDisabled();
    await field(setup, "API key").fill(KEY);
    await named(setup, "combobox", "The server's models").selectOption("larger");
    await button(setup, "Test the connection").click();
    await expect(setup.getByRole("status")).toContainText(/The connection works.*32k tokens/);
    await ui.expectAccessible();
    await button(setup, "Save").click();

    await expect(setup).toBeHidden();
    await expect(ui.composer).toBeFocused();
    await expect(await ui.ask()).toHaveText("Done.");
    expect(model.last).toMatchObject({ body: { model: "larger" }, headers: { authorization: `Bearer ${KEY}` } });
    await ui.reload();
    const known = [await page.content(), await page.evaluate(() => JSON.stringify(localStorage)), JSON.stringify(await api.get("/ui/models"))];
    expect(known.join()).not.toContain(KEY);
  });

  test("presets fill in the address, and offer a key that the server's environment has", async ({ ui, page }) => {
    // Answered here, so that the server calls nothing that this test did not start.
    await page.route("**/ui/models/offered", (route) => route.fulfill({ json: { names: ["the-only-one"] } }));
    const ports = { Ollama: /:11434\/v1$/, "LM Studio": /:1234\/v1$/, "llama.cpp": /:8080\/v1$/, OpenRouter: /openrouter\.ai/ };
    for (const [preset, address] of Object.entries(ports)) {
      await choose(ui.transcript, preset);
      await expect(field(page, "Address")).toHaveValue(address);
      await expect(field(page, "Model name")).toHaveValue("the-only-one");
    }
    await expect(ui.transcript).toContainText("The key in OPENROUTER_API_KEY will be used");
    expect(await page.content()).not.toContain(KEY);
  });

  test("a test that fails gives the cause", async ({ ui, page, model, problems }) => {
    problems.allow(refused("\\d+.*/ui/models/test"));
    model.script({ status: 401 });
    await enterAddress(ui.transcript, model.url);
    await expect(field(page, "Model name")).toHaveValue("scripted");
    await ui.button("Test the connection").click();
    await expect(page.getByRole("alert")).toContainText("refused the API key");
  });

  test("another format can be chosen for any address", async ({ ui, page, model }) => {
    await enterAddress(ui.transcript, model.url);
    await named(page, "combobox", "Format").selectOption("Anthropic Messages");
    await expect(field(page, "Model name")).toHaveValue("scripted");
    await ui.button("Save").click();
    await expect(named(page, "textbox", "Message")).toBeVisible();
    await ui.ask();
    expect(model.last.wire).toBe("anthropic");
  });
});

test("a local model shows its size first, and its download can be paused and resumed", async ({ tab, page, launch, serve }) => {
  const [file, resumed] = [Buffer.alloc(2_000_000, "GGUF"), gate()];
  const hub = await serve((request, response) => {
    const from = Number(/\d+/.exec(request.headers.range ?? "0")[0]);
    response.writeHead(from ? 206 : 200, { etag: createHash("sha256").update(file).digest("hex"), "content-length": file.length - from });
    if (request.method === "HEAD") return response.end();
    if (!from) return response.write(file.subarray(0, 500_000));
    resumed.release(from);
    response.end(file.subarray(from));
  });
  await tab.signIn(await launch({ ...NO_MODEL, env: { HF_ENDPOINT: hub.url } }));
  await choose(page, "Run a model on this machine");
  await tab.button("Download 2 MB").click();
  await expect(page.getByText("500 KB of 2 MB")).toBeVisible();
  await expect(named(page, "progressbar", "Download")).toHaveAttribute("value", "500000");
  await expect(tab.button("Save")).toBeDisabled();

  await tab.button("Pause").click();
  await tab.button("Resume").click();
  expect(await resumed).toBe(500_000);
  await expect(page.getByText("Ready, 2 MB")).toBeVisible();
  await tab.button("Save").click();
  await expect(named(page, "textbox", "Message")).toBeVisible();
});

test("Settings adds, edits and removes a model, and locks those of the config", async ({ ui, model, api }) => {
  const settings = await ui.openSettings("Models");
  const listed = named(settings, "region", "Models").getByRole("listitem");
  await expect(listed).toContainText(["codumentor.yaml"]);
  await button(settings, "Add a model").click();
  await enterAddress(settings, model.url);
  await field(settings, "API key").fill(KEY);
  await field(settings, "Model name").fill("second");
  await button(settings, "Save").click();
  await expect(listed).toHaveCount(2);

  await button(settings, "Edit second").click();
  await expect(field(settings, "API key")).toHaveValue("");
  await expect(settings).toContainText("A key is saved.");
  await field(settings, "Context window, in tokens (optional)").fill("9000");
  await button(settings, "Save").click();
  await expect(listed).toHaveCount(2);
  await (await api.chat({ model: "second" })).ask();
  expect(model.last.headers.authorization).toBe(`Bearer ${KEY}`);

  await button(settings, "Edit second").click();
  await field(settings, "Address").fill(`${model.url}/elsewhere`);
  await expect(settings).toContainText("The saved key is for the old address.");
  await expect(button(settings, "Save")).toBeDisabled();
  await expect(button(settings, "Go without a key")).toBeVisible();
  await field(settings, "Address").fill(model.url);
  await button(settings, "Save").click();

  await button(settings, "Remove second").click();
  await expect(listed).toHaveCount(1);
});

test("the picker switches model in mid-conversation, and the tokens used are shown", async ({ tab, page, launch, model }) => {
  const models = { large: model.config({ name: "large-model", context_window: 100_000 }) };
  await tab.signIn(await launch({ config: { models } }));
  model.fallback = { text: "Done.", usage: { input: 12_000, cached: 4_000, output: 300 } };
  model.side = model.title = { text: "NONE", usage: { input: 0, output: 0 } };
  await tab.ask("First");
  const picker = named(page, "combobox", "Model");
  await picker.focus();
  await Promise.all([page.waitForResponse((response) => response.request().method() === "PATCH"), page.keyboard.press("ArrowDown")]);
  await tab.painted();
  await expect(picker).toBeFocused();
  await tab.ask("Second");
  expect(model.requests.map((request) => request.body.model)).toEqual(["scripted", "large-model"]);

  await tab.reload();
  await expect(picker).toHaveValue("large");
  await page.locator("summary", { hasText: "12.3k of 100k tokens" }).click();
  await expect(page.getByRole("definition")).toHaveText(["12.3k of 100k tokens", "24k", "8k", "600", "unknown"]);
});
