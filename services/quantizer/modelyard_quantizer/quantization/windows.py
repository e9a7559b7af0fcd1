"""Text as batches of equally long token sequences."""

import torch
from tokenizers import Tokenizer

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.intake.tokenizer import opening_tokens
from modelyard_quantizer.texts import read_text

WINDOW_TOKENS = 256
FIDELITY_TOKENS = 1024
MAX_CALIBRATION_TOKENS = 16384
MIN_CALIBRATION_TOKENS = 512
# Tokenizing takes hundreds of bytes a character. An excerpt of this length holds a window several times over.
_EXCERPTS, _EXCERPT_CHARACTERS = 64, 4096


class Windows:
    def __init__(self, tokenizer: Tokenizer, context_tokens: int | None) -> None:
        self._tokenizer = tokenizer
        self._length = min(WINDOW_TOKENS, context_tokens or WINDOW_TOKENS)
        self._opening = opening_tokens(tokenizer)

    def for_fidelity(self) -> torch.Tensor:
        return self.cut(read_text("fidelity"), FIDELITY_TOKENS)

    def for_calibration(self, own_text: str | None) -> torch.Tensor:
        text = _excerpts(own_text or read_text("calibration"))
        if (count := len(self._tokenizer.encode(text).ids)) < MIN_CALIBRATION_TOKENS:
            message = f"the calibration text has {count} tokens, and needs at least {MIN_CALIBRATION_TOKENS}"
            raise InvalidInput(message, code="calibration_too_short")
        return self.cut(text, MAX_CALIBRATION_TOKENS)

    def cut(self, text: str, most_tokens: int) -> torch.Tensor:
        """Windows spread evenly over the whole text."""
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        body = min(self._length - len(self._opening), len(ids))
        count = min(len(ids) // body, most_tokens // self._length)
        starts = [index * (len(ids) // count) for index in range(count)]
        return torch.tensor([self._opening + ids[start : start + body] for start in starts])


def _excerpts(text: str) -> str:
    """A long text is cut down to pieces from all over it."""
    step = len(text) // _EXCERPTS
    if step <= _EXCERPT_CHARACTERS:
        return text
    return "\n\n".join(text[start : start + _EXCERPT_CHARACTERS] for start in range(0, step * _EXCERPTS, step))
