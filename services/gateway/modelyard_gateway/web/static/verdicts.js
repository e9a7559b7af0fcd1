import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { figure, sentence } from "./format.js";
import { badge, facts } from "./widgets.js";

/** `headline` is the gateway's summary of a built-in verdict. Any other lists its figures. */
function tile(name, verdict, headline, repliesLink) {
  const { outcome, reason, ...figures } = verdict;
  const scalars = Object.entries(figures).filter(([, each]) => typeof each !== "object");
  const shown = (each) => (typeof each === "number" && !Number.isInteger(each) ? figure(each) : String(each));
  const list = facts(scalars.map(([label, each]) => [sentence(label), shown(each)]));
  const remarks = (key, kind) => [verdict[key] ?? []].flat().map((text) => h("p", { class: kind }, String(text)));
  return h(
    "section",
    { class: "card verdict", "aria-label": `${sentence(name)} verdict` },
    h("header", { class: "row spread" }, h("h2", {}, sentence(name)), badge(outcome)),
    headline?.title && h("div", {}, h("strong", {}, figure(headline.value)), " ", h("small", {}, headline.title)),
    headline?.sentence && h("small", {}, headline.sentence),
    reason && h("p", {}, reason),
    remarks("warnings", "warning"),
    headline && verdict.stored_replies && repliesLink && h("a", { href: repliesLink }, "Read the replies"),
    headline?.sentence ? h("details", {}, h("summary", {}, "All figures"), list, remarks("notes", "muted")) : list,
  );
}

export function verdictTiles({ record: { id, verdicts }, headlines, may_read_replies }) {
  const known = new Map(Object.entries(headlines));
  const link = (verdict) => may_read_replies && withQuery(`#/replies/${encodeURIComponent(id)}`, { verdict });
  const tiles = Object.entries(verdicts).map(([name, verdict]) => tile(name, verdict, known.get(name), link(name)));
  return h("div", { class: "grid tiles" }, tiles);
}
