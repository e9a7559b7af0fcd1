// Each request names the target that the user saw, so that it cannot undo a move that someone made meanwhile.
import { api, path, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { complain, set } from "../core/store.js";
import { confirmRemoval, openDialog } from "../widgets/dialog.js";
import { comparison } from "../widgets/evidence.js";
import { controls } from "../widgets/forms.js";
import { loadComparison } from "./compare.js";
import { datalist } from "./quality-fields.js";

const WORST_SHOWN = 3;

/** @typedef {{name: string, target: string, force: boolean, isRefused: boolean, evidence?: Api["Comparison"]}} Move */

/** @param {{name?: string, target?: string}} given Neither can be changed in the form. */
export async function openAliasForm(given) {
  /** @type {[Api["AliasesView"], Api["DeployedModels"]] | void} */
  const loaded = await Promise.all([api("views/aliases"), api("views/deployed")]).catch(complain);
  if (!loaded) return;
  const [{ items: aliases }, { items: models }] = loaded;
  const targetOf = (name = "") => aliases.find((alias) => alias.name === name.trim())?.target.id;
  /** @type {[string, string][]} */
  const choices = models
    .filter(({ id }) => id !== targetOf(given.name))
    .map(({ id, project }) => [id, `${id} (${project})`]);
  choices.unshift(["", choices.length ? "Choose a deployed model" : "No other model is deployed"]);

  /** @param {Dialog<Move>} dialog */
  function body(dialog) {
    const { values } = dialog;
    // Evidence, and consent to overrule it, are for one move only.
    const { text, choice } = controls("alias", values, (changes) => {
      set(values, { ...changes, force: false, isRefused: false, evidence: undefined });
      set(dialog, { error: undefined });
    });
    const now = targetOf(values.name);
    const scoring =
      now && models.find(({ id, is_being_scored }) => is_being_scored && [now, values.target].includes(id));
    const hint = "What applications send as the model. Lower-case letters, digits, - and _.";
    return [
      !given.name && text("name", "Alias", { required: true, list: "aliases", placeholder: "support-bot", hint }),
      datalist(
        "aliases",
        aliases.map(({ name }) => name),
      ),
      !given.target && choice("target", "Target", choices, { required: true }),
      now && h("p", {}, `It points at ${now} now, which is where a rollback will go.`),
      scoring &&
        !values.isRefused &&
        controls("alias", values).check("force", `Do not wait for the quality score of ${scoring.id}`),
    ];
  }

  /** @param {Move} values */
  async function submit(values) {
    const [name, { target, force }] = [values.name.trim(), values];
    const expected = targetOf(name);
    try {
      await api(path`aliases/${name}`, { method: "PUT", body: { target, expected, force } });
    } catch (/** @type {any} */ error) {
      if (!error.code?.startsWith("quality_") || values.target !== target) throw error;
      const evidence = await loadComparison(target, expected ?? name, WORST_SHOWN).catch(() => undefined);
      set(values, { isRefused: true, evidence });
      throw error;
    }
    return `${name} points at ${target}.`;
  }

  openDialog({
    title: given.name ? `Move ${given.name}` : given.target ? `Point an alias at ${given.target}` : "New alias",
    verb: given.name ? "Move" : "Set the alias",
    slow: "Waiting for any quality score that is under way.",
    values: /** @type {Move} */ ({ name: "", target: "", force: false, isRefused: false, ...given }),
    body,
    afterError: ({ values }) => [
      values.isRefused && controls("alias", values).check("force", "Move it anyway, to the worse model"),
      values.evidence && h("div", { class: "stack evidence" }, comparison(values.evidence)),
    ],
    submit,
  });
}

/** @param {Api["AliasRow"]} alias */
export function confirmRollback({ name, target, previous }) {
  const needsRedeploy = previous?.status === "inactive";
  openDialog({
    title: `Roll ${name} back?`,
    verb: "Roll back",
    slow: needsRedeploy ? `${previous.id} is being redeployed.` : undefined,
    values: {},
    body: () =>
      h("p", {}, `It moves from ${target.id} to ${previous?.id}`, needsRedeploy && ", which is redeployed first", "."),
    async submit() {
      /** @type {Api["Alias"]} */
      const moved = await api(path`aliases/${name}/rollback`, { body: { expected: target.id } });
      return `${name} points at ${moved.target}.`;
    },
  });
}

/** @param {Api["AliasRow"]} alias */
export const confirmAliasRemoval = ({ name, target }) =>
  confirmRemoval(
    name,
    `Applications that call it will get errors. ${target.id} stays as it is, but may be retired.`,
    () => api(withQuery(path`aliases/${name}`, { expected: target.id }), { method: "DELETE" }),
  );
