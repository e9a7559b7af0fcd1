"""What this machine can hold, and what a model server takes of it."""

import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import psutil

from modelyard_deployer.backend import GPUS, MEMORY, MIB, PLACES, Deployment, Resources
from modelyard_deployer.settings import DeployerSettings

_SHARE_FOR_SERVING = 0.7
# The interpreter and the engine's buffers, and torch on top where the engine or a reward model needs it.
_BASE_BYTES = 300 * MIB
_TORCH_BYTES = 600 * MIB
_CACHE_BUDGET = 1024 * MIB
_LEAST_CONTEXT = 4096


def capacity(settings: DeployerSettings) -> Resources:
    budget = settings.memory_budget or int(_memory_bytes() * _SHARE_FOR_SERVING)
    places = {PLACES: settings.max_models} if settings.max_models else {}
    return {MEMORY: budget // MIB, GPUS: len(gpus()), **places}


def demand(deployment: Deployment) -> Resources:
    artifact, spec = deployment.artifact, deployment.spec
    gpu_count = deployment.serving_class.gpus
    needs_torch = spec.has_reward_model or (spec.engine or artifact.engine) != "llama.cpp"
    total = _BASE_BYTES + (_TORCH_BYTES if needs_torch else 0)
    if not gpu_count:
        total += (artifact.serving_bytes or artifact.bytes) + _cache_bytes(deployment)
    return {PLACES: 1, MEMORY: total // MIB, GPUS: gpu_count}


def _cache_bytes(deployment: Deployment) -> int:
    """An upper estimate of the attention cache. Unless the class fixes the context, the predictor cuts it to fit."""
    spec, per_token = deployment.spec, deployment.artifact.kv_bytes_per_token or 0
    context = spec.context_tokens or deployment.artifact.context_tokens or _LEAST_CONTEXT
    least = spec.context_tokens or min(context, _LEAST_CONTEXT)
    return max(per_token * least, min(per_token * context * spec.slots, _CACHE_BUDGET))


def gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return list(takewhile(lambda device: device not in ("", "-1"), visible.split(",")))
    return [str(index) for index, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]


def _memory_bytes() -> int:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # In a container, its limit counts.
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
