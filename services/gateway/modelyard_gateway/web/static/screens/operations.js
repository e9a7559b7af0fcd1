// The buttons and dialogs for what the gateway offers to do with submissions.
import { ApiError, api, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { openDialog } from "../widgets/dialog.js";
import { button, controls } from "../widgets/forms.js";

/** @typedef {Api["Offer"]["action"]} Action */
/** @typedef {{verb: string, consequence: string, done: string}} Wording */

/** @type {Record<Action, Wording>} In the order of the buttons. */
const WORDING = {
  retry: {
    verb: "Retry",
    consequence: "It runs again unchanged, from its artifact if that was kept.",
    done: "Retrying",
  },
  redeploy: { verb: "Redeploy", consequence: "It is checked, and then served.", done: "Redeploying" },
  pin: { verb: "Pin", consequence: "It will not be retired, nor torn down after the grace period.", done: "Pinned" },
  unpin: { verb: "Unpin", consequence: "If the votes are against it, it will be retired.", done: "Unpinned" },
  deactivate: {
    verb: "Deactivate",
    consequence: "The compute is freed. A finished artifact is kept for a redeploy, until the grace period ends.",
    done: "Deactivated",
  },
  teardown: {
    verb: "Tear down",
    consequence: "The server and the files are removed for good. The record stays.",
    done: "Tearing down",
  },
};
/** @type {Wording} */
const STOP_REDEPLOY = {
  verb: "Stop redeploying",
  consequence: "It stays inactive, with its files.",
  done: "Stopped redeploying",
};

/**
 * Asks for a reason, and for consent to what would be lost. Then it goes through the models one by one.
 * @param {Action} action
 * @param {{id: string, loss: string | null}[]} models
 * @param {Wording} wording
 */
function confirm(action, models, { verb, consequence, done }) {
  const named = models.length > 1 ? counted(models.length, "model") : models[0].id;
  const losses = models.flatMap(({ loss }) => loss ?? []);
  openDialog({
    title: `${verb} ${named}?`,
    verb,
    isDangerous: action === "teardown",
    values: { reason: "", force: false },
    body({ values }) {
      const { text, check } = controls("operation", values);
      return [
        models.length > 1 && h("p", {}, h("b", {}, models.map(({ id }) => id).join(", "))),
        h("p", {}, consequence),
        text("reason", "Reason", { maxlength: 2000, placeholder: "Optional, for the history", spellcheck: "true" }),
        losses.length > 0 && check("force", `Even though ${losses.join(", and ")}`),
      ];
    },
    async submit({ reason, force }) {
      /** @type {string[]} */
      const reasons = [];
      for (const { id, loss } of models) {
        const body = { reason: reason.trim() || null, force: force && loss !== null };
        await api(path`submissions/${id}/${action}`, { body }).catch((error) => reasons.push(error.message));
      }
      if (reasons.length) throw new ApiError(409, { message: reasons.join("; "), reasons });
      return `${done} ${named}.`;
    },
  });
}

/**
 * A button for each action that is offered for any of the models.
 * @param {{id: string, condition: string, offers: Api["Offer"][]}[]} models
 */
export const operationButtons = (models, actions = /** @type {Action[]} */ (Object.keys(WORDING))) =>
  actions.map((action) => {
    const able = models.flatMap(({ id, offers }) =>
      offers.filter((offer) => offer.action === action).map(({ loss }) => ({ id, loss })),
    );
    const stopsRedeploy = action === "deactivate" && models.length === 1 && models[0].condition === "redeploying";
    const wording = stopsRedeploy ? STOP_REDEPLOY : WORDING[action];
    return (
      able.length > 0 &&
      button(wording.verb, () => confirm(action, able, wording), { class: action === "teardown" && "danger" })
    );
  });
