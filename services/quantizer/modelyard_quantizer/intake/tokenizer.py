"""Every way of saving a tokenizer, read by `AutoTokenizer` into one `tokenizer.json` that gives the same ids."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from modelyard._checkpoint.files import tokenizer_files
from modelyard._checkpoint.source import Source
from modelyard._domain.errors import InvalidInput

# Llamas come with either kind of vocabulary, so the file says what the settings leave out.
_LLAMA_DEFAULTS: dict[str, dict[str, Any]] = {
    "tokenizer.model": {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True},
    "vocab.json": {"tokenizer_class": "GPT2Tokenizer"},
}
# These, and the keys that name a `_file`, could make transformers read any file or run the repo's code.
_UNSAFE_KEYS = ("auto_map", "init_inputs", "vocab", "merges")
# All that `AutoTokenizer` reads of a model's config, to choose its class.
_CONFIG_KEYS = ("model_type", "model_name", "tokenizer_class")


@dataclass
class Vocabulary:
    # Without its merges, which for a large vocabulary take more memory than all the rest of quantizing.
    tokenizer: Tokenizer
    merges_json: str
    # The text of each special token that has a name, such as `eos_token`.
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


def opening_tokens(tokenizer: Tokenizer) -> list[int]:
    """The start token, for a model that expects one at the head of every sequence."""
    sample = tokenizer.encode("a")
    return list(sample.ids[: [*sample.special_tokens_mask, 0].index(0)])


def read_vocabulary(source: Source, config: dict[str, Any], scratch: Path) -> Vocabulary:
    if "tokenizer.json" in source.files:
        bare, merges = _without_merges(source, source.read_text("tokenizer.json"))
        loaded = load_tokenizer(source, config, scratch, tokenizer_json=bare)
        tokenizer = loaded.backend_tokenizer
    else:
        loaded = load_tokenizer(source, config, scratch)
        bare, merges = _without_merges(source, loaded.backend_tokenizer.to_str())
        tokenizer = Tokenizer.from_str(bare)
    # Trainers save the batch settings of their last call.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    settings = source.read_json("tokenizer_config.json")
    return Vocabulary(tokenizer, merges, loaded.special_tokens_map, _chat_template(source, settings), settings)


def load_tokenizer(source: Source, config: dict[str, Any], scratch: Path, tokenizer_json: str | None = None) -> Any:
    """The source's `AutoTokenizer`, from copies of its files. `tokenizer_json` stands in for that file."""
    from transformers import AutoTokenizer

    names, settings = tokenizer_files(source), source.read_json("tokenizer_config.json")
    if "auto_map" in settings and names[0] != "tokenizer.json":
        message = f"the tokenizer of {source.name} needs its own code, which is never run; add a tokenizer.json"
        raise InvalidInput(message, code="remote_code")
    if config["model_type"] in ("llama", "mistral"):
        settings = _LLAMA_DEFAULTS.get(names[0], {}) | settings
    texts = {
        "tokenizer.json": tokenizer_json,
        "tokenizer_config.json": _safe_json(settings),
        "special_tokens_map.json": _safe_json(source.read_json("special_tokens_map.json")),
    }
    # A multimodal wrapper's own config decides, and `config` is that of its text model.
    described = config | source.read_json("config.json")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        for name in {*names, "tokenizer_config.json"}:
            data = (
                source.read(name) if name.endswith(".model") else (texts.get(name) or source.read_text(name)).encode()
            )
            Path(folder, name).write_bytes(data)
        try:
            identity = _bare_config({key: described[key] for key in _CONFIG_KEYS if key in described})
            identity.name_or_path = source.name  # transformers knows some repos to name the wrong class.
            loaded = AutoTokenizer.from_pretrained(folder, config=identity, trust_remote_code=False)
        except MemoryError:
            raise
        except Exception as error:  # Each class fails in its own way.
            raise source.damaged(f"{names[0]} with its settings", " ".join(str(error).split())[:300]) from error
    if not loaded.is_fast:
        raise source.damaged(names[0], f"{type(loaded).__name__} has no form as a tokenizer.json")
    return loaded


def _bare_config(settings: dict[str, Any]) -> Any:
    """`AutoTokenizer` knows a config's class by its name. The class itself would import much of torch's compiler."""
    from transformers import PreTrainedConfig
    from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES  # type: ignore[attr-defined]

    return type(CONFIG_MAPPING_NAMES[settings["model_type"]], (PreTrainedConfig,), {})(**settings)


def _safe_json(settings: dict[str, Any]) -> str:
    return json.dumps({key: value for key, value in settings.items() if key not in _UNSAFE_KEYS and "_file" not in key})


def _without_merges(source: Source, text: str) -> tuple[str, str]:
    """The JSON of a tokenizer with no merges, and that of its merges."""
    try:
        parts = json.loads(text)
        merges = json.dumps(parts["model"].get("merges"), ensure_ascii=False, separators=(",", ":"))
        if "merges" in parts["model"]:
            parts["model"]["merges"] = []
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise source.damaged("tokenizer.json", error) from None
    return json.dumps(parts), merges


def _chat_template(source: Source, settings: dict[str, Any]) -> str | None:
    if "chat_template.jinja" in source.files and (text := source.read_text("chat_template.jinja")).strip():
        return text
    template = settings.get("chat_template") or source.read_json("chat_template.json").get("chat_template")
    if isinstance(template, list):
        template = {entry.get("name"): entry.get("template") for entry in template if isinstance(entry, dict)}
    if isinstance(template, dict):
        template = template.get("default") or next(iter(template.values()), None)
    return template if isinstance(template, str) and template.strip() else None
