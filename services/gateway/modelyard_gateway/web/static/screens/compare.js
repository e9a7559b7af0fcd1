import { api, path, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { setQuery } from "../core/router.js";
import { change, comparison } from "../widgets/evidence.js";
import { chooser } from "../widgets/forms.js";
import { emptyCard, heading, link, problem, row } from "../widgets/layout.js";

const SHOWN = 200;

/** @type {(id: string, baseline: string, worst: number, signal?: AbortSignal) => Promise<Api["Comparison"]>} */
export const loadComparison = (id, baseline, worst, signal) =>
  api(withQuery(path`submissions/${id}/comparison`, { baseline, worst }), { signal });

/** @type {AppScreen<{others: string[], compared?: Api["Comparison"], refusal?: Error}>} */
export const compare = {
  title: "Compare",
  once: true,

  async load({ id, query: { baseline } }, signal) {
    /** @type {Api["DeployedModels"]} */
    const { items } = await api("views/deployed", { signal });
    const models = items.filter((model) => model.id !== id);
    const others = [...models.flatMap((model) => model.aliases), ...models.map((model) => model.id)];
    if (!baseline) return { others };
    return loadComparison(id, baseline, SHOWN, signal).then(
      (compared) => ({ others, compared }),
      (refusal) => ({ others, refusal }),
    );
  },

  chosen: ({ others }) => ({ baseline: others[0] }),

  view(
    { others, compared, refusal },
    {
      route: {
        id,
        query: { baseline },
      },
    },
  ) {
    const tool = baseline && [
      "Against",
      chooser("Baseline", baseline, others, (chosen) => setQuery({ baseline: chosen })),
    ];
    return [
      heading("Compare", ["The stored replies of ", link(id), " against another model's, row by row"], tool),
      !baseline && emptyCard("Nothing to compare with", "No other model is deployed."),
      problem(refusal),
      compared &&
        h(
          "section",
          { class: "card stack" },
          row(change(compared.difference, compared.difference_interval), h("p", {}, `${sentence(compared.summary)}.`)),
          comparison(compared),
        ),
    ];
  },
};
