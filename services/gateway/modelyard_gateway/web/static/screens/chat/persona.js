// The character that a model plays, in a chat and in battles.
import { controls } from "../../widgets/forms.js";

/** @param {Persona} persona */
export function personaFields(persona) {
  const { text, area } = controls("persona", persona);
  return [
    text("bot_name", "Character's name", { placeholder: "Bot", maxlength: 200 }),
    text("user_name", "Your name", { placeholder: "User", maxlength: 200 }),
    area("memory", "Memory", { placeholder: "Ada is a patient maths tutor." }),
    area("prompt", "Scene", { placeholder: "A lesson on fractions." }),
  ];
}

/** @type {(persona: Persona, earlier: Turn[], question: string) => object} */
export function personaRequest({ memory, prompt, ...names }, earlier, question) {
  const [bot_name, user_name] = [names.bot_name.trim() || "Bot", names.user_name.trim() || "User"];
  // Senders go by role where both have the same name.
  const [bot, user] = bot_name === user_name ? ["bot", "user"] : [bot_name, user_name];
  const history = earlier.flatMap((turn) => [
    { sender: user, message: turn.question },
    { sender: bot, message: turn.answer },
  ]);
  return { memory, prompt, bot_name, user_name, chat_history: [...history, { sender: user, message: question }] };
}
