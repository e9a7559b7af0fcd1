"""Choosing one set of weight files among all that a repo holds, and opening it."""

import pickle
import re
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import torch

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.model.names import without_training_wrappers
from modelyard_quantizer.model.tensors import LazyTensor, TensorWriter, cut_off, open_tensors
from modelyard_quantizer.sources.base import OnBytes, Source

# In the order that transformers prefers them, each with or without a variant such as `.fp16`.
_MODEL_FILES = (
    r"model{variant}\.safetensors",
    r"model\.safetensors\.index{variant}\.json",
    r"pytorch_model{variant}\.bin",
    r"pytorch_model\.bin\.index{variant}\.json",
)
_ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")


@dataclass(frozen=True)
class WeightFiles:
    source: Source
    names: list[str]

    @property
    def bytes(self) -> int:
        return sum(self.source.files[name].bytes for name in self.names)

    @property
    def bytes_to_download(self) -> int:
        return sum(file.bytes for name in self.names if not (file := self.source.files[name]).is_local)

    @property
    def bytes_to_convert(self) -> int:
        return sum(self.source.files[name].bytes for name in self.names if not name.endswith(".safetensors"))

    def download(self, on_bytes: OnBytes) -> None:
        for name in self.names:
            self.source.fetch(name, on_bytes)

    def open(self, scratch: Path) -> dict[str, LazyTensor]:
        tensors: dict[str, LazyTensor] = {}
        for name in self.names:
            path = self.source.fetch(name)
            tensors |= open_tensors(path if name.endswith(".safetensors") else _unpickle(path, scratch), name)
        if empty := [name for name, tensor in tensors.items() if tensor.shape == (0,) and name.endswith("weight")]:
            message = (
                f"{empty[0]} in {self.source.name} has the shape [0], as in a DeepSpeed ZeRO-3 save that was not "
                "gathered; save with stage3_gather_16bit_weights_on_model_save, or run zero_to_fp32.py"
            )
            raise InvalidInput(message, code="wrong_shape")
        return {without_training_wrappers(name): tensor for name, tensor in tensors.items()}


def model_weights(source: Source) -> WeightFiles | None:
    patterns = [pattern.format(variant=variant) for variant in ("", r"\.\w+") for pattern in _MODEL_FILES]
    found = [name for pattern in patterns for name in sorted(source.files) if re.fullmatch(pattern, name)]
    problems = []
    for name in found:
        shards = _shards(source, name) if name.endswith(".json") else [name]
        # A stale index often outlives its shards, beside a set that is whole.
        if not (missing := [shard for shard in shards if shard not in source.files]):
            return WeightFiles(source, shards)
        problems.append(f"{name} in {source.name} lists {missing[0]}, which is missing; copy or upload it")
    if problems:
        raise InvalidInput(problems[0], code="missing_file")
    return None


def adapter_weights(source: Source) -> WeightFiles | None:
    return next((WeightFiles(source, [name]) for name in _ADAPTER_FILES if name in source.files), None)


def _shards(source: Source, index: str) -> list[str]:
    weight_map = source.read_json(index).get("weight_map")
    if not weight_map or not isinstance(weight_map, dict):
        raise source.damaged(index, "it has no weight_map")
    shards = sorted({str(shard).removeprefix("./") for shard in weight_map.values()})
    for shard in shards:
        if shard.startswith(("/", "\\")) or ".." in re.split(r"[/\\]", shard):
            raise InvalidInput(f"{index} in {source.name} names {shard}, which is outside the repo", code="unsafe_path")
    return shards


def _unpickle(path: Path, scratch: Path) -> Path:
    """Rewrite one pickled shard as safetensors, so that no more than one is ever in memory."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        message = f"{path.name} is not a pickle of plain tensors, and no other kind is loaded; save it as safetensors"
        raise InvalidInput(message, code="unsafe_pickle") from None
    except MemoryError:
        raise
    except Exception as error:  # Which error a broken archive raises depends on where it breaks.
        raise cut_off(path.name, type(error).__name__) from error
    items = state.items() if isinstance(state, dict) else ()
    tensors = {str(name): value.detach() for name, value in items if isinstance(value, torch.Tensor)}
    target = Path(tempfile.mkdtemp(dir=scratch)) / "converted.safetensors"
    with TensorWriter(target, {name: (tuple(tensor.shape), tensor.dtype) for name, tensor in tensors.items()}) as out:
        for name, tensor in tensors.items():
            out.write(name, tensor)
    return target
