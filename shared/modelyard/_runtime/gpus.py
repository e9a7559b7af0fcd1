"""This machine's GPUs, read without CUDA, which would take memory on each and could not be used after a fork."""

import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import pynvml


class Gpu(NamedTuple):
    # As CUDA_VISIBLE_DEVICES names it. An index is that of nvidia-smi.
    id: str
    # In bytes. None where NVML cannot tell.
    total: int | None = None
    free: int | None = None

    def freed(self, part: float) -> "Gpu":
        """As it would be with that part of its memory given back."""
        if self.total is None or self.free is None:
            return self
        return self._replace(free=min(self.free + int(part * self.total), self.total))


def visible_gpus() -> list[Gpu]:
    count = _count()
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return [_measured(str(index)) for index in range(count or len([*Path("/dev").glob("nvidia[0-9]*")]))]

    def exists(id: str) -> bool:
        return id.startswith(("GPU-", "MIG-")) or (id.isdecimal() and (not count or int(id) < count))

    # CUDA too stops at the first that it does not know.
    return [_measured(id) for id in dict.fromkeys(takewhile(exists, map(str.strip, visible.split(","))))]


def showing_only(ids: list[str]) -> dict[str, str]:
    """The variables for a process that is to see these and no others. CUDA's own order has the fastest first."""
    return {"CUDA_VISIBLE_DEVICES": ",".join(ids), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


@cache
def torch_has_cuda() -> bool:
    """Without importing it, which takes seconds."""
    spec = find_spec("torch")
    return bool(spec and spec.origin and (Path(spec.origin).parent / "lib" / "libtorch_cuda.so").exists())


def _count() -> int:
    with suppress(pynvml.NVMLError):
        _start_nvml()
        return int(pynvml.nvmlDeviceGetCount())
    return 0


@cache
def _start_nvml() -> None:
    pynvml.nvmlInit()


def _measured(id: str) -> Gpu:
    with suppress(pynvml.NVMLError):
        handle = pynvml.nvmlDeviceGetHandleByIndex(int(id)) if id.isdecimal() else pynvml.nvmlDeviceGetHandleByUUID(id)
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
        return Gpu(id, int(memory.total), int(memory.free))
    return Gpu(id)
