"""Finds where the tool calls of a reply begin, while the text before them streams."""

from collections.abc import Iterator, Sequence

import regex

from modelyard_predictor.engines.interface import Piece
from modelyard_predictor.replies.reader import ReplyReader
from modelyard_predictor.replies.reply import Delta


class CallScanner:
    """From the first opening on it holds everything, since a stream could not take back a call that fails to parse."""

    def __init__(self, openings: Sequence[str], reader: ReplyReader) -> None:
        self.held = ""
        self._reader = reader
        # The blank lines before a call are no part of the answer.
        self._opening = regex.compile(rf"\s{{0,8}}({'|'.join(map(regex.escape, openings)) or '.'})")
        self._is_open = False

    def read(self, text: str, tokens: int) -> Iterator[Delta]:
        self.held += text
        while not self._is_open:
            found = self._opening.search(self.held, partial=True)
            yield self._pass_on(found.start() if found else len(self.held), tokens)
            if not found or found.partial:
                return
            tokens, self._is_open = 0, not self._reader.is_reasoning
            if not self._is_open:
                yield self._pass_on(len(found[0]), 0)

    def _pass_on(self, length: int, tokens: int) -> Delta:
        text, self.held = self.held[:length], self.held[length:]
        return self._reader.read(Piece(0, text, tokens))
