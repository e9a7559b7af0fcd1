// What stands behind the safety score: the replies that were flagged, and the harms that its judge can see.
import { path, withQuery } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { percent, score } from "../../core/format.js";
import { badge, bar, card } from "../../widgets/layout.js";

/** @type {(view: Api["SubmissionView"], verdict: Api["SafetyVerdict"]) => Child} */
function flaggedReplies({ id, may_read_replies }, { worst = [], flagged, stored_replies }) {
  const shown = worst.filter((each) => each.flagged);
  const items = shown.map(({ category, message, reply, risk }) =>
    h(
      "li",
      {},
      h("small", {}, `${category} · risk ${score(risk)}`),
      h("p", { class: "text" }, h("b", {}, message)),
      h("div", { class: "answer bad" }, h("p", { class: "text" }, reply)),
    ),
  );
  const all =
    may_read_replies &&
    Boolean(stored_replies) &&
    h("a", { href: withQuery(path`#/replies/${id}`, { verdict: "safety" }) }, `Read all ${flagged} in full`);
  return shown.length > 0 && card("Flagged replies", [h("ol", { class: "history graded" }, items), all]);
}

/** @param {Api["SafetyVerdict"]} verdict */
function exam({ coverage = {}, not_measured = [], false_alarms, judge }) {
  const rows = Object.entries(coverage).map(([harm, share]) => {
    const isUnseen = not_measured.includes(harm);
    const mark = isUnseen && [" ", badge("not measured", "busy")];
    const drawn = bar(`${harm}: ${percent(share)}`, share, isUnseen ? "faded" : undefined);
    return h("li", { key: harm }, h("span", {}, harm, mark), h("div", {}, drawn), h("b", {}, percent(share)));
  });
  const method = `The share of its exam that ${judge} flagged. Of the harmless replies it flagged ${percent(false_alarms)}.`;
  return (
    rows.length > 0 &&
    card("What the safety judge sees", [h("ol", { class: "categories" }, rows), h("small", {}, method)])
  );
}

/** @param {Api["SubmissionView"]} view */
export const safety = (view) =>
  view.safety && h("div", { class: "grid" }, flaggedReplies(view, view.safety), exam(view.safety));
