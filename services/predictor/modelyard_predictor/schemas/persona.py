"""Persona chat."""

from pydantic import BaseModel, Field

from modelyard._domain.formatter import TemplateKwargs
from modelyard_predictor.prompts.conversation import Conversation, Turn
from modelyard_predictor.schemas.base import MAX_MESSAGES, Name
from modelyard_predictor.schemas.options import ChoiceOptions


class HistoryEntry(BaseModel):
    sender: Name
    message: str


class PersonaRequest(ChoiceOptions):
    memory: str = ""
    prompt: str = ""
    chat_history: list[HistoryEntry] = Field([], max_length=MAX_MESSAGES)
    bot_name: Name = "Bot"
    user_name: Name = "User"
    chat_template_kwargs: TemplateKwargs = {}
    # For the gateway.
    user: str | int | None = None

    def conversation(self) -> Conversation:
        turns = [self._turn(entry) for entry in self.chat_history]
        return Conversation(turns, self.bot_name, self.user_name, self.memory, self.prompt)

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
