"""What this machine can hold in its own memory, and what a model server takes of it."""

from contextlib import suppress
from pathlib import Path

import psutil

from modelyard._domain.attention_cache import STATE_COPIES, pool_tokens, saved_prompts_mib, tokens_that_fit
from modelyard_deployer.backend import MEMORY, MIB, PLACES, Deployment, Resources
from modelyard_deployer.settings import DeployerSettings

_SHARE_FOR_SERVING = 0.7
# The interpreters and the engine's buffers, and torch on top where the engine or a reward model needs it.
_BASE_BYTES = 180 * MIB
_TORCH_BYTES = 720 * MIB


def capacity(settings: DeployerSettings) -> Resources:
    budget = settings.memory_budget or int(_memory_bytes() * _SHARE_FOR_SERVING)
    places = {PLACES: settings.max_models} if settings.max_models else {}
    return {MEMORY: budget // MIB, **places}


def demand(deployment: Deployment, settings: DeployerSettings, *, on_gpu: bool = False) -> Resources:
    """What the server takes with its caches full."""
    needs_torch = on_gpu or deployment.spec.has_reward_model or not _is_llama(deployment)
    total = _BASE_BYTES + (_TORCH_BYTES if needs_torch else 0) + (0 if on_gpu else model_bytes(deployment, settings))
    return {PLACES: 1, MEMORY: total // MIB}


def model_bytes(deployment: Deployment, settings: DeployerSettings) -> int:
    """The weights and the attention cache, on llama.cpp or transformers."""
    artifact, own_mib = deployment.artifact, deployment.serving_class.env.get("MODELYARD_KV_CACHE_MIB", "")
    cache_mib = int(own_mib) if own_mib.isdecimal() else settings.kv_cache_mib
    return (artifact.serving_bytes or artifact.bytes) + _cache_bytes(deployment, cache_mib)


def _is_llama(deployment: Deployment) -> bool:
    return (deployment.spec.engine or deployment.artifact.engine) == "llama.cpp"


def _cache_bytes(deployment: Deployment, cache_mib: int) -> int:
    """Unless the class fixes the context, the predictor cuts it to fit."""
    spec, per_token = deployment.spec, deployment.artifact.kv_bytes_per_token or 0
    fitting = tokens_that_fit(cache_mib, per_token)
    context = spec.context_tokens or min(deployment.artifact.context_tokens or fitting, fitting)
    slots = spec.slots_on(spec.engine or deployment.artifact.engine)
    states = slots * (deployment.artifact.state_bytes or 0)
    if _is_llama(deployment):
        saved = STATE_COPIES * states + saved_prompts_mib(cache_mib) * MIB
        return per_token * pool_tokens(context, slots, fitting) + states + saved
    return per_token * max(context, min(slots * context, fitting)) + states


def _memory_bytes() -> int:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # In a container, its limit counts.
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
