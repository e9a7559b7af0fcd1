// The submit form. The gateway validates it; this only turns its controls into a submission, and back.
import { api, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { openDialog } from "../widgets/dialog.js";
import { fieldsView, fromValues, toValues } from "../widgets/fields.js";

const SCORE = { kind: /** @type {const} */ ("number"), min: 0, max: 1, placeholder: "No gate" };

/** @type {import("../widgets/fields.js").Field[]} */
const FIELDS = [
  {
    path: "model_repo",
    label: "Model",
    class: "whole",
    required: true,
    placeholder: "HuggingFaceTB/SmolLM2-135M-Instruct",
    hint: "A hub repo, s3://bucket/prefix/ or, for an admin, a folder on the server.",
  },
  { path: "model_name", label: "Name", placeholder: "From the model" },
  { path: "project", label: "Project", placeholder: "default" },
  { path: "labels", label: "Labels", kind: "labels", placeholder: "name=value, …" },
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
  { path: "gates.min_family_friendly", label: "Least safety score", ...SCORE },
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

/** @param {Record<string, unknown>} [draft] An earlier submission, to edit. */
export function openSubmitForm(draft) {
  // Sending the same form again, after an answer was lost, must not make a second submission.
  const last = { text: "", requestId: "" };
  openDialog({
    title: draft ? "Edit and submit again" : "Submit a model",
    verb: "Submit",
    values: toValues(FIELDS, draft ?? {}),
    body: (dialog) => [
      draft && h("p", { class: "muted" }, "This makes a new submission, and leaves the earlier one as it is."),
      fieldsView(FIELDS, dialog, "Any other fields of a submission, as JSON", EXAMPLE),
    ],
    async submit(values) {
      const body = fromValues(FIELDS, values);
      if (last.text !== JSON.stringify(body))
        last.requestId = `web-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
      last.text = JSON.stringify(body);
      const { id } = await api("submissions", { body: { request_id: last.requestId, ...body } });
      location.hash = path`#/submissions/${id}`;
    },
  });
}
