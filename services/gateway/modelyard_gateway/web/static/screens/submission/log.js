import { follow, path } from "../../core/api.js";
import { h, stayAtEnd } from "../../core/dom.js";
import { clock } from "../../core/format.js";
import { set } from "../../core/store.js";
import { toneOf } from "../../widgets/layout.js";

const MOST_LINES = 2000;
const BATCH_MILLISECONDS = 100;

/** @type {(id: string, page: Page, signal: AbortSignal) => void} */
export function followLog(id, page, signal) {
  /** @type {Page["log"]} */
  const arrived = [];
  let count = 0;
  const flush = () => set(page, { log: [...page.log, ...arrived.splice(0)].slice(-MOST_LINES) });
  follow(path`submissions/${id}/logs`, {}, signal, (entry) => {
    if (arrived.push({ entry, key: String(count++) }) === 1) setTimeout(flush, BATCH_MILLISECONDS);
  });
}

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {Page["log"][number]} line */
function lineView({ key, entry: { time, level, service, event, submission_id: _, ...rest } }) {
  const fields = Object.entries(rest).flatMap(([name, value]) => (value === null ? [] : ` ${name}=${asText(value)}`));
  const dim = (/** @type {string} */ words) => h("span", { class: "muted" }, words);
  return h(
    "div",
    { key, class: toneOf(level) },
    dim(`${clock(time)} ${service ?? ""} `),
    asText(event),
    dim(fields.join("")),
  );
}

/** @param {Page["log"]} lines */
export const log = (lines) =>
  h(
    "div",
    { class: "log", role: "log", "aria-live": "off", "aria-label": "Log lines", tabindex: 0, rendered: stayAtEnd },
    lines.map(lineView),
  );
