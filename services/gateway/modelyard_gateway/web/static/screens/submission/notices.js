// What a submission's page says first: what went wrong, what to do, and what is about to happen.
import { h } from "../../core/dom.js";
import { instant, sentence } from "../../core/format.js";
import { button } from "../../widgets/forms.js";
import { badge, notice, row } from "../../widgets/layout.js";
import { openSubmitForm } from "../submit.js";

/** @param {Api["SubmissionView"]} view */
export const editButton = ({ draft }) => draft && button("Edit and submit again", () => openSubmitForm(draft));

/** @param {Api["SubmissionView"]} view */
export const gateBadges = ({ gates }) => Object.entries(gates).map(([name, limit]) => badge(`${name} ${limit}`));

/** @type {(view: Api["SubmissionView"], failure: Api["Failure"]) => Child} */
function failed(view, { message, stage, code, kind }) {
  const what = view.status === "inactive" ? "The redeploy failed" : "It failed";
  return h(
    "section",
    { class: "notice bad failure", "aria-label": "Failure" },
    h(
      "header",
      { class: "row spread" },
      h("h2", {}, `${what} in the ${stage} stage`),
      h("code", { class: "muted" }, code),
    ),
    h("p", {}, sentence(message)),
    h("p", {}, h("b", {}, "What to do: "), view.advice),
    h(
      "div",
      { class: "row spread" },
      row(kind === "gate" && [h("small", {}, "Submitted gates"), gateBadges(view)]),
      editButton(view),
    ),
  );
}

/** @param {Api["SubmissionView"]} view */
function files({ record: { teardown_due: due, holds, status }, has_files, condition }) {
  if (!has_files || (status !== "inactive" && status !== "failed") || condition === "redeploying") return null;
  if (due) return `Its files will be deleted on ${instant(due)}, unless it is pinned or runs again before then.`;
  return holds.length > 0 && `Its files are kept for as long as it is held: ${holds.join(", ")}.`;
}

/** @param {Api["SubmissionView"]} view */
export function notices(view) {
  const { status, reason, failure, health_reason } = view.record;
  const isOutOfService = (status === "inactive" && view.condition !== "redeploying") || status === "torndown";
  const lines = [
    view.retirement ?? (isOutOfService && !failure && `${status === "inactive" ? "Inactive" : "Torn down"}: ${reason}`),
    view.condition === "redeploying" && "It is being redeployed, and takes requests once it has passed its gates.",
    files(view),
    view.withheld,
  ].flatMap((line) => (line ? h("p", {}, sentence(line)) : []));
  return [
    failure && failed(view, failure),
    health_reason &&
      notice("bad", h("p", {}, sentence(health_reason)), h("small", {}, "It is restarted for as long as that takes.")),
    lines.length > 0 && notice("", lines),
  ];
}
