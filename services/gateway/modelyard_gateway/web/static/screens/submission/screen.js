import { api, follow, path, withQuery } from "../../core/api.js";
import { drawing, h } from "../../core/dom.js";
import { refresh } from "../../core/router.js";
import { set, state } from "../../core/store.js";
import { button } from "../../widgets/forms.js";
import { card, marks, row } from "../../widgets/layout.js";
import { openAliasForm } from "../alias-dialogs.js";
import { operationButtons } from "../operations.js";
import { details, history } from "./details.js";
import { followLog, log } from "./log.js";
import { editButton, notices } from "./notices.js";
import { quality } from "./quality.js";
import { safety } from "./safety.js";
import { stages } from "./stages.js";
import { verdicts } from "./verdicts.js";

/** @typedef {Api["SubmissionView"] & {worst?: Api["GradedReply"][]}} Data */

const WORST_SHOWN = 3;

/**
 * They are read from the store, so only once for each verdict. The page stands without them.
 * @type {(view: Api["SubmissionView"], signal: AbortSignal) => Promise<Data["worst"]>}
 */
async function worstReplies({ id, quality, may_read_replies }, signal) {
  if (!quality?.stored_replies || !may_read_replies) return undefined;
  const before = /** @type {Data | undefined} */ (state.page.data);
  if (before?.worst && JSON.stringify(before.quality) === JSON.stringify(quality)) return before.worst;
  const source = withQuery(path`submissions/${id}/replies`, { verdict: "quality", worst: WORST_SHOWN });
  return (await api(source, { signal }).catch(() => undefined))?.items;
}

/** @type {(view: Api["SubmissionView"], state: State) => Child} */
function header(view, { session }) {
  const { id, status, record } = view;
  const title = row(h("h1", {}, id), h("div", { class: "row", role: "status" }, marks(view)));
  const uses = status === "deployed" && [
    h("a", { class: "button", href: withQuery("#/chat", { model: id }) }, "Open chat"),
    session?.user.may_move_aliases && button("Set an alias", () => openAliasForm({ target: id })),
  ];
  const words = h("div", {}, title, h("p", { class: "muted" }, record.submission.model_repo));
  const again = status === "torndown" && !record.failure && editButton(view);
  return h("header", { class: "row spread" }, words, row(uses, again, operationButtons([view])));
}

/** @type {AppScreen<Data>} */
export const submission = {
  title: "Submission",

  async load({ id }, signal) {
    /** @type {Api["SubmissionView"]} */
    const view = await api(path`views/submissions/${id}`, { signal });
    return { ...view, worst: await worstReplies(view, signal) };
  },

  follow({ id }, signal) {
    const { page } = state;
    followLog(id, page, signal);
    follow("events", { submission: id, progress: true }, signal, (event) => {
      if (event.type === "progress") return set(page.progress, { [event.stage]: event });
      if (event.type === "status.changed") set(page, { progress: {} });
      refresh();
    });
  },

  view(view, state) {
    const plots = Object.entries(view.plots).map(([title, plot]) => card(title, drawing(plot)));
    return [
      header(view, state),
      notices(view),
      quality(view, view.worst ?? []),
      stages(view.stages, state.page.progress),
      verdicts(view),
      safety(view),
      h("div", { class: "grid" }, plots),
      h("div", { class: "grid" }, card("Details", details(view)), card("History", history(view))),
      card("Log", log(state.page.log)),
    ];
  },
};
