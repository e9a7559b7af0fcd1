// Sends the chat's messages. A reply goes on while another screen is open.
import { api, chunks, path } from "../../core/api.js";
import { attempt, complain, set, state } from "../../core/store.js";
import { personaRequest } from "./persona.js";

// A reply that never ends by itself would fill the context, and leave no room for another turn.
const LONGEST_USUAL_REPLY = 1024;

let writing = new AbortController();

export const stop = () => writing.abort();

/** @param {Chat} chat */
export function clear(chat) {
  stop();
  set(chat, { turns: [], turnsLeftOut: 0, error: undefined });
}

/** @type {(turn: Turn, thumbs: string) => void} */
export function rate(turn, thumbs) {
  const before = turn.thumbs;
  if (before === thumbs) return;
  set(turn, { thumbs });
  api("feedback", { body: { reply_id: turn.replyId, thumbs } }).catch((error) => {
    set(turn, { thumbs: before });
    complain(error);
  });
}

/** @type {(served: Api["Model"], ownLimit: number | null) => number} */
function usualLength({ max_model_len }, ownLimit) {
  const context = max_model_len ?? Infinity;
  return Math.floor(ownLimit ? Math.min(ownLimit, context / 2) : Math.min(LONGEST_USUAL_REPLY, context / 4));
}

/** @type {(chat: Chat, earlier: Turn[], turn: Turn) => [string, object]} */
function request({ system }, earlier, { model, question }) {
  const { persona } = state.work;
  if (persona.isOn) return [path`submissions/${model}/chat`, personaRequest(persona, earlier, question)];
  const messages = [
    ...(system.trim() ? [{ role: "system", content: system }] : []),
    ...earlier.flatMap((turn) => [
      { role: "user", content: turn.question },
      { role: "assistant", content: turn.answer },
    ]),
    { role: "user", content: question },
  ];
  return ["v1/chat/completions", { model, messages, truncation: "auto" }];
}

/** @type {(chat: Chat, earlier: Turn[], turn: Turn, max_tokens: number, signal: AbortSignal) => Promise<void>} */
async function stream(chat, earlier, turn, max_tokens, signal) {
  const [route, body] = request(chat, earlier, turn);
  let finish;
  for await (const chunk of chunks(route, { ...body, max_tokens }, signal)) {
    const [choice = {}] = chunk.choices;
    const { content, model_output, reasoning_content } = choice.delta ?? choice;
    finish = choice.finish_reason ?? finish;
    set(chat, { turnsLeftOut: Math.floor((chunk.truncated_messages ?? 0) / 2) });
    set(turn, {
      model: chunk.model,
      replyId: chunk.id,
      prompt: chunk.model_input,
      answer: turn.answer + (content ?? model_output ?? ""),
      reasoning: turn.reasoning + (reasoning_content ?? ""),
    });
  }
  set(turn, { ending: finish === "length" ? "length" : "whole" });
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
      await stream(chat, earlier, turn, length, signal);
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
