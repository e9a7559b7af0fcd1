import { api, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, counted, instant, sentence } from "../core/format.js";
import { confirmRemoval } from "../widgets/dialog.js";
import { button, controls } from "../widgets/forms.js";
import { badge, bar, emptyCard, heading, link, noted, notice, row, table } from "../widgets/layout.js";
import { operationButtons } from "./operations.js";

/** @type {(title: string, share: number, figure: string, rest: string, note?: string) => Child} */
const gauge = (title, share, figure, rest, note) =>
  h(
    "section",
    { class: "card verdict", "aria-label": title },
    h("header", {}, h("h2", {}, title)),
    h("div", {}, h("strong", {}, figure), " ", h("small", {}, rest)),
    bar(`${figure} ${rest}`, share, share > 0.9 ? "busy" : ""),
    h("small", {}, note),
  );

/** @param {Api["CapacityView"]} capacity */
function gauges({ memory, gpus, places, disk, models }) {
  /** @type {(title: string, pool: Api["Pool"] | null) => Child} */
  const count = (title, pool) =>
    pool && gauge(title, pool.reserved / pool.limit, `${pool.reserved}`, `of ${pool.limit} taken`);
  const stored = models.reduce((sum, model) => sum + model.bytes, 0);
  return h(
    "div",
    { class: "grid tiles" },
    memory &&
      gauge(
        "Memory",
        memory.reserved / memory.limit,
        bytes(memory.reserved),
        `of ${bytes(memory.limit)} reserved`,
        `The model servers use ${bytes(memory.used)} now.`,
      ),
    count("GPUs", gpus),
    count("Model servers", places),
    disk &&
      gauge(
        "Disk",
        1 - disk.free / disk.total,
        bytes(disk.free),
        `of ${bytes(disk.total)} free`,
        `The artifacts have ${bytes(stored)}. Models leave ${bytes(disk.kept_free)} free.`,
      ),
  );
}

/** @type {import("../widgets/layout.js").Column<Api["Waiter"]>[]} */
const WAITING = [
  ["Waiting", (each) => link(each.id)],
  ["Stage", (each) => noted(each.stage, each.position && `number ${each.position} in line`)],
  ["Why", (each) => sentence(each.reason)],
];

/** @param {Api["Upload"]} upload */
const removeUpload = ({ id, name }) =>
  confirmRemoval(`the upload ${name}`, "Models that were made from it stay, but cannot be quantized again.", () =>
    api(path`uploads/${id}`, { method: "DELETE" }),
  );

/** @type {import("../widgets/layout.js").Column<Api["Upload"]>[]} */
const UPLOADS = [
  ["Your uploads", (each) => noted(each.name, `last used ${instant(each.used)}`)],
  ["Size", (each) => bytes(each.bytes), "number"],
  ["Kept for", (each) => row(each.submissions.map((id) => link(id))), "wide"],
  [h("span", { class: "unseen" }, "Remove"), (each) => button("Remove", () => removeUpload(each))],
];

/** @param {Api["ModelUse"]} model */
function memoryCell({ memory_reserved: reserved, memory_used: used, gpus, devices }) {
  const where = devices.length && `on GPU ${devices.join(" and ")}`;
  const note = [used && `${bytes(used)} in use`, gpus && counted(gpus, "GPU"), where].filter(Boolean).join(", ");
  return noted(bytes(reserved || null), note);
}

/** @type {AppScreen<Api["CapacityView"]>} */
export const capacity = {
  title: "Capacity",
  load: (_, signal) => api("views/capacity", { signal }),

  view(view, { page: { selected } }) {
    const models = view.models.map((model) => ({ ...model, offers: view.offers[model.id] }));
    const chosen = models.filter(({ id }) => selected[id]);
    const { check } = controls("capacity", selected);
    const list = table(
      "Models",
      [
        [
          h("span", { class: "unseen" }, "Selected"),
          ({ id, offers }) => offers.length > 0 && check(id, "", { "aria-label": `Select ${id}` }),
          "tick",
        ],
        [
          "Model",
          (model) =>
            noted(
              row(link(model.id), badge(model.condition), model.servers > 1 && badge("with a profiler twin")),
              `${model.project}, ${model.owner}`,
            ),
        ],
        ["Memory reserved", memoryCell, "number"],
        ["Files", (model) => bytes(model.bytes || null), "number"],
        [
          "Files are kept",
          ({ teardown_due: due, holds }) => (due ? `Until ${instant(due)}` : row(holds.map((hold) => badge(hold)))),
          "wide",
        ],
      ],
      models,
      (model) => model.id,
    );
    const subtitle = "What uses memory and disk, and what waits. Select models to free theirs.";
    return [
      heading("Capacity", subtitle, operationButtons(chosen, ["deactivate", "teardown"])),
      view.unknown.map((gap) => notice("busy", `Not known now, ${gap}.`)),
      gauges(view),
      view.waiting.length > 0 && table("Waiting", WAITING, view.waiting, (each) => `${each.id} ${each.stage}`),
      models.length
        ? list
        : !view.unknown.length && emptyCard("Nothing is running or stored", "Models appear here once they have files."),
      view.uploads.length > 0 && table("Your uploads", UPLOADS, view.uploads, (each) => each.id),
    ];
  },
};
