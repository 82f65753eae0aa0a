// Helpers that update the DOM only when something has changed.

export const $ = (selector) => document.querySelector(selector);

/** Sets the text only if it differs. Otherwise a screen reader would repeat the count on every frame. */
export function setText(selector, text) {
  const node = $(selector);
  if (node.textContent !== String(text)) node.textContent = text;
}

/** Rebuilds a node's children only when `key` changes, so that focus and open menus survive each poll. */
export function renderChildren(node, key, children) {
  const text = JSON.stringify(key ?? null);
  if (node.renderedKey !== text) node.replaceChildren(...children());
  node.renderedKey = text;
}
