"""Who says what in a persona chat, and the chat as messages: as a model reads it, and so as it is trained on."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

MAX_MESSAGES = 4096

Name = Annotated[str, Field(min_length=1, max_length=200)]


class Turn(NamedTuple):
    speaker: str
    text: str
    is_bot: bool


class HistoryEntry(BaseModel):
    sender: Name
    message: str


class Persona(BaseModel):
    memory: str = ""
    prompt: str = ""
    chat_history: list[HistoryEntry] = Field([], max_length=MAX_MESSAGES)
    bot_name: Name = "Bot"
    user_name: Name = "User"

    def turns(self) -> list[Turn]:
        return [self._turn(entry) for entry in self.chat_history]

    def _turn(self, entry: HistoryEntry) -> Turn:
        """A name counts before a role, unless both speakers have it."""
        user, bot = Turn(self.user_name, entry.message, False), Turn(self.bot_name, entry.message, True)
        sender = entry.sender.strip().casefold()
        named = [turn for turn in (bot, user) if turn.speaker == entry.sender]
        named = named or [turn for turn in (bot, user) if turn.speaker.strip().casefold() == sender]
        by_role = {"bot": bot, "assistant": bot, "user": user}.get(sender)
        if len(named) == 1:
            return named[0]
        return by_role or next(iter(named), Turn(entry.sender, entry.message, False))


def persona_messages(
    turns: Sequence[Turn], bot_name: str, user_name: str, *setting: str | None
) -> list[dict[str, str]]:
    """A chat template has no place for a persona but the system message."""
    persona = [f"You are {bot_name}, talking with {user_name}.", *setting]
    messages = [{"role": "system", "content": "\n\n".join(filter(None, persona))}]
    for speaker, text, is_bot in turns:
        content = text if is_bot or speaker == user_name else f"{speaker}: {text}"
        messages.append({"role": "assistant" if is_bot else "user", "content": content})
    return messages
