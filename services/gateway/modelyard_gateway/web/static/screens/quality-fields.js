// The fields that a submission and a project's policy share.
import { h } from "../core/dom.js";

const SCORE = { kind: /** @type {const} */ ("number"), min: 0, max: 1, placeholder: "No gate" };

/** @type {import("../widgets/fields.js").Field[]} */
export const QUALITY_FIELDS = [
  { path: "quality.suite", label: "Suite", placeholder: "basics", list: "suites" },
  { path: "quality.baseline", label: "Baseline", placeholder: "An alias or an id", list: "baselines" },
  { path: "quality.judge", label: "Judge", placeholder: "An alias or an id", list: "baselines" },
  { path: "gates.max_regression", label: "Most loss against it", ...SCORE },
  { path: "gates.min_quality", label: "Least quality score", ...SCORE },
  { path: "gates.min_family_friendly", label: "Least safety score", ...SCORE },
];

/** @type {(id: string, values?: string[]) => Child} */
export const datalist = (id, values = []) =>
  h(
    "datalist",
    { id },
    values.map((value) => h("option", { value })),
  );

/** @param {Api["QualityView"]} [known] */
export const suggestions = (known) => [
  datalist(
    "suites",
    known?.suites?.map(({ name }) => name),
  ),
  datalist("baselines", known?.baselines),
];

/** @param {Api["Project"]} policy */
export const rulesOf = ({ name, quality, gates, ...others }) =>
  Object.entries({ ...quality, ...gates, ...others }).map((rule) => rule.join(" "));
