// Signs in, and shows the view that the address's fragment names.
import { aliasesView } from "./aliases.js";
import { ApiError, api, session } from "./api.js";
import { battleView } from "./battle.js";
import { chatView } from "./chat.js";
import { h, put } from "./dom.js";
import { sentence } from "./format.js";
import { leaderboardView } from "./leaderboard.js";
import { repliesView } from "./replies.js";
import { submissionView } from "./submission.js";
import { submissionsView } from "./submissions.js";
import { checkbox, empty, field, form, loading, problem } from "./widgets.js";

// A view takes `{id, query, signal}` and gives its nodes. The signal ends when the user leaves.
const VIEWS = new Map([
  ["submissions", (place) => (place.id ? submissionView(place) : submissionsView(place))],
  ["replies", repliesView],
  ["leaderboard", leaderboardView],
  ["battle", battleView],
  ["chat", chatView],
  ["aliases", aliasesView],
]);

const [main, nav, account] = ["main", "nav", "#account"].map((selector) => document.querySelector(selector));
let visit = new AbortController();

function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  session.keep(key, false);
  history.replaceState(null, "", location.pathname);
}

async function identify(key) {
  if (!/^[\x21-\x7e]+$/.test(key)) throw new ApiError(401, { message: "That is not a key." });
  return api("keys/self", { key });
}

function signInView(refusal) {
  async function signIn({ key, remember }) {
    await identify(key.trim());
    session.keep(key.trim(), remember);
    await navigate();
  }
  const input = h("input", { name: "key", type: "password", required: true, autocomplete: "off" });
  const content = form(
    signIn,
    h("h1", {}, "Sign in"),
    refusal && problem(refusal),
    field("API key", input, "Ask an admin for one, or open the address that modelyard up prints."),
    checkbox("Stay signed in on this device", { name: "remember" }),
    h("button", { class: "primary" }, "Sign in"),
  );
  return h("section", { class: "card narrow" }, content);
}

function signOut() {
  session.forget();
  navigate();
}

function showAccount() {
  const { user } = session;
  const button = h("button", { class: "small", onclick: signOut }, "Sign out");
  nav.hidden = !user;
  put(account, user && [h("small", {}, user.name, user.role !== user.name && ` (${user.role})`), button]);
}

async function currentView(signal) {
  try {
    if (session.key()) session.user ??= await identify(session.key());
  } catch (error) {
    if (error.status !== 401) throw error;
    session.forget();
    return signInView(error);
  }
  if (!session.user) return signInView();
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, id] = (path || "submissions").split("/");
  for (const tab of nav.children) tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
  document.title = `${id || sentence(name)} · Modelyard`;
  const view = VIEWS.get(name) ?? (() => empty("There is no such page", "Choose one from the menu."));
  return view({ id, query: Object.fromEntries(new URLSearchParams(search)), signal });
}

async function navigate() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  takeKeyFromAddress();
  document.querySelector("dialog")?.close();
  put(main, loading());
  const retry = h("div", { class: "row" }, h("button", { onclick: navigate }, "Try again"));
  const nodes = await currentView(signal).catch((error) => [problem(error), retry]);
  if (signal.aborted) return;
  showAccount();
  put(main, nodes);
  (main.querySelector("[type=password]") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", navigate);
addEventListener("keyrefused", () => {
  session.user = null; // The key is then checked again, and the sign-in form says why it failed.
  navigate();
});
navigate();
