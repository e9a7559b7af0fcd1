"""A reply's tokens become text here, whichever engine sampled them."""

from collections.abc import Mapping

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

# Unicode's noncharacters, which no text holds. The first one is for quoting.
_NONCHARACTERS = [chr(code) for code in range(0xFDD1, 0xFDF0)]


class Marks:
    """One character for each special token that a reply's reader must see, so that no text can pass for it."""

    def __init__(self, tokens: Mapping[int, str]) -> None:
        self.by_id = dict(zip(tokens, _NONCHARACTERS, strict=False))
        self._by_text = {tokens[index]: mark for index, mark in self.by_id.items()}
        self._removal = dict.fromkeys(map(ord, self.by_id.values()))

    def put_in(self, text: str) -> str:
        for token, mark in self._by_text.items():
            text = text.replace(token, mark)
        return text

    def spell_out(self, text: str) -> str:
        """Undoes `put_in`."""
        return text.translate({ord(mark): token for token, mark in self._by_text.items()})

    def take_out(self, text: str) -> str:
        return text.translate(self._removal) if self._removal else text


class Decoder:
    """Call it with each token in turn. It holds back the bytes of an unfinished character."""

    def __init__(self, tokenizer: Tokenizer, before: list[int], marks: Marks) -> None:
        self._tokenizer, self._before, self._marks = tokenizer, before, marks
        self._held: list[int] = []
        self._begin()

    def __call__(self, token: int) -> str:
        if mark := self._marks.by_id.get(token):
            return self.flush() + mark
        try:
            text: str | None = self._stream.step(self._tokenizer, token)
        except Exception:  # A stray byte made the library revise a character that it had already given.
            return self.flush() + self(token)
        self._held = [] if text else [*self._held, token]
        return text or ""

    def flush(self) -> str:
        """What is still held back when the reply ends."""
        held = self._held
        self._begin()
        text: str = self._tokenizer.decode(self._before + held)
        return text.removeprefix(self._tokenizer.decode(self._before))

    def _begin(self) -> None:
        self._stream = DecodeStream(self._before, skip_special_tokens=True)
        self._held = []
