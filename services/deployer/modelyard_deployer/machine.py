"""What this machine can hold, and what a model server takes of it."""

import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import psutil

from modelyard._domain.attention_cache import pool_tokens, saved_prompts_mib, tokens_that_fit
from modelyard_deployer.backend import GPUS, MEMORY, MIB, PLACES, Deployment, Resources
from modelyard_deployer.settings import DeployerSettings

_SHARE_FOR_SERVING = 0.7
# The interpreters and the engine's buffers, and torch on top where the engine or a reward model needs it.
_BASE_BYTES = 180 * MIB
_TORCH_BYTES = 720 * MIB


def capacity(settings: DeployerSettings) -> Resources:
    budget = settings.memory_budget or int(_memory_bytes() * _SHARE_FOR_SERVING)
    places = {PLACES: settings.max_models} if settings.max_models else {}
    return {MEMORY: budget // MIB, GPUS: len(gpus()), **places}


def demand(deployment: Deployment, settings: DeployerSettings) -> Resources:
    """What the server takes with its caches full."""
    artifact, spec = deployment.artifact, deployment.spec
    gpu_count, is_llama = deployment.serving_class.gpus, (spec.engine or artifact.engine) == "llama.cpp"
    total = _BASE_BYTES + (_TORCH_BYTES if spec.has_reward_model or not is_llama else 0)
    if not gpu_count:
        own_mib = deployment.serving_class.env.get("MODELYARD_KV_CACHE_MIB", "")
        cache_mib = int(own_mib) if own_mib.isdecimal() else settings.kv_cache_mib
        total += (artifact.serving_bytes or artifact.bytes) + _cache_bytes(deployment, cache_mib, is_llama)
    return {PLACES: 1, MEMORY: total // MIB, GPUS: gpu_count}


def _cache_bytes(deployment: Deployment, cache_mib: int, is_llama: bool) -> int:
    """Unless the class fixes the context, the predictor cuts it to fit."""
    spec, per_token = deployment.spec, deployment.artifact.kv_bytes_per_token or 0
    fitting = tokens_that_fit(cache_mib, per_token)
    context = spec.context_tokens or min(deployment.artifact.context_tokens or fitting, fitting)
    slots = max(spec.slots, spec.generation_params.best_of)
    if is_llama:
        return per_token * pool_tokens(context, slots, fitting) + saved_prompts_mib(cache_mib) * MIB
    return per_token * max(context, min(slots * context, fitting))


def gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return list(takewhile(lambda device: device not in ("", "-1"), visible.split(",")))
    return [str(index) for index, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]


def _memory_bytes() -> int:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # In a container, its limit counts.
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
