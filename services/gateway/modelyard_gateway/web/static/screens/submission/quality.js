import { path, withQuery } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { counted, score, sentence, signed } from "../../core/format.js";
import { categories, change, gradedRows } from "../../widgets/evidence.js";
import { badge, row } from "../../widgets/layout.js";

/** @param {Api["QualityVerdict"]} verdict */
function against({ baseline, difference, difference_interval: interval = [], wins, losses }) {
  if (!baseline || difference == null) return null;
  const name = baseline.alias ? `${baseline.alias} (${baseline.model})` : baseline.model;
  return [
    h("p", {}, change(difference, interval), ` against ${name}, which scores ${score(baseline.score)}`),
    h(
      "small",
      {},
      `${counted(Number(losses), "row")} got worse and ${wins} better; 95% interval ${interval.map(signed).join(" to ")}`,
    ),
  ];
}

/** @type {(view: Api["SubmissionView"], worst: Api["GradedReply"][]) => Child} */
export function quality({ id, quality: verdict, may_read_replies, status, record }, worst) {
  if (!verdict) return null;
  const { outcome, interval = [], samples, suite, suite_size, baseline, reason, broken } = verdict;
  const names = { model: id, baseline: baseline?.model };
  const rows = samples === suite_size ? `all ${counted(suite_size, "row")}` : `${samples} of the ${suite_size} rows`;
  const lost = worst.filter((each) => each.score < (each.baseline_score ?? 1));
  const summary = h(
    "div",
    { class: "verdict" },
    verdict.score != null && [
      h(
        "div",
        {},
        h("strong", { class: "lead" }, score(verdict.score)),
        " ",
        h("small", {}, `95% interval ${interval.map(score).join(" to ")}`),
      ),
      h("small", {}, `On ${rows} of ${suite}`, verdict.judge && `, judged by the model ${verdict.judge}`),
    ],
    against(verdict),
    reason && !record.failure?.message.includes(reason) && h("p", {}, sentence(reason)),
    verdict.warnings?.map((text) => h("p", { class: "warning" }, sentence(text))),
    verdict.notes?.map((text) => h("small", {}, sentence(text))),
    verdict.score != null &&
      status !== "torndown" &&
      h(
        "div",
        { class: "row links" },
        may_read_replies &&
          h("a", { href: withQuery(path`#/replies/${id}`, { verdict: "quality" }) }, "Read the replies"),
        h("a", { href: path`#/compare/${id}` }, "Compare with another model"),
      ),
  );
  const isCompared = lost.some((each) => each.baseline_reply !== null);
  return h(
    "section",
    { class: "card stack", "aria-label": "Quality verdict" },
    h("header", { class: "row spread" }, h("h2", {}, "Quality"), row(broken && badge("broken", "bad"), badge(outcome))),
    h("div", { class: "grid" }, summary, categories(verdict.categories ?? {}, baseline?.categories ?? {}, names)),
    lost.length > 0 &&
      h(
        "details",
        { open: isCompared || outcome === "failed" },
        h("summary", {}, isCompared ? "Rows that got worse, worst first" : "Its worst replies"),
        gradedRows(lost, names),
      ),
  );
}
