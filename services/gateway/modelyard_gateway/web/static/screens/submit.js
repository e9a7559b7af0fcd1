// The submit form. The gateway validates it; this only turns its controls into a submission, and back.
import { api, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { set } from "../core/store.js";
import { openDialog } from "../widgets/dialog.js";
import { fieldsView, fromValues, toValues } from "../widgets/fields.js";
import { notice } from "../widgets/layout.js";
import { QUALITY_FIELDS, rulesOf, suggestions } from "./quality-fields.js";

/** @type {import("../widgets/fields.js").Field[]} */
const FIELDS = [
  {
    path: "model_repo",
    label: "Model",
    class: "whole",
    required: true,
    placeholder: "HuggingFaceTB/SmolLM2-135M-Instruct",
    hint: "A hub repo, s3://bucket/prefix/ or, for an admin, a folder on the server. Send one of yours with: modelyard submit FOLDER --upload",
  },
  { path: "model_name", label: "Name", placeholder: "From the model" },
  { path: "project", label: "Project", placeholder: "default" },
  { path: "labels", label: "Labels", kind: "labels", placeholder: "name=value, …" },
  ...QUALITY_FIELDS,
  {
    path: "quantization.scheme",
    label: "Quantization",
    choices: [
      ["", "8 bits"],
      ["w4", "4 bits"],
      ["auto", "Mixed"],
      ["none", "None"],
    ],
  },
  {
    path: "after_checks",
    label: "After the checks",
    choices: [
      ["", "Keep serving"],
      ["park", "Free the compute"],
    ],
  },
  { path: "profile", label: "Measure latency and throughput", kind: "on by default" },
];

const EXAMPLE = '{"revision": "main", "generation_params": {"temperature": 0.7}}';

/** @type {(known: Api["QualityView"] | undefined, project: string) => Child} */
function policyNote(known, project) {
  const policy = known?.policies.find(({ name }) => name === project);
  return policy && notice("", `The policy of ${project} adds: ${rulesOf(policy).join(", ")}.`);
}

/** @param {Record<string, unknown>} [draft] An earlier submission, to edit. */
export function openSubmitForm(draft) {
  // Sending the same form again, after an answer was lost, must not make a second submission.
  const last = { text: "", requestId: "" };
  const values = toValues(FIELDS, draft ?? {});
  // The form works without these.
  api("views/quality").then(
    (known) => set(values, { known }),
    () => {},
  );
  openDialog({
    title: draft ? "Edit and submit again" : "Submit a model",
    verb: "Submit",
    values,
    body: (dialog) => [
      draft && h("p", { class: "muted" }, "This makes a new submission, and leaves the earlier one as it is."),
      fieldsView(FIELDS, dialog, "Any other fields of a submission, as JSON", EXAMPLE),
      policyNote(values.known, values.project.trim() || "default"),
      suggestions(values.known),
    ],
    async submit() {
      const body = fromValues(FIELDS, values);
      if (last.text !== JSON.stringify(body))
        last.requestId = `web-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
      last.text = JSON.stringify(body);
      const { id } = await api("submissions", { body: { request_id: last.requestId, ...body } });
      location.hash = path`#/submissions/${id}`;
    },
  });
}
