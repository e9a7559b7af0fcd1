// What stands behind a quality score: its categories, and its rows with both replies side by side.
import { h } from "../core/dom.js";
import { counted, score, signed } from "../core/format.js";
import { badge, bar } from "./layout.js";

/** @typedef {{model: string, baseline?: string}} Names */

/** @type {(own: Record<string, number>, theirs: Record<string, number>, names: Names) => Child} */
export function categories(own, theirs, { model, baseline }) {
  const rows = Object.entries(own).map(([category, value]) => {
    const other = Object.hasOwn(theirs, category) ? theirs[category] : undefined;
    const bars = [
      bar(`${model}: ${score(value)}`, value),
      other !== undefined && bar(`${baseline}: ${score(other)}`, other, "faded"),
    ];
    const figures = [
      h("b", {}, score(value)),
      other !== undefined && h("span", { class: "muted" }, ` ${score(other)}`),
    ];
    return h("li", { key: category }, h("span", {}, category), h("div", {}, bars), h("span", {}, figures));
  });
  const legend =
    Object.keys(theirs).length > 0 &&
    h(
      "div",
      { class: "row end legend" },
      h("span", { class: "series-0" }, model),
      h("span", { class: "muted" }, baseline),
    );
  return h("div", {}, legend, h("ol", { class: "categories", "aria-label": "Scores by category" }, rows));
}

/** @type {(author: string | undefined, text: string, worth: number, isWorse: boolean) => Child} */
const answer = (author, text, worth, isWorse) =>
  h(
    "div",
    { class: `answer ${isWorse ? "bad" : ""}` },
    h("small", {}, `${author}, score ${score(worth)}`),
    h("p", { class: "text" }, text),
  );

/** @type {(rows: Api["GradedReply"][], names: Names) => Child} */
export function gradedRows(rows, { model, baseline = "The baseline" }) {
  const items = rows.map((each) => {
    const { baseline_reply: other, baseline_score: theirs } = each;
    const about = [`Row ${each.id ?? each.row}`, each.category, each.error ?? each.remark].filter(Boolean).join(" · ");
    return h(
      "li",
      { key: String(each.row) },
      h("small", {}, about),
      h("p", { class: "text" }, h("b", {}, each.prompt)),
      h(
        "div",
        { class: "grid answers" },
        answer(model, each.reply, each.score, each.score < (theirs ?? 1)),
        other !== null && answer(baseline, other, Number(theirs), false),
      ),
    );
  });
  return h("ol", { class: "history graded", "aria-label": "Replies" }, items);
}

/** @type {(difference: number, interval: number[]) => Child} Coloured only where chance does not explain it. */
export const change = (difference, [low, high]) => badge(signed(difference), high < 0 ? "bad" : low > 0 ? "good" : "");

/** @param {Api["Comparison"]} compared */
export const comparison = (compared) => [
  categories(compared.categories, compared.baseline_categories, compared),
  compared.worse.length > 0 && [
    h(
      "h3",
      {},
      `${counted(compared.losses, "row")} got worse`,
      compared.worse.length < compared.losses && `; the worst ${compared.worse.length}`,
    ),
    gradedRows(compared.worse, compared),
  ],
];
