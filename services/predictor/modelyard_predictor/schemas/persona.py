"""Persona chat."""

from modelyard._domain.formatter import TemplateKwargs
from modelyard._domain.persona import Persona
from modelyard_predictor.prompts.conversation import Conversation
from modelyard_predictor.schemas.options import ChoiceOptions


class PersonaRequest(ChoiceOptions, Persona):
    chat_template_kwargs: TemplateKwargs = {}
    # For the gateway.
    user: str | int | None = None

    def conversation(self) -> Conversation:
        return Conversation(self.turns(), self.bot_name, self.user_name, self.memory, self.prompt)
