/**
 * Gets figures from the server, and makes what it sends safe to show.
 *
 * @typedef {{ notation: "mermaid" | "dot" | "math" | "inline_math", source: string }} Figure
 * @typedef {{ markup?: string, error?: string, isPassing?: boolean }} Drawn
 */

const BATCH_SIZE = 100;
const CACHE_SIZE = 500;
const GATHER_MILLIS = 10;

/** @type {Map<string, Promise<Drawn>>} */
const cache = new Map();
/** @type {{ figure: Figure, resolve: (drawn: Drawn) => void }[]} */
const waiting = [];

/** @param {Figure[]} figures @returns {Promise<Drawn[]>} */
async function request(figures) {
  const response = await fetch(new URL("ui/render", document.baseURI), {
    method: "POST",
    headers: { "content-type": "application/json", "x-requested-with": "codumentor" },
    body: JSON.stringify({ figures }),
  }).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (response?.ok && body) return body.figures;
  if (response?.status !== 413 && response?.status !== 422) {
    return figures.map(() => ({ error: "The server did not answer. Reload to try again.", isPassing: true }));
  }
  if (figures.length === 1) return [{ error: "This is too large or complex to draw. Split it up." }];
  // One figure can have a whole batch refused; halving finds it in few requests.
  const half = figures.length >> 1;
  return [...(await request(figures.slice(0, half))), ...(await request(figures.slice(half)))];
}

async function sendWaiting() {
  const batch = waiting.splice(0, BATCH_SIZE);
  if (waiting.length > 0) sendWaiting();
  const figures = batch.map(({ figure }) => figure);
  (await request(figures)).forEach((drawn, index) => batch[index].resolve(drawn));
}

/** A diagram goes alone, because its layout may be slow. @param {Figure} figure */
async function ask(figure) {
  if (!figure.notation.endsWith("math")) return (await request([figure]))[0];
  if (waiting.length === 0) setTimeout(sendWaiting, GATHER_MILLIS);
  return /** @type {Promise<Drawn>} */ (new Promise((resolve) => waiting.push({ figure, resolve })));
}

/** Never rejects. @param {Figure} figure */
export function render(figure) {
  const key = `${figure.notation} ${figure.source}`;
  const known = cache.get(key);
  if (known) return known;
  const drawn = ask(figure);
  if (cache.size >= CACHE_SIZE) cache.clear();
  cache.set(key, drawn);
  drawn.then(({ isPassing }) => isPassing && cache.delete(key));
  return drawn;
}

/** @param {string} text */
const words = (text) => new Set(text.split(/\s+/));

const MATHML = "http://www.w3.org/1998/Math/MathML";
const ELEMENTS = words(`math menclose merror mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow
  ms mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover none`);
/** What `\textbf` and its kin put in an `mtext`. */
const TEXT_ELEMENTS = words("b code em i s span u");
const ATTRIBUTES = words(`accent accentunder columnspan depth display displaystyle fence form height largeop
  linethickness lspace mathvariant maxsize minsize movablelimits notation rowspan rspace scriptlevel separator
  stretchy symmetric voffset width`);
const STYLES =
  /^(color|font-(size|style|weight)|justify-items|math-.*|text-align|padding-.*|border-(top|right|bottom|left)-.*)$/;

/** The typesetter has no box, so `plainLatex` marks one with this colour. */
const BOXED = "rgb(1, 2, 3)";
/** Chromium does not draw these of `menclose`. */
const STRIKES = { updiagonalstrike: "to top left", downdiagonalstrike: "to top right" };
/** @param {string} corner */
const diagonal = (corner) =>
  `linear-gradient(${corner}, transparent calc(50% - 1px), currentcolor, transparent calc(50% + 1px))`;

/** Builds anew what is known to be harmless, so that nothing else can slip through. @param {Node} node @returns {Node[]} */
function rebuilt(node) {
  if (node instanceof Text) return [new Text(node.data)];
  if (node instanceof HTMLElement && TEXT_ELEMENTS.has(node.localName)) {
    return [Object.assign(document.createElement(node.localName), { textContent: node.textContent })];
  }
  if (!(node instanceof MathMLElement) || !ELEMENTS.has(node.localName)) return [];
  const copy = document.createElementNS(MATHML, node.localName);
  for (const { name, value } of node.attributes) if (ATTRIBUTES.has(name)) copy.setAttribute(name, value);
  for (const name of node.style) if (STYLES.test(name)) copy.style.setProperty(name, node.style.getPropertyValue(name));
  if (copy.style.color === BOXED) copy.style.cssText = "border: 1px solid; padding: 0.2em";
  const strikes = Object.entries(STRIKES).filter(([name]) => node.getAttribute("notation")?.includes(name));
  if (strikes.length > 0) copy.style.background = strikes.map(([, corner]) => diagonal(corner)).join();
  copy.append(...[...node.childNodes].flatMap(rebuilt));
  return [copy];
}

/** @param {string} markup */
export function mathNodes(markup) {
  const inert = document.createElement("template");
  inert.innerHTML = markup;
  return [...inert.content.children].flatMap(rebuilt);
}

/** As an image, an SVG runs no script and fetches nothing. @param {string} markup */
export function imageUrl(markup) {
  const svg = new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
  if (!(svg instanceof SVGSVGElement) || svg.querySelector("parsererror")) return "";
  const [, , width, height] = svg.getAttribute("viewBox")?.split(/[\s,]+/) ?? [];
  // With a width of 100% it would have no size of its own to be shown or zoomed at.
  if (height) for (const [name, value] of Object.entries({ width, height })) svg.setAttribute(name, value);
  svg.style.removeProperty("max-width");
  return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
}

/** Models often write these two, and the typesetter refuses them. @param {string} source */
export const plainLatex = (source) =>
  source
    // Of a single letter it would make an accent, which can hardly be seen.
    .replace(/\\[bx]?cancel\s*\{/g, "$&\\,")
    .replace(/\\boxed\s*\{/g, "{\\color[RGB]{1,2,3}{}")
    .replace(/\\tag\{([^{}]*)\}/g, "\\qquad\\text{($1)}");
