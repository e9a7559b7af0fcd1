"""One set of weight files, and opening it."""

import pickle
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import torch

from modelyard._checkpoint.source import OnBytes, Source
from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.model.names import without_training_wrappers
from modelyard_quantizer.model.tensors import LazyTensor, TensorWriter, cut_off, open_tensors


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
