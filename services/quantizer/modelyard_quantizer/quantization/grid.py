"""Symmetric integer grids with a scale for each group of weights, packed as compressed-tensors packs them."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from modelyard_quantizer.model.tensors import LazyTensor, Shape


@dataclass(frozen=True)
class Grid:
    bits: int
    group_size: int

    @property
    def lowest(self) -> int:
        # llama.cpp's own Q8_0 never holds -128, so its kernels are not relied on to take it.
        return -127 if self.bits == 8 else -8

    @property
    def highest(self) -> int:
        return 127 if self.bits == 8 else 7

    def bits_per_weight(self, scale_dtype: torch.dtype) -> float:
        return self.bits + scale_dtype.itemsize * 8 / self.group_size

    def layout(self, module: str, shape: Shape, scale_dtype: torch.dtype) -> dict[str, tuple[Shape, torch.dtype]]:
        rows, columns = shape
        return {
            f"{module}.weight_packed": ((rows, columns * self.bits // 32), torch.int32),
            f"{module}.weight_scale": ((rows, columns // self.group_size), scale_dtype),
            f"{module}.weight_shape": ((2,), torch.int64),
        }

    def nearest(self, weight: torch.Tensor) -> "Rounded":
        """Round each weight to the nearest point of its group's grid."""
        groups = weight.to(torch.float32, copy=True).unflatten(1, (-1, self.group_size))
        if self.bits == 8:
            scales = exact_scales(groups.abs().amax(2) / self.highest)
        else:
            scales = exact_scales(peaks(groups) / self.lowest)
        integers = groups.mul_(reciprocal(scales).unsqueeze(2)).round_().clamp_(self.lowest, self.highest)
        return Rounded(self, integers.flatten(1).to(torch.int8), scales)


@dataclass(frozen=True)
class Rounded:
    grid: Grid
    integers: torch.Tensor
    scales: torch.Tensor

    def weight(self) -> torch.Tensor:
        groups: torch.Tensor = self.integers.float().unflatten(1, (-1, self.grid.group_size))
        return groups.mul_(self.scales.unsqueeze(2)).flatten(1)

    def packed(self) -> torch.Tensor:
        """Offset to be unsigned, with the first value in the lowest bits."""
        unsigned: torch.Tensor = self.integers.view(torch.uint8) + (1 << self.grid.bits - 1)
        if self.grid.bits == 4:
            unsigned = unsigned[:, 0::2] | unsigned[:, 1::2] << 4
        return unsigned.view(torch.int32)


@dataclass(frozen=True)
class PackedWeight:
    """A quantized weight in an artifact."""

    grid: Grid
    packed: LazyTensor
    scales: LazyTensor

    @classmethod
    def of(cls, tensors: Mapping[str, LazyTensor], module: str) -> "PackedWeight":
        packed, scales = tensors[f"{module}.weight_packed"], tensors[f"{module}.weight_scale"]
        columns = int(tensors[f"{module}.weight_shape"].load()[1])
        return cls(Grid(packed.shape[1] * 32 // columns, columns // scales.shape[1]), packed, scales)

    def rows(self, start: int, stop: int) -> Rounded:
        unsigned = self.packed.rows(start, stop).view(torch.uint8)
        if self.grid.bits == 4:
            unsigned = torch.stack((unsigned & 15, unsigned >> 4), 2).flatten(1)
        integers = (unsigned - (1 << self.grid.bits - 1)).view(torch.int8)
        return Rounded(self.grid, integers, self.scales.rows(start, stop).float())

    def dequantized(self) -> LazyTensor:
        shape = (self.scales.shape[0], self.scales.shape[1] * self.grid.group_size)
        return LazyTensor(shape, torch.float32, lambda start, stop: self.rows(start, stop).weight())


def peaks(groups: torch.Tensor) -> torch.Tensor:
    """Each group's largest weight, with its sign. A signed scale can put it on the grid's longer side."""
    low, high = groups.amin(-1), groups.amax(-1)
    return torch.where(high > -low, high, low)


def exact_scales(scales: torch.Tensor) -> torch.Tensor:
    """Loaders cast scales to bfloat16 or float16, so each is first rounded to a value that both hold exactly."""
    return scales.clamp(-(2**15), 2**15).bfloat16().half().float()


def reciprocal(scales: torch.Tensor) -> torch.Tensor:
    """Zero where the scale is zero, as it is for a group of zeros."""
    return scales.reciprocal().nan_to_num_(posinf=0, neginf=0)
