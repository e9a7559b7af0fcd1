// A form for a JSON document: a control for each common field, and "More fields" for the rest, as JSON.
import { h } from "../core/dom.js";
import { controls } from "./forms.js";

/**
 * @typedef {object} Described An empty control leaves its field out, and so at its default.
 * @property {string} path Such as `gates.max_kl`.
 * @property {string} label
 * @property {"number" | "labels" | "on by default"} [kind]
 * @property {import("./forms.js").Choice[]} [choices]
 */
/** @typedef {Described & import("./forms.js").Options} Field */
/** @typedef {Record<string, any>} Values By path, and `more`. */

/** @param {unknown} value */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {string} text */
function parseLabels(text) {
  const written = text.split(",").filter((pair) => pair.trim());
  const pairs = written.map((pair) => pair.split(/=(.*)/s, 2).map((part) => part.trim()));
  if (pairs.some((pair) => pair.length < 2 || !pair[0])) {
    throw new Error("labels: write each as name=value, with commas between them");
  }
  if (new Set(pairs.map(([name]) => name)).size < pairs.length) throw new Error("labels: a name appears twice");
  return Object.fromEntries(pairs);
}

/**
 * Undefined if the control cannot show the value as it is.
 * @type {(field: Field, value: any) => string | boolean | undefined}
 */
function shown({ kind, choices }, value) {
  if (kind === "on by default") return value;
  if (value === null || (choices && !choices.some((choice) => [choice].flat()[0] === value))) return undefined;
  if (kind !== "labels") return String(value);
  const pairs = Object.entries(value);
  const isPlain = pairs.every(([name, text]) => /^[^\s,=]+$/.test(name) && !/,|^\s|\s$/.test(text));
  return isPlain ? pairs.map((pair) => pair.join("=")).join(", ") : undefined;
}

/** @type {(field: Field, value: any) => unknown} */
function parsed({ kind }, value) {
  if (kind === "on by default") return value ? undefined : false;
  if (!value.trim()) return undefined;
  return kind === "labels" ? parseLabels(value) : kind === "number" ? Number(value) : value.trim();
}

/** @type {(fields: Field[], document: Record<string, any>) => Values} */
export function toValues(fields, document) {
  const [values, rest] = [/** @type {Values} */ ({}), structuredClone(document)];
  for (const field of fields) {
    const [name, section] = field.path.split(".").reverse();
    const parent = section ? (rest[section] ?? {}) : rest;
    const value = name in parent ? shown(field, parent[name]) : undefined;
    values[field.path] = value ?? (field.kind === "on by default" || "");
    if (value !== undefined) delete parent[name];
    if (section && !Object.keys(parent).length) delete rest[section];
  }
  const hasMore = Object.keys(rest).length > 0;
  return { ...values, more: hasMore ? JSON.stringify(rest, null, 2) : "", hadMore: hasMore };
}

/**
 * What "More fields" holds is sent as it is, also where it has the wrong type, so that the gateway can say so.
 * @type {(fields: Field[], values: Values) => Record<string, unknown>}
 */
export function fromValues(fields, values) {
  let document;
  try {
    document = JSON.parse(values.more.trim() || "{}");
  } catch (/** @type {any} */ error) {
    throw new Error(`More fields: ${error.message}`);
  }
  if (!isObject(document)) throw new Error("More fields: write a JSON object, in braces");
  for (const field of fields) {
    const value = parsed(field, values[field.path]);
    const [name, section] = field.path.split(".").reverse();
    if (value === undefined) continue;
    if (section && !(section in document)) document[section] = {};
    const parent = section ? document[section] : document;
    if (!isObject(parent)) continue;
    if (name in parent) throw new Error(`${field.path}: it is set both under “${field.label}” and in More fields`);
    parent[name] = value;
  }
  return document;
}

/** @type {(fields: Field[], dialog: Dialog<Values>, moreLabel: string, example: string) => Child} */
export function fieldsView(fields, { values, error }, moreLabel, example) {
  const { text, area, choice, check } = controls("field", values);
  const reasons = error?.reasons ?? [error?.message ?? ""];
  const cells = fields.map(({ path, label, kind, choices, ...others }) => {
    const options = { ...others, "aria-invalid": reasons.some((reason) => reason.startsWith(`${path}:`)) && "true" };
    if (kind === "on by default") return check(path, label);
    if (choices) return choice(path, label, choices, options);
    return text(path, label, kind === "number" ? { type: "number", step: "any", ...options } : options);
  });
  const more = area("more", moreLabel, { rows: 4, class: "code", spellcheck: "false", placeholder: example });
  return [
    h("div", { class: "grid fields" }, cells),
    h("details", { open: values.hadMore }, h("summary", {}, "More fields"), more),
  ];
}
