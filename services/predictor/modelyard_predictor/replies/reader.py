"""An engine's text, read as a reply: its reasoning apart from its answer."""

from collections.abc import Iterable
from typing import Any

from modelyard_predictor.engines.choice import Choice
from modelyard_predictor.engines.interface import Piece, Sampling
from modelyard_predictor.model.decoder import Marks
from modelyard_predictor.model.reasoning import ANSWER, REASONING, ReasoningFormat
from modelyard_predictor.prompts.prompt import Prompt
from modelyard_predictor.replies.reply import Delta


def _response_parser(form: ReasoningFormat) -> Any:
    # The import takes half a second, which a model that never reasons should not pay.
    from transformers.utils.chat_parsing import ResponseParser

    return ResponseParser(form.response_template, prefix="")


class ReplyReader:
    """Reads one choice. The pieces of a stream add up to the same reply wherever they were cut."""

    def __init__(self, prompt: Prompt, marks: Marks, stopping: Sampling | None) -> None:
        """The stop words of `stopping` apply to the answer."""
        self.is_reasoning = prompt.opens_reasoning
        self._form = form = prompt.reasoning
        self._marks = marks
        self._start = form.opening if form and prompt.opens_reasoning else ""
        # Made at once where the model is known to reason, so that the predictor's trial run pays for the import.
        self._parser: Any = _response_parser(form) if form and form.is_declared else None
        self._is_parsing = False
        self._has_reasoned = self._has_answered = False
        self._space_after_reasoning = ""
        self._passed: list[Piece] = []
        self._answer = Choice(
            0, stopping.stop if stopping else (), self._passed.append, stopping.min_tokens if stopping else 0
        )

    @property
    def done(self) -> bool:
        return self._answer.done

    def read(self, piece: Piece) -> Delta:
        reasoning, answer = self._split(piece.text, is_last=piece.finish is not None)
        self._answer.add(answer, piece.tokens, piece.finish)
        passed = self._passed.pop()
        return Delta(piece.choice, passed.text, reasoning, piece.tokens, passed.finish, piece.logprobs)

    def _split(self, text: str, is_last: bool) -> tuple[str, str]:
        if self._form and not self._is_parsing:
            text = self._start = self._start + text
            if text.lstrip().startswith(self._form.opening):
                self._parser, self._is_parsing = self._parser or _response_parser(self._form), True
            elif self._form.opening.startswith(text.lstrip()) and not is_last:
                return "", ""
            else:
                self._form = None
        if not self._is_parsing:
            return "", self._marks.take_out(text)
        events = self._parser.feed(text) + (self._parser.finalize()[1] if is_last else [])
        for event in events:
            self.is_reasoning = event["field"] == REASONING and event["type"] != "region_close"
        return self._trimmed(self._text_of(REASONING, events), self._text_of(ANSWER, events))

    def _text_of(self, field: str, events: Iterable[dict[str, Any]]) -> str:
        return self._marks.take_out("".join(event.get("text", "") for event in events if event["field"] == field))

    def _trimmed(self, reasoning: str, answer: str) -> tuple[str, str]:
        """Without the blank lines around the reasoning, which belong to its tags."""
        reasoning = self._space_after_reasoning + reasoning if self._has_reasoned else reasoning.lstrip()
        answer = answer if self._has_answered else answer.lstrip()
        kept = reasoning.rstrip()
        self._space_after_reasoning = reasoning[len(kept) :]
        self._has_reasoned |= bool(kept)
        self._has_answered |= bool(answer)
        return kept, answer
