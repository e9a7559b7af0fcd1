"""Turns llama.cpp's events into pieces of a reply, and keeps the reply's tokens, from which a later request goes on."""

from collections.abc import Sequence
from typing import Any

from modelyard_predictor.engines.choice import TokenChoice
from modelyard_predictor.engines.interface import Sampling
from modelyard_predictor.engines.llama_penalties import PromptOffset
from modelyard_predictor.model.vocabulary import Vocabulary

EVENT_FIELDS = ("index", "content", "tokens", "stop", "stop_type", "tokens_predicted")
_UNFINISHED = "\N{REPLACEMENT CHARACTER}"


class Reader:
    """Reads one choice's events in one request."""

    def __init__(self, choice: TokenChoice, vocabulary: Vocabulary, sampling: Sampling, offset: PromptOffset) -> None:
        self.counted = 0
        self.over = False
        self._choice = choice
        self._vocabulary = vocabulary
        self._sampling = sampling
        self._offset = offset
        # Text that the choice has had, and that the engine still holds back as the possible start of a stop word.
        self._held = ""
        self._is_behind = False

    def take(self, event: dict[str, Any]) -> None:
        choice, count = self._choice, event["tokens_predicted"] - self.counted
        known, is_taken = len(choice.ids), False
        self.counted += count
        if event["stop"]:
            self._end(event["stop_type"], count)
        elif (count == 1 and not self._is_behind) or event["tokens"][0] in choice.end_tokens:
            is_taken = self._take_token(event, count)
        else:
            is_taken = self._take_text(event, count)
        # A grammar cannot be taken up halfway.
        must_restart = not self._sampling.schema and self._offset.is_outdated_by(choice.ids[known:])
        self.over = choice.done or not is_taken or must_restart

    def _take_token(self, event: dict[str, Any], count: int) -> bool:
        if not self._choice.may_take(event["tokens"][:1]):
            return False
        text = self._choice.add_token(event["tokens"][0], count)
        self._held = "" if event["content"] else self._held + text
        return True

    def _take_text(self, event: dict[str, Any], count: int) -> bool:
        """The stream leaves out the tokens that end inside a character, so the text is all there is to go by."""
        text, self._is_behind = event["content"].removeprefix(self._held), not event["content"]
        self._held = self._held if self._is_behind else ""
        if not self._choice.may_take(tokens := self._vocabulary.encode_continuation(text)):
            return False
        self._choice.ids += tokens
        self._choice.add(text, count)
        return True

    def _end(self, cause: str, unsent: int) -> None:
        """`unsent` tokens end inside a character. Where the reply goes on, that character is generated again."""
        choice = self._choice
        # llama.cpp also ends at tokens that only look like end tokens. The choice has had that token, and goes on.
        if cause == "word" or (cause == "eos" and unsent and not choice.guide):
            choice.add(_UNFINISHED if unsent else "", unsent, "stop")
        elif not self.counted or choice.tokens + unsent >= self._sampling.max_tokens:
            choice.add(_UNFINISHED if unsent else "", unsent, "length")
        else:
            choice.add("", unsent)


def take_for_all(readers: Sequence[Reader], event: dict[str, Any]) -> bool:
    if not (reader := readers[event["index"]]).over:
        reader.take(event)
    return all(reader.over for reader in readers)
