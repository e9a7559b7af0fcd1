import { api, download, path, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { titled } from "../core/format.js";
import { complain } from "../core/store.js";
import { gradedRows } from "../widgets/evidence.js";
import { button } from "../widgets/forms.js";
import { heading, link } from "../widgets/layout.js";

const SHOWN = 200;

/** @type {(route: Route, worst?: number) => string} */
const source = ({ id, query }, worst) => withQuery(path`submissions/${id}/replies`, { verdict: query.verdict, worst });

/** @type {AppScreen<[{items: Api["GradedReply"][]}, Api["SubmissionView"]]>} */
export const replies = {
  title: "Replies",
  once: true,
  load: (route, signal) =>
    Promise.all([api(source(route, SHOWN), { signal }), api(path`views/submissions/${route.id}`, { signal })]),

  view([{ items }, { id, quality }], { route }) {
    const all = button("Download all", () => download(source(route), `${id}-replies.json`).catch(complain));
    const which = items.length < SHOWN ? "All replies of " : `The first ${SHOWN} replies of `;
    return [
      heading(titled(`${route.query.verdict ?? ""} replies`.trim()), [which, link(id), ", worst first"], all),
      h("section", { class: "card" }, gradedRows(items, { model: id, baseline: quality?.baseline?.model })),
    ];
  },
};
