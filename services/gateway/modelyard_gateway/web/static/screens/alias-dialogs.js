// Setting, rolling back and removing an alias. Each names the target that the user saw, so it cannot undo another's move.
import { api, path, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { complain } from "../core/store.js";
import { openDialog } from "../widgets/dialog.js";
import { controls } from "../widgets/forms.js";

/** @param {{name?: string, target?: string}} given Neither can be changed in the form. */
export async function openAliasForm(given) {
  /** @type {[Api["AliasesView"], Api["DeployedModels"]] | void} */
  const loaded = await Promise.all([api("views/aliases"), api("views/deployed")]).catch(complain);
  if (!loaded) return;
  const targetOf = (/** @type {string} */ name) =>
    loaded[0].items.find((alias) => alias.name === name.trim())?.target.id;
  const candidates = loaded[1].items.filter(({ id }) => id !== targetOf(given.name ?? ""));
  openDialog({
    title: given.name ? `Move ${given.name}` : given.target ? `Point an alias at ${given.target}` : "New alias",
    verb: given.name ? "Move" : "Set the alias",
    slow: "A move waits for a quality score that is under way.",
    values: { name: "", target: "", ...given },
    body({ values }) {
      const { text, choice } = controls("alias", values);
      const now = targetOf(values.name);
      /** @type {[string, string][]} */
      const choices = candidates.map(({ id, project }) => [id, `${id} (${project})`]);
      const hint = "What applications send as the model. Lower-case letters, digits, - and _.";
      return [
        !given.name && text("name", "Alias", { required: true, list: "alias-names", placeholder: "support-bot", hint }),
        h(
          "datalist",
          { id: "alias-names" },
          loaded[0].items.map(({ name }) => h("option", { value: name })),
        ),
        !given.target &&
          choice(
            "target",
            "Target",
            [["", choices.length ? "Choose a deployed model" : "No other model is deployed"], ...choices],
            { required: true },
          ),
        now && h("p", {}, `It points at ${now} now. New requests move at once, and a rollback goes back there.`),
      ];
    },
    async submit({ name, target }) {
      await api(path`aliases/${name.trim()}`, { method: "PUT", body: { target, expected: targetOf(name) } });
      return `${name.trim()} points at ${target}.`;
    },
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
export const confirmRemoval = ({ name, target }) =>
  openDialog({
    title: `Remove ${name}?`,
    verb: "Remove",
    isDangerous: true,
    values: {},
    body: () =>
      h("p", {}, `Applications that call ${name} will get errors. ${target.id} stays as it is, but may be retired.`),
    async submit() {
      await api(withQuery(path`aliases/${name}`, { expected: target.id }), { method: "DELETE" });
      return `${name} is removed.`;
    },
  });
