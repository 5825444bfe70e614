// Probes that know nothing of any product's markup.

/** Runs in the page, before its own scripts. */
export function installProbes() {
  /** @type {Window["bench"]} */
  const bench = (window.bench = { longTasks: [], searchMs: 0, actedAt: 0, seen, shown });
  new PerformanceObserver((list) => {
    bench.longTasks.push(...list.getEntries().map((entry) => entry.duration));
  }).observe({ type: "longtask" });
  for (const type of ["click", "keydown", "input"]) {
    addEventListener(type, (event) => (bench.actedAt = Date.now() - (performance.now() - event.timeStamp)), true);
  }

  /**
   * Text nodes that end an occurrence of the marker, which may be split over several. Only the end of the page is
   * searched, as a walk over a huge answer would itself be a long task.
   * @param {string} marker
   */
  function find(marker) {
    const found = [];
    const walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
    let last = /** @type {Node} */ (document);
    while (last.lastChild) last = last.lastChild;
    walker.currentNode = last;
    for (let count = 0; count < 3000 && walker.previousNode();) count++;
    for (let tail = walker.currentNode.nodeValue ?? ""; walker.nextNode();) {
      tail = tail.slice(1 - marker.length) + walker.currentNode.nodeValue;
      if (tail.includes(marker)) found.push(walker.currentNode);
    }
    return found;
  }

  /** @param {Element | null} element */
  function isVisible(element) {
    return element?.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  }

  /** @param {Node} node */
  function inViewport(node) {
    const range = document.createRange();
    range.selectNodeContents(node);
    const { bottom, height } = range.getBoundingClientRect();
    return isVisible(node.parentElement) && height > 0 && bottom > 0 && bottom <= innerHeight;
  }

  /** @param {string} marker */
  async function seen(marker) {
    for (;;) {
      await new Promise(requestAnimationFrame);
      const start = performance.now();
      const nodes = find(marker);
      const cost = performance.now() - start;
      bench.searchMs += cost;
      if (nodes.some(inViewport)) return Date.now();
      await new Promise((resolve) => setTimeout(resolve, 10 * cost)); // At most a tenth of the thread.
    }
  }

  /** @param {string} selector */
  async function shown(selector, text = "") {
    for (;;) {
      await new Promise(requestAnimationFrame);
      const matches = [...document.querySelectorAll(selector)].filter((match) => match.textContent.includes(text));
      const box = matches.find(isVisible)?.getBoundingClientRect();
      if (box) return { at: Date.now(), x: box.x + box.width / 2, y: box.y + box.height / 2 };
    }
  }
}
