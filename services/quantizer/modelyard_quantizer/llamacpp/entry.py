"""One tensor of a GGUF, with the artifact's own integers and scales: Q8_0 and Q4_0 are symmetric groups of 32 too."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import gguf
import torch
from gguf import GGMLQuantizationType as GgmlType

from modelyard_quantizer.model.families import EMBEDDING, HEAD
from modelyard_quantizer.model.tensors import LazyTensor
from modelyard_quantizer.quantization.grid import Grid, PackedWeight, Rounded

BLOCK = 32
QUANTIZED_TYPES = {8: GgmlType.Q8_0, 4: GgmlType.Q4_0}
_FLOAT_TYPES = {torch.bfloat16: GgmlType.BF16, torch.float16: GgmlType.F16, torch.float32: GgmlType.F32}


@dataclass(frozen=True)
class Entry:
    type: GgmlType
    tensor: LazyTensor
    # A range of rows, in the GGUF's encoding.
    encode: Callable[[int, int], torch.Tensor]
    rows_at_once: int = 1

    @classmethod
    def of(cls, tensors: Mapping[str, LazyTensor], name: str, is_quantized: bool) -> "Entry":
        if f"{name}_packed" in tensors:
            weight = PackedWeight.of(tensors, name.removesuffix(".weight"))
            return cls(QUANTIZED_TYPES[weight.grid.bits], weight.dequantized(), lambda *at: _blocks(weight.rows(*at)))
        tensor = tensors[name]
        # A router's rounding would change which experts are chosen.
        if len(tensor.shape) != 2 or name.endswith(".gate.weight"):
            return cls.of_floats(tensor)
        # The head is read once for every token, so on a CPU its width sets much of the speed.
        if is_quantized and name in (EMBEDDING, HEAD) and tensor.shape[1] % BLOCK == 0:
            return cls(GgmlType.Q8_0, tensor, lambda *at: _blocks(Grid(8, BLOCK).nearest(tensor.rows(*at))))
        return cls(_FLOAT_TYPES[tensor.dtype], tensor, tensor.rows)

    @classmethod
    def of_floats(cls, tensor: LazyTensor) -> "Entry":
        # A depthwise convolution's kernels have an axis of one, which llama.cpp's do not.
        shape = tensor.shape[::2] if len(tensor.shape) == 3 else tensor.shape
        return cls(GgmlType.F32, replace(tensor, shape=shape), lambda *at: tensor.rows(*at).float())

    @property
    def bytes(self) -> int:
        block_weights, block_bytes = gguf.GGML_QUANT_SIZES[self.type]
        return self.tensor.size // block_weights * block_bytes

    def changed(self, change: Callable[[torch.Tensor], torch.Tensor], rows_at_once: int = 1) -> "Entry":
        """`change` takes encoded rows, a multiple of `rows_at_once` at a time. A vector's are float32."""
        rows_at_once = max(rows_at_once, self.rows_at_once)
        return replace(self, encode=lambda *at: change(self.encode(*at)), rows_at_once=rows_at_once)

    def blocks(self) -> Iterator[torch.Tensor]:
        for span in self.tensor.spans(multiple=self.rows_at_once):
            yield self.encode(*span).reshape(-1).view(torch.uint8)


def _blocks(rounded: Rounded) -> torch.Tensor:
    """Each block is a float16 scale and 32 values. Q4_0 puts the second sixteen in the high nibbles."""
    scales = rounded.scales.half().repeat_interleave(rounded.grid.group_size // BLOCK, 1)
    values = rounded.integers.view(torch.uint8).unflatten(1, (-1, BLOCK))
    if rounded.grid.bits == 4:
        low, high = (values + 8).chunk(2, 2)
        values = low | high << 4
    return torch.cat((scales.unsqueeze(2).view(torch.uint8), values), 2).flatten(1)
