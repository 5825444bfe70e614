// Mermaid, DOT and maths in answers.

import { PHONE, button, expect, gate, named, refused, shell, test } from "../support/browser.mjs";
import { switchPlugin } from "../support/plugins.mjs";
import { fence } from "../support/steps.mjs";

const CHART = "flowchart LR\n  A[Request] --> B{Cached?}\n  B -->|yes| C[Reply]";

const svgOf = async (image) => decodeURIComponent(await image.getAttribute("src"));

test("the usual kinds of diagram are drawn, with their labels", async ({ ui, model }) => {
  const kinds = [
    ["mermaid", CHART, "Cached?"],
    ["mermaid", "sequenceDiagram\n  Browser->>Server: login\n  Server-->>Browser: cookie", "cookie"],
    ["mermaid", "classDiagram\n  Store <|-- Sqlite\n  Store : +append()", "append()"],
    ["mermaid", "stateDiagram-v2\n  [*] --> Idle\n  Idle --> Busy: send", "Busy"],
    ["mermaid", "erDiagram\n  USER ||--o{ TURN : starts", "starts"],
    ["dot", 'digraph { parse -> check [label="tree"] }', "tree"],
    ["Graphviz", 'digraph { a [label="Vec<T> & Größe"] }', "Größe"],
  ];
  model.script(kinds.map(([language, source]) => fence(language, source)).join(""));
  const answer = await ui.ask();
  for (const [index, [, , label]] of kinds.entries()) {
    const block = answer.locator(".code").nth(index);
    await block.scrollIntoViewIfNeeded();
    expect(await svgOf(block.getByRole("img"))).toContain(label);
    await expect(block.locator("pre:visible")).toHaveCount(0);
  }
});

test("a diagram follows the theme, is enlarged by keyboard, and gives its source", async ({ ui, model }) => {
  model.script(fence("mermaid", CHART));
  const chart = (await ui.ask()).locator("x-diagram");
  const image = chart.getByRole("img");
  await expect(image).toHaveCSS("filter", "none");
  await ui.page.emulateMedia({ colorScheme: "dark" });
  await expect(image).toHaveCSS("filter", /invert/);
  await ui.page.evaluate(() => (document.documentElement.dataset.theme = "light"));
  await expect(image).toHaveCSS("filter", "none");

  const { width } = await image.boundingBox();
  await button(chart, "Enlarge").press("Enter");
  const dialog = named(ui.page, "dialog", "Enlarged diagram");
  const enlarged = (await dialog.getByRole("img").boundingBox()).width;
  expect(enlarged).toBeGreaterThan(width);
  await button(dialog, "Zoom in").press("Enter");
  expect((await dialog.getByRole("img").boundingBox()).width).toBeGreaterThan(enlarged);
  await ui.page.keyboard.press("Escape");
  await expect(dialog).toBeHidden();
  await expect(button(chart, "Enlarge")).toBeFocused();

  await button(chart, "Source").click();
  await expect(chart.locator("pre")).toBeVisible();
  await ui.clipboard();
  await button(chart, "Copy").click();
  await expect.poll(() => ui.clipboard()).toBe(CHART);
  await ui.page.evaluate(() => delete document.documentElement.dataset.theme);
  await ui.expectAccessible();
});

test("closing the enlarged view denies no call, and Copy needs no clipboard API", async ({ ui, chat, model }) => {
  model.script({ text: fence("mermaid", CHART), ...shell("touch a") });
  await ui.send();
  await expect(ui.approval).toBeVisible();
  await ui.button("Enlarge").click();
  await ui.page.keyboard.press("Escape");
  await ui.button("Allow Once").click();
  expect((await chat.event("permission.resolved")).data.decision).toBe("allow_once");

  await ui.page.evaluate(() => delete Navigator.prototype.clipboard);
  await button(ui.page.locator("x-diagram"), "Copy").click();
  await expect(ui.button("Copied")).toBeVisible();
  await ui.composer.press("ControlOrMeta+V");
  await expect(ui.composer).toHaveValue(CHART);
});

test("a bad diagram shows its source and one error, but not while it is unfinished", async ({ ui, model }) => {
  const [rest, bad] = [gate(), "flowchart LR\n  A[load(x)] --> B"];
  model.script({ text: [`${fence("mermaid", CHART)}\`\`\`mermaid\n${bad}`, rest, "\n```\n\nThe end."] });
  await ui.send();
  const diagrams = ui.page.locator("x-diagram");
  await expect(ui.answers).toContainText("load(x)");
  await expect(diagrams.first().getByRole("img")).toBeVisible();
  await expect(diagrams).toHaveCount(1);
  rest.release();
  const leaveAndReturn = async () => {
    await ui.sidebar.getByText("New conversation").first().click();
    await expect(diagrams).toHaveCount(0);
    await ui.page.goBack();
  };
  for (const step of [() => ui.idle(), leaveAndReturn]) {
    await step();
    await expect(diagrams.first().getByRole("img")).toBeVisible();
    await expect(diagrams.last().getByRole("paragraph").filter({ hasText: "quote" })).toBeVisible();
    await expect(diagrams.last().locator("pre:visible")).toHaveText(bad);
  }
});

test("maths is typeset in one request, a bad formula spoils no other, and prices stay prices", async ({
  ui,
  model,
}) => {
  const [prices, batches] = [["$5 and $10", "R$ 12 ou R$ 15", "$2bn to $4bn", "$HOME/$USER"], []];
  ui.page.on("request", (request) => request.url().endsWith("/ui/render") && batches.push(request));
  const display = String.raw`$$\boxed{\frac{a}{b}} \texttt{max\_len} \tag{1}$$`;
  model.script(`${prices.join("\n\n")}\n\nBoth $x^2$ and \\(y^2\\), but not $\\nonsense$.\n\n${display}`);
  await ui.ask();
  batches.length = 0;
  await ui.reload();
  await expect(ui.answers.locator("math")).toHaveCount(3);
  await expect(ui.answers.locator("math[display=block] mfrac")).toBeVisible();
  await expect(ui.answers.locator("math[display=block]")).toContainText("max_len");
  await expect(ui.answers.locator("x-math > code")).toHaveText("\\nonsense");
  await expect(ui.answers.locator("x-math small")).toBeVisible();
  for (const price of prices) await expect(ui.answers.getByText(price, { exact: true })).toBeVisible();
  expect(batches).toHaveLength(1);
  await ui.expectAccessible();
});

test("the maths font is fetched for the first formula, and a root has its sign", async ({ ui, model }) => {
  const fonts = [];
  ui.page.on("request", (request) => request.url().endsWith(".woff2") && fonts.push(request));
  model.script(fence("mermaid", CHART), String.raw`$\sqrt{2}$ and $x$`);
  await expect((await ui.ask()).getByRole("img")).toBeVisible();
  expect(fonts).toHaveLength(0);
  await ui.ask();
  const root = await ui.answers.locator("msqrt").boundingBox();
  const number = await ui.answers.locator("msqrt mn").boundingBox();
  expect(number.x - root.x).toBeGreaterThan(number.width);
  expect(fonts).toHaveLength(1);
});

test("a box and a strike are drawn", async ({ ui, model }) => {
  model.script("$\\boxed{y} + \\cancel{x}$");
  const answer = await ui.ask();
  await expect(answer.locator("math [style*=border]")).toHaveText("y");
  await expect(answer.locator("menclose")).toHaveCSS("background-image", /linear-gradient/);
});

test("a formula over the limit is refused alone", async ({ ui, model, problems }) => {
  problems.allow(refused(413));
  model.script(`$x^2$\n\n${fence("math", `x${" ".repeat(50_000)}y`)}$y^2$`);
  await ui.ask();
  await expect(ui.answers.getByText("too large or complex")).toBeAttached();
  await expect(ui.answers.locator("math")).toHaveCount(2);
});

test("of a renderer's markup, only harmless MathML reaches the page", async ({ ui, model }) => {
  const markup = `<math><mi id="a" href="/x" tabindex="0" style="position: fixed; color: red">x</mi>
    <mtext>y<img src="/x"><style>* { display: none }</style></mtext><maction>z</maction></math><p>outside</p>`;
  await ui.page.route("**/ui/render", (route) => route.fulfill({ json: { figures: [{ markup }] } }));
  model.script("$x^2$");
  const math = (await ui.ask()).locator("math");
  expect(await math.evaluate((own) => own.outerHTML.replace(/>\s+</g, "><"))).toBe(
    '<math><mi style="color: red;">x</mi><mtext>y</mtext></math>',
  );
  await expect(ui.answers.getByText("outside")).toHaveCount(0);
});

test("switched off, the plugin leaves a diagram as code", async ({ tab, api, chat, model }) => {
  await switchPlugin(api, "diagrams", false);
  model.script(fence("mermaid", CHART));
  await chat.ask();
  const highlighted = tab.page.waitForResponse("**/ui/highlight");
  const ui = await tab.show(chat);
  await highlighted;
  await expect(ui.answers.locator("pre:visible")).toContainText("Cached?");
  await expect(ui.page.locator("x-diagram")).toHaveCount(0);
});

test.describe("on a phone", () => {
  test.use(PHONE);

  test("a wide diagram and a long formula stay within the screen", async ({ tab, chat, model }) => {
    const terms = [..."abcdefghijklmnopqrstuvwxyz"];
    model.script(`${fence("mermaid", `flowchart LR\n${terms.join(" --> ")}`)}$$${terms.join("^2 + ")}$$`);
    await chat.ask();
    const ui = await tab.show(chat);
    await expect(ui.answers.locator("math")).toBeVisible();
    for (const figure of [ui.answers.getByRole("img"), ui.answers.locator("x-math")]) {
      const { x, width } = await figure.boundingBox();
      expect(x + width).toBeLessThanOrEqual(PHONE.viewport.width);
    }
  });
});
