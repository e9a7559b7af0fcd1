import { api, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, instant } from "../core/format.js";
import { complain, toast } from "../core/store.js";
import { confirmRemoval, openDialog } from "../widgets/dialog.js";
import { button, controls } from "../widgets/forms.js";
import { badge, emptyCard, heading, noted, row, table } from "../widgets/layout.js";

/** @param {string} text */
const listed = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {Api["NewWebhook"]} webhook */
const showSecret = ({ secret }) =>
  openDialog({
    title: "The signing secret",
    verb: "Done",
    values: { secret },
    body: ({ values }) =>
      controls("webhook", values).text("secret", "Secret", { readonly: true, hint: "It is shown only this once." }),
    submit: async () => {},
  });

const openWebhookForm = () =>
  openDialog({
    title: "Add a webhook",
    verb: "Add",
    values: { url: "", format: "standard", types: "", projects: "" },
    body({ values }) {
      const { text, choice } = controls("webhook", values);
      return [
        text("url", "Address", { type: "url", required: true }),
        choice("format", "Format", ["standard", "slack"]),
        text("types", "Events", { placeholder: "rollout.*, status.changed", hint: "Empty for every public event." }),
        text("projects", "Projects", { hint: "Empty for all." }),
      ];
    },
    async submit({ url, format, types, projects }) {
      const added = await api("webhooks", { body: { url, format, types: listed(types), projects: listed(projects) } });
      if (format === "standard") showSecret(added);
      return `Added ${added.id}.`;
    },
  });

/** @param {Api["Webhook"]} webhook */
async function sendTest({ id }) {
  /** @type {Api["Attempt"] | void} */
  const attempt = await api(path`webhooks/${id}/test`, { method: "POST" }).catch(complain);
  if (attempt?.error) toast(`The receiver did not take it: ${attempt.error}.`, "bad");
  else if (attempt) toast(`The receiver answered ${attempt.status}.`);
}

/** @param {Api["Webhook"]} webhook */
function deliveryCell({ pending, error, failing_since: since, last_delivered: last }) {
  const waiting = pending > 0 && `${counted(pending, "event")} pending`;
  if (since) return noted(row(badge("failing", "bad"), waiting), `Since ${instant(since)}: ${error}`);
  return noted(last ? `Last at ${instant(last)}` : "None yet", waiting);
}

/** @param {Api["Webhook"]} webhook */
function tools(webhook) {
  const remove = () =>
    confirmRemoval(webhook.id, "Its pending events are dropped.", () =>
      api(path`webhooks/${webhook.id}`, { method: "DELETE" }),
    );
  return h(
    "div",
    { class: "row end" },
    button("Test", () => sendTest(webhook), { class: "small" }),
    button("Remove", remove, { class: "small danger" }),
  );
}

/** @param {string[]} names */
const filter = (names) => (names.length ? row(names.map((name) => badge(name))) : "All");

/** @type {AppScreen<{items: Api["Webhook"][]}>} */
export const webhooks = {
  title: "Webhooks",
  isFor: (user) => user.may_manage_webhooks,
  load: (_, signal) => api("webhooks", { signal }),

  view({ items }) {
    const list = table(
      "Webhooks",
      [
        ["Address", ({ url, id, format }) => noted(url, `${id}, ${format}`), "loose"],
        ["Events", (webhook) => filter(webhook.types)],
        ["Projects", (webhook) => filter(webhook.projects)],
        ["Delivery", deliveryCell],
        [h("span", { class: "unseen" }, "Actions"), tools],
      ],
      items,
      (webhook) => webhook.id,
      "stacked",
    );
    const add = button("Add a webhook", openWebhookForm, { class: "primary" });
    return [
      heading("Webhooks", "Addresses that events are posted to, until they take them.", add),
      items.length ? list : emptyCard("No webhooks yet", "Add one to hear of rollouts and failures in a chat channel."),
    ];
  },
};
