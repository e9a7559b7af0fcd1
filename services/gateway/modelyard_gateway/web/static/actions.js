import { api, session } from "./api.js";
import { h } from "./dom.js";
import { checkbox, dialog, field } from "./widgets.js";

// The manager has the last word. These only keep buttons that cannot work off the page.
const ACTIONS = [
  ["pin", "Pin", (record) => !record.pinned, "It will not be retired, nor torn down after the grace period."],
  ["unpin", "Unpin", (record) => record.pinned, "If the votes are against it, it will be retired."],
  ["retry", "Retry", ({ status }) => status === "failed", "It runs again, from its artifact if that was kept."],
  ["redeploy", "Redeploy", ({ status, stage }) => status === "inactive" && !stage, "It is checked, and then served."],
  [
    "deactivate",
    "Deactivate",
    ({ status }) => status === "pending" || status === "deployed",
    "Its compute is freed. A finished artifact is kept, so that it can be redeployed.",
  ],
  ["teardown", "Tear down", () => true, "Its server and its files are removed for good. The record stays."],
];

function isPermitted(action, record) {
  const { name, role } = session.user;
  return role === "admin" || (role === "developer" && name === record.owner && !action.endsWith("pin"));
}

function ask({ id, aliases, holds }, action, verb, consequence, onDone) {
  async function act({ reason, force }) {
    await api(`submissions/${id}/${action}`, { body: { reason: reason.trim() || null, force: Boolean(force) } });
    onDone();
  }
  const stops = action === "deactivate" || action === "teardown";
  const rollbacks = holds.filter((hold) => hold.startsWith("rollback:")).map((hold) => hold.split(":")[1]);
  const losses = [
    stops && aliases.length > 0 && `calls to ${aliases.join(", ")} will fail`,
    action === "teardown" && rollbacks.length > 0 && `${rollbacks.join(", ")} could not be rolled back`,
  ].filter(Boolean);
  dialog(
    `${verb} ${id}?`,
    verb,
    act,
    h("p", {}, consequence),
    field("Reason", h("input", { name: "reason", maxlength: 2000, placeholder: "Optional" })),
    losses.length > 0 && checkbox(`Even though ${losses.join(" and ")}`, { name: "force" }),
  );
}

export function actionButtons(record, onDone) {
  const offered = ACTIONS.filter(([action, , applies]) => isPermitted(action, record) && applies(record));
  return (
    record.status !== "torndown" &&
    offered.map(([action, verb, , consequence]) => {
      const onclick = () => ask(record, action, verb, consequence, onDone);
      // An unchanged button keeps its old listener, so it must change with what the listener reads.
      return h("button", { class: action === "teardown" && "danger", "data-holds": record.holds, onclick }, verb);
    })
  );
}
