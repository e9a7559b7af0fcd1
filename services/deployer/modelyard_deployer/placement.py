"""Which of this machine's GPUs a model server gets: whole ones if its class counts them, and else a share of one."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelyard._runtime.disk import human_bytes
from modelyard._runtime.gpus import Gpu
from modelyard_deployer.gpu_needs import Needs

# Of a GPU's memory. The rest is for the driver, and for what the estimates miss.
_USABLE = 0.95
# vLLM's own default.
_WHOLE_FRACTION = 0.92


class Placement(NamedTuple):
    gpus: Sequence[str] = ()
    # The part of each that it holds.
    share: float = 1
    # What vLLM is told.
    fraction: float | None = None
    cache_bytes: int | None = None


class NoRoom(Exception):
    pass


def place(
    count: int | None, needs: Needs | None, gpus: Sequence[Gpu], held: Mapping[str, float], prefer: Sequence[str] = ()
) -> Placement:
    """`count` is the class's, and `held` the part of each GPU that other servers have. The emptiest goes first."""
    ordered = sorted(gpus, key=lambda gpu: (gpu.id not in prefer, held.get(gpu.id, 0), -(gpu.free or 0) // 2**30))
    if count:
        return _whole(count, needs, ordered, held)
    large_enough = [gpu for gpu in ordered if needs and (gpu.total is None or needs.least <= _usable(gpu))]
    if count == 0 or needs is None or not large_enough:
        return Placement()
    faults = []
    for gpu in large_enough:
        try:
            return _share(needs, gpu, held.get(gpu.id, 0))
        except NoRoom as fault:
            faults.append(fault)
    raise faults[0]


def _whole(count: int, needs: Needs | None, gpus: Sequence[Gpu], held: Mapping[str, float]) -> Placement:
    unheld = [gpu for gpu in gpus if not held.get(gpu.id)]
    if len(unheld) < count:
        raise NoRoom(f"it needs {count} GPUs, and {len(unheld)} of {len(gpus)} are free")
    # One that even an empty GPU is too small for is let try, since that is only an estimate.
    each = needs.least / count if needs else 0
    chosen = sorted(unheld, key=lambda gpu: gpu.free is not None and gpu.free < each)[:count]
    for gpu in chosen:
        _require_free(gpu, min(each, (gpu.total or 0) * _WHOLE_FRACTION))
    free = [((gpu.free or 0) - needs.outside) / gpu.total for gpu in chosen if gpu.total and needs]
    return Placement([gpu.id for gpu in chosen], fraction=_down(min([_WHOLE_FRACTION, *free])))


def _share(needs: Needs, gpu: Gpu, held: float) -> Placement:
    usable = _usable(gpu)
    if needs.own_fraction:
        share = min(_up((needs.own_fraction + (needs.outside / gpu.total if gpu.total else 0)) / _USABLE), 1.0)
    elif usable:
        # No more than half if it can do with that, so that its profiler twin or its successor fits beside it.
        share = min(_up((needs.fixed + needs.wanted_cache) / usable), 0.5 if needs.least <= usable / 2 else 1.0)
    else:
        share = 0.5
    if round(held + share, 2) > 1:
        raise NoRoom(f"it needs {share:.0%} of a GPU, and {1 - held:.0%} of GPU {gpu.id} is free")
    if needs.own_fraction or not gpu.total:
        _require_free(gpu, (needs.own_fraction or 0) * (gpu.total or 0))
        return Placement([gpu.id], share, needs.own_fraction or _down(share * _WHOLE_FRACTION))
    _require_free(gpu, needs.least)
    size = min(int(share * usable), gpu.free or 0)
    return Placement([gpu.id], share, _down((size - needs.outside) / gpu.total), size - needs.fixed)


def _require_free(gpu: Gpu, count: float) -> None:
    if gpu.free is not None and gpu.free < count:
        figures = f"it needs {human_bytes(count)} on GPU {gpu.id}, where other programs leave {human_bytes(gpu.free)}"
        raise NoRoom(figures)


def _usable(gpu: Gpu) -> float:
    return (gpu.total or 0) * _USABLE


def _up(part: float) -> float:
    return math.ceil(part * 100) / 100


def _down(part: float) -> float:
    return max(math.floor(round(part * 1000, 6)), 1) / 1000
