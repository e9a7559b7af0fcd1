"""What a model server needs of a GPU's memory. These are estimates: none was measured on a GPU."""

import re
from typing import NamedTuple

from modelyard._runtime.gpus import torch_has_cuda
from modelyard._runtime.vllm_program import find_vllm
from modelyard_deployer import machine
from modelyard_deployer.backend import Deployment
from modelyard_deployer.settings import DeployerSettings

# Each process's CUDA context and kernels, which vLLM leaves out of its own budget.
CONTEXT_BYTES = 3 * 2**28
# Activations, the sampler's logits and CUDA graphs. They grow with the model too.
_WORKING_BYTES, _WORKING_SHARE = 2**30, 0.1
_SHORTEST_CONTEXT = 4096
# Room for a few dozen ordinary chats at once.
_CACHE_TOKENS = 65_536
_OWN_FRACTION = re.compile(r"--gpu[-_]memory[-_]utilization[ =](\d*\.?\d+)")


class Needs(NamedTuple):
    """In bytes. Only vLLM's attention cache can be cut to fit, so any other is part of `fixed`."""

    fixed: int
    least_cache: int = 0
    wanted_cache: int = 0
    # The part of `fixed` that lies outside vLLM's budget.
    outside: int = CONTEXT_BYTES
    # The class's own --gpu-memory-utilization.
    own_fraction: float | None = None

    @property
    def least(self) -> int:
        return self.fixed + self.least_cache


def gpu_needs(deployment: Deployment, settings: DeployerSettings) -> Needs | None:
    """None where the engine would not use a GPU that it was shown, as far as can be told."""
    spec, env = deployment.spec, deployment.serving_class.env
    named = env.get("MODELYARD_VLLM_PROGRAM") or settings.vllm_program
    if spec.engine == "vllm" or (spec.engine is None and (named or find_vllm(None, env.get("PATH")))):
        return _on_vllm(deployment)
    if (spec.engine or deployment.artifact.engine) == "llama.cpp" or not torch_has_cuda():
        return None
    return Needs(CONTEXT_BYTES + _WORKING_BYTES + machine.model_bytes(deployment, settings))


def _on_vllm(deployment: Deployment) -> Needs:
    artifact, spec = deployment.artifact, deployment.spec
    weights = artifact.weight_bytes or artifact.bytes
    outside = CONTEXT_BYTES
    if spec.has_reward_model:  # It runs in the predictor's own process.
        outside += CONTEXT_BYTES + (artifact.reward_bytes or artifact.serving_bytes or 0)
    # The record has that of float32, for any engine but llama.cpp.
    per_token = (artifact.kv_bytes_per_token or 0) // (1 if artifact.engine == "llama.cpp" else 2)
    context = spec.context_tokens or artifact.context_tokens or _SHORTEST_CONTEXT
    shortest = spec.context_tokens or min(context, _SHORTEST_CONTEXT)
    # With CUDA graphs, it does not start unless its cache holds a recurrent state for each slot.
    states = spec.slots_on("vllm") * (artifact.state_bytes or 0)
    own = _OWN_FRACTION.findall(" ".join(spec.engine_args))
    return Needs(
        fixed=outside + _WORKING_BYTES + int(weights * (1 + _WORKING_SHARE)),
        least_cache=_with_slack(per_token * shortest + states),
        wanted_cache=_with_slack(per_token * max(context, _CACHE_TOKENS) + states),
        outside=outside,
        own_fraction=float(own[-1]) if own else None,
    )


def _with_slack(count: int) -> int:
    """vLLM rounds a context up to whole blocks, and keeps one back."""
    return int(count * 1.02) + 2**24
