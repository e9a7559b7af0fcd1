import { api, path } from "../../core/api.js";
import { h, stayAtEnd } from "../../core/dom.js";
import { sentence } from "../../core/format.js";
import { setQuery } from "../../core/router.js";
import { set } from "../../core/store.js";
import { button, controls, form, sendOnEnter, submitButton } from "../../widgets/forms.js";
import { badge, empty, emptyCard, heading, problem, row } from "../../widgets/layout.js";
import { clear, rate, say, stop } from "./conversation.js";
import { personaFields } from "./persona.js";

const ENDINGS = { length: "cut off at the length limit", stopped: "stopped", broken: "broken off" };
const THUMBS = { up: "Good reply", down: "Bad reply" };

/** @type {(title: string, text?: string) => Child} */
const aside = (title, text) => text && h("details", {}, h("summary", {}, title), h("p", { class: "text muted" }, text));

/** @param {Turn} turn */
function footer(turn) {
  const { ending, cause, thumbs: given } = turn;
  if (ending === "writing") return null;
  const thumbs = Object.entries(THUMBS).map(([thumbs, label]) =>
    button(label, () => rate(turn, thumbs), { class: "small", "aria-pressed": String(given === thumbs) }),
  );
  const mark = ending !== "whole" && badge(ENDINGS[ending], ending === "broken" ? "bad" : "busy");
  return [
    row(mark, (ending === "whole" || ending === "length") && thumbs, h("small", {}, turn.model)),
    cause && h("small", { class: "bad toned", role: "alert" }, sentence(cause)),
    aside("The prompt that the model read", turn.prompt),
  ];
}

/** @param {Chat} chat */
function transcript({ turns, turnsLeftOut }) {
  const shown = turns.map((turn, index) => [
    index > 0 &&
      index === turnsLeftOut &&
      h("p", { class: "divider" }, "The model's context is full, so it no longer reads what is above."),
    // A message that was just sent comes into view, wherever the user had scrolled to.
    h(
      "div",
      { class: "turn mine", rendered: (element, isNew) => isNew && element.parentElement.scrollTo(0, 1e9) },
      h("div", { class: "text" }, turn.question),
    ),
    h(
      "div",
      { class: "turn theirs", "aria-busy": turn.ending === "writing" && "true" },
      aside("Reasoning", turn.reasoning),
      h("div", { class: "text" }, turn.answer),
      footer(turn),
    ),
  ]);
  const props = { class: "transcript", role: "log", "aria-label": "Conversation", tabindex: 0, rendered: stayAtEnd };
  return h(
    "div",
    props,
    turns.length ? shown : empty("Say something", "The conversation stays in this tab until you start a new one."),
  );
}

/** @type {(items: Api["Deployed"][], name?: string) => Api["Deployed"] | undefined} */
const find = (items, name = "") => items.find(({ id, aliases }) => id === name || aliases.includes(name));

/** @type {(items: Api["Deployed"][], model: string, work: Work) => Child} */
function settings(items, model, { chat, persona }) {
  /** @type {[string, string][]} */
  const models = items.flatMap(({ id, aliases, condition }) => [
    [id, condition === "deployed" ? id : `${id} (${condition})`],
    ...aliases.map((alias) => /** @type {[string, string]} */ ([alias, `${alias} → ${id}`])),
  ]);
  if (!find(items, model)) models.unshift([model, `${model} (not available)`]);
  const choose = (/** @type {{model?: string}} */ chosen) => {
    set(chat, chosen);
    setQuery(chosen);
  };
  const { text, area } = controls("chat", chat);
  return h(
    "section",
    { class: "card stack settings", "aria-label": "Settings" },
    controls("chat", { model }, choose).choice("model", "Model", models),
    controls("chat", persona).check("isOn", "Persona chat"),
    persona.isOn ? personaFields(persona) : area("system", "System prompt", { placeholder: "Optional" }),
    text("maxTokens", "Longest reply, in tokens", {
      type: "number",
      min: 1,
      form: "chat-form",
      placeholder: find(items, model)?.max_output_tokens ?? "Fits the model",
    }),
  );
}

/** @type {AppScreen<Api["DeployedModels"] & {refusal?: Error}>} */
export const chat = {
  title: "Chat",

  async load({ query: { model } }, signal) {
    const { items } = await api("views/deployed", { signal });
    if (!model || find(items, model)) return { items };
    // The gateway says why it is not among them.
    return api(path`v1/models/${model}`, { signal }).then(
      () => ({ items }),
      (refusal) => ({ items, refusal }),
    );
  },

  chosen: ({ items }, { work }) => ({ model: work.chat.model || items[0]?.id }),

  view(
    { items, refusal },
    {
      route: {
        query: { model },
      },
      work,
    },
  ) {
    const title = heading("Chat", "Talk to a deployed model, as an assistant or as a character.");
    if (!model) return [title, emptyCard("No model is deployed", "Submit one, or redeploy one.")];
    const [{ chat }, chosen] = [work, find(items, model)];
    const interrupt = () => {
      stop();
      document.getElementById("chat-draft")?.focus();
    };
    const composer = form(
      () => chosen && say(chat, model, chosen.max_output_tokens),
      { id: "chat-form", class: "stack composer" },
      controls("chat", chat).area("draft", "Message", {
        placeholder: "Enter sends; Shift+Enter starts a new line.",
        onkeydown: sendOnEnter,
      }),
      problem(chat.error),
      h(
        "div",
        { class: "row spread" },
        button("New chat", () => clear(chat)),
        row(chat.busy && button("Stop", interrupt), submitButton("Send", chat.busy || !chosen || !chat.draft.trim())),
      ),
    );
    return [
      title,
      !chosen && problem(refusal, "Choose another model to go on."),
      h(
        "div",
        { class: "chat" },
        settings(items, model, work),
        h("section", { class: "card stack" }, transcript(chat), composer),
      ),
    ];
  },
};
