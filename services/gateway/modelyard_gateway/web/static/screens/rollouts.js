// An alias's canary: starting one, following it, and ending it by hand.
import { api, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, figure, instant, percent, seconds, sentence, whole } from "../core/format.js";
import { complain, set } from "../core/store.js";
import { openDialog } from "../widgets/dialog.js";
import { button, controls } from "../widgets/forms.js";
import { badge, bar, card, facts, link, row } from "../widgets/layout.js";

/** @type {["step_seconds" | "min_requests" | "max_error_rate" | "max_latency_ratio", string][]} */
const LIMITS = [
  ["step_seconds", "Seconds a step"],
  ["min_requests", "Replies from each side"],
  ["max_error_rate", "Most extra errors, 0 to 1"],
  ["max_latency_ratio", "Most latency ratio"],
];

/** @param {string} text */
function parseSteps(text) {
  const steps = text.split(",").map((step) => Number(step.replace("%", "")));
  if (steps.some(Number.isNaN)) throw new Error("steps: write percentages such as 5, 25, 50");
  return steps;
}

/** @type {(alias: Api["AliasRow"], usual: Api["RolloutPlan"]) => Promise<void>} */
export async function openRolloutForm({ name, target, rollout }, usual) {
  /** @type {Api["DeployedModels"] | void} */
  const models = await api("views/deployed").catch(complain);
  if (!models) return;
  const others = models.items.filter(({ id }) => id !== target.id).map(({ id }) => id);
  const canary = rollout?.status === "running" ? rollout : undefined;
  const number = { type: "number", step: "any", required: true };
  openDialog({
    title: `Roll a model out on ${name}`,
    verb: "Start",
    slow: "Waiting for any quality score that is under way.",
    values: {
      ...usual,
      steps: usual.steps.join(", "),
      target: canary?.target ?? "",
      percent: canary?.percent ?? usual.steps[0],
      isByHand: Boolean(canary && !canary.plan),
      isRefused: false,
      force: false,
    },
    body({ values }) {
      const { text, check } = controls("rollout", values);
      // Consent to overrule the scores is for one model only.
      const { choice } = controls("rollout", values, (model) =>
        set(values, { ...model, force: false, isRefused: false }),
      );
      const first = others.length ? "Choose a deployed model" : "No other model is deployed";
      const plan = [text("steps", "Steps, in percent"), LIMITS.map(([field, label]) => text(field, label, number))];
      return [
        choice("target", "Canary", [["", first], ...others], { required: true }),
        check("isByHand", "Keep one share until I promote or abort it"),
        h("div", { class: "grid fields" }, values.isByHand ? text("percent", "Share, in percent", number) : plan),
      ];
    },
    afterError: ({ values }) => values.isRefused && controls("rollout", values).check("force", "Try it anyway"),
    async submit(values) {
      const common = { target: values.target, expected: target.id, force: values.force };
      try {
        if (values.isByHand) {
          const body = { ...common, percent: Number(values.percent) };
          await api(path`aliases/${name}/canary`, { method: "PUT", body });
        } else {
          const limits = Object.fromEntries(LIMITS.map(([field]) => [field, Number(values[field])]));
          await api(path`aliases/${name}/rollout`, { body: { ...common, ...limits, steps: parseSteps(values.steps) } });
        }
      } catch (/** @type {any} */ error) {
        if (error.code?.startsWith("quality_") && values.target === common.target) set(values, { isRefused: true });
        throw error;
      }
      return `${common.target} is the canary of ${name}.`;
    },
  });
}

/** @type {(rollout: Api["Rollout"], verb: "Promote" | "Abort") => void} */
function confirmEnd({ name, target: canary, baseline }, verb) {
  const winner = verb === "Promote" ? canary : baseline;
  openDialog({
    title: `${verb} ${canary}?`,
    verb,
    values: {},
    body: () => h("p", {}, `All requests to ${name} will go to ${winner}.`),
    submit: () =>
      api(path`aliases/${name}/${verb.toLowerCase()}`, { body: { canary } }).then(() => `${name} points at ${winner}.`),
  });
}

/** @type {(id: string, side: Api["SideFigures"]) => Child} */
const sideFacts = (id, { requests, failed, overdue, latency }) => [
  link(id),
  `: ${counted(requests, "request")}, ${whole(failed)} failed`,
  overdue > 0 && `, ${whole(overdue)} more overdue`,
  latency !== null && `, ${seconds(latency)}`,
];

/** @type {(rollout: Api["Rollout"], mayMove: boolean) => Child} */
export function rolloutCard(rollout, mayMove) {
  const { name, status, plan, step, figures } = rollout;
  const share = percent(rollout.percent / 100);
  const reply = figures.reply_tokens ? `a reply of ${counted(figures.reply_tokens, "token")}` : "a reply";
  const ends = /** @type {const} */ (["Promote", "Abort"]).map((verb) =>
    button(verb, () => confirmEnd(rollout, verb), { class: "small" }),
  );
  const standing = `${share} of the requests, ${plan ? `at step ${step} of ${plan.steps.length}` : "set by hand"}`;
  return card(
    `Canary of ${name}`,
    h(
      "div",
      { class: "stack" },
      h("div", { class: "row spread" }, row(badge(status), standing), status === "running" && mayMove && row(ends)),
      status === "running" && bar(share, rollout.percent / 100),
      h("p", {}, sentence(rollout.reason)),
      facts([
        ["Canary", sideFacts(rollout.target, figures.canary)],
        ["Against", sideFacts(rollout.baseline, figures.baseline)],
        ["Latency", figures.latency_ratio !== null && `${figure(figures.latency_ratio)} times as long for ${reply}`],
        ["Limits", plan && `${percent(plan.max_error_rate)} more errors, ${plan.max_latency_ratio} times the latency`],
        ["Counted from", instant(rollout.step_started)],
        ["Quality", rollout.evidence && sentence(rollout.evidence)],
      ]),
    ),
  );
}
