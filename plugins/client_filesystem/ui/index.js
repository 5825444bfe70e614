// <x-local-folder> takes the agent's calls from the server, and offers a button when it cannot.
// If the user leaves for another conversation, it sees the running turn out.

import { ACCESS, announce, forget, load, pick, watch } from "./handles.js";
import { perform } from "./operations.js";

export { forget, pick };

const HEADERS = { "x-requested-with": "codumentor", "content-type": "application/json" };
/** Signed out, no such conversation or job, no folder: asking again changes nothing. */
const FINAL = [401, 403, 404, 409];
/** Together about as long as the server waits for an answer. */
const RETRY_MS = [250, 500, 1000, 2000, 4000, 8000, 8000, 8000, 8000, 8000, 8000];

/**
 * Null if the server was not reached.
 * @param {string} method
 * @param {string} url
 * @param {string} [body]
 */
const send = (method, url, body) => fetch(url, { method, headers: HEADERS, body }).catch(() => null);

/**
 * Of all the tabs on this host, only one holds a connection for long: with the event streams, a few would take all six.
 * @param {string} url
 * @returns {Promise<Response | null>}
 */
const poll = (url) =>
  navigator.locks.request("codumentor-long-poll", { ifAvailable: true }, (lock) =>
    send("POST", lock ? url : `${url}?brief=true`),
  );

class LocalFolder extends HTMLElement {
  handleKey = "";
  url = "";
  #life = new AbortController();
  /** Counts what may alter whether this tab can serve, so that none is missed between two waits. */
  #changes = 0;
  #wake = () => {};
  #isLeftAtWork = false;

  connectedCallback() {
    this.#life.abort();
    this.#life = new AbortController();
    this.#isLeftAtWork = false;
    const { signal } = this.#life;
    const changed = () => {
      this.#changes += 1;
      this.#wake();
      this.#showNeed();
    };
    const observer = new MutationObserver(changed);
    observer.observe(this.parentElement ?? this, { attributeFilter: ["data-working"] });
    signal.addEventListener("abort", () => observer.disconnect());
    document.addEventListener("visibilitychange", changed, { signal });
    window.addEventListener("online", changed, { signal });
    watch(this.handleKey, changed, signal);
    this.#run(signal);
  }

  disconnectedCallback() {
    this.#isLeftAtWork = this.#isAtWork;
    if (!this.#isLeftAtWork) this.#life.abort();
    this.#wake();
  }

  get #isAtWork() {
    return this.parentElement?.dataset.working === "true";
  }

  /** Out of the page, only the server can say whether the turn has ended. */
  async #checkTurn() {
    const response = await send("GET", this.url.replace(/folder$/, "snapshot?before_seq=1"));
    const snapshot = response?.ok ? await response.json().catch(() => null) : null;
    if (response && response.status < 500 && !snapshot?.active_turn_id) this.#life.abort();
  }

  /** A poll takes one of the browser's six connections to the server, which an idle hidden tab must leave free. */
  get #isWanted() {
    return this.#isLeftAtWork || this.#isAtWork || !document.hidden;
  }

  /** Shows the button for what is lacking, and tells whether anything is. */
  async #showNeed() {
    const key = this.handleKey;
    const folder = await load(key);
    if (!folder) {
      this.#offer("Choose the folder again", async () => {
        const name = await pick(key);
        if (name !== null) await send("PUT", this.url, JSON.stringify({ name }));
      });
    } else if ((await folder.queryPermission(ACCESS)) !== "granted") {
      this.#offer("Allow access", () => folder.requestPermission(ACCESS).then(() => announce(key)));
    } else {
      this.replaceChildren();
    }
    return this.hasChildNodes();
  }

  /**
   * @param {string} label
   * @param {() => Promise<void>} action
   */
  #offer(label, action) {
    const button = this.querySelector("button") ?? this.appendChild(document.createElement("button"));
    Object.assign(button, { type: "button", textContent: label, onclick: action });
  }

  /**
   * Until the next change, or for `ms` at most.
   * @param {number} [ms]
   * @returns {Promise<void>}
   */
  #pause(ms) {
    return new Promise((resolve) => {
      this.#wake = resolve;
      if (ms !== undefined) setTimeout(resolve, ms);
    });
  }

  /** @param {AbortSignal} signal */
  async #run(signal) {
    while (!signal.aborted) {
      const seen = this.#changes;
      if (!(await this.#showNeed()) && this.#isWanted) {
        await navigator.locks.request(this.handleKey, { signal }, () => this.#serve(signal)).catch((error) => {
          if (!signal.aborted) throw error;
        });
      }
      if (this.#isLeftAtWork) this.#life.abort();
      if (seen === this.#changes && !signal.aborted) await this.#pause();
    }
  }

  /**
   * A poll is never aborted: its response may already hold a job, which no other tab will get.
   * @param {AbortSignal} signal
   */
  async #serve(signal) {
    let failures = 0;
    // Citations of the folder's files can be compared from now on.
    this.dispatchEvent(new Event("serving", { bubbles: true }));
    while (!signal.aborted && !(await this.#showNeed()) && this.#isWanted) {
      const response = await poll(`${this.url}/jobs`);
      if (response && FINAL.includes(response.status)) return;
      const work = response?.ok ? await response.json().catch(() => null) : null;
      if (work?.job) await this.#answer(work.job.id, await perform(await load(this.handleKey), work.job.call));
      else if (this.#isLeftAtWork) await this.#checkTurn();
      if (work) failures = 0;
      else await this.#pause(RETRY_MS[Math.min(failures++, RETRY_MS.length - 1)]);
    }
  }

  /**
   * @param {string} id
   * @param {string} answer
   */
  async #answer(id, answer) {
    let body = answer;
    for (const ms of RETRY_MS) {
      const response = await send("PUT", `${this.url}/jobs/${encodeURIComponent(id)}`, body);
      if (response && (response.ok || FINAL.includes(response.status))) return;
      if (response?.status === 413) body = JSON.stringify({ error: "the answer is too large for the server's proxy" });
      await this.#pause(ms);
    }
  }
}

customElements.define("x-local-folder", LocalFolder);
