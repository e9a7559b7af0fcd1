import { h } from "../../core/dom.js";
import { seconds, sentence, titled } from "../../core/format.js";
import { toneOf } from "../../widgets/layout.js";

/** @type {(stage: Api["Stage"], progress?: Progress) => Child} */
function step({ name, title, state, waiting, seconds: worked }, progress) {
  const latest = state === "running" ? progress : undefined;
  const words = waiting ?? latest?.label ?? (state === "done" && worked !== null ? seconds(worked) : titled(state));
  const isCounting = latest && latest.done < latest.total;
  const bar = isCounting && h("progress", { max: latest.total, value: latest.done, "aria-label": latest.label });
  const classes = `${toneOf(state)} ${state === "running" ? "pulsing" : ""}`;
  return h("li", { key: name, class: classes }, h("b", {}, titled(title)), h("small", {}, sentence(words)), bar);
}

/** @type {(all: Api["Stage"][], progress: Page["progress"]) => Child} */
export function stages(all, progress) {
  const steps = all.map((stage) => step(stage, progress[stage.name]));
  return h("section", { class: "card" }, h("ol", { class: "timeline", "aria-label": "Stages" }, steps));
}
