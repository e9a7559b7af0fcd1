"""What an artifact's files say about its model, read without importing transformers."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from llguidance import LLTokenizer

from modelyard import InvalidInput
from modelyard._domain.artifact_files import MANIFEST_NAME
from modelyard._domain.attention_cache import tokens_that_fit
from modelyard_predictor.model.reasoning import ReasoningFormat, delimiters, reasoning_tags
from modelyard_predictor.model.vocabulary import Vocabulary
from modelyard_predictor.structured.guide import Guide
from modelyard_predictor.tools.formats import TAGS, call_format, shipped_field, spelled_out

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_sequence_length")
# Models without positions, such as Mamba and BLOOM, name no limit.
_CONTEXT_IF_UNNAMED = 2048


class Artifact:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        manifest = self._read(MANIFEST_NAME, required=True)
        self.engine: str = manifest.get("engine", "transformers")
        self._usable_context: int | None = manifest.get("details", {}).get("context_tokens")
        outer = self._read("config.json", required=True)
        self._config: dict[str, Any] = outer | (outer.get("text_config") or {})
        self._tokenizer_config = self._read("tokenizer_config.json")
        self._template = self.chat_template() or ""
        self._tags = reasoning_tags(self._tokenizer_config)
        rows = self._number("vocab_size")
        calls = shipped_field(self._tokenizer_config)
        marked = " ".join([delimiters(self._tags), *TAGS, spelled_out(calls)])
        self.vocabulary = Vocabulary(folder / "tokenizer.json", rows, self._is_control, marked)
        self.call_format = call_format(self._template, calls, self.vocabulary.added)
        self.reasoning = ReasoningFormat.of(self._tags, self._template, self.vocabulary.added, self.vocabulary.marks)
        self.named_tokens = self._named_tokens()
        self.end_tokens = self._end_tokens()

    def chat_template(self) -> str | None:
        file = self.folder / "chat_template.jinja"
        template = file.read_text("utf-8") if file.exists() else self._tokenizer_config.get("chat_template")
        if isinstance(template, list):
            template = next((entry["template"] for entry in template if entry["name"] == "default"), None)
        return template if template and template.strip() else None

    def guide(self, schema: str) -> Guide:
        """It blocks."""
        return Guide(self._grammar_tokenizer, schema)

    @property
    def has_sliding_window(self) -> bool:
        return bool(self._number("sliding_window")) and self._config.get("use_sliding_window") is not False

    def context_tokens(self, cap: int | None, *, past_gguf: bool = False) -> int:
        """A GGUF may hold less than the model's own context."""
        own = (None if past_gguf else self._usable_context) or self._number(*_CONTEXT_KEYS) or _CONTEXT_IF_UNNAMED
        return min(own, cap or own)

    def cache_tokens(self, mib: int) -> int:
        """How many tokens' keys and values fit in that much memory, at 16 bits."""
        heads = self._number("num_attention_heads", "n_head", "n_heads") or 1
        head_width = self._number("head_dim") or (self._number("hidden_size", "n_embd", "d_model") or heads) // heads
        layers = self._number("num_hidden_layers", "n_layer", "n_layers") or 1
        if "linear_num_value_heads" in self._config:  # Delta nets keep a state in place of a cache.
            layers -= (self._config.get("layer_types") or []).count("linear_attention")
        bytes_per_token = 2 * 2 * layers * (self._number("num_key_value_heads") or heads) * head_width
        return tokens_that_fit(mib, bytes_per_token)

    @cached_property
    def _grammar_tokenizer(self) -> LLTokenizer:
        try:
            return LLTokenizer(self.vocabulary.to_json(), self.vocabulary.size, sorted(self.end_tokens) or None)
        except ValueError as error:
            message = f"no schema can be enforced with this model's tokenizer: {error}"
            raise InvalidInput(message, code="unsupported_schema") from None

    def _is_control(self, added_token: str) -> bool:
        """Some templates mark turns with tokens that are not special, as DeepSeek's do."""
        if added_token in self._tags:  # Templates look for these in earlier replies, and they make no turn.
            return False
        if added_token in TAGS:
            return True
        listed = self._tokenizer_config.get("chat_control_tokens")
        if isinstance(listed, list):
            return added_token in listed
        return added_token in self._template and not added_token.isspace() and not added_token.strip().isalnum()

    def _named_tokens(self) -> dict[str, str]:
        """`bos_token` and its like, which chat templates use."""
        named = {name: token for name, token in self._tokenizer_config.items() if name.endswith("_token")}
        if isinstance(extra := self._tokenizer_config.get("extra_special_tokens"), dict):
            named |= extra
        texts = {name: token.get("content") if isinstance(token, dict) else token for name, token in named.items()}
        return {name: text for name, text in texts.items() if isinstance(text, str)}

    def _end_tokens(self) -> frozenset[int]:
        """The three files that name end tokens often disagree, and a reply ends at any of them."""
        found = [self.vocabulary.id_of(self.named_tokens.get("eos_token", ""))]
        for config in (self._config, self._read("generation_config.json")):
            ids = config.get("eos_token_id")
            found += ids if isinstance(ids, list) else [ids]
        return frozenset(token for token in found if isinstance(token, int) and 0 <= token < self.vocabulary.size)

    def _number(self, *names: str) -> int | None:
        values = (self._config.get(name) for name in names)
        return next((value for value in values if isinstance(value, int) and value > 0), None)

    def _read(self, name: str, *, required: bool = False) -> dict[str, Any]:
        try:
            content = json.loads((self.folder / name).read_bytes())
        except FileNotFoundError:
            if required:
                raise InvalidInput(f"the artifact in {self.folder} has no {name}", code="bad_artifact") from None
            return {}
        except ValueError as error:
            raise InvalidInput(f"the artifact's {name} is not JSON: {error}", code="bad_artifact") from None
        if not isinstance(content, dict):
            raise InvalidInput(f"the artifact's {name} is not a JSON object", code="bad_artifact")
        return content
