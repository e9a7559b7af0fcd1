// Each project has a bout of its own in the store, so a vote always belongs to the project that is shown.
import { api, chunks, path, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { setQuery } from "../core/router.js";
import { attempt, set, state, toast } from "../core/store.js";
import { button, chooser, controls, form, sendOnEnter, submitButton } from "../widgets/forms.js";
import { badge, emptyCard, heading, link, loading, notice, problem, row } from "../widgets/layout.js";
import { personaFields, personaRequest } from "./chat/persona.js";

/** @typedef {NonNullable<Bout["open"]>} Open */

const CHOICES = { a: "A is better", tie: "It's a tie", b: "B is better" };

/** @param {Api["Reveal"]} reveal */
const standing = ({ counted }) => (counted ? "is counted" : "does not count, as you own one of these models");

/** @type {(project: string, bout: Bout) => void} */
function start(project, bout) {
  const [prompt, { persona }] = [bout.draft, state.work];
  if (!prompt.trim()) return;
  set(state.work, { project });
  attempt(bout, async () => {
    const conversation = persona.isOn ? personaRequest(persona, [], prompt) : { prompt };
    const battle = { id: "", project, a: "", b: "" };
    set(bout, { writing: undefined });
    for await (const { id, a, b } of chunks("battles", { project, ...conversation })) {
      set(bout, { writing: { battle: Object.assign(battle, { id, a: battle.a + a, b: battle.b + b }), prompt } });
    }
    set(bout, {
      open: { battle, prompt, vote: {} },
      writing: undefined,
      draft: bout.draft === prompt ? "" : bout.draft,
    });
  });
}

/** @type {(bout: Bout, open: Open, winner: string) => Promise<void>} */
const vote = (bout, open, winner) =>
  attempt(open.vote, async () => {
    /** @type {Api["Reveal"]} */
    const reveal = await api(path`battles/${open.battle.id}/vote`, { body: { winner } });
    set(open, { reveal });
    if (bout.open !== open || bout.busy)
      toast(`Your last vote ${standing(reveal)}. A was ${reveal.a}, and B was ${reveal.b}.`);
  });

/** @type {(shown: Pick<Open, "battle" | "reveal">, side: "a" | "b") => Child} */
function reply({ battle, reveal }, side) {
  const [title, hasWon] = [`Reply ${side.toUpperCase()}`, reveal?.winner === side];
  const author = reveal
    ? row(hasWon && badge("your pick", "good"), link(reveal[side]))
    : h("small", {}, "Hidden until you vote");
  const header = h("header", { class: "row spread" }, h("h2", {}, title), author);
  const text = h("p", { class: "text" }, battle[side]);
  return h("section", { class: hasWon ? "card reply won" : "card reply", "aria-label": title }, header, text);
}

/**
 * The names come where the buttons were, which on a phone is far below the replies' headings.
 * @type {(bout: Bout, open: Open) => Child}
 */
function ballot(bout, open) {
  const { reveal, battle } = open;
  if (!reveal) {
    const props = { "aria-disabled": open.vote.busy && "true" };
    const buttons = Object.entries(CHOICES).map(([winner, label]) =>
      button(label, () => vote(bout, open, winner), props),
    );
    return [problem(open.vote.error), h("div", { class: "row centre" }, buttons)];
  }
  const standings = h("a", { href: withQuery("#/leaderboard", { project: battle.project }) }, "See the leaderboard");
  const words = h(
    "p",
    {},
    `Your vote ${standing(reveal)}. A was `,
    h("b", {}, reveal.a),
    ", and B was ",
    h("b", {}, reveal.b),
    ". ",
    standings,
  );
  const rendered = (/** @type {Element} */ element, /** @type {boolean} */ isNew) =>
    isNew && element.scrollIntoView({ block: "nearest" });
  const next = button("Next battle", () => document.getElementById("battle-draft")?.focus());
  return h("div", { key: "reveal", class: "notice good row spread", role: "status", rendered }, words, next);
}

/** @type {(project: string, bout: Bout, persona: Persona) => Child} */
function question(project, bout, persona) {
  const { area } = controls("battle", bout, (changes) =>
    set(state.work.bouts, { [project]: Object.assign(bout, changes) }),
  );
  const placeholder = "Ask something that you can judge the answer to.";
  return form(
    () => start(project, bout),
    { class: "card stack" },
    persona.isOn && h("div", { class: "grid fields" }, personaFields(persona)),
    area("draft", "Your message", { placeholder, onkeydown: sendOnEnter }),
    problem(bout.error),
    h(
      "div",
      { class: "row spread" },
      controls("battle", persona).check("isOn", "Persona chat"),
      submitButton("Get two replies", bout.busy || !bout.draft.trim()),
    ),
  );
}

/** @type {AppScreen<Api["BattleView"]>} */
export const battle = {
  title: "Battle",

  load: ({ query }, signal) =>
    api(withQuery("views/battle", { project: query.project ?? state.work.project }), { signal }),

  chosen: ({ project, obstacle }) => ({ project: obstacle ? undefined : project }),

  view({ projects, obstacle, project: loaded }, { route, work }) {
    const project = route.query.project ?? loaded;
    const bout = Object.hasOwn(work.bouts, project) ? work.bouts[project] : { draft: "" };
    const shown = bout.busy ? bout.writing : bout.open;
    const choose = (/** @type {string} */ chosen) => {
      set(work, { project: chosen });
      setQuery({ project: chosen });
    };
    const stage = shown && [
      notice("", h("small", {}, "You asked"), h("p", { class: "text" }, shown.prompt)),
      h("div", { class: "grid" }, reply(shown, "a"), reply(shown, "b")),
    ];
    const below = bout.busy ? loading("Two models are writing…") : bout.open && ballot(bout, bout.open);
    const isBlocked = obstacle && project === loaded;
    return [
      heading(
        "Battle",
        "Two models answer. You see which was which after you vote.",
        chooser("Project", project, projects, choose),
      ),
      isBlocked
        ? emptyCard("No battle is possible here now", `${sentence(obstacle)}.`)
        : question(project, bout, work.persona),
      h("div", { class: "stack", "aria-live": "polite", "aria-busy": bout.busy && "true" }, stage, below),
    ];
  },
};
