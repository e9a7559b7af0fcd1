import { api, download, withQuery } from "../core/api.js";
import { drawing, h } from "../core/dom.js";
import { bytes, compact, counted, figure, percent, rating, seconds, whole } from "../core/format.js";
import { setQuery } from "../core/router.js";
import { complain } from "../core/store.js";
import { button, chooser } from "../widgets/forms.js";
import { badge, card, empty, emptyCard, heading, link, marks, noted, notice, row, table } from "../widgets/layout.js";
import { openExport, openRemoval } from "./vote-dialogs.js";

/** @typedef {Api["LeaderboardRow"]} Row */
/** @typedef {import("../widgets/layout.js").Column<Row>} Column */

/** @type {(rows: Row[]) => (model: Row) => Child} */
function intervalBar(rows) {
  const ends = rows.flatMap((model) => [model.rating_low ?? [], model.rating_high ?? []].flat());
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const at = (/** @type {number | null} */ value) => `${((Number(value) - least) / (most - least)) * 100}%`;
  return ({ condition, rating: middle, rating_low: low, rating_high: high }) =>
    middle !== null &&
    h(
      "svg",
      { class: condition === "deployed" ? "interval" : "interval faded", role: "img" },
      h("title", {}, `${rating(low)} to ${rating(high)}`),
      h("line", { x1: at(low), x2: at(high), y1: 8, y2: 8 }),
      h("circle", { cx: at(middle), cy: 8, r: 4 }),
    );
}

/** @param {Row} model */
function name(model) {
  const remarks = [
    Number(model.group) > 1 && badge("unlinked", "busy"),
    model.would_retire && badge("would retire", "bad"),
  ];
  const kind = [`by ${model.owner}`, model.architecture, model.parameters && compact(model.parameters)]
    .filter(Boolean)
    .join(", ");
  return noted(row(link(model.id), marks(model), remarks), kind);
}

/** @param {Row} model */
const ratingCell = ({ rating: middle, rating_high: high }) =>
  middle === null ? noted("–", "unrated") : noted(h("b", {}, rating(middle)), `± ${rating(Number(high) - middle)}`);

/** @type {(figure: Api["FigureColumn"]) => Column} */
const figureColumn = ({ title, column, error_column }) => [
  title,
  (model) => {
    const [value, error] = /** @type {(number | null)[]} */ ([model[column], error_column && model[error_column]]);
    return noted(figure(value), error !== null && `± ${figure(error)}`);
  },
  "number wide",
];

/** @param {Row} model */
function latency({ latencies }) {
  const levels = Object.entries(latencies);
  const title = levels.map(([size, mean]) => `${size} at once: ${seconds(mean)}`).join("\n");
  return h("span", { title }, noted(seconds(levels[0]?.[1]), levels[0] && `${levels[0][0]} at once`));
}

/** @type {(board: Api["LeaderboardView"]) => Column[]} */
const columns = ({ items, figures }) => [
  ["#", (model) => (model.rating === null ? "–" : model.rank), "number"],
  ["Model", name],
  ["Rating", ratingCell, "number"],
  ["95% interval", intervalBar(items), "wide"],
  ["Battles", (model) => noted(whole(model.battles), `${whole(model.wins)} won`), "number"],
  ["Win ratio", (model) => percent(model.win_ratio), "number wide"],
  ["Thumbs up", (model) => percent(model.thumbs_up_ratio), "number wide"],
  ["Size", (model) => noted(bytes(model.bytes), model.scheme), "number wide"],
  ["Latency", latency, "number wide"],
  ...figures.filter(({ column }) => items.some((model) => model[column] !== null)).map(figureColumn),
];

/** @type {(board: Api["LeaderboardView"], cursor?: string) => Child} */
function ranking(board, cursor) {
  const { items, next, project, source, votes, plot, notes } = board;
  /** @type {(words: string, to?: string) => Child} */
  const pageLink = (words, to) =>
    h("a", { class: "button", href: withQuery("#/leaderboard", { project, source, cursor: to }) }, words);
  const footnote = [
    `From ${counted(votes, "vote")}. 1000 is the average; 100 points ahead wins 64%.`,
    items.some((model) => Number(model.group) > 1) &&
      " No votes link the unlinked models to the rest, so their ratings stand apart.",
  ];
  const retired = items.flatMap(({ id, retirement }) =>
    retirement ? h("li", {}, h("p", {}, link(id), ` was ${retirement}`)) : [],
  );
  const reasons =
    source === "judge" &&
    board.may_read_votes &&
    h("a", { href: withQuery("#/judged", { project }) }, "Read the judge's reasons");
  return [
    notes.length > 0 && h("p", { class: "muted" }, notes.join(" "), " ", reasons),
    table("Leaderboard", columns(board), items, (model) => model.id),
    h(
      "div",
      { class: "row spread" },
      h("small", {}, footnote),
      row(cursor && pageLink("Top"), next && pageLink("Next", next)),
    ),
    items.map(({ id, would_retire }) => would_retire && notice("busy", `Dry run: ${id} would be ${would_retire}`)),
    retired.length > 0 && card("Why they were retired", h("ol", { class: "history" }, retired)),
    card(
      "Rating against throughput",
      drawing(plot) ?? empty("Nothing to plot yet", "A model appears here once it has votes and a profile."),
    ),
  ];
}

/** @type {AppScreen<Api["LeaderboardView"]>} */
export const leaderboard = {
  title: "Leaderboard",

  load: ({ query: { project, source, cursor } }, signal) =>
    api(withQuery("views/leaderboard", { project, source, cursor }), { signal }),

  /** An installation that never uses the project `default` should not open on an empty board. */
  chosen: ({ projects }, { work }) => ({
    project: [work.project, "default", ...projects].find((each) => each && projects.includes(each)),
  }),

  view(board, { route: { query } }) {
    const { project, projects, source, judges } = board;
    const save = () =>
      download(withQuery("leaderboard", { project, source, format: "csv" }), `leaderboard-${project}.csv`).catch(
        complain,
      );
    return [
      heading(
        "Leaderboard",
        `Ratings from ${source === "judge" ? "a judge model's" : "blind"} votes. Each project is ranked apart.`,
        (source === "judge" || Object.keys(judges).length > 0) &&
          chooser("Votes of", source, ["people", "judge"], (chosen) => setQuery({ source: chosen, cursor: "" })),
        chooser("Project", query.project ?? project, projects, (chosen) => setQuery({ project: chosen, cursor: "" })),
        button("Download CSV", save),
        board.may_read_votes && [
          button("Export preferences", () => openExport(project, source)),
          button("Void or erase", () => openRemoval(project)),
        ],
      ),
      board.items.length
        ? ranking(board, query.cursor)
        : emptyCard("Nothing to rank yet", `No model is deployed in ${project}.`),
    ];
  },
};
