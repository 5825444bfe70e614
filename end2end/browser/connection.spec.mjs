import { once } from "node:events";
import { connect, createServer } from "node:net";
import { NETWORK_ERROR, button, test as base, expect, gate, shell } from "../support/browser.mjs";
import { AUTO_APPROVE } from "../support/calls.mjs";

const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => `${from + index} `).join("");

const test = base.extend({
  /** A way to the server that can fail as networks do. */
  async relay({ server }, use) {
    const sockets = new Set();
    const listener = createServer((near) => {
      if (relay.isDown) return near.destroy();
      const far = connect(server.port, "127.0.0.1");
      for (const [from, to] of [[near, far], [far, near]]) {
        sockets.add(from);
        from.on("error", () => {}).on("close", () => to.destroy()).pipe(to);
      }
      near.on("data", (request) => (far.carriesEvents = request.includes("/events?")));
    }).listen(0, "127.0.0.1");
    await once(listener, "listening");
    const relay = {
      url: `http://127.0.0.1:${listener.address().port}`,
      isDown: false,
      silenceStreams: () => sockets.forEach((socket) => socket.carriesEvents && socket.unpipe()),
      cut() {
        relay.isDown = true;
        sockets.forEach((socket) => socket.destroy());
      },
    };
    await use(relay);
    relay.cut();
    listener.close();
  },
});

test("a reload during a reply shows it from its start, with no gap or repeat", async ({ ui, model }) => {
  const [reloading, last] = [gate(), gate()];
  model.script({ text: [numbers(1, 200), reloading, numbers(201, 499), last, "500"], chunk: 12, rate: 100 });
  await ui.send();
  await expect(ui.answers).toHaveText([numbers(1, 200)]);
  reloading.release();
  await ui.reload();
  await expect(ui.answers).toHaveText([numbers(1, 499)]);
  last.release();
  await expect(ui.answers).toHaveText([numbers(1, 500)]);
});

test("a lost connection is shown, tried less and less often, and resumed where it broke", async ({ tab, page, chat, model, relay, problems }) => {
  problems.allow(NETWORK_ERROR);
  const rest = gate();
  model.script({ text: ["Before ", rest, "and after."] });
  await tab.show(chat, relay.url);
  const turn = await chat.send("Go on.");
  await expect(tab.answers).toHaveText(["Before"]);

  // With the clock stopped, no wait runs out by itself and the countdown holds still.
  await tab.stopClock();
  relay.cut();
  await expect(tab.reconnecting).toContainText("in 1 s");
  for (let tries = 0; tries < 5; tries++) {
    await Promise.all([page.waitForEvent("requestfailed"), button(tab.reconnecting, "Try now").click()]);
    await tab.painted();
  }
  await expect(tab.reconnecting).toContainText(/in 1\d s/);

  rest.release();
  await chat.finished(turn);
  relay.isDown = false;
  await button(tab.reconnecting, "Try now").click();
  await expect(tab.answers).toHaveText(["Before and after."]);
  await expect(tab.reconnecting).toBeHidden();
});

test("a stream that never opens is shown as lost, without waiting for silence", async ({ tab, page, chat, problems }) => {
  problems.allow(NETWORK_ERROR);
  await page.addInitScript(() => (Date.now = () => 1e12));
  await page.route("**/events?*", (route) => route.abort());
  await tab.show(chat);
  await expect(tab.reconnecting).toBeVisible();
});

test("a stream that died in silence is noticed, and the reply shown once", async ({ tab, chat, model, relay }) => {
  const rest = gate();
  model.script({ text: ["Before ", rest, "and after."] });
  await tab.show(chat, relay.url);
  const turn = await chat.send("Go on.");
  await expect(tab.answers).toHaveText(["Before"]);
  relay.silenceStreams();
  rest.release();
  await chat.finished(turn);
  await expect(tab.answers).toHaveText(["Before"]);

  await tab.skipAhead(60_000);
  await expect(tab.answers).toHaveText(["Before and after."]);
  await tab.idle();
});

test("a stream outlasts two missed heartbeats, and a hidden tab with no turn gives it up", async ({ tab, page, chat }) => {
  const streams = [];
  page.on("request", (request) => request.url().includes("/events?") && streams.push(request));
  await tab.show(chat);
  await tab.stopClock();
  await tab.ask();
  await tab.skipAhead(10_500);
  await tab.ask();
  expect(streams).toHaveLength(1);

  const closed = page.waitForEvent("requestfailed", (request) => request === streams[0]);
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));
  await closed;
  await expect(tab.reconnecting).toBeHidden();
});

test("after a crash the command shows as interrupted, and the turn goes on", async ({ ui, api, model, server, problems }) => {
  problems.allow(NETWORK_ERROR);
  await api.setRules(AUTO_APPROVE);
  model.script(shell("echo started; sleep 600"));
  await ui.send();
  await expect(ui.tools.locator(".output")).toContainText("started");
  await server.kill();
  await expect(ui.reconnecting).toBeVisible();

  await server.start();
  await expect(ui.tools).toHaveAttribute("data-state", "interrupted");
  await expect(ui.answers.last()).toHaveText("Done.");
  await expect(ui.reconnecting).toBeHidden();
  await ui.idle();
});

test("the page reloads itself for an upgraded server, and keeps the draft", async ({ ui, page, server, problems }) => {
  problems.allow(NETWORK_ERROR);
  await ui.ask();
  await ui.composer.fill("Not yet sent");
  await server.stop();
  await expect(ui.reconnecting).toBeVisible();
  // The route comes first, or the page could reach the real stream and never ask again.
  const started = gate();
  const heartbeat = { contentType: "text/event-stream", body: 'event: heartbeat\ndata: {"build":"newer"}\n\n' };
  await page.route("**/events?*", (route) => started.then(() => route.fulfill(heartbeat)), { times: 1 });
  const reloaded = page.waitForEvent("load");
  await server.start();
  started.release();
  await reloaded;
  await expect(ui.composer).toHaveValue("Not yet sent");
});

test("ten tabs all load, send and catch up", async ({ ui, newTab, server, api, chat }) => {
  test.slow();
  const [tabs, chats] = [[ui], [chat]];
  while (tabs.length < 10) {
    chats.push(await api.chat());
    tabs.push(await newTab(`${server.url}/c/${chats.at(-1).id}`));
  }
  await Promise.all(chats.map((each, index) => each.ask(`For tab ${index}`)));
  for (const [index, tab] of tabs.entries()) await expect(tab.questions).toHaveText([`For tab ${index}`]);
  for (const tab of [tabs[0], tabs[9]]) {
    await tab.ask();
    await expect(tab.answers).toHaveText(["Done.", "Done."]);
  }
});
