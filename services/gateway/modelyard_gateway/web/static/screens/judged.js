// The battles that a judge model voted on, with what it saw and why it chose.
import { api, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { instant } from "../core/format.js";
import { emptyCard, heading } from "../widgets/layout.js";

/** @type {(model: string, text: string, wins: number, losses: number) => Child} */
const reply = (model, text, wins, losses) =>
  h(
    "div",
    { class: `answer ${losses ? "bad" : ""}` },
    h("small", {}, `${model} ${wins ? "won" : losses ? "lost" : "tied"}`),
    h("p", { class: "text" }, text),
  );

/** @param {Api["ListedVote"]} vote */
const battle = ({ time, a, b, a_wins, b_wins, judged }) =>
  judged &&
  h(
    "li",
    {},
    h("small", {}, instant(time), ` · judged by the model ${judged.judge}`),
    h("p", { class: "text" }, h("b", {}, judged.prompt.at(-1)?.content)),
    h(
      "div",
      { class: "grid answers" },
      reply(a, judged.a_reply, a_wins, b_wins),
      reply(b, judged.b_reply, b_wins, a_wins),
    ),
    h("p", { class: "text muted" }, judged.reason),
  );

/** @type {AppScreen<{items: Api["ListedVote"][], next: string | null}>} */
export const judged = {
  title: "Judged battles",
  once: true,

  async load({ query: { project, cursor } }, signal) {
    let page = { items: [], next: cursor ?? null };
    do page = await api(withQuery("votes", { project, source: "judge", cursor: page.next }), { signal });
    while (page.next && !page.items.length);
    return page;
  },

  view: ({ items, next }, { route: { query } }) => [
    heading(
      "Judged battles",
      "These votes are a model's. It read each pair in both orders.",
      next && h("a", { class: "button", href: withQuery("#/judged", { ...query, cursor: next }) }, "Next"),
    ),
    items.length
      ? h(
          "section",
          { class: "card" },
          h("ol", { class: "history graded", "aria-label": "Battles" }, items.map(battle)),
        )
      : emptyCard("No judged battles", "The command modelyard arena run plays them."),
  ],
};
