// The frame around the screens, and the wiring. A new screen needs a row in `screens`, and perhaps one in `MENU`.
import { h, render } from "./core/dom.js";
import { navigate, refresh, screenOf, screens } from "./core/router.js";
import { followOtherTabs, resume, saveWork, signOut } from "./core/session.js";
import { dismiss, onUpdate, update } from "./core/store.js";
import { aliases } from "./screens/aliases.js";
import { battle } from "./screens/battle.js";
import { capacity } from "./screens/capacity.js";
import { chat } from "./screens/chat/screen.js";
import { compare } from "./screens/compare.js";
import { judged } from "./screens/judged.js";
import { leaderboard } from "./screens/leaderboard.js";
import { quality } from "./screens/quality.js";
import { replies } from "./screens/replies.js";
import { signInView } from "./screens/sign-in.js";
import { submission } from "./screens/submission/screen.js";
import { submissions } from "./screens/submissions.js";
import { usage } from "./screens/usage.js";
import { webhooks } from "./screens/webhooks.js";
import { dialogView } from "./widgets/dialog.js";
import { empty, loading, problem, row } from "./widgets/layout.js";

/** @type {Record<string, AppScreen>} */
const MENU = { submissions, aliases, quality, leaderboard, battle, chat, usage, capacity, webhooks };
for (const [name, screen] of Object.entries(MENU)) screens.set(name, screen);
screens.set("submissions/", submission).set("replies/", replies).set("compare/", compare).set("judged", judged);

/** @param {State} state */
function top({ session, route }) {
  const logo = h("img", { src: "static/logo.svg", alt: "", width: 24, height: 24 });
  const offered = Object.entries(MENU).filter(([, { isFor }]) => !isFor || (session && isFor(session.user)));
  const tabs = offered.map(([name, { title }]) =>
    h("a", { href: `#/${name}`, "aria-current": name === route.name && "page" }, title),
  );
  const { name, role } = session?.user ?? {};
  const account = [
    h("small", {}, name, role !== name && ` (${role})`),
    h("button", { class: "small", onclick: signOut }, "Sign out"),
  ];
  return h(
    "header",
    { class: "top" },
    h("a", { class: "brand", href: "#/" }, logo, "Modelyard"),
    session && [h("nav", { "aria-label": "Main" }, tabs), h("div", { class: "account" }, account)],
  );
}

/** @param {State} state */
function content(state) {
  const [screen, { data, error }] = [screenOf(state.route), state.page];
  if (!screen) return empty("There is no such page", "Choose one from the menu.");
  if (data) return [error && problem(error, "What you see may be out of date."), screen.view(data, state)];
  if (!error) return loading();
  const back = h(
    "a",
    { class: "button", href: `#/${state.route.name in MENU ? state.route.name : ""}` },
    "Start again",
  );
  return [problem(error), row(h("button", { onclick: refresh }, "Try again"), back)];
}

/** @param {State} state */
function app(state) {
  const { session, route, dialog } = state;
  const key = session ? `${route.name}/${route.id}` : "sign-in";
  const rendered = (/** @type {HTMLElement} */ main, /** @type {boolean} */ isNew) =>
    session && isNew && main.focus({ preventScroll: true });
  const toasts = state.toasts.map((toast) => {
    const close = h("button", { class: "small", onclick: () => dismiss(toast) }, "Dismiss");
    return h("div", { key: toast.words, class: `notice toast ${toast.tone}` }, h("p", {}, toast.words), close);
  });
  return [
    top(state),
    h("main", { key, tabindex: -1, rendered }, session ? content(state) : signInView(state)),
    dialogView(dialog),
    h("aside", { class: "toasts", "aria-live": "polite", "aria-label": "Notices" }, toasts),
  ];
}

onUpdate((state) => {
  render(/** @type {Element} */ (document.querySelector("#app")), app(state));
  const place = state.session ? state.route.id || screenOf(state.route)?.title : "Sign in";
  document.title = [place, "Modelyard"].filter(Boolean).join(" · ");
});
addEventListener("hashchange", () => {
  update((state) => state.toasts.filter(({ tone }) => tone !== "good").forEach(dismiss));
  if (location.hash.startsWith("#key=")) resume();
  else navigate();
});
addEventListener("keyrefused", resume);
addEventListener("storage", followOtherTabs);
addEventListener("pagehide", saveWork);
document.addEventListener("visibilitychange", () => (document.hidden ? saveWork() : refresh()));
update(resume);
