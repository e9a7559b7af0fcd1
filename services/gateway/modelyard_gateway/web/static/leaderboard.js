import { api, download, withQuery } from "./api.js";
import { drawing, h, patch, svg } from "./dom.js";
import { bytes, compact, figure, percent, rating, seconds, whole } from "./format.js";
import { liveView } from "./live.js";
import { badge, card, empty, form, heading, link, marks, row, select, table } from "./widgets.js";

function intervalBar(rated) {
  const least = Math.min(...rated.map((model) => model.rating_low));
  const span = Math.max(...rated.map((model) => model.rating_high)) - least;
  const at = (value) => `${((value - least) / span) * 100}%`;
  return ({ battles, status, rating: middle, rating_low: low, rating_high: high }) =>
    battles > 0 &&
    svg(
      "svg",
      { class: status === "deployed" ? "interval" : "interval faded", role: "img" },
      svg("title", {}, `${rating(low)} to ${rating(high)}`),
      svg("line", { x1: at(low), x2: at(high), y1: 8, y2: 8 }),
      svg("circle", { cx: at(middle), cy: 8, r: 4 }),
    );
}

const noted = (value, note) => [value, h("small", {}, note)];

function name(model) {
  const remarks = [model.group > 1 && badge("unlinked", "busy"), model.would_retire && badge("would retire", "bad")];
  const kind = [model.architecture, model.parameters && compact(model.parameters)].filter(Boolean).join(", ");
  return noted(row(link(model.id), marks(model), remarks), kind);
}

function ratingCell({ battles, rating: middle, rating_high: high }) {
  return battles ? noted(h("b", {}, rating(middle)), `± ${rating(high - middle)}`) : noted("–", "no votes");
}

/** For a figure of a verdict, as the gateway describes it. */
const figureColumn = ({ title, column, error_column: error }) => [
  title,
  (model) => noted(figure(model[column]), model[error] != null && `± ${figure(model[error])}`),
  "number wide",
];

function latency({ latencies }) {
  const levels = Object.entries(latencies);
  const title = levels.map(([size, mean]) => `${size} at once: ${seconds(mean)}`).join("\n");
  return h("span", { title }, noted(seconds(levels[0]?.[1]), levels[0] && `${levels[0][0]} at once`));
}

const columns = (rated, figures) => [
  ["#", (model) => model.rank, "number"],
  ["Model", name],
  ["Rating", ratingCell, "number"],
  ["95% interval", intervalBar(rated), "wide"],
  ["Battles", (model) => noted(whole(model.battles), `${whole(model.wins)} won`), "number"],
  ["Win ratio", (model) => percent(model.win_ratio), "number wide"],
  ["Thumbs up", (model) => percent(model.thumbs_up_ratio), "number wide"],
  ["Size", (model) => noted(bytes(model.bytes), model.scheme), "number wide"],
  ["Latency", latency, "number wide"],
  ...figures.map(figureColumn),
];

function board({ items, next, project, votes, figures, plot }, cursor) {
  if (!items.length) {
    return h("section", { class: "card" }, empty("Nothing to rank yet", `No model is deployed in ${project}.`));
  }
  const rated = items.filter((model) => model.battles);
  const unlinked = rated.some((model) => model.group > 1);
  const pageLink = (words, to) =>
    h("a", { class: "button", href: withQuery("#/leaderboard", { project, cursor: to }) }, words);
  const footnote = `From ${whole(votes)} ${votes === 1 ? "vote" : "votes"}. 1000 is the average; 100 points ahead wins 64%.`;
  return [
    table("Leaderboard", columns(rated, figures), items),
    h(
      "div",
      { class: "row spread" },
      h(
        "small",
        {},
        footnote,
        unlinked && " No votes link the unlinked models to the rest, so their ratings stand apart.",
      ),
      row(cursor && pageLink("Top"), next && pageLink("Next", next)),
    ),
    items.map(
      ({ id, would_retire }) =>
        would_retire && h("p", { class: "notice busy" }, `Dry run: ${id} would be ${would_retire}`),
    ),
    card(
      "Rating against throughput",
      drawing(plot) ?? empty("Nothing to plot yet", "A model appears here once it has votes and a profile."),
    ),
  ];
}

export function leaderboardView({ query: { project = "default", cursor }, signal }) {
  const onchange = ({ target }) => (location.hash = withQuery("#/leaderboard", { project: target.value }));
  const chooser = h("div");
  const load = () => api(withQuery("views/leaderboard", { project, cursor }), { signal });
  const page = liveView(signal, load, (answer) => {
    patch(
      chooser,
      select({ "aria-label": "Project", onchange }, [...new Set([project, ...answer.projects])].sort(), project),
    );
    return board(answer, cursor);
  });
  const save = () => download(withQuery("leaderboard", { project, format: "csv" }), `leaderboard-${project}.csv`);
  const csv = form(save, h("button", {}, "Download CSV"));
  return [heading("Leaderboard", "Ratings from blind votes. Each project is ranked apart.", chooser, csv), page.nodes];
}
