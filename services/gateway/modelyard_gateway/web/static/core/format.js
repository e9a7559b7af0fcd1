/** @typedef {number | null | undefined} Amount */

/** @param {Intl.NumberFormatOptions} options */
const formatter = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (/** @type {Amount} */ value) => (value == null ? "–" : format.format(value));
};

export const whole = formatter({ maximumFractionDigits: 0 });
export const rating = formatter({ maximumFractionDigits: 0, useGrouping: false });
export const figure = formatter({ maximumSignificantDigits: 3 });
export const score = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const signed = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "exceptZero" });
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });

/** @param {Amount} count */
export function bytes(count) {
  if (count == null) return "–";
  if (count < 1e6) return `${whole(count / 1e3)} kB`;
  return count >= 1e9 ? `${figure(count / 1e9)} GB` : `${figure(count / 1e6)} MB`;
}

/** @param {Amount} value */
export function seconds(value) {
  if (value == null) return "–";
  if (value < 1) return `${figure(value * 1000)} ms`;
  return value < 120 ? `${figure(value)} s` : `${figure(value / 60)} min`;
}

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const INSTANT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

/** @param {string} time */
export const instant = (time) => INSTANT.format(new Date(time));
/** @param {string} time */
export const clock = (time) => (Date.parse(time) ? CLOCK.format(new Date(time)) : "");

/** @param {string} text A name such as `mean_kl`. */
export const titled = (text) => text.replace(/^\w/, (letter) => letter.toUpperCase()).replaceAll("_", " ");
/** @param {string} text An id or a field's name at its start stays as it is. */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
