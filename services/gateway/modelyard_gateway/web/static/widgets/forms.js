// Controls whose values live in the store.
import { h } from "../core/dom.js";
import { set } from "../core/store.js";

/** @typedef {Props & {hint?: Child}} Options The others are attributes. */
/** @typedef {string | [value: string, label: string]} Choice */

/**
 * The controls for one object of the state, each named after its field.
 * @template {object} Values
 * @param {string} form Makes the ids unique.
 * @param {Values} values
 * @param {(changes: Partial<Values>) => void} change
 */
export function controls(form, values, change = (changes) => set(values, changes)) {
  /** @typedef {keyof Values & string} Name */

  /** @type {(name: Name, value: unknown) => void} */
  const put = (name, value) => change(/** @type {Partial<Values>} */ ({ [name]: value }));

  /** @type {(tag: string, name: Name, label: string, options?: Options, content?: Child) => Child} */
  function field(tag, name, label, { hint, ...attributes } = {}, content) {
    const id = `${form}-${name}`;
    const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => put(name, target.value);
    const described = hint ? `${id}-hint` : null;
    const control = h(
      tag,
      { id, value: values[name] ?? "", oninput, "aria-describedby": described, ...attributes },
      content,
    );
    const note = hint && h("small", { id: described }, hint);
    return h("div", { key: name, class: "field" }, h("label", { for: id }, label), control, note);
  }

  return {
    /** @type {(name: Name, label: string, options?: Options) => Child} */
    text: (name, label, options) =>
      field("input", name, label, { spellcheck: "false", autocomplete: "off", ...options }),
    /** @type {(name: Name, label: string, options?: Options) => Child} */
    area: (name, label, options) => field("textarea", name, label, { rows: 2, ...options }),
    /** @type {(name: Name, label: string, choices: Choice[], options?: Options) => Child} */
    choice: (name, label, choices, options) => field("select", name, label, options, optionsOf(choices)),
    /** @type {(name: Name, label: Child, options?: Props) => Child} */
    check(name, label, options) {
      const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => put(name, target.checked);
      const box = h("input", { type: "checkbox", checked: Boolean(values[name]), oninput, ...options });
      return h("label", { key: name, class: "check" }, box, label);
    },
  };
}

/** @param {Choice[]} choices */
const optionsOf = (choices) =>
  choices
    .map((choice) => (Array.isArray(choice) ? choice : [choice, choice]))
    .map(([value, label]) => h("option", { key: value, value }, label));

/** @type {(label: string, chosen: string, choices: string[], choose: (value: string) => void) => Child} */
export function chooser(label, chosen, choices, choose) {
  const oninput = (/** @type {{target: HTMLSelectElement}} */ { target }) => choose(target.value);
  return h(
    "select",
    { "aria-label": label, value: chosen, oninput },
    optionsOf([...new Set([chosen, ...choices])].sort()),
  );
}

/** @type {(submit: () => unknown, props: Props, ...children: Child[]) => Child} */
export function form(submit, props, ...children) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { class: "stack", onsubmit, ...props }, children);
}

/**
 * Not `disabled`, which would throw the keyboard's focus away.
 * @type {(label: string, isIdle?: boolean, kind?: string) => Child}
 */
export const submitButton = (label, isIdle, kind = "primary") =>
  h("button", { key: "submit", class: kind, "aria-disabled": isIdle && "true" }, label);

/** @type {(label: string, onclick: () => unknown, props?: Props) => Child} */
export const button = (label, onclick, props) => h("button", { key: label, type: "button", onclick, ...props }, label);

/** @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
export function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form?.requestSubmit();
}
