import { api, download, withQuery } from "./api.js";
import { h } from "./dom.js";
import { figure } from "./format.js";
import { form, heading, link, table } from "./widgets.js";

const SHOWN = 200;

export async function repliesView({ id, query: { verdict }, signal }) {
  const path = (worst) => withQuery(`submissions/${encodeURIComponent(id)}/replies`, { verdict, worst });
  const { items } = await api(path(SHOWN), { signal });
  const columns = [
    ["Score", (each) => [figure(each.score), h("small", {}, each.remark)], "verbatim"],
    ["Prompt", (each) => [each.prompt, h("small", {}, each.category)], "verbatim"],
    ["Reply", (each) => each.reply, "verbatim"],
  ];
  if (items.some((each) => each.baseline_reply != null)) {
    columns.push(["Baseline's reply", (each) => each.baseline_reply, "verbatim"]);
  }
  const all = form(() => download(path(), `${id}-replies.json`), h("button", {}, "Download all"));
  const which = items.length < SHOWN ? "All replies of " : `The first ${SHOWN} replies of `;
  return [heading("Replies", [which, link(id), ", worst first"], all), table("Replies", columns, items)];
}
