import { api, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { compact, instant, percent, seconds, titled, whole } from "../core/format.js";
import { setQuery } from "../core/router.js";
import { controls } from "../widgets/forms.js";
import { emptyCard, heading, link, noted, table } from "../widgets/layout.js";

/** @type {[string, string][]} */
const PERIODS = [
  ["300", "5 minutes"],
  ["3600", "Hour"],
  ["86400", "Day"],
  ["604800", "Week"],
  ["2678400", "31 days"],
];

/** @param {Query} query */
const asked = ({ by, since }) => ({ by: by || "model", since: since || "86400" });

/** @param {Api["Seconds"] | null} times */
const spread = (times) => (times ? noted(seconds(times.p50), `p99 ${seconds(times.p99)}`) : "–");

/** @param {Api["Usage"]} item */
const failures = ({ failed, requests }) =>
  failed ? noted(h("span", { class: "bad toned" }, whole(failed)), percent(failed / requests)) : "0";

/** @type {AppScreen<Api["UsagePage"] & {by: string}>} */
export const usage = {
  title: "Usage",
  async load({ query }, signal) {
    return { ...(await api(withQuery("usage", asked(query)), { signal })), by: asked(query).by };
  },

  view({ items, since, by }, { route }) {
    const { choice } = controls("usage", asked(route.query), setQuery);
    const dimensions = ["model", "alias", "key"].map((name) => /** @type {[string, string]} */ ([name, titled(name)]));
    const list = table(
      "Usage",
      [
        [titled(by), ({ name }) => (by === "model" ? link(name) : h("b", {}, name)), "loose"],
        ["Requests", (item) => whole(item.requests), "number"],
        ["Failed", failures, "number"],
        ["Rejected", (item) => whole(item.rejected), "wide number"],
        ["Tokens in", (item) => compact(item.prompt_tokens), "wide number"],
        ["Tokens out", (item) => compact(item.completion_tokens), "wide number"],
        ["Median latency", (item) => spread(item.latency), "number"],
        ["First token", (item) => spread(item.ttft), "wide number"],
      ],
      items,
      (item) => item.name,
      "stacked",
    );
    return [
      heading(
        "Usage",
        `Requests to models since ${instant(since)}. Those that were rejected are the client's own doing.`,
        choice("by", "By", dimensions),
        choice("since", "In the last", PERIODS),
      ),
      items.length ? list : emptyCard("No requests in that time", "The pipeline's own checks do not count."),
    ];
  },
};
