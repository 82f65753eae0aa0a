// Changing a page no more than is needed.

export const $ = (selector) => document.querySelector(selector);

/** Only a change is written, or a screen reader would repeat the count at every frame. */
export function write(selector, text) {
  const node = $(selector);
  if (node.textContent !== String(text)) node.textContent = text;
}

/** Fills a node afresh only when `key` changes, so that focus and an open list outlive each answer. */
export function fill(node, key, children) {
  const text = JSON.stringify(key ?? null);
  if (node.filledFor !== text) node.replaceChildren(...children());
  node.filledFor = text;
}
