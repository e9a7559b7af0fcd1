// The gateway's API. Paths are relative, so that the page also works under a proxy's prefix.

const STORED_KEY = "modelyard-key";

export const session = {
  /** `{name, role}` once signed in. */
  user: null,
  key: () => sessionStorage.getItem(STORED_KEY) ?? localStorage.getItem(STORED_KEY),
  keep(key, remember) {
    this.forget();
    (remember ? localStorage : sessionStorage).setItem(STORED_KEY, key);
  },
  forget() {
    this.user = null;
    sessionStorage.removeItem(STORED_KEY);
    localStorage.removeItem(STORED_KEY);
  },
};

export class ApiError extends Error {
  constructor(status, problem) {
    super(problem?.message ?? `The gateway answered with status ${status}.`);
    this.status = status;
    this.reasons = problem?.reasons?.length ? problem.reasons : [this.message];
  }
}

/** Leaves out empty values, and repeats a name for each item of a list. */
export function withQuery(path, values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((item) => [name, item]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

export async function send(path, { body, method = body ? "POST" : "GET", signal, key = session.key() } = {}) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" });
  } catch (error) {
    throw signal?.aborted ? error : new ApiError(0, { message: "The gateway cannot be reached." });
  }
  if (response.ok) return response;
  if (response.status === 401 && session.user) dispatchEvent(new Event("keyrefused"));
  throw new ApiError(response.status, (await response.json().catch(() => null))?.error);
}

export const api = async (path, options) => (await send(path, options)).json();

export async function download(path, name) {
  const href = URL.createObjectURL(await (await send(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** The server-sent events of a response. `EventSource` cannot send a key. */
export async function* frames(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done;) {
    const blocks = (rest + read.value).split(/\r?\n\r?\n/);
    rest = blocks.pop();
    for (const block of blocks) {
      const fields = block.split(/\r?\n/).map((line) => line.match(/^(\w+): ?(.*)$/s)?.slice(1));
      yield Object.fromEntries(fields.filter(Boolean));
    }
  }
}
