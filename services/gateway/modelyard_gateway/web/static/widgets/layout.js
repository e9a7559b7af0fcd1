// Cards, tables, badges and the other parts that only show things.
import { path } from "../core/api.js";
import { h } from "../core/dom.js";

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["deployed", "passed", "done", "promoted"],
  busy: [
    "pending",
    "redeploying",
    "redeploy started",
    "stopping",
    "inconclusive",
    "degraded",
    "running",
    "waiting",
    "warning",
    "meaningless",
  ],
  bad: ["failed", "aborted", "redeploy failed", "down", "error", "critical"],
};

/** @param {string} word */
export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "";

/** @param {string} word One that is too long is cut, and shows in full under the pointer. */
export const badge = (word, tone = toneOf(word)) =>
  h("span", { class: `badge ${tone}`, title: word.length > 16 && word }, word);

/** @param {string} id */
export const link = (id) => h("a", { href: path`#/submissions/${id}` }, id);

/** @param {Child[]} children */
export const row = (...children) => h("div", { class: "row" }, children);

/** @type {(value: Child, note: Child) => Child} */
export const noted = (value, note) => [value, h("small", {}, note)];

/** @param {Pick<Api["Brief"], "status" | "condition" | "pinned" | "aliases">} model */
export const marks = ({ status, condition, pinned, aliases }) => [
  badge(condition),
  status === "torndown" ? condition !== status && badge(status) : pinned && badge("pinned"),
  aliases.map((alias) => badge(alias, "named")),
];

/** @param {Record<string, string>} pairs */
export const labels = (pairs) => Object.entries(pairs).map(([name, value]) => badge(`${name}=${value}`));

/** @type {(title: Child, subtitle: Child, ...tools: Child[]) => Child} */
export function heading(title, subtitle, ...tools) {
  const words = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, subtitle));
  return h("header", { class: "row spread" }, words, row(tools));
}

/** @type {(title: string, ...children: Child[]) => Child} */
export const card = (title, ...children) =>
  h("section", { key: title, class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title)), children);

export const loading = (words = "Loading…") =>
  h("div", { key: "loading", class: "state", role: "status" }, h("div", { class: "spinner" }), h("p", {}, words));

/** @type {(title: string, advice: Child, ...tools: Child[]) => Child} */
export const empty = (title, advice, ...tools) =>
  h("div", { key: "empty", class: "state" }, h("h2", {}, title), h("p", {}, advice), tools);

/** @type {typeof empty} */
export const emptyCard = (...parts) => h("section", { key: "empty", class: "card" }, empty(...parts));

/** @type {(tone: string, ...children: Child[]) => Child} */
export const notice = (tone, ...children) => h("div", { class: `notice ${tone}` }, children);

/** @type {(error?: Error & {reasons?: string[]}, note?: Child) => Child} */
export function problem(error, note) {
  if (!error) return null;
  const lines = (error.reasons ?? [error.message]).map((reason) => h("p", {}, reason));
  return h("div", { key: "problem", class: "notice bad", role: "alert" }, lines, note && h("small", {}, note));
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  const entries = pairs.map(([name, value]) => (value || value === 0) && [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", { class: "facts" }, entries);
}

/**
 * A title, a cell and classes. `number` aligns it, and `wide` hides it on a narrow screen.
 * @template T
 * @typedef {[Child, (item: T) => Child, string?]} Column
 */

/** @type {<T>(label: string, columns: (Column<T> | false)[], items: T[], keyOf: (item: T) => string, kind?: "stacked") => Child} */
export function table(label, columns, items, keyOf, kind) {
  const shown = columns.filter((column) => column !== false);
  const titles = shown.map(([title, , classes]) => h("th", { scope: "col", class: classes }, title));
  const rows = items.map((item) => {
    const cells = shown.map(([title, cell, classes], index) => {
      const name = kind && index > 0 && typeof title === "string" && title;
      return h("td", { class: classes, "data-title": name }, cell(item));
    });
    return h("tr", { key: keyOf(item) }, cells);
  });
  const grid = h(
    "table",
    { "aria-label": label, class: kind },
    h("thead", {}, h("tr", {}, titles)),
    h("tbody", {}, rows),
  );
  return h("section", { key: label, class: "card flush" }, h("div", { class: "scroll" }, grid));
}

/** @type {(label: string, share: number, tone?: string) => Child} A bar that is full at 1. */
export function bar(label, share, tone = "") {
  const filled = h("rect", { width: `${Math.min(Math.max(share, 0), 1) * 100}%`, height: "100%" });
  return h("svg", { class: `bar ${tone}`, role: "img", "aria-label": label }, filled);
}
