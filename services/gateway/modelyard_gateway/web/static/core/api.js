// The gateway's API. Paths are relative, so that the page also works under a proxy's prefix.
import { state } from "./store.js";

/** @typedef {{body?: object, method?: string, signal?: AbortSignal, key?: string}} Options */

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer
   * @param {{message?: string, code?: string, reasons?: string[]}} [problem]
   */
  constructor(status, problem) {
    super(problem?.message ?? `The gateway answered with status ${status}.`);
    this.status = status;
    this.code = problem?.code;
    this.reasons = problem?.reasons?.length ? problem.reasons : [this.message];
  }
}

/**
 * Leaves out empty values, and repeats a name for each item of a list.
 * @param {string} path
 * @param {Record<string, unknown>} values
 */
export function withQuery(path, values = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) {
    for (const item of [value].flat().filter(Boolean)) query.append(name, String(item));
  }
  return query.size ? `${path}?${query}` : path;
}

/**
 * A template tag with which each name stays one segment. Servers decode an escaped slash before they route.
 * @type {(parts: TemplateStringsArray, ...names: string[]) => string}
 */
export function path(parts, ...names) {
  if (names.some((name) => /^\.*$|\//.test(name))) throw new Error("A name cannot be empty, or hold a slash.");
  return String.raw(parts, ...names.map(encodeURIComponent));
}

/**
 * The key is the one whose user the page shows, whatever another tab has stored since.
 * @param {string} to
 * @param {Options} options A `Blob` is sent as it is, and any other body as JSON.
 */
export async function send(to, { body, method = body ? "POST" : "GET", signal, key = state.session?.key } = {}) {
  const isFile = body instanceof Blob;
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": isFile ? "text/plain" : "application/json" };
  let response;
  try {
    response = await fetch(to, {
      method,
      headers,
      signal,
      body: isFile ? body : JSON.stringify(body),
      cache: "no-store",
    });
  } catch (error) {
    throw signal?.aborted ? error : new ApiError(0, { message: "The gateway cannot be reached." });
  }
  if (response.ok) return response;
  if (response.status === 401 && key === state.session?.key) dispatchEvent(new Event("keyrefused"));
  throw new ApiError(response.status, (await response.json().catch(() => null))?.error);
}

/** @type {(to: string, options?: Options) => Promise<any>} */
export const api = async (to, options) => (await send(to, options)).json();

/** @type {(from: string, name: string) => Promise<void>} */
export async function download(from, name) {
  const href = URL.createObjectURL(await (await send(from)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * The server-sent events of a response. `EventSource` cannot send a key.
 * @param {Response} response
 * @returns {AsyncGenerator<{id?: string, event?: string, data?: string}>}
 */
async function* frames(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done;) {
    const blocks = (rest + read.value).split(/\r?\n\r?\n/);
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const fields = block.split(/\r?\n/).map((line) => line.match(/^(\w+): ?(.*)$/s)?.slice(1));
      yield Object.fromEntries(fields.filter((field) => field !== undefined));
    }
  }
}

/**
 * The events of a streamed reply or battle. One that is cut off ends with an error.
 * @type {(to: string, body: object, signal?: AbortSignal) => AsyncGenerator<any>}
 */
export async function* chunks(to, body, signal) {
  for await (const { data } of frames(await send(to, { body: { ...body, stream: true }, signal }))) {
    if (data === "[DONE]") return;
    if (!data) continue;
    const chunk = JSON.parse(data);
    if (chunk.error) throw new ApiError(503, chunk.error);
    yield chunk;
  }
  throw new ApiError(0, { message: "the connection ended before the reply did" });
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {AbortSignal} signal */
const visibilityChange = (signal) =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));

/**
 * Hands over each event once, across outages. A hidden tab lets go: a browser has only six connections to a host.
 * @param {string} stream
 * @param {Record<string, unknown>} query
 * @param {AbortSignal} signal
 * @param {(event: any) => void} onEvent
 */
export async function follow(stream, query, signal, onEvent) {
  let after;
  while (!signal.aborted) {
    if (document.hidden) await visibilityChange(signal);
    const connection = new AbortController();
    visibilityChange(connection.signal).then(() => connection.abort());
    try {
      const either = AbortSignal.any([signal, connection.signal]);
      for await (const frame of frames(await send(withQuery(stream, { ...query, after }), { signal: either }))) {
        after = frame.id ?? after;
        if (frame.data && frame.event !== "error") onEvent(JSON.parse(frame.data));
      }
    } catch {
      // The screen's own refresh meets the same fault, and reports it.
    }
    connection.abort();
    await pause(1000);
  }
}
