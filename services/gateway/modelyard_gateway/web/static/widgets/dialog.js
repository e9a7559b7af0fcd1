// The one modal form. Once its request is sent it cannot be taken back, so from then on nothing offers to cancel it.
import { h } from "../core/dom.js";
import { refresh } from "../core/router.js";
import { attempt, complain, set, state, toast } from "../core/store.js";
import { button, form, submitButton } from "./forms.js";
import { problem } from "./layout.js";

/** @type {<Values>(dialog: Dialog<Values>) => void} */
export const openDialog = (dialog) => set(state, { dialog });

/** @type {(what: string, consequence: string, remove: () => Promise<unknown>) => void} */
export const confirmRemoval = (what, consequence, remove) =>
  openDialog({
    title: `Remove ${what}?`,
    verb: "Remove",
    isDangerous: true,
    values: {},
    body: () => h("p", {}, consequence),
    submit: () => remove().then(() => `Removed ${what}.`),
  });

/** @param {Dialog} dialog */
const close = (dialog) => state.dialog === dialog && set(state, { dialog: undefined });

/** @param {Dialog} dialog */
async function submit(dialog) {
  if (dialog.busy) return;
  await attempt(dialog, async () => {
    const confirmation = await dialog.submit(dialog.values);
    close(dialog);
    if (confirmation) toast(confirmation);
  });
  if (dialog.error && state.dialog !== dialog) complain(dialog.error);
  refresh();
}

/**
 * The element stays in the document, because closing it is what gives the focus back.
 * @param {Dialog} [dialog]
 */
export function dialogView(dialog) {
  const rendered = (/** @type {HTMLDialogElement} */ element) => {
    if (dialog && !element.open) element.showModal();
    else if (!dialog && element.open) {
      element.close();
      // The button that opened it may have gone meanwhile.
      if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
    }
  };
  if (!dialog) return h("dialog", { rendered });
  const { title, verb, busy, slow, isDangerous } = dialog;
  const isHeld = busy && !slow;
  const oncancel = (/** @type {Event} */ event) => (isHeld ? event.preventDefault() : close(dialog));
  const leave = button(busy && slow ? "Close" : "Cancel", () => close(dialog), { key: "leave", disabled: isHeld });
  const progress = busy && h("small", { role: "status" }, slow ? `${slow} It goes on if you close this.` : "Sending…");
  return h(
    "dialog",
    { "aria-label": title, closedby: isHeld && "none", oncancel, rendered },
    form(
      () => submit(dialog),
      { key: title },
      h("h2", {}, title),
      dialog.body(dialog),
      problem(dialog.error),
      dialog.afterError?.(dialog),
      h(
        "footer",
        { class: "row end" },
        progress,
        leave,
        submitButton(verb, busy, isDangerous ? "primary bad" : "primary"),
      ),
    ),
  );
}
