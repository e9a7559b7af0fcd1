// All that the page knows. Views only read it; everything else changes it through `update`.

/** @returns {Page} */
export const newPage = () => ({ log: [], progress: {}, selected: {} });

/** @returns {Work} */
export const newWork = () => ({
  chat: { model: "", system: "", maxTokens: "", draft: "", turns: [], turnsLeftOut: 0 },
  persona: { isOn: false, bot_name: "", user_name: "", memory: "", prompt: "" },
  bouts: {},
});

/** @type {State} */
export const state = {
  signIn: { key: "", remember: false, isResuming: true },
  route: { name: "", id: "", query: {} },
  page: newPage(),
  toasts: [],
  work: newWork(),
};

const TOAST_MILLISECONDS = 8000;

/** @type {(state: State) => void} */
let draw = () => {};
let isDue = false;

/** @param {(state: State) => void} listener */
export function onUpdate(listener) {
  draw = listener;
}

/**
 * Changes made in one go are drawn once.
 * @param {(state: State) => unknown} change
 */
export function update(change) {
  change(state);
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw(state);
  });
}

/** @type {<T extends object>(part: T, changes: Partial<T>) => void} For a part of the state. */
export const set = (part, changes) => update(() => Object.assign(part, changes));

/**
 * Runs `work` unless it is running already, and notes in `status` how it goes.
 * @param {Attempt} status
 * @param {() => Promise<unknown>} work
 */
export async function attempt(status, work) {
  if (status.busy) return;
  set(status, { busy: true, error: undefined });
  try {
    await work();
  } catch (/** @type {any} */ error) {
    if (error.name !== "AbortError") set(status, { error });
  }
  set(status, { busy: false });
}

/**
 * A message that does not belong to a screen. One about a fault stays until it is dismissed, or the user moves on.
 * @param {string} words
 */
export function toast(words, tone = "good") {
  const added = { words, tone };
  set(state, { toasts: [...state.toasts.filter((each) => each.words !== words).slice(-2), added] });
  if (tone === "good") setTimeout(() => dismiss(added), TOAST_MILLISECONDS);
}

/** @param {State["toasts"][number]} shown */
export const dismiss = (shown) => set(state, { toasts: state.toasts.filter((each) => each !== shown) });

/** @param {Error} error */
export const complain = (error) => toast(error.message, "bad");
