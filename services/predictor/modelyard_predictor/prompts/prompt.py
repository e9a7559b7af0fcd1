"""A prompt, with what it takes to read the reply to it."""

from dataclasses import dataclass

from modelyard_predictor.model.reasoning import ReasoningFormat
from modelyard_predictor.prompts.conversation import Conversation
from modelyard_predictor.tools.formats import HERMES
from modelyard_predictor.tools.parsing import CallParser


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: list[int]
    conversation: Conversation | None = None
    # Stop words that the prompt's form needs, besides those of the request.
    stop: tuple[str, ...] = ()
    # None where the reply is left whole: a plain completion, or the rest of an answer.
    reasoning: ReasoningFormat | None = None
    # The reply begins inside the reasoning.
    opens_reasoning: bool = False
    call_parser: CallParser = CallParser(HERMES)  # noqa: RUF009
    # How many of the oldest messages were left out, or cut.
    dropped: int = 0

    @property
    def reasons(self) -> bool:
        return self.reasoning is not None and (self.reasoning.is_declared or self.opens_reasoning)
