import { api, follow } from "../core/api.js";
import { h } from "../core/dom.js";
import { instant, sentence } from "../core/format.js";
import { refresh } from "../core/router.js";
import { button } from "../widgets/forms.js";
import { badge, emptyCard, heading, link, noted, row, table } from "../widgets/layout.js";
import { confirmAliasRemoval, confirmRollback, openAliasForm } from "./alias-dialogs.js";
import { openRolloutForm, rolloutCard } from "./rollouts.js";

/** @param {Api["AliasRow"]} alias */
function targetCell({ target, evidence }) {
  const isServed = target.condition === "deployed" || target.condition === "degraded";
  const state = badge(target.condition, isServed ? undefined : "bad");
  return [
    row(link(target.id), state),
    !isServed && h("small", { class: "bad toned" }, "Calls to this alias fail."),
    evidence && h("small", {}, sentence(evidence)),
  ];
}

/** @param {Api["AliasRow"]} alias */
function previousCell({ previous, rolled_back_from: left }) {
  if (previous) return row(link(previous.id), previous.condition !== "deployed" && badge(previous.condition));
  return left ? noted("–", ["Rolled back from ", link(left)]) : "–";
}

/** @type {(alias: Api["AliasRow"], usual: Api["RolloutPlan"]) => Child} */
const tools = (alias, usual) =>
  h(
    "div",
    { class: "row end" },
    button("Move", () => openAliasForm({ name: alias.name }), { class: "small" }),
    button("Roll out", () => openRolloutForm(alias, usual), { class: "small" }),
    alias.can_roll_back && button("Roll back", () => confirmRollback(alias), { class: "small" }),
    button("Remove", () => confirmAliasRemoval(alias), { class: "small danger" }),
  );

/** @type {AppScreen<Api["AliasesView"]>} */
export const aliases = {
  title: "Aliases",
  load: (_, signal) => api("views/aliases", { signal }),
  follow: (_, signal) => follow("events", { type: "alias.*" }, signal, refresh),

  view({ items, usual_plan: usual }, { session }) {
    const mayMove = Boolean(session?.user.may_move_aliases);
    const add = mayMove && button("New alias", () => openAliasForm({}), { class: "primary" });
    const list = table(
      "Aliases",
      [
        ["Alias", (alias) => h("b", {}, alias.name), "loose"],
        ["Target", targetCell, "roomy"],
        ["Rolls back to", previousCell],
        ["Moved", (alias) => noted(instant(alias.time), `by ${alias.actor}`), "wide number"],
        mayMove && [h("span", { class: "unseen" }, "Actions"), (alias) => tools(alias, usual)],
      ],
      items,
      (alias) => alias.name,
      "stacked",
    );
    /** @param {boolean} areRunning */
    const rollouts = (areRunning) =>
      items.map(
        ({ rollout }) => rollout && (rollout.status === "running") === areRunning && rolloutCard(rollout, mayMove),
      );
    const advice = `${mayMove ? "Create" : "An admin can create"} one, and the model behind an application can change without it.`;
    return [
      heading("Aliases", "Stable names that applications call. A target is never retired.", add),
      rollouts(true),
      items.length ? list : emptyCard("No aliases yet", advice),
      rollouts(false),
    ];
  },
};
