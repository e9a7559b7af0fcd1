import { h } from "./dom.js";
import { seconds, sentence } from "./format.js";
import { toneOf } from "./widgets.js";

/** What is being done to a submission right now. */
export function activity({ stage, waiting }) {
  const place = waiting?.position ? `, number ${waiting.position} in line` : "";
  return [stage, waiting && `${waiting.reason}${place}`].filter(Boolean).join(": ");
}

function stagesOf(record) {
  const { gates } = record.submission;
  const seen = [...record.stages.map((stage) => stage.name), record.stage, record.failure?.stage].filter(Boolean);
  const planned = record.plan.map(({ name, verdict }) => (name === "evaluate" ? verdict : name));
  // The wait for the user's own verdicts shows under their names.
  return [...new Set([...planned, ...seen])].filter((name) => name !== "evaluate" || gates.require.includes(name));
}

/** For the stages that end without a verdict. One that was cancelled has a duration too. */
function wasFinished({ artifact, stage, stages }, name) {
  const isBegun = (next) => stage === next || stages.some((each) => each.name === next);
  return { quantize: artifact || isBegun("deploy"), deploy: isBegun("stress"), teardown: true }[name];
}

/** Gives the tone and the words. */
function stateOf(record, name, progress) {
  const time = record.stages.findLast((stage) => stage.name === name)?.seconds;
  const isAwaited = record.awaiting.includes(name);
  const outcome = isAwaited ? null : record.verdicts[name]?.outcome;
  if (record.stage === name)
    return ["busy", record.waiting ? activity({ waiting: record.waiting }) : (progress?.label ?? "Working")];
  if (record.failure?.stage === name) return ["bad", "Failed"];
  if (isAwaited) return progress ? ["busy", progress.label] : ["", "To come"];
  if (outcome && outcome !== "passed" && outcome !== "measured") return [toneOf(outcome), sentence(outcome)];
  if (time != null && !outcome && !wasFinished(record, name)) return ["", "Stopped"];
  if (time != null || outcome) return ["good", time == null ? sentence(outcome) : seconds(time)];
  return ["", record.stage && record.status === "pending" ? "To come" : "Not run"];
}

/** `progress` maps a stage to its latest progress event. */
export function timeline(record, progress) {
  const steps = stagesOf(record).map((name) => {
    const latest = progress.get(name);
    // The same stage also frees the compute after a deactivation or a failure.
    const title = name === "teardown" && record.status !== "torndown" ? "Clean-up" : sentence(name);
    const [tone, words] = stateOf(record, name, latest);
    const isCounting = tone === "busy" && latest?.total && latest.done < latest.total;
    const bar = isCounting && h("progress", { value: latest.done, max: latest.total, "aria-label": latest.label });
    return h("li", { class: tone }, h("b", {}, title), h("small", {}, words), bar);
  });
  return h("section", { class: "card" }, h("ol", { class: "timeline", "aria-label": "Stages" }, steps));
}
