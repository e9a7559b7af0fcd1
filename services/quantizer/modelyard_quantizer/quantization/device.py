"""Where the model is run: on the GPU with the most free memory, for as long as that works, and else on the CPU."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import structlog
import torch

from modelyard._runtime.gpus import showing_only, visible_gpus

log = structlog.get_logger()
T = TypeVar("T")

_CPU = torch.device("cpu")
_GPU = torch.device("cuda")
# CUDA's libraries report theirs as plain RuntimeErrors.
_GPU_WORDS = ("CUDA", "CUBLAS", "cusolver", "cuDNN")

# It is chosen when a job first asks, since a process that has used CUDA cannot fork one that does.
_chosen: torch.device | None = None
_why_not_the_gpu: str | None = None


def device() -> torch.device:
    global _chosen
    if _chosen is None:
        _chosen = _choose()
    return _chosen


def fast_dtype() -> torch.dtype:
    """For work that 8 bits of precision are enough for. CPUs without instructions for bfloat16 emulate it, slowly."""
    return torch.bfloat16 if device() == _CPU and torch.cpu._is_avx512_bf16_supported() else torch.float32


def is_gpu_fault(error: Exception) -> bool:
    is_from_cuda = isinstance(error, torch.OutOfMemoryError) or any(word in str(error) for word in _GPU_WORDS)
    return _chosen == _GPU and isinstance(error, RuntimeError) and is_from_cuda


def on_any_device(work: Callable[[], T]) -> tuple[T, list[str]]:
    """`work` is begun again on the CPU if the GPU fails it. Gives a note where there is a GPU that was not used."""
    global _chosen, _why_not_the_gpu
    _chosen = _why_not_the_gpu = None
    try:
        return work(), _notes()
    except RuntimeError as error:
        if not is_gpu_fault(error):
            raise
        _chosen = _give_up(_first_line(error))
    with suppress(RuntimeError):  # After some faults, every call to CUDA fails.
        torch.cuda.empty_cache()
    return work(), _notes()


def _choose() -> torch.device:
    gpus = visible_gpus()
    if not (torch.version.cuda or torch.version.hip):
        return _give_up("this torch is a CPU build") if gpus else _CPU
    if gpus and not torch.cuda.is_initialized():
        os.environ.update(showing_only([max(gpus, key=lambda gpu: gpu.free or 0).id]))
    elif not torch.cuda.device_count():
        return _CPU
    try:  # NVML sees a card also where the driver is too old for this torch, or no memory is left.
        (torch.ones(2, 2, device=_GPU) @ torch.ones(2, 2, device=_GPU)).cpu()
    except (RuntimeError, AssertionError) as error:
        return _give_up(_first_line(error))
    return _GPU


def _give_up(reason: str) -> torch.device:
    global _why_not_the_gpu
    _why_not_the_gpu = reason
    log.warning("going on on the CPU, as the GPU cannot be used", reason=reason)
    return _CPU


def _notes() -> list[str]:
    return [f"it was quantized on the CPU, as the GPU was of no use: {_why_not_the_gpu}"] if _why_not_the_gpu else []


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
