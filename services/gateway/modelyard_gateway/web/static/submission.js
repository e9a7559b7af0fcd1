import { actionButtons } from "./actions.js";
import { api, withQuery } from "./api.js";
import { drawing, h } from "./dom.js";
import { bytes, compact, figure, instant, percent } from "./format.js";
import { follow, liveView } from "./live.js";
import { liveLog } from "./log.js";
import { labels } from "./submissions.js";
import { timeline } from "./timeline.js";
import { verdictTiles } from "./verdicts.js";
import { badge, card, facts, marks, row } from "./widgets.js";

function header(record, onChange) {
  const { id, status, submission } = record;
  const title = row(h("h1", {}, id), h("div", { class: "row", role: "status" }, marks(record)));
  const chat =
    status === "deployed" && h("a", { class: "button", href: withQuery("#/chat", { model: id }) }, "Open chat");
  const words = h("div", {}, title, h("p", { class: "muted" }, submission.model_repo));
  return h("header", { class: "row spread" }, words, row(chat, actionButtons(record, onChange)));
}

function explanation({ status, reason, failure, health_reason }) {
  if (failure) {
    const cause = h("small", {}, `${failure.kind} failure in the ${failure.stage} stage: ${failure.code}`);
    return h("div", { class: "notice bad" }, h("p", {}, status === "failed" ? reason : failure.message), cause);
  }
  if (health_reason) return h("div", { class: "notice bad" }, h("p", {}, health_reason));
  return status === "inactive" || status === "torndown" ? h("div", { class: "notice" }, reason) : h("div");
}

function details(record, sampling) {
  const { artifact, submission } = record;
  const bits = artifact?.bits_per_weight ? `, ${figure(artifact.bits_per_weight)} bits a weight` : "";
  const share = artifact?.quantized_share;
  const partly = share > 0 && share < 1 ? `, ${percent(share)} of the linear weights` : "";
  const parameters = artifact?.parameters && `${compact(artifact.parameters)} parameters`;
  return facts([
    ["Project", row(submission.project, labels(record))],
    ["Owner", record.owner],
    ["Revision", artifact?.revision && h("code", {}, artifact.revision)],
    ["Architecture", [artifact?.architecture, parameters].filter(Boolean).join(", ")],
    ["Quantization", `${(artifact ?? submission.quantization).scheme}${bits}${partly}`],
    ["Stored size", artifact && bytes(artifact.bytes)],
    ["Engine", artifact?.engine],
    ["Sampling", sampling],
    ["Reward model", submission.reward_repo],
    ["Artifact", artifact && h("code", {}, artifact.uri)],
    ["Held by", record.holds.join(", ") || null],
    ["Teardown due", record.teardown_due && instant(record.teardown_due)],
    ["Restarts", record.restarts || null],
    ...(artifact?.notes ?? []).map((note) => ["Note", note]),
  ]);
}

function statusHistory({ id, history, history_omitted }) {
  const entry = ({ status, reason, actor, time }) =>
    h("li", {}, row(badge(status), h("small", {}, `${instant(time)}, by ${actor}`)), h("p", {}, reason));
  const entries = history.toReversed().map(entry);
  if (history_omitted) {
    const command = h("code", {}, `modelyard watch ${id} --type status.changed --no-follow`);
    entries.splice(-1, 0, h("li", {}, h("p", {}, `${history_omitted} more changes, which `, command, " lists")));
  }
  return h("ol", { class: "history" }, entries);
}

export async function submissionView({ id, signal }) {
  const load = () => api(`views/submissions/${encodeURIComponent(id)}`, { signal });
  await load(); // An id that does not exist gets the error alone, and no streams.
  const progress = new Map();
  const page = liveView(signal, load, ({ record, plots, ...view }) => [
    header(record, page.refresh),
    explanation(record),
    timeline(record, progress),
    verdictTiles({ record, ...view }),
    h(
      "div",
      { class: "grid" },
      Object.entries(plots).map(([title, plot]) => card(title, drawing(plot))),
    ),
    h("div", { class: "grid" }, card("Details", details(record, view.sampling)), card("History", statusHistory(record))),
  ]);
  follow("events", { submission: id, progress: true }, signal, (event) => {
    if (event.type === "progress") progress.set(event.stage, event);
    else if (event.type === "status.changed") progress.clear();
    page.refresh();
  });
  return [page.nodes, liveLog(id, signal)];
}
