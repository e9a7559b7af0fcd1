import { focusWhenNew, h } from "../core/dom.js";
import { signIn } from "../core/session.js";
import { controls, form, submitButton } from "../widgets/forms.js";
import { loading, problem } from "../widgets/layout.js";

/** @param {State} state */
export function signInView({ signIn: values }) {
  if (values.isResuming) return [problem(values.error, "Trying again…"), loading()];
  const { text, check } = controls("sign-in", values);
  const hint = "Ask an admin for one, or open the address that modelyard up prints.";
  return form(
    signIn,
    { class: "card narrow stack" },
    h("h1", {}, "Sign in"),
    text("key", "API key", { type: "password", required: true, hint, rendered: focusWhenNew }),
    check("remember", "Stay signed in on this device"),
    problem(values.error),
    submitButton("Sign in", values.busy),
  );
}
