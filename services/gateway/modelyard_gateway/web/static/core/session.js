// Who is signed in. A tab's own key comes before the one that all tabs remember.
import { ApiError, api } from "./api.js";
import { navigate } from "./router.js";
import { attempt, newWork, set, state, toast } from "./store.js";

const KEY = "modelyard-key";
const WORK = "modelyard-work";
const STORES = [sessionStorage, localStorage];

/** @type {(key: string) => Promise<NonNullable<State["session"]>>} */
async function identify(key) {
  if (!/^[\x21-\x7e]+$/.test(key)) throw new ApiError(401, { message: "That is not a key." });
  return { key, user: await api("views/session", { key }) };
}

/** @param {State["session"]} session */
function become(session) {
  const before = state.session;
  if (before && session?.key === before.key) return;
  if (before && session) toast(`You are now signed in as ${session.user.name}.`, "busy");
  saveWork();
  set(state, { session, work: savedWork(session?.user.name) });
  navigate(true);
}

/** The key of a `#key=` link. It is kept until the gateway has judged it. */
let linked = "";
let latest = 0;

/** Signs in with the first key that works: a link's, the tab's, or the remembered one. */
export async function resume() {
  const inAddress = new URLSearchParams(location.hash.slice(1)).get("key");
  if (inAddress) history.replaceState(null, "", location.pathname);
  linked = inAddress ?? linked;
  const turn = ++latest;
  let session, error;
  for (const key of new Set([linked, ...STORES.map((store) => store.getItem(KEY))])) {
    if (!key) continue;
    try {
      session = await identify(key);
      break;
    } catch (/** @type {any} */ refusal) {
      error = refusal;
      if (refusal.status !== 401) break;
      for (const store of STORES) if (store.getItem(KEY) === key) store.removeItem(KEY);
    }
  }
  if (turn !== latest) return;
  if (error && error.status !== 401) {
    set(state.signIn, { error });
    setTimeout(() => turn === latest && resume(), 2000);
    return;
  }
  if (session?.key === linked) sessionStorage.setItem(KEY, linked);
  else if (session && linked) toast(`That link's key does not work. You are still ${session.user.name}.`, "bad");
  linked = "";
  set(state.signIn, { isResuming: false, error: session ? undefined : error });
  if (inAddress && session?.key === state.session?.key) navigate();
  become(session);
}

export const signIn = () =>
  attempt(state.signIn, async () => {
    const session = await identify(state.signIn.key.trim());
    (state.signIn.remember ? localStorage : sessionStorage).setItem(KEY, session.key);
    set(state.signIn, { key: "" });
    become(session);
  });

export function signOut() {
  latest++;
  become(undefined);
  for (const store of STORES) store.removeItem(KEY);
  sessionStorage.removeItem(WORK);
}

/** A request that is under way does not outlast the page, so neither does its status. */
export function saveWork() {
  if (!state.session) return;
  const settled = (/** @type {string} */ name, /** @type {any} */ value) => {
    if (value?.ending === "writing") return { ...value, ending: "stopped" };
    return (name === "busy" && typeof value === "boolean") || value instanceof Error ? undefined : value;
  };
  try {
    sessionStorage.setItem(WORK, JSON.stringify({ user: state.session.user.name, work: state.work }, settled));
  } catch {
    toast("This chat is too long for the browser to keep, so a reload would lose its latest part.", "bad");
  }
}

/** @type {(user?: string) => Work} */
function savedWork(user) {
  const saved = JSON.parse(sessionStorage.getItem(WORK) ?? "null");
  return { ...newWork(), ...(saved && saved.user === user && saved.work) };
}

/** @param {StorageEvent} event From another tab. */
export async function followOtherTabs({ key }) {
  if (key !== KEY && key !== null) return;
  await resume();
  if (!state.session) sessionStorage.removeItem(WORK);
}
