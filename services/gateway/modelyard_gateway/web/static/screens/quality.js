// What models are held to: the suites, and the projects' policies.
import { api, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, instant } from "../core/format.js";
import { set } from "../core/store.js";
import { confirmRemoval, openDialog } from "../widgets/dialog.js";
import { fieldsView, fromValues, toValues } from "../widgets/fields.js";
import { button, controls } from "../widgets/forms.js";
import { badge, emptyCard, heading, noted, row, table } from "../widgets/layout.js";
import { QUALITY_FIELDS, rulesOf, suggestions } from "./quality-fields.js";

/** @type {import("../widgets/fields.js").Field[]} */
const POLICY_FIELDS = [
  ...QUALITY_FIELDS,
  {
    path: "keep_conversations_days",
    label: "Days to keep what is voted on",
    kind: "number",
    min: 0,
    placeholder: "None",
  },
];
const MOST_CATEGORIES = 8;
const ROW = '{"message": "What is the capital of France?", "expected": "Paris"}';

/** @type {(known: Api["QualityView"], given?: string) => void} */
const openSuiteForm = (known, given) =>
  openDialog({
    title: given ? `New version of ${given}` : "Add a suite",
    verb: "Add",
    slow: "Its rows are being checked.",
    values: { name: given ?? "", file: /** @type {File | undefined} */ (undefined) },
    body({ values }) {
      const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) =>
        set(values, { file: target.files?.[0] });
      const hint = "Lower-case letters, digits, - and _.";
      return [
        !given && controls("suite", values).text("name", "Name", { required: true, placeholder: "support", hint }),
        h(
          "div",
          { class: "field" },
          h("label", { for: "suite-file" }, "File"),
          h("input", { id: "suite-file", type: "file", required: true, oninput }),
          h("small", {}, "JSON Lines or CSV, with rows such as ", h("code", {}, ROW)),
        ),
        known.suites?.some(({ name }) => name === values.name.trim()) &&
          h("p", {}, "Later submissions get the new version. Scores on the present one stay as they are."),
      ];
    },
    async submit({ name, file }) {
      /** @type {Api["SuiteOffer"]} */
      const { version, size } = await api(path`suites/${name.trim()}`, { method: "PUT", body: file });
      return `Added ${version}, with ${counted(size, "row")}.`;
    },
  });

/** @type {(known: Api["QualityView"], policy?: Api["Project"]) => void} */
function openPolicyForm(known, policy) {
  const { name = "", ...rules } = policy ?? {};
  openDialog({
    title: policy ? `The policy of ${name}` : "Set a policy",
    verb: "Save",
    values: { ...toValues(POLICY_FIELDS, rules), name },
    body: (dialog) => [
      !policy && controls("policy", dialog.values).text("name", "Project", { required: true, placeholder: "default" }),
      fieldsView(POLICY_FIELDS, dialog, "Any other gates, as JSON", '{"gates": {"max_p90_latency": 2}}'),
      suggestions(known),
    ],
    async submit(values) {
      const project = values.name.trim();
      if (!policy && known.policies.some((each) => each.name === project))
        throw new Error(`${project} has a policy already: edit that one`);
      await api(path`projects/${project}`, { method: "PUT", body: fromValues(POLICY_FIELDS, values) });
      return `The policy of ${project} applies to the submissions to come.`;
    },
  });
}

/** @type {(known: Api["QualityView"], suites: Api["SuiteOffer"][]) => Child} */
function suiteTable(known, suites) {
  /** @param {Api["SuiteOffer"]} suite */
  function kinds({ categories, open_row, judged_rows }) {
    const all = Object.entries(categories).map(([name, count]) => badge(`${name} ${count}`));
    return row(
      open_row !== null && badge("only for battles", "busy"),
      judged_rows > 0 && badge("needs a judge", "busy"),
      all.slice(0, MOST_CATEGORIES),
      all.length > MOST_CATEGORIES && badge(`+${all.length - MOST_CATEGORIES}`),
    );
  }
  /** @param {Api["SuiteOffer"]} suite */
  const tools = ({ name, may_change }) => {
    const remove = () =>
      confirmRemoval(name, "All its versions are deleted. Submissions keep their scores and replies.", () =>
        api(path`suites/${name}`, { method: "DELETE" }),
      );
    return (
      may_change && [
        button("New version", () => openSuiteForm(known, name), { class: "small" }),
        button("Remove", remove, { class: "small danger" }),
      ]
    );
  };
  return table(
    "Suites",
    [
      ["Suite", (suite) => noted(h("b", {}, suite.name), `${counted(suite.size, "row")}, ${suite.version}`), "loose"],
      ["Categories", kinds],
      [
        "Added",
        ({ time, owner, shared }) =>
          time ? noted(instant(time), `by ${owner}${shared ? "" : ", private"}`) : "Built in",
      ],
      [h("span", { class: "unseen" }, "Actions"), (suite) => h("div", { class: "row end" }, tools(suite))],
    ],
    suites,
    (suite) => suite.name,
    "stacked",
  );
}

/** @type {(known: Api["QualityView"], maySet: boolean) => Child} */
function policyTable(known, maySet) {
  /** @param {Api["Project"]} policy */
  const tools = (policy) => {
    const remove = () =>
      confirmRemoval(`the policy of ${policy.name}`, "Later submissions are held only to their own gates.", () =>
        api(path`projects/${policy.name}`, { method: "PUT", body: {} }),
      );
    return h(
      "div",
      { class: "row end" },
      button("Edit", () => openPolicyForm(known, policy), { class: "small" }),
      button("Remove", remove, { class: "small danger" }),
    );
  };
  return table(
    "Policies",
    [
      ["Project", (policy) => h("b", {}, policy.name), "loose"],
      ["Every submission gets", (policy) => row(rulesOf(policy).map((rule) => badge(rule)))],
      maySet && [h("span", { class: "unseen" }, "Actions"), tools],
    ],
    known.policies,
    (policy) => policy.name,
    "stacked",
  );
}

/** @type {AppScreen<Api["QualityView"]>} */
export const quality = {
  title: "Quality",
  load: (_, signal) => api("views/quality", { signal }),

  view(known, { session }) {
    const maySet = Boolean(session?.user.may_set_policies);
    return [
      heading(
        "Quality",
        "The suites that models are scored on, and what each project demands.",
        known.suites && button("Add a suite", () => openSuiteForm(known)),
        maySet && button("Set a policy", () => openPolicyForm(known)),
      ),
      known.suites && suiteTable(known, known.suites),
      known.policies.length
        ? policyTable(known, maySet)
        : emptyCard(
            "No project has a policy",
            "A policy gives every submission of a project a suite, a baseline and gates. A submission may be stricter, never looser.",
          ),
    ];
  },
};
