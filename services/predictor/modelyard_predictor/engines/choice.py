"""One reply in the making: its token count, its stop words and its end."""

from modelyard_predictor.engines.interface import Emit, Finish, Piece, Sampling
from modelyard_predictor.model.artifact import Artifact


class Choice:
    def __init__(self, index: int, stop: tuple[str, ...], emit: Emit) -> None:
        self.text = ""
        self.tokens = 0
        self.done = False
        self.index = index
        self._stop = stop
        self._emit = emit
        self._sent = 0

    def add(self, text: str, tokens: int, finish: Finish | None = None) -> None:
        """Pass on what can no longer turn out to be part of a stop word."""
        if self.done:
            return
        self.text += text
        self.tokens += tokens
        unsent = self.text[self._sent :]
        if found := [unsent.index(word) for word in self._stop if word in unsent]:
            unsent, finish = unsent[: min(found)], "stop"
        elif finish is None:
            unsent = unsent[: len(unsent) - self._possible_start(unsent)]
        self._sent += len(unsent)
        self.done = finish is not None
        self._emit(Piece(self.index, unsent, tokens, finish))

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
        super().__init__(index, sampling.stop, emit)
        self.ids: list[int] = []
        self.end_tokens = artifact.end_tokens
        self._decode = artifact.vocabulary.decoder()
        self._max_tokens = sampling.max_tokens

    def add_token(self, token: int, tokens: int = 1) -> str:
        """Returns its text."""
        self.ids.append(token)
        is_end = token in self.end_tokens
        text = "" if is_end else self._decode(token)
        self.add(text, tokens, "stop" if is_end else None)
        return text

    def add(self, text: str, tokens: int, finish: Finish | None = None) -> None:
        if finish is None and self.tokens + tokens >= self._max_tokens:
            finish = "length"
        super().add(text + self._decode.flush() if finish else text, tokens, finish)
