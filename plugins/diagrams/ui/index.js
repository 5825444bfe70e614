import { imageUrl, mathNodes, plainLatex, render } from "./render.js";

const DIAGRAM = `<style>
  :host { display: block; }
  [hidden] { display: none !important; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: -2px; }
  .bar { display: flex; align-items: center; padding: 0.25rem 0.25rem 0 0.875rem; color: var(--muted); font-size: 0.75rem; }
  .bar > :first-child { flex: 1; }
  button {
    min-height: 1.5rem; padding: 0 0.625rem; border: 0; border-radius: var(--radius);
    background: none; color: inherit; font: inherit; cursor: pointer;
  }
  button:hover, button[aria-pressed="true"] { background: var(--hover); color: var(--text); }
  pre { margin: 0; padding: 0.125rem 0.875rem 0.75rem; overflow-x: auto; font: var(--small) / 1.25rem var(--mono); tab-size: 4; }
  #error { margin: 0; padding: 0.375rem 0.875rem; background: var(--bad-soft); color: var(--bad); font-size: var(--small); overflow-wrap: anywhere; }
  #figure { padding: 0.25rem 0.875rem 0.875rem; }
  #figure img { display: block; max-width: 100%; max-height: 48rem; margin: auto; cursor: zoom-in; }
  /* A dark palette would put light text on the pale fills that authors choose. */
  :host([dark]) img { filter: invert(0.89) hue-rotate(180deg); }
  dialog {
    width: 100%; max-width: calc(100% - 2rem); height: 100%; max-height: calc(100% - 2rem); padding: 0;
    border: 1px solid var(--border); border-radius: var(--radius-large); background: var(--surface); color: var(--text);
  }
  dialog[open] { display: flex; flex-direction: column; }
  dialog::backdrop { background: var(--scrim); }
  dialog .bar { padding: 0.5rem 0.5rem 0.5rem 1rem; font-size: var(--small); }
  dialog button { min-height: 2rem; }
  #view { display: flex; flex: 1; min-height: 0; padding: 1rem; overflow: auto; }
  #view img { flex: none; margin: auto; }
</style>
<div class="bar">
  <span id="language"></span>
  <button id="enlarge" hidden>Enlarge</button>
  <button id="show" aria-pressed="false" hidden>Source</button>
  <button id="copy" aria-live="polite">Copy</button>
</div>
<div id="figure" hidden></div>
<pre id="source" tabindex="0"></pre>
<p id="error" hidden></p>
<dialog id="dialog" aria-label="Enlarged diagram">
  <div class="bar">
    <span id="title"></span>
    <button id="out">Zoom out</button><button id="in">Zoom in</button><button id="close" autofocus>Close</button>
  </div>
  <div id="view" tabindex="0" role="group" aria-label="Diagram"></div>
</dialog>`;

const MATH = `<style>
  :host([block]) { display: block; padding: 0.375rem 0; overflow: auto hidden; }
  math { font-family: "STIX Two Math", math; font-size: 1.15em; }
  mtd { padding: 0.25em 0.4em; }
  mtd:first-child { padding-left: 0; }
  mtd:last-child { padding-right: 0; }
  code { font: 0.9em var(--mono); white-space: pre-wrap; }
  small { color: var(--bad); font-size: var(--small); }
  :host([block]) small { display: block; }
  menclose { background: linear-gradient(to top left, transparent 47%, currentColor 0 53%, transparent 0); }
</style>`;

const ZOOM_STEP = 1.4;
/** @type {Record<string, string>} */
const KINDS = {
  graph: "Flowchart",
  flowchart: "Flowchart",
  sequenceDiagram: "Sequence diagram",
  classDiagram: "Class diagram",
  stateDiagram: "State diagram",
  erDiagram: "Entity relationship diagram",
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  const { theme } = document.documentElement.dataset;
  return theme === "dark" || (theme !== "light" && prefersDark.matches);
}

/** @type {Set<Diagram>} */
const diagrams = new Set();
const followTheme = () => diagrams.forEach((diagram) => diagram.toggleAttribute("dark", isDark()));
prefersDark.addEventListener("change", followTheme);
new MutationObserver(followTheme).observe(document.documentElement, { attributeFilter: ["data-theme"] });

/** Over plain HTTP there is no clipboard API. @param {string} text */
async function copy(text) {
  if (navigator.clipboard)
    return navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    );
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return isCopied;
}

class Diagram extends HTMLElement {
  source = "";
  language = "";
  #root = this.attachShadow({ mode: "open" });
  #image = new Image();
  #scale = 1;

  /** @param {string} id */
  #part(id) {
    return /** @type {HTMLElement} */ (this.#root.getElementById(id));
  }

  get #isMermaid() {
    return this.language.toLowerCase() === "mermaid";
  }

  get #kind() {
    if (!this.#isMermaid) return "Graph";
    return Object.entries(KINDS).find(([word]) => this.source.trimStart().startsWith(word))?.[1] ?? "Diagram";
  }

  connectedCallback() {
    this.#root.innerHTML = DIAGRAM;
    this.#part("language").textContent = this.language;
    this.#part("source").textContent = this.source;
    this.#part("title").textContent = this.#kind;
    const dialog = /** @type {HTMLDialogElement} */ (this.#part("dialog"));
    const enlarge = () => {
      dialog.showModal();
      this.#fit();
    };
    const actions = {
      enlarge,
      figure: enlarge,
      show: () => this.#showSource(Boolean(this.#part("source").hidden)),
      copy: () => this.#copy(),
      in: () => this.#zoom(this.#scale * ZOOM_STEP),
      out: () => this.#zoom(this.#scale / ZOOM_STEP),
      close: () => dialog.close(),
    };
    for (const [id, action] of Object.entries(actions)) this.#part(id).onclick = action;
    dialog.onclick = (event) => event.target === dialog && dialog.close();
    // The page cannot see this dialog, and would take Escape to mean "stop" or "deny".
    dialog.onkeydown = (event) => event.stopPropagation();
    diagrams.add(this);
    this.toggleAttribute("dark", isDark());
    this.#draw();
  }

  disconnectedCallback() {
    diagrams.delete(this);
  }

  async #draw() {
    const { markup, error } = await render({ notation: this.#isMermaid ? "mermaid" : "dot", source: this.source });
    this.#image.alt = `${this.#kind}. The Source button shows it as text.`;
    if (markup) this.#image.src = imageUrl(markup);
    try {
      await this.#image.decode();
      this.#part("figure").append(this.#image);
      for (const id of ["enlarge", "show", "figure"]) this.#part(id).hidden = false;
      this.#showSource(false);
    } catch {
      Object.assign(this.#part("error"), { textContent: error ?? "This could not be drawn.", hidden: false });
    }
  }

  /** @param {boolean} isShown */
  #showSource(isShown) {
    this.#part("source").hidden = !isShown;
    this.#part("show").setAttribute("aria-pressed", String(isShown));
  }

  async #copy() {
    const button = this.#part("copy");
    button.textContent = (await copy(this.source)) ? "Copied" : "Not copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }

  /** Fills the dialog, unless the text would then be too small to read. */
  #fit() {
    const { clientWidth, clientHeight } = this.#part("view");
    const { naturalWidth, naturalHeight } = this.#image;
    const fitting = Math.min((clientWidth - 34) / naturalWidth, (clientHeight - 34) / naturalHeight);
    this.#zoom(Math.min(Math.max(fitting, 0.9), 2.5));
  }

  /** @param {number} scale */
  #zoom(scale) {
    this.#scale = Math.min(Math.max(scale, 0.1), 8);
    const { src, alt, naturalWidth, naturalHeight } = this.#image;
    const image = new Image(naturalWidth * this.#scale, naturalHeight * this.#scale);
    this.#part("view").replaceChildren(Object.assign(image, { src, alt }));
  }
}

/** @param {string} name @param {string} textContent */
const withText = (name, textContent) => Object.assign(document.createElement(name), { textContent });

/** @type {Promise<boolean> | undefined} */
let mathsFont;

/** Without it a browser draws no root and no tall bracket. It is fetched for the first formula. */
function loadMathsFont() {
  const address = new URL("./stix-two-math.woff2", import.meta.url);
  const load = async () => {
    try {
      document.fonts.add(await new FontFace("STIX Two Math", `url("${address}")`).load());
      return true;
    } catch {
      mathsFont = undefined;
      return false;
    }
  };
  mathsFont ??= load();
  return mathsFont;
}

class Formula extends HTMLElement {
  source = "";
  inline = false;
  #root = this.attachShadow({ mode: "open" });

  async connectedCallback() {
    const source = withText("code", this.source);
    this.toggleAttribute("block", !this.inline);
    this.#root.innerHTML = MATH;
    this.#root.append(source);
    const notation = this.inline ? "inline_math" : "math";
    const [{ markup, error }, hasFont] = await Promise.all([
      render({ notation, source: plainLatex(this.source) }),
      loadMathsFont(),
    ]);
    const reason = hasFont ? "This could not be typeset." : "The maths font did not load. Reload to try again.";
    if (markup && hasFont) source.replaceWith(...mathNodes(markup));
    else source.after(" ", withText("small", error ?? reason));
    // What scrolls has to be within the keyboard's reach.
    if (!this.inline && this.scrollWidth > this.clientWidth) this.tabIndex = 0;
  }
}

customElements.define("x-diagram", Diagram);
customElements.define("x-math", Formula);
