"""Text to tokens and back. Every engine is given token ids, so all of them see the same prompt."""

import itertools
import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import structlog
from tokenizers import Tokenizer, decoders

from modelyard import InvalidInput
from modelyard_predictor.model.decoder import Decoder, Marks

log = structlog.get_logger()

# A Unicode noncharacter. Inside a control token's text, it marks that text as something a user typed.
_MARK = "\ufdd0"
_AMPLE_CHARACTERS_PER_TOKEN = 16
# Byte-level tokens spell a printable byte as itself, and the others in order from U+0100.
_UNPRINTABLE = {256 + at: byte for at, byte in enumerate([*range(33), *range(127, 161), 173])}


class Vocabulary:
    def __init__(self, file: Path, rows: int | None, is_control: Callable[[str], bool], delimiters: str) -> None:
        """Control tokens are the special ones, and the other added tokens that `is_control` picks.

        The special tokens that occur in `delimiters` are decoded as marks, and the others as nothing.
        """
        self._tokenizer = _load(file)
        tokens = max(self._tokenizer.get_vocab().values()) + 1
        self.size: int = rows or tokens
        if tokens > self.size:
            log.warning("tokens with no embedding row are read as plain text", tokens=tokens, rows=self.size)
            self._tokenizer = _without_added_tokens_from(self._tokenizer, self.size)
        self.is_byte_level = isinstance(self._tokenizer.decoder, decoders.ByteLevel)
        added = self._tokenizer.get_added_tokens_decoder()
        self.added: frozenset[str] = frozenset(token.content for token in added.values())
        special = {index: token.content for index, token in added.items() if token.special}
        self.marks = Marks({index: text for index, text in sorted(special.items()) if text in delimiters})
        self._controls = {*special.values(), *filter(is_control, self.added)}
        self._control = re.compile("|".join(map(re.escape, sorted(self._controls, key=len, reverse=True))) or "(?!)")
        self._bytes: dict[int, bytes] = {}
        # Without something before it, SentencePiece would drop a reply's first space.
        self._before_a_reply = _encode(self._tokenizer, "a")
        # Only what the tokenizer puts before a text: fine-tunes often append an end token, which would end a prompt.
        sample = self._tokenizer.encode("a")
        leading = len(list(itertools.takewhile(bool, sample.special_tokens_mask)))
        self._start: list[int] = [token for token in sample.ids[:leading] if token < self.size]

    def id_of(self, token: str) -> int | None:
        found: int | None = self._tokenizer.token_to_id(token)
        return found

    def quote(self, text: str) -> str:
        """Keep a user's `<|im_end|>` as text, so that a message cannot forge a turn. `unquote` undoes it."""
        return self._control.sub(lambda control: _MARK.join(control[0]), text)

    @staticmethod
    def unquote(text: str) -> str:
        return text.replace(_MARK, "")

    def encode(self, text: str, *, add_start: bool) -> list[int]:
        tokens = _encode(self._tokenizer_for(text), text)
        self.check(tokens)
        return self._start + tokens if add_start and tokens[: len(self._start)] != self._start else tokens

    def encode_within(self, text: str, limit: int, *, add_start: bool) -> list[int] | None:
        """None if the text has more than `limit` tokens, found without reading all of a huge one."""
        length = (limit + 1) * _AMPLE_CHARACTERS_PER_TOKEN
        while len(tokens := self.encode(text[:length], add_start=add_start)) <= limit:
            if length >= len(text):
                return tokens
            length *= 4
        return None

    def encode_continuation(self, text: str) -> list[int]:
        return self.encode_inside(self.quote(text))

    def encode_inside(self, text: str) -> list[int]:
        """For text that follows other tokens. Its control tokens count, unless they are quoted."""
        return _encode_inside(self._tokenizer_for(text), text)

    def check(self, tokens: Sequence[int]) -> None:
        if tokens and max(tokens) >= self.size:
            raise InvalidInput(f"token {max(tokens)} is outside the model's {self.size} tokens", code="unknown_token")

    def decode(self, tokens: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(tokens, skip_special_tokens=False)
        return text

    def bytes_of(self, token: int) -> bytes:
        """What it adds to a text, which may be part of a character."""
        if token not in self._bytes:
            self._bytes[token] = self._find_bytes(token)
        return self._bytes[token]

    def to_json(self) -> str:
        return str(self._tokenizer.to_str())

    def decoder(self) -> Decoder:
        return Decoder(self._tokenizer, self._before_a_reply, self.marks)

    def _find_bytes(self, token: int) -> bytes:
        text = self.decode([*self._before_a_reply, token]).removeprefix(self.decode(self._before_a_reply))
        if "\N{REPLACEMENT CHARACTER}" not in text:
            return text.encode()
        piece = str(self._tokenizer.id_to_token(token))
        if self.is_byte_level and piece not in self.added:
            return piece.translate(_UNPRINTABLE).encode("latin-1")
        return bytes.fromhex(piece[3:5]) if re.fullmatch("<0x[0-9A-F]{2}>", piece) else text.encode()

    def _tokenizer_for(self, text: str) -> Tokenizer:
        return self._for_quoted_text if _MARK in text else self._tokenizer

    @cached_property
    def _for_quoted_text(self) -> Tokenizer:
        """It finds the control tokens first, and only then removes the quoting."""
        parts = json.loads(self._tokenizer.to_str())
        unquote = {"type": "Replace", "pattern": {"String": _MARK}, "content": ""}
        parts["normalizer"] = {"type": "Sequence", "normalizers": list(filter(None, [unquote, parts["normalizer"]]))}
        for token in parts["added_tokens"]:
            token["normalized"] &= token["content"] not in self._controls
        return Tokenizer.from_str(json.dumps(parts))


def _encode(tokenizer: Tokenizer, text: str) -> list[int]:
    # Unlike `encode`, the batch call releases the interpreter lock, so streams go on meanwhile.
    tokens: list[int] = tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids
    return tokens


def _encode_inside(tokenizer: Tokenizer, text: str) -> list[int]:
    """Without the space that SentencePiece puts before a whole text."""
    lead, tokens = _encode(tokenizer, "\0"), _encode(tokenizer, f"\0{text}")
    return tokens[len(lead) :] if tokens[: len(lead)] == lead else _encode(tokenizer, text)


def _load(file: Path) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception as error:  # The library raises nothing more specific.
        raise InvalidInput(f"the artifact's {file.name} cannot be read: {error}", code="bad_artifact") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _without_added_tokens_from(tokenizer: Tokenizer, rows: int) -> Tokenizer:
    parts = json.loads(tokenizer.to_str())
    parts["added_tokens"] = [token for token in parts["added_tokens"] if token["id"] < rows]
    return Tokenizer.from_str(json.dumps(parts))
