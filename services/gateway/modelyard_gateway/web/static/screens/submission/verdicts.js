import { path, withQuery } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { figure, sentence, titled } from "../../core/format.js";
import { badge, facts } from "../../widgets/layout.js";

/** @param {string | number | boolean} value */
const shown = (value) => (typeof value === "number" && !Number.isInteger(value) ? figure(value) : String(value));

/** @type {(id: string, tile: Api["Tile"]) => Child} */
function tile(id, { name, outcome, reason, title, value, figures, warnings, notes, has_replies, sentence: summary }) {
  const list = facts(Object.entries(figures).map(([label, each]) => [titled(label), shown(each)]));
  const remarks = notes.map((text) => h("p", { class: "muted" }, text));
  return h(
    "section",
    { key: name, class: "card verdict", "aria-label": `${titled(name)} verdict` },
    h("header", { class: "row spread" }, h("h2", {}, titled(name)), badge(outcome)),
    title && h("div", {}, h("strong", {}, figure(value)), " ", h("small", {}, title)),
    summary && h("small", {}, summary),
    reason && h("p", {}, sentence(reason)),
    warnings.map((text) => h("p", { class: "warning" }, text)),
    has_replies && h("a", { href: withQuery(path`#/replies/${id}`, { verdict: name }) }, "Read the replies"),
    summary ? h("details", {}, h("summary", {}, "All figures"), list, remarks) : [list, remarks],
  );
}

/** @param {Api["SubmissionView"]} view */
export const verdicts = ({ id, tiles }) =>
  h(
    "div",
    { class: "grid tiles" },
    tiles.map((each) => tile(id, each)),
  );
