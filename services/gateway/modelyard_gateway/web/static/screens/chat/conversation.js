// Sends the chat's messages. A reply goes on while another screen is open.
import { ApiError, api, frames, path, send } from "../../core/api.js";
import { attempt, complain, set, state } from "../../core/store.js";
import { personaRequest } from "./persona.js";

// A reply that never ends by itself would fill the context, and leave no room for another turn.
const LONGEST_USUAL_REPLY = 1024;

let writing = new AbortController();

export const stop = () => writing.abort();

/** @param {Chat} chat */
export function clear(chat) {
  stop();
  set(chat, { turns: [], leftOut: { turns: 0, model: "" }, error: undefined });
}

/** @type {(turn: Turn, thumbs: string) => void} */
export function rate(turn, thumbs) {
  if (turn.thumbs) return;
  set(turn, { thumbs });
  api("feedback", { body: { model: turn.model, thumbs, reply_id: turn.replyId } }).catch((error) => {
    set(turn, { thumbs: undefined });
    complain(error);
  });
}

/** @type {(served: Api["Model"], ownLimit: number | null) => number} */
function usualLength({ max_model_len }, ownLimit) {
  const context = max_model_len ?? Infinity;
  return Math.floor(ownLimit ? Math.min(ownLimit, context / 2) : Math.min(LONGEST_USUAL_REPLY, context / 4));
}

/** @type {(turn: Turn, body: object, signal: AbortSignal) => Promise<void>} */
async function stream(turn, body, signal) {
  let finish;
  for await (const { data } of frames(await send("v1/chat/completions", { body: { ...body, stream: true }, signal }))) {
    if (data === "[DONE]") return set(turn, { ending: finish === "length" ? "length" : "whole" });
    if (!data) continue;
    const { id, model, error, choices } = JSON.parse(data);
    if (error) throw new ApiError(503, error);
    const { content, reasoning_content: reasoning } = choices[0]?.delta ?? {};
    finish = choices[0]?.finish_reason ?? finish;
    set(turn, {
      model,
      replyId: id,
      answer: turn.answer + (content ?? ""),
      reasoning: turn.reasoning + (reasoning ?? ""),
    });
  }
  throw new Error("the connection ended before the reply did");
}

/**
 * Leaves out the oldest turns until the rest fit.
 * @type {(chat: Chat, earlier: Turn[], turn: Turn, max_tokens: number, signal: AbortSignal) => Promise<void>}
 */
async function asAssistant(chat, earlier, turn, max_tokens, signal) {
  const [{ model }, before] = [turn, chat.leftOut];
  for (let turns = before.model === model ? before.turns : 0; ; turns++) {
    const messages = [
      ...(chat.system.trim() ? [{ role: "system", content: chat.system }] : []),
      ...earlier.slice(turns).flatMap(({ question, answer }) => [
        { role: "user", content: question },
        { role: "assistant", content: answer },
      ]),
      { role: "user", content: turn.question },
    ];
    set(chat, { leftOut: { turns, model } });
    try {
      return await stream(turn, { model, messages, max_tokens }, signal);
    } catch (/** @type {any} */ error) {
      if (error.code !== "context_length_exceeded") throw error;
      if (turns < earlier.length) continue;
      set(chat, { leftOut: before });
      throw error;
    }
  }
}

/** @type {(earlier: Turn[], turn: Turn, max_tokens: number, signal: AbortSignal) => Promise<void>} */
async function asPersona(earlier, turn, max_tokens, signal) {
  const body = { ...personaRequest(state.work.persona, earlier, turn.question), max_tokens };
  const reply = await api(path`submissions/${turn.model}/chat`, { body, signal });
  const ending = reply.finish_reason === "length" ? "length" : "whole";
  set(turn, {
    answer: reply.model_output,
    reasoning: reply.reasoning_content ?? "",
    prompt: reply.model_input,
    replyId: reply.id,
    ending,
  });
}

/** @type {(chat: Chat, model: string, ownLimit: number | null) => void} */
export function say(chat, model, ownLimit) {
  const [question, earlier] = [chat.draft, chat.turns];
  if (!question.trim()) return;
  attempt(chat, async () => {
    /** @type {Turn} */
    const turn = { question, answer: "", reasoning: "", model, ending: "writing" };
    const { signal } = (writing = new AbortController());
    set(chat, { model, draft: "", turns: [...earlier, turn] });
    try {
      /** @type {Api["Model"]} */
      const served = await api(path`v1/models/${model}`, { signal });
      const length = Number(chat.maxTokens) || usualLength(served, ownLimit);
      set(turn, { model: served.root }); // Feedback goes to the model that answered, and not to an alias.
      if (state.work.persona.isOn) await asPersona(earlier, turn, length, signal);
      else await asAssistant(chat, earlier, turn, length, signal);
    } catch (/** @type {any} */ error) {
      if (turn.answer || turn.reasoning)
        return set(turn, signal.aborted ? { ending: "stopped" } : { ending: "broken", cause: error.message });
      // Nothing came, so the message goes back to where it can be sent again.
      if (chat.turns.includes(turn))
        set(chat, { turns: earlier, draft: [question, chat.draft].filter(Boolean).join("\n") });
      throw error;
    }
  });
}
