"""Choosing, among all that a folder holds, one set of weights, an adapter and a tokenizer."""

import re
from typing import NamedTuple

from modelyard._checkpoint.source import Source
from modelyard._domain.errors import InvalidInput

ADAPTER_CONFIG = "adapter_config.json"
# In the order that transformers prefers them, each with or without a variant such as `.fp16`.
_MODEL_FILES = (
    r"model{variant}\.safetensors",
    r"model\.safetensors\.index{variant}\.json",
    r"pytorch_model{variant}\.bin",
    r"pytorch_model\.bin\.index{variant}\.json",
)
_ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")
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


class ModelFiles(NamedTuple):
    weights: list[str]
    # The file that lists them, where they are shards.
    listing: str | None


def model_files(source: Source) -> ModelFiles | None:
    patterns = [pattern.format(variant=variant) for variant in ("", r"\.\w+") for pattern in _MODEL_FILES]
    found = [name for pattern in patterns for name in sorted(source.files) if re.fullmatch(pattern, name)]
    problems = []
    for name in found:
        if not name.endswith(".json"):
            return ModelFiles([name], None)
        shards = _shards(source, name)
        # A stale index often outlives its shards, beside a set that is whole.
        if not (missing := [shard for shard in shards if shard not in source.files]):
            return ModelFiles(shards, name)
        problems.append(f"{name} in {source.name} lists {missing[0]}, which is missing; copy or upload it")
    if problems:
        raise InvalidInput(problems[0], code="missing_file")
    return None


def required_model_files(source: Source) -> ModelFiles:
    if files := model_files(source):
        return files
    raise no_model(source, "weights (model.safetensors or pytorch_model.bin, whole or in shards with an index)")


def holds_a_model(source: Source) -> bool:
    return "config.json" in source.files and model_files(source) is not None


def adapter_file(source: Source, has_base_model: bool) -> str | None:
    """The weights of the adapter that is to be merged, if there is one."""
    if ADAPTER_CONFIG not in source.files:
        return None
    if name := next((name for name in _ADAPTER_FILES if name in source.files), None):
        return name
    # A merged model is often saved over its adapter's config.
    if not has_base_model and holds_a_model(source):
        return None
    raise no_model(source, _ADAPTER_FILES[0])


def tokenizer_files(source: Source) -> list[str]:
    """Empty where the source has no tokenizer."""
    vocabulary = next((names for names in _VOCABULARIES if all(name in source.files for name in names)), ())
    return [*vocabulary, *(name for name in _COMPANIONS if name in source.files)] if vocabulary else []


def no_model(source: Source, lacking: str) -> InvalidInput:
    if any(name.endswith(".gguf") for name in source.files) and not model_files(source):
        message = f"{source.name} holds only GGUF weights; submit the safetensors model that they were made from"
        return InvalidInput(message, code="gguf_only")
    configs = [name for name in sorted(source.files) if name.endswith(("/config.json", f"/{ADAPTER_CONFIG}"))]
    folders = ", ".join(name.rpartition("/")[0] for name in configs[:10])
    hint = f"; set subfolder to one of {folders}" if folders else ""
    return InvalidInput(f"{source.name} holds no usable model: it has no {lacking}{hint}", code="no_model")


def _shards(source: Source, index: str) -> list[str]:
    weight_map = source.read_json(index).get("weight_map")
    if not weight_map or not isinstance(weight_map, dict):
        raise source.damaged(index, "it has no weight_map")
    shards = sorted({str(shard).removeprefix("./") for shard in weight_map.values()})
    for shard in shards:
        if shard.startswith(("/", "\\")) or ".." in re.split(r"[/\\]", shard):
            raise InvalidInput(f"{index} in {source.name} names {shard}, which is outside the repo", code="unsafe_path")
    return shards
