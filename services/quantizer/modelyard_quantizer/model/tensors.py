"""Tensors that stay on disk, read and written a block of rows at a time.

The safetensors library checks each file's header. The data goes through positioned reads and writes, because
mapped pages count toward a process's memory, and the library writes only whole models.
"""

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError, safe_open

from modelyard._domain.errors import InvalidInput

# Smaller blocks lose time to Python, and larger ones no longer stay in the CPU's caches.
BLOCK_WEIGHTS = 1 << 19
FLOATS = (torch.bfloat16, torch.float16, torch.float32)

Shape = tuple[int, ...]

_DTYPES = {
    "BF16": torch.bfloat16,
    "F16": torch.float16,
    "F32": torch.float32,
    "F64": torch.float64,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
    "BOOL": torch.bool,
    "U8": torch.uint8,
    "I8": torch.int8,
    "I16": torch.int16,
    "I32": torch.int32,
    "I64": torch.int64,
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


@dataclass(frozen=True)
class LazyTensor:
    shape: Shape
    dtype: torch.dtype
    rows: Callable[[int, int], torch.Tensor]
    # The same for a stack of matrices taken as one tall matrix, where that can be read in parts.
    inner_rows: Callable[[int, int], torch.Tensor] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def height(self) -> int:
        return self.shape[0] if self.shape else 1

    def load(self) -> torch.Tensor:
        return self.rows(0, self.height).reshape(self.shape)

    def spans(self, weights: int = BLOCK_WEIGHTS, multiple: int = 1) -> Iterator[tuple[int, int]]:
        """Ranges of rows that hold about so many weights."""
        step = max(1, weights // max(1, math.prod(self.shape[1:])) // multiple) * multiple
        return ((start, min(start + step, self.height)) for start in range(0, self.height, step))

    def matrix(self, index: int) -> "LazyTensor":
        """One of a stack of matrices."""

        def rows(start: int, stop: int) -> torch.Tensor:
            if self.inner_rows:
                return self.inner_rows(index * self.shape[1] + start, index * self.shape[1] + stop)
            return self.rows(index, index + 1)[0, start:stop]

        return LazyTensor(self.shape[1:], self.dtype, rows)

    def equals(self, other: "LazyTensor") -> bool:
        return self.shape == other.shape and all(self.rows(*span).equal(other.rows(*span)) for span in self.spans())


def open_tensors(path: Path, shown_as: str | None = None) -> dict[str, LazyTensor]:
    shown_as = shown_as or path.name
    try:
        with safe_open(path, "numpy"), path.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            data_start = file.tell()
    except SafetensorError as error:
        raise cut_off(shown_as, error) from None
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if entry["dtype"] not in _DTYPES:
            raise InvalidInput(f"{name} in {shown_as} has the unsupported type {entry['dtype']}", code="bad_weights")
        shape, dtype = tuple(entry["shape"]), _DTYPES[entry["dtype"]]
        offset = data_start + entry["data_offsets"][0]
        read = partial(_read, path, f"{name} in {shown_as}", offset)
        tensors[name] = LazyTensor(shape, dtype, partial(read, shape, dtype), partial(read, shape[1:], dtype))
    return tensors


def cut_off(file: str, cause: object) -> InvalidInput:
    return InvalidInput(f"{file} is cut off or damaged ({cause}); copy or upload it again", code="damaged_weights")


def _read(path: Path, name: str, offset: int, shape: Shape, dtype: torch.dtype, start: int, stop: int) -> torch.Tensor:
    block = torch.empty((stop - start, *shape[1:]), dtype=dtype)
    if not block.numel():
        return block
    with path.open("rb") as file:
        file.seek(offset + start * block[0].nbytes)
        if file.readinto(_memory(block)) != block.nbytes:
            raise cut_off(name, "the file shrank while it was being read")
    # The extremes are finite only if every value is, and they are much quicker to find.
    if dtype in FLOATS and not all(map(math.isfinite, block.aminmax())):
        message = f"{name} holds NaN or Inf, so training diverged or overflowed; submit an earlier checkpoint"
        raise InvalidInput(message, code="not_finite")
    return block


def _memory(tensor: torch.Tensor) -> memoryview:
    return tensor.reshape(-1).view(torch.uint8).numpy().data


class TensorWriter:
    """A safetensors file whose blocks may arrive in any order, from any thread."""

    def __init__(self, path: Path, layout: Mapping[str, tuple[Shape, torch.dtype]]) -> None:
        header: dict[str, object] = {"__metadata__": {"format": "pt"}}
        self._offsets: dict[str, int] = {}
        end = 0
        # Wider types go first, which keeps every tensor aligned.
        for name, (shape, dtype) in sorted(layout.items(), key=lambda item: (-item[1][1].itemsize, item[0])):
            self._offsets[name], end = end, end + math.prod(shape) * dtype.itemsize
            header[name] = {"dtype": _DTYPE_NAMES[dtype], "shape": shape, "data_offsets": [self._offsets[name], end]}
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        self._data_start = 8 + len(text)
        self._file = path.open("wb", buffering=0)
        self._write_at(0, memoryview(len(text).to_bytes(8, "little") + text))

    def write(self, name: str, block: torch.Tensor, first_row: int = 0) -> None:
        if block.numel():
            skipped = first_row * math.prod(block.shape[1:]) * block.itemsize
            self._write_at(self._data_start + self._offsets[name] + skipped, _memory(block.cpu().contiguous()))

    def _write_at(self, offset: int, data: memoryview) -> None:
        while data:
            written = os.pwrite(self._file.fileno(), data, offset)
            data, offset = data[written:], offset + written

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
