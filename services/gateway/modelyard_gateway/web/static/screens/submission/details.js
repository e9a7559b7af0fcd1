import { withQuery } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { bytes, compact, figure, instant, percent, sentence } from "../../core/format.js";
import { badge, facts, labels, row } from "../../widgets/layout.js";
import { gateBadges } from "./notices.js";

/** @param {Api["SubmissionView"]} view */
export function details(view) {
  const { artifact, submission, owner, holds, restarts } = view.record;
  const bits = artifact?.bits_per_weight ? `, ${figure(artifact.bits_per_weight)} bits a weight` : "";
  const share = artifact?.quantized_share;
  const partly = share && share < 1 ? `, ${percent(share)} of the linear weights` : "";
  const parameters = artifact?.parameters && `${compact(artifact.parameters)} parameters`;
  const files = artifact && (view.has_files ? [bytes(artifact.bytes), " at ", h("code", {}, artifact.uri)] : "Deleted");
  const project = h("a", { href: withQuery("#/submissions", { project: view.project }) }, view.project);
  return facts([
    ["Project", row(project, labels(submission.labels))],
    ["Owner", owner],
    ["Revision", artifact?.revision && h("code", {}, artifact.revision)],
    ["Architecture", [artifact?.architecture, parameters].filter(Boolean).join(", ")],
    ["Quantization", `${(artifact ?? submission.quantization).scheme}${bits}${partly}`],
    ["Loss on prose", artifact?.bits_per_byte && `${figure(artifact.bits_per_byte)} bits a byte`],
    ["Engine", artifact?.engine],
    ["Sampling", view.sampling],
    ["Reward model", submission.reward_repo],
    ["Gates", row(gateBadges(view))],
    ["Files", files],
    [
      "Fetch them",
      view.pull_commands.length ? view.pull_commands.map((line) => h("p", {}, h("code", {}, line))) : null,
    ],
    ["Held by", holds.join(", ")],
    ["Restarts", restarts || null],
    ["Notes", artifact?.notes.length ? artifact.notes.map((note) => h("p", {}, sentence(note))) : null],
  ]);
}

/** @param {Api["SubmissionView"]} view */
export function history({ id, history: all, record: { history_omitted: omitted } }) {
  const entries = all.map(({ event, reason, actor, time }) =>
    h("li", {}, row(badge(event), h("small", {}, `${instant(time)}, by ${actor}`)), reason && h("p", {}, reason)),
  );
  if (omitted) {
    const command = h("code", {}, `modelyard watch ${id} --type status.changed --no-follow`);
    entries.splice(1, 0, h("li", {}, h("p", {}, `${omitted} more changes, which `, command, " lists")));
  }
  return h("ol", { class: "history" }, entries.toReversed());
}
