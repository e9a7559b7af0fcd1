// Views describe elements with `h`, and `render` makes the document match. Strings never become markup.

/** @type {(tag: string, props?: Props, ...children: Child[]) => VElement} */
export const h = (tag, props = {}, ...children) => ({ tag, props, children });

/**
 * What the gateway has drawn: `[tag, attributes, ...children]`, where a child may also be text.
 * @param {any} node
 * @returns {Child}
 */
export const drawing = (node) => (Array.isArray(node) ? h(node[0], node[1], ...node.slice(2).map(drawing)) : node);

const SVG = "http://www.w3.org/2000/svg";
const FOCUSABLE = "a[href], button:not(:disabled), input, select, textarea, summary";
// The user changes these too, so they are compared with the element, and not with the last render.
const LIVE = ["value", "checked"];

/** @type {WeakMap<Node, {key: string, props: Props}>} */
const rendered = new WeakMap();

/**
 * If the focused element goes, the focus moves to the nearest control that is left.
 * @param {Element} root
 * @param {Child} content
 */
export function render(root, content) {
  const ancestors = [];
  for (let each = document.activeElement; each && root.contains(each); each = each.parentElement) ancestors.push(each);
  /** @type {(() => void)[]} */
  const hooks = [];
  patchChildren(root, [content], hooks);
  if (ancestors[0] && !ancestors[0].isConnected) {
    const nearest = ancestors.find((each) => each.isConnected && each.matches(`main, :has(${FOCUSABLE})`));
    const heir = nearest?.matches("main") ? nearest : nearest?.querySelector(FOCUSABLE);
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
  hooks.forEach((hook) => hook());
}

/**
 * A child is known by its key, or else by its place in the view's own nesting, which gaps do not shift.
 * @param {Child[]} children
 * @returns {Generator<[string, VElement | string]>}
 */
function* keyed(children, path = "") {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* keyed(child, `${path}${index}.`);
    else if (child && typeof child === "object") yield [`${path}${child.props.key ?? index}<${child.tag}>`, child];
    else if (child || child === 0) yield [`${path}${index}`, String(child)];
  }
}

/** @type {(parent: Element, children: Child[], hooks: (() => void)[]) => void} */
function patchChildren(parent, children, hooks) {
  const wanted = new Map(keyed(children));
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = rendered.get(node)?.key;
    if (key && wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(parent, child);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child !== "string") patchElement(/** @type {Element} */ (node), child, hooks);
    else if (node.nodeValue !== child) node.nodeValue = child;
    rendered.set(node, { key, props: typeof child === "string" ? {} : child.props });
  }
}

/** @type {(parent: Element, child: VElement | string) => ChildNode} */
function create(parent, child) {
  if (typeof child === "string") return new Text();
  const isSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

/** @type {(element: Element, wanted: VElement, hooks: (() => void)[]) => void} */
function patchElement(element, { props, children }, hooks) {
  const before = rendered.get(element)?.props;
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (value === before?.[name] || name === "key" || name === "rendered" || LIVE.includes(name)) continue;
    if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  patchChildren(element, children, hooks);
  for (const name of LIVE.filter((each) => each in props)) {
    const isUnset = !before && element instanceof HTMLOptionElement;
    if (isUnset || Reflect.get(element, name) !== props[name]) Reflect.set(element, name, props[name]);
  }
  if (props.rendered) hooks.push(() => props.rendered?.(element, !before));
}

/** @type {WeakMap<Element, number>} */
const heights = new WeakMap();

/**
 * A `rendered` hook that keeps the end of growing content in view, unless the user has scrolled away from it.
 * @param {Element} element
 */
export function stayAtEnd(element) {
  const before = heights.get(element) ?? 0;
  const wasAtEnd = before - element.scrollTop - element.clientHeight < 4;
  if (wasAtEnd && element.scrollHeight !== before) element.scrollTop = element.scrollHeight;
  heights.set(element, element.scrollHeight);
}

/** @type {(element: HTMLElement, isNew: boolean) => void} A `rendered` hook. */
export const focusWhenNew = (element, isNew) => void (isNew && element.focus());
