"""One reply in the making: its token count, its stop words and its end."""

import asyncio

from modelyard_predictor.engines.interface import Emit, Finish, Logprob, Piece, Sampling
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.structured.guide import Guide


class Choice:
    def __init__(self, index: int, stop: tuple[str, ...], emit: Emit, min_tokens: int = 0) -> None:
        self.text = ""
        self.tokens = 0
        self.done = False
        self.index = index
        self._stop = stop
        self._emit = emit
        self._min_tokens = min_tokens
        self._sent = 0

    def add(self, text: str, tokens: int, finish: Finish | None = None, logprobs: tuple[Logprob, ...] = ()) -> None:
        """Pass on what can no longer turn out to be part of a stop word."""
        if self.done:
            return
        self.text += text
        self.tokens += tokens
        unsent = self.text[self._sent :]
        stop = self._stop if self.tokens > self._min_tokens else ()
        if found := [unsent.index(word) for word in stop if word in unsent]:
            unsent, finish = unsent[: min(found)], "stop"
        elif stop and finish is None:
            unsent = unsent[: len(unsent) - self._possible_start(unsent)]
        self._sent += len(unsent)
        self.done = finish is not None
        self._emit(Piece(self.index, unsent, tokens, finish, logprobs))

    def _possible_start(self, text: str) -> int:
        lengths = (
            length
            for word in self._stop
            for length in range(1, min(len(word), len(text) + 1))
            if text.endswith(word[:length])
        )
        return max(lengths, default=0)


class TokenChoice(Choice):
    """One that is made from token ids, so that its text and its end are the same on every engine."""

    def __init__(self, index: int, artifact: Artifact, sampling: Sampling, emit: Emit) -> None:
        super().__init__(index, sampling.stop, emit, sampling.min_tokens)
        self.ids: list[int] = []
        self.guide: Guide | None = None
        self.end_tokens = artifact.end_tokens | sampling.stop_tokens
        self._decode = artifact.vocabulary.decoder()
        self._max_tokens = sampling.max_tokens

    def may_take(self, tokens: list[int]) -> bool:
        return self.guide is None or self.guide.allows(self.ids, tokens)

    def add_token(self, token: int, tokens: int = 1, logprob: Logprob | None = None) -> str:
        """Returns its text."""
        self.ids.append(token)
        is_end = token in self.end_tokens
        text = "" if is_end else self._decode(token)
        self.add(text, tokens, "stop" if is_end else None, (logprob,) if logprob else ())
        return text

    def add(self, text: str, tokens: int, finish: Finish | None = None, logprobs: tuple[Logprob, ...] = ()) -> None:
        if finish is None and self.tokens + tokens >= self._max_tokens:
            finish = "length"
        super().add(text + self._decode.flush() if finish else text, tokens, finish, logprobs)


async def guided_choices(n: int, artifact: Artifact, sampling: Sampling, emit: Emit) -> list[TokenChoice]:
    """Each with a guide, if there is a schema."""
    choices = [TokenChoice(index, artifact, sampling, emit) for index in range(n)]
    if sampling.schema:
        for choice in choices:
            choice.guide = await asyncio.to_thread(artifact.guide, sampling.schema)
    return choices
