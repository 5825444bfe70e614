// A stock Firefox, which CODUMENTOR_FIREFOX names. Puppeteer drives it through WebDriver BiDi, since Playwright
// needs commands that the ESR lacks. Besides the fixtures of fixtures.mjs, a test asks for:
//
//   tab  a FirefoxTab in a fresh profile; the test fails on any error in its page
//   ui   the same, signed in to `server` and showing `chat`

import puppeteer from "puppeteer-core";
import { test as base, expect } from "../support/fixtures.mjs";
import { SHARED } from "./program.mjs";

/** Left alone, Firefox calls its maker's servers while it runs. */
const OFFLINE = {
  "app.normandy.enabled": false,
  "app.shield.optoutstudies.enabled": false,
  "app.update.disabledForTesting": true,
  "browser.newtabpage.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "browser.safebrowsing.blockedURIs.enabled": false,
  "browser.safebrowsing.downloads.enabled": false,
  "browser.safebrowsing.malware.enabled": false,
  "browser.safebrowsing.phishing.enabled": false,
  "browser.safebrowsing.provider.mozilla.updateURL": "",
  "browser.search.update": false,
  "browser.topsites.contile.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "datareporting.usage.uploadEnabled": false,
  "dom.push.connection.enabled": false,
  "extensions.blocklist.enabled": false,
  "extensions.getAddons.cache.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "extensions.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disablePrefetch": true,
  "network.prefetch-next": false,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.server": "",
  "toolkit.telemetry.unified": false,
};

/** Puppeteer's profile lets a frame of another site, such as a preview, share its cookies. A user's does not. */
const AS_SHIPPED = {
  "browser.contentblocking.features.standard": "",
  "network.cookie.cookieBehavior": 5,
};

/** A selector by role and exact name, as Firefox itself computes them. */
export const named = (role, name) => `::-p-aria([name="${name}"][role="${role}"])`;
export const button = (name) => named("button", name);

export const COMPOSER = named("textbox", "Message");
export const ANSWER = 'article[aria-label="Answer"] .markdown';

class FirefoxTab {
  constructor(page) {
    this.page = page;
  }

  async goto(url) {
    await this.page.goto(url);
    await this.page.waitForSelector("html[data-hydrated]");
    return this;
  }

  async reload() {
    await this.page.reload();
    await this.page.waitForSelector("html[data-hydrated]");
  }

  click(selector) {
    return this.page.locator(selector).click();
  }

  async type(selector, text) {
    await this.click(selector);
    await this.page.keyboard.type(text);
  }

  /** Takes a key, or a chord such as "Control+k". */
  async press(chord) {
    const keys = chord.split("+");
    for (const key of keys) await this.page.keyboard.down(key);
    for (const key of keys.reverse()) await this.page.keyboard.up(key);
  }

  async send(text = "Go on.") {
    await this.type(COMPOSER, text);
    await this.press("Enter");
  }

  /** Sends a message, and waits for a turn that ends with this answer. */
  async ask(text, answer) {
    await this.send(text);
    await this.expectText(ANSWER, answer);
    await this.expectGone(button("Stop"));
  }

  /** Polls the list of what `read` gives, in the page, for each match. */
  expectAll(selector, read = (element) => element.textContent.trim()) {
    const readAll = async () => Promise.all((await this.page.$$(selector)).map((element) => element.evaluate(read)));
    // An element or a document may go while it is read. The next poll finds its successor.
    return expect.poll(() => readAll().catch((error) => error), { message: selector });
  }

  expectText(selector, text) {
    return this.expectAll(selector).toContainEqual(expect.stringContaining(text));
  }

  expectGone(selector) {
    return this.expectAll(selector, (element) => element.checkVisibility()).not.toContain(true);
  }

  expectFocused(selector) {
    return this.expectAll(selector, (element) => element === document.activeElement).toEqual([true]);
  }

  /** Waits until the element's middle is in the window, neither clipped nor covered. */
  expectInView(selector) {
    const isOnTop = (element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    };
    return this.expectAll(selector, isOnTop).toEqual([true]);
  }
}

export const test = base.extend({
  firefox: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const firefox = await puppeteer.launch({
        browser: "firefox",
        executablePath: process.env.CODUMENTOR_FIREFOX,
        defaultViewport: { width: 1280, height: 720 },
        // Without the variable, a release of Firefox ignores `services.settings.server`.
        env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
        extraPrefsFirefox: { ...OFFLINE, ...AS_SHIPPED },
      });
      await use(firefox);
      await firefox.close();
    },
    SHARED,
  ],

  // It depends on `prepare` so that it ends first: a page complains when its server is taken away.
  async tab({ firefox, prepare }, use, testInfo) {
    void prepare;
    const context = await firefox.createBrowserContext();
    const page = await context.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.stack ?? String(error)));
    page.on("console", (message) => {
      if (message.type() === "error") errors.push(message.text());
    });
    // What the content policy blocks counts as an error too.
    await page.evaluateOnNewDocument(() =>
      addEventListener("securitypolicyviolation", (event) => console.error(`${event.violatedDirective}: ${event.blockedURI}`)),
    );
    const tab = new FirefoxTab(page);
    await use(tab);
    if (testInfo.status !== testInfo.expectedStatus) await page.screenshot({ path: testInfo.outputPath("failed.png") });
    await context.close();
    expect(errors, "errors in the browser's console").toEqual([]);
  },

  async ui({ tab, server, chat }, use) {
    await use(await tab.goto(`${server.url}/login?${new URLSearchParams({ token: server.token, redirect: `/c/${chat.id}` })}`));
  },
});
