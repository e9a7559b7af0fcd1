import { api, follow, withQuery } from "../core/api.js";
import { drawing, h } from "../core/dom.js";
import { instant, score } from "../core/format.js";
import { refresh, setQuery } from "../core/router.js";
import { change } from "../widgets/evidence.js";
import { button, controls, form } from "../widgets/forms.js";
import { badge, card, emptyCard, heading, labels, link, marks, noted, row, table, toneOf } from "../widgets/layout.js";
import { openSubmitForm } from "./submit.js";

const PAGE = 50;
const MOST_LABELS = 3;
/** @type {Api["Brief"]["status"][]} */
const STATUSES = ["pending", "deployed", "inactive", "failed", "torndown"];
const SIGNS = { passed: "✓ ", failed: "✕ ", inconclusive: "? ", measured: "", meaningless: "? " };

/** @param {Api["SubmissionRow"]} item */
function someLabels(item) {
  const all = labels(item.labels);
  return [all.slice(0, MOST_LABELS), all.length > MOST_LABELS && badge(`+${all.length - MOST_LABELS}`)];
}

/** @param {Api["SubmissionRow"]} item */
const checks = ({ outcomes }) =>
  Object.entries(outcomes).map(([name, outcome]) =>
    h("span", { class: `badge ${toneOf(outcome)}`, title: `${name}: ${outcome}` }, `${SIGNS[outcome]}${name}`),
  );

/** @param {Api["SubmissionRow"]} item */
const remark = ({ activity, teardown_due: due }) => activity || (due && `Files kept until ${instant(due)}`);

/** @param {Api["SubmissionRow"]} item */
function qualityCell({ quality }) {
  if (quality?.score == null) return "–";
  const { difference, difference_interval = [], suite, broken } = quality;
  const remark = broken ? badge("broken", "bad") : difference != null && change(difference, difference_interval);
  return noted(row(h("b", {}, score(quality.score)), remark), h("span", { title: suite }, suite.split("@")[0]));
}

/** @type {import("../widgets/layout.js").Column<Api["SubmissionRow"]>[]} */
const COLUMNS = [
  ["Submission", (item) => noted(link(item.id), item.model_repo), "name"],
  ["Quality", qualityCell, "score"],
  ["Status", (item) => noted(row(marks(item)), remark(item))],
  ["Checks", (item) => row(checks(item)), "wide"],
  ["Project", (item) => row(item.project, someLabels(item)), "wide loose"],
  ["Submitted", (item) => noted(instant(item.submitted), `by ${item.owner}`), "wide number"],
];

/** @param {Query} query */
function filtersOf({ search, project, owner, status, label }) {
  const pairs = label?.split(",").map((pair) => pair.trim());
  return { search, project: project?.trim(), owner: owner?.trim(), status, label: pairs };
}

/**
 * A filtered page can come back short, or empty, before the list has ended.
 * @type {(query: Query, wanted: number, signal: AbortSignal) => Promise<Api["SubmissionList"]>}
 */
async function collect({ cursor, ...filters }, wanted, signal) {
  /** @type {Api["SubmissionList"]} */
  const list = { items: [], next: cursor ?? null };
  do {
    const query = { ...filtersOf(filters), limit: wanted - list.items.length, cursor: list.next };
    const { items, next } = await api(withQuery("views/submissions", query), { signal });
    Object.assign(list, { items: [...list.items, ...items], next });
  } while (list.next && list.items.length < wanted);
  return list;
}

/** @type {AppScreen<Api["SubmissionList"] & Partial<Api["StepsView"]>>} */
export const submissions = {
  title: "Submissions",

  async load({ query }, signal) {
    const { items, next } = await collect(query, PAGE, signal);
    const hasMore = next && (await collect({ ...query, cursor: next }, 1, signal)).items.length > 0;
    const steps = query.label && (await api(withQuery("views/steps", filtersOf(query)), { signal }));
    return { items, next: hasMore ? next : null, ...steps };
  },

  follow: (_, signal) => follow("events", {}, signal, refresh),

  view({ items, next, plot }, { route, session }) {
    const { cursor, ...filters } = route.query;
    const { text, choice } = controls("filter", filters, (changes) => setQuery({ ...changes, cursor: "" }));
    /** @type {(words: string, to?: string) => Child} */
    const pageLink = (words, to) =>
      h(
        "a",
        {
          class: "button",
          href: withQuery("#/submissions", { ...filters, cursor: to }),
          onclick: () => scrollTo(0, 0),
        },
        words,
      );
    const nothing = Object.values(route.query).some(Boolean)
      ? emptyCard(
          "No submission matches",
          "Search finds parts of names; the other filters match whole ones.",
          h("a", { href: "#/submissions" }, "Clear the filters"),
        )
      : emptyCard("No submissions yet", "Submit a model, and watch it be quantized, deployed and checked.");
    const submit = session?.user.may_submit && button("Submit a model", () => openSubmitForm(), { class: "primary" });
    return [
      heading("Submissions", "Every model, newest first.", submit),
      form(
        refresh,
        { class: "grid fields filters", role: "search" },
        text("search", "Search", { type: "search", maxlength: 200, placeholder: "Name, source or alias" }),
        text("project", "Project", { type: "search", placeholder: "Any" }),
        text("label", "Labels", { type: "search", placeholder: "name=value, …" }),
        text("owner", "Owner", { type: "search", placeholder: "Anyone" }),
        choice("status", "Status", [["", "Any"], ...STATUSES]),
      ),
      plot && card("Quality against the step", drawing(plot)),
      items.length ? table("Submissions", COLUMNS, items, (item) => item.id) : nothing,
      h("div", { class: "row end" }, cursor && pageLink("Newest"), next && pageLink("Older", next)),
    ];
  },
};
