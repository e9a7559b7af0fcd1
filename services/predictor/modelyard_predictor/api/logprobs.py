"""Log probabilities in OpenAI's two forms."""

import codecs
from collections.abc import Sequence
from typing import Any

from modelyard_predictor.engines.interface import Logprob
from modelyard_predictor.model.vocabulary import Vocabulary

# OpenAI's stand-in for a token that cannot come, as JSON has no infinity.
_LEAST = -9999.0


def for_chat(entries: Sequence[Logprob], vocabulary: Vocabulary) -> dict[str, Any]:
    def described(token: int, logprob: float | None) -> dict[str, Any]:
        data = vocabulary.bytes_of(token)
        return {"token": _name(data), "logprob": _finite(logprob), "bytes": list(data)}

    content = [
        described(entry.token, entry.logprob) | {"top_logprobs": [described(*other) for other in entry.top.items()]}
        for entry in entries
    ]
    return {"content": content, "refusal": None}


class CompletionLogprobs:
    """For one choice, whose `text_offset` runs on from chunk to chunk."""

    def __init__(self, vocabulary: Vocabulary, prompt: str, echoed_tokens: Sequence[int]) -> None:
        self._bytes_of = vocabulary.bytes_of
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        # A tokenizer may put a start token and a space before the prompt's text.
        self._offset = len(prompt) - len(b"".join(map(self._bytes_of, echoed_tokens)).decode(errors="replace"))

    def of(self, entries: Sequence[Logprob]) -> dict[str, Any]:
        tokens, offsets = [self._bytes_of(entry.token) for entry in entries], []
        for data in tokens:
            offsets.append(max(self._offset, 0))
            self._offset += len(self._decode(data))
        return {
            "tokens": [*map(_name, tokens)],
            "token_logprobs": [_finite(entry.logprob) for entry in entries],
            "top_logprobs": [None if entry.logprob is None else self._top(entry) for entry in entries],
            "text_offset": offsets,
        }

    def _top(self, entry: Logprob) -> dict[str, float | None]:
        """The token itself is always listed. Of two that are spelled alike, the likelier is."""
        top: dict[str, float | None] = {}
        for token, logprob in (*entry.top.items(), (entry.token, entry.logprob)):
            top.setdefault(_name(self._bytes_of(token)), _finite(logprob))
        return top


def _name(token: bytes) -> str:
    try:
        return token.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in token)


def _finite(logprob: float | None) -> float | None:
    return logprob if logprob is None or logprob > _LEAST else _LEAST
