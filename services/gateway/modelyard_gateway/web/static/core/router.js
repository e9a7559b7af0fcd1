// Turns the address's fragment into `state.route`, and keeps that screen's data in `state.page` current.
import { pause, withQuery } from "./api.js";
import { newPage, set, state } from "./store.js";

const POLL_MILLISECONDS = 3000;
const LEAST_GAP_MILLISECONDS = 300;

/** @type {Map<string, AppScreen>} By name, with a final slash for those that take an id. */
export const screens = new Map();

/** @param {Route} route */
export const screenOf = ({ name, id }) => screens.get(id ? `${name}/` : name);

/** @param {Route} route */
const addressOf = ({ name, id, query }) => withQuery(`#/${name}${id && `/${encodeURIComponent(id)}`}`, query);

let visit = new AbortController();
let load = () => {};

/** Loads the screen's data again, soon. */
export const refresh = () => load();

/** Shows what the address names. Only a change of screen or id starts afresh, unless `isNewUser`. */
export function navigate(isNewUser = false) {
  const { pathname, searchParams } = new URL(`http://page/${location.hash.replace(/^#\/?/, "")}`);
  const [, name, id = ""] = pathname.split("/");
  const route = { name: name || "submissions", id, query: Object.fromEntries(searchParams) };
  const isSamePlace = route.name === state.route.name && id === state.route.id && !isNewUser;
  set(state, { route, dialog: undefined });
  if (isSamePlace) return refresh();
  visit.abort();
  visit = new AbortController();
  load = () => {};
  set(state, { page: newPage() });
  scrollTo(0, 0);
  const screen = screenOf(route);
  if (screen && state.session) keepLoaded(screen, state.page, visit.signal);
}

/**
 * Changes the address without adding to the browser's history, as when a filter is typed.
 * @param {Query} changes
 */
export function setQuery(changes) {
  set(state, { route: { ...state.route, query: { ...state.route.query, ...changes } } });
  history.replaceState(null, "", addressOf(state.route));
  refresh();
}

/** @type {(screen: AppScreen, page: Page, signal: AbortSignal) => void} */
function keepLoaded(screen, page, signal) {
  let [isWanted, isLoading, isFollowing] = [false, false, false];
  let request = { address: "", stop: new AbortController() };

  async function fetchData() {
    const { route } = state;
    const { address, stop } = (request = { address: addressOf(route), stop: new AbortController() });
    const either = AbortSignal.any([signal, stop.signal]);
    try {
      const data = await screen.load(route, either);
      either.throwIfAborted();
      set(page, { data, address, error: undefined });
      const chosen = Object.entries(screen.chosen?.(data, state) ?? {}).filter(([name]) => !route.query[name]);
      if (chosen.some(([, value]) => value)) setQuery(Object.fromEntries(chosen));
      if (!isFollowing) screen.follow?.(route, signal);
      isFollowing = true;
    } catch (/** @type {any} */ error) {
      if (either.aborted) return;
      // An outage leaves the last data up. A refusal of another address must not pass that data off as its answer.
      const isRefusal = error.status >= 400 && error.status < 500 && page.address !== address;
      set(page, { error, data: isRefusal ? undefined : page.data });
    }
  }

  load = async () => {
    isWanted = true;
    if (request.address !== addressOf(state.route)) request.stop.abort();
    if (isLoading) return;
    isLoading = true;
    while (isWanted && !signal.aborted) {
      isWanted = false;
      await fetchData();
      await pause(LEAST_GAP_MILLISECONDS);
    }
    isLoading = false;
  };

  const poll = setInterval(() => document.hidden || (screen.once && !page.error) || load(), POLL_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(poll));
  load();
}
