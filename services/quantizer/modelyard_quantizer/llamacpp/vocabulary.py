"""An artifact's tokenizer, as GGUF metadata."""

import json
import re
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, Keys, TokenType

from modelyard_quantizer.llamacpp import Unservable

# llama.cpp has its ways of splitting text built in, by name. Each comes with a mark that suggests it.
_PRE_TOKENIZERS = {
    "gpt-4o": r"\\p{M}]+(?i:'s",
    "tekken": r"\\p{Lu}",
    "llama-bpe": r"\\p{N}{1,3}",
    "dbrx": r"\\p{N}{1,3}",
    "qwen35": r"[\\p{L}\\p{M}]+",
    "qwen2": r"|\\p{N}|",
    "smollm": '"Digits"',
    "gpt-2": '"use_regex": true',
    "deepseek-llm": "\\u4e00",
    "deepseek-coder": "\\u4e00",
}
# llama.cpp stops at the token in any of these, and has no plain list of end tokens.
_END_KEYS = (
    Keys.Tokenizer.EOS_ID,
    Keys.Tokenizer.EOT_ID,
    Keys.Tokenizer.EOM_ID,
    Keys.Tokenizer.FIM_PAD_ID,
    Keys.Tokenizer.FIM_REP_ID,
    Keys.Tokenizer.FIM_SEP_ID,
)
_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


class GgufVocabulary:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts = _read(folder / "tokenizer.json")
        self._model = self._parts["model"]
        self._added = {token["id"]: token for token in self._parts["added_tokens"]}
        self._splitting = json.dumps(self._parts["pre_tokenizer"])
        self._is_byte_level = '"ByteLevel"' in self._splitting
        if self._model["type"] != "BPE" or not (self._is_byte_level or self._model.get("byte_fallback")):
            raise Unservable(f"its {self._model['type']} tokenizer is of a kind that is not repacked")
        self._ids = self._model["vocab"] | {token["content"]: index for index, token in self._added.items()}
        self._merges = [pair.split(" ") if isinstance(pair, str) else pair for pair in self._model["merges"]]

    @property
    def size(self) -> int:
        return int(max(self._ids.values())) + 1

    def pre_tokenizers(self) -> list[str]:
        """The names worth trying, the likeliest first."""
        if not self._is_byte_level:
            return ["default"]
        return sorted(_PRE_TOKENIZERS, key=lambda name: _PRE_TOKENIZERS[name] not in self._splitting)

    def add_to(self, writer: GGUFWriter, rows: int, pre_tokenizer: str, adds_start_token: bool) -> None:
        tokens, types = [f"[PAD{index}]" for index in range(rows)], [TokenType.UNUSED.value] * rows
        for text, index in self._ids.items():
            tokens[index], types[index] = text, self._type(text, index).value
        writer.add_tokenizer_model("gpt2" if self._is_byte_level else "llama")
        writer.add_tokenizer_pre(pre_tokenizer)
        writer.add_token_list(tokens)
        writer.add_token_types(types)
        if self._is_byte_level:
            writer.add_token_merges([" ".join(pair) for pair in self._merges])
        else:
            writer.add_token_scores(self._scores(tokens))
            writer.add_add_space_prefix(self._prepends_space())
        writer.add_add_bos_token(adds_start_token)
        writer.add_add_eos_token(False)
        self._add_special_ids(writer)
        if self._strips_as_phi3():
            writer.add_name("phi3")

    def is_spaces(self, token: str) -> bool:
        """Gemma lists its runs of spaces as added tokens too, which llama.cpp would print with their marks."""
        return not self._is_byte_level and not token.strip("▁") and token in self._model["vocab"]

    def _strips_as_phi3(self) -> bool:
        """llama.cpp drops the white space after special tokens only in a model of that name."""
        keeping = {token["content"] for token in self._added.values() if not token["rstrip"]}
        return keeping == {"<unk>", "<s>", "<|endoftext|>"} and "</s>" in self._ids

    def _type(self, text: str, index: int) -> TokenType:
        if text == self._model.get("unk_token") and not self._is_byte_level:
            return TokenType.UNKNOWN
        if index in self._added and not self.is_spaces(text):
            return TokenType.CONTROL if self._added[index]["special"] else TokenType.USER_DEFINED
        return TokenType.BYTE if not self._is_byte_level and _BYTE.fullmatch(text) else TokenType.NORMAL

    def _scores(self, tokens: list[str]) -> list[float]:
        """llama.cpp merges the pair that makes the best-scoring piece, so an earlier merge gives a higher score."""
        ranks: dict[str, int] = {}
        for rank, pair in enumerate(self._merges):
            ranks.setdefault("".join(pair), rank)
        return [-float(ranks.get(token, len(self._merges))) for token in tokens]

    def _prepends_space(self) -> bool:
        prepends = '"Metaspace"' in self._splitting and '"never"' not in self._splitting
        return prepends or '"Prepend"' in json.dumps(self._parts["normalizer"])

    def _add_special_ids(self, writer: GGUFWriter) -> None:
        generation = _read(self._folder / "generation_config.json")
        ends = generation["eos_token_id"]
        if not 0 < len(ends) <= len(_END_KEYS):
            raise Unservable(f"it has {len(ends)} end tokens, and a GGUF holds from 1 to {len(_END_KEYS)}")
        for key, index in zip(_END_KEYS, ends, strict=False):
            writer.add_uint32(key, index)
        # Without one, llama.cpp would take an arbitrary ordinary token for the start token.
        writer.add_bos_token_id(generation.get("bos_token_id", ends[0]))
        if (unknown := self._ids.get(self._model.get("unk_token"))) is not None:
            writer.add_unk_token_id(unknown)


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
