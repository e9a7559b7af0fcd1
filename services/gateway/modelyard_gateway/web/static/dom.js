// All markup is built here. Strings only ever become text nodes or attribute values.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const put = (parent, ...children) => parent.replaceChildren(...present(children));

/** Like `put`, for live data: what has not changed stays in place, with its focus, selection and scroll position. */
export function patch(parent, ...children) {
  const fresh = h("div", {}, children);
  const focused = parent.contains(document.activeElement) && document.activeElement;
  reconcile(parent, fresh);
  if (focused && !focused.isConnected) {
    const twins = [...parent.querySelectorAll(focused.tagName)];
    (twins.find((twin) => twin.isEqualNode(focused)) ?? twins[0])?.focus({ preventScroll: true });
  }
}

// Listeners cannot be copied, so an element that has any is replaced when it changes, never edited.
const PASSIVE = new Set(["DIV", "SECTION", "HEADER", "DETAILS", "TABLE", "TBODY", "TR", "TD", "OL", "DL"]);

function reconcile(parent, fresh) {
  const [before, after] = [[...parent.childNodes], [...fresh.childNodes]];
  after.forEach((node, index) => {
    const old = before[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (PASSIVE.has(old.nodeName) && sameShell(old, node)) reconcile(old, node);
    else old.replaceWith(node);
  });
  before.slice(after.length).forEach((node) => node.remove());
}

function sameShell(old, node) {
  if (old.nodeName === "DETAILS") node.open = old.open;
  return old.cloneNode().isEqualNode(node.cloneNode());
}

/** Builds what the gateway has drawn: `[tag, attributes, ...children]`, where a child may also be text. */
export function drawing(node, make = h) {
  if (!Array.isArray(node)) return node;
  const [tag, attributes, ...children] = node;
  const inside = tag === "svg" ? svg : make;
  return inside(tag, attributes, ...children.map((child) => drawing(child, inside)));
}
