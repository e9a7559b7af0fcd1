import { api, download, path, withQuery } from "../core/api.js";
import { figure } from "../core/format.js";
import { complain } from "../core/store.js";
import { button } from "../widgets/forms.js";
import { heading, link, noted, table } from "../widgets/layout.js";

const SHOWN = 200;

/** @type {(route: Route, worst?: number) => string} */
const source = ({ id, query }, worst) => withQuery(path`submissions/${id}/replies`, { verdict: query.verdict, worst });

/** @type {AppScreen<{items: Api["GradedReply"][]}>} */
export const replies = {
  title: "Replies",
  once: true,
  load: (route, signal) => api(source(route, SHOWN), { signal }),

  view({ items }, { route }) {
    const all = button("Download all", () => download(source(route), `${route.id}-replies.json`).catch(complain));
    const which = items.length < SHOWN ? "All replies of " : `The first ${SHOWN} replies of `;
    return [
      heading("Replies", [which, link(route.id), ", worst first"], all),
      table(
        "Replies",
        [
          ["Score", (each) => noted(figure(each.score), each.remark), "verbatim"],
          ["Prompt", (each) => noted(each.prompt, each.category), "verbatim"],
          ["Reply", (each) => each.reply, "verbatim"],
        ],
        items,
        (each) => String(each.row),
      ),
    ];
  },
};
