"""Every way of saving a tokenizer, read as one `tokenizer.json` with its special tokens and chat template."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.intake.config import without_unsafe_keys
from modelyard_quantizer.sources.base import Source

ROLES = ("bos_token", "eos_token", "unk_token", "pad_token", "sep_token", "cls_token", "mask_token")

_VOCABULARIES = (
    ("tokenizer.json",),
    ("tokenizer.model",),
    ("vocab.json", "merges.txt"),
    ("vocab.txt",),
    ("spm.model",),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
)
_COMPANIONS = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
)
# Llamas come with either kind of vocabulary, so the file says what the settings leave out.
_LLAMA_DEFAULTS: dict[str, dict[str, Any]] = {
    "tokenizer.model": {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True},
    "vocab.json": {"tokenizer_class": "GPT2Tokenizer"},
}
_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


@dataclass
class Vocabulary:
    # Without its merges, which for a large vocabulary take more memory than all the rest of quantizing.
    tokenizer: Tokenizer
    merges_json: str
    # The text of each special token that has a role, such as `eos_token`.
    roles: dict[str, str]
    chat_template: str | None
    settings: dict[str, Any]

    def to_json(self) -> str:
        return str(self.tokenizer.to_str()).replace('"merges":[]', f'"merges":{self.merges_json}', 1)

    def whole_tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_str(self.to_json())
        except Exception as error:  # The library raises nothing narrower.
            raise InvalidInput(f"the merges in tokenizer.json cannot be used: {error}", code="bad_file") from None


def tokenizer_files(source: Source) -> list[str]:
    """Empty where the source has no tokenizer."""
    vocabulary = next((names for names in _VOCABULARIES if all(name in source.files for name in names)), ())
    return [*vocabulary, *(name for name in _COMPANIONS if name in source.files)] if vocabulary else []


def opening_tokens(tokenizer: Tokenizer) -> list[int]:
    """The start token, for a model that expects one at the head of every sequence."""
    sample = tokenizer.encode("a")
    return list(sample.ids[: [*sample.special_tokens_mask, 0].index(0)])


def read_vocabulary(source: Source, config: dict[str, Any], scratch: Path) -> Vocabulary:
    raw = source.read_json("tokenizer_config.json")
    # The special tokens' map predates `added_tokens_decoder`, and transformers reads it only without that.
    legacy = source.read_json("special_tokens_map.json")
    merged = legacy | raw if "added_tokens_decoder" in raw else raw | legacy
    settings = {key: value for key, value in without_unsafe_keys(merged).items() if "_file" not in key}
    roles = {role: text for role in ROLES if (text := _content(settings.get(role)))}
    if "tokenizer.json" in source.files:
        tokenizer, merges = _parse(source, source.read_text("tokenizer.json"))
    else:
        converted, default_roles = _convert(source, config, settings, "auto_map" in raw, scratch)
        tokenizer, merges = _parse(source, converted.to_str())
        roles = default_roles | roles
    # Trainers save the batch settings of their last call.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    _add_tokens(tokenizer, source, settings, roles)
    return Vocabulary(tokenizer, merges, roles, _chat_template(source, settings), settings)


def _parse(source: Source, text: str) -> tuple[Tokenizer, str]:
    try:
        parts = json.loads(text)
        merges = json.dumps(parts["model"].get("merges"), ensure_ascii=False, separators=(",", ":"))
        if "merges" in parts["model"]:
            parts["model"]["merges"] = []
        return Tokenizer.from_str(json.dumps(parts)), merges
    except Exception as error:  # The library raises nothing narrower.
        raise source.damaged("tokenizer.json", error) from None


def _convert(
    source: Source, config: dict[str, Any], settings: dict[str, Any], names_own_code: bool, scratch: Path
) -> tuple[Tokenizer, dict[str, str]]:
    from transformers import AutoTokenizer

    if names_own_code:
        message = f"the tokenizer of {source.name} needs its own code, which is never run; add a tokenizer.json"
        raise InvalidInput(message, code="remote_code")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    names = [name for name in tokenizer_files(source) if name not in _COMPANIONS]
    for name in names:
        (folder / name).write_bytes(source.read(name) if name.endswith(".model") else source.read_text(name).encode())
    if config["model_type"] in ("llama", "mistral"):
        settings = _LLAMA_DEFAULTS.get(names[0], {}) | settings
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "config.json").write_text(json.dumps(config))
    try:
        loaded = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        return loaded.backend_tokenizer, {role: str(text) for role in ROLES if (text := getattr(loaded, role, None))}
    except Exception as error:  # Each converter fails in its own way.
        raise source.damaged(names[0], " ".join(str(error).split())[:300]) from error


def _add_tokens(tokenizer: Tokenizer, source: Source, settings: dict[str, Any], roles: dict[str, str]) -> None:
    """Add what the companion files name and the vocabulary lacks, as transformers does on loading."""
    try:
        declared: dict[int, Any] = {
            index: {"content": text} for text, index in source.read_json("added_tokens.json").items()
        }
        declared |= {int(index): token for index, token in (settings.get("added_tokens_decoder") or {}).items()}
        extra = settings.get("additional_special_tokens") or settings.get("extra_special_tokens") or []
        specials = [*roles.values(), *map(_content, extra.values() if isinstance(extra, dict) else extra)]
        known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
        tokens: list[Any] = [declared[index] for index in sorted(declared)] + [{"content": text} for text in specials]
        for token in tokens:
            if (text := token["content"]) and text not in known:
                flags = {"special": text in specials, "normalized": False}
                flags |= {flag: token[flag] for flag in _TOKEN_FLAGS if flag in token}
                tokenizer.add_tokens([AddedToken(text, **flags)])
                known.add(text)
    except (TypeError, ValueError, KeyError, AttributeError) as error:
        raise source.damaged("the list of added tokens", error) from error


def _content(token: object) -> str | None:
    text = token.get("content") if isinstance(token, dict) else token
    return text if isinstance(text, str) else None


def _chat_template(source: Source, settings: dict[str, Any]) -> str | None:
    if "chat_template.jinja" in source.files and (text := source.read_text("chat_template.jinja")).strip():
        return text
    template = settings.get("chat_template") or source.read_json("chat_template.json").get("chat_template")
    if isinstance(template, list):
        template = {entry.get("name"): entry.get("template") for entry in template if isinstance(entry, dict)}
    if isinstance(template, dict):
        template = template.get("default") or next(iter(template.values()), None)
    return template if isinstance(template, str) and template.strip() else None
