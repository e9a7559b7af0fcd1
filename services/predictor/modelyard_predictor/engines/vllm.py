"""vLLM, for GPUs. It schedules its own requests and pages its own cache."""

import math
import os
import re
import sys
from functools import partial
from itertools import zip_longest
from typing import Any

from modelyard import Unavailable
from modelyard._domain.serving import PredictorSpec
from modelyard._runtime.vllm_program import find_vllm
from modelyard_predictor.engines.child import ChildServer
from modelyard_predictor.engines.choice import TokenChoice
from modelyard_predictor.engines.interface import Activity, Emit, EngineSetup, Logprob, Sampling
from modelyard_predictor.settings import PredictorSettings

_GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd")
_SERVED_NAME = "model"
_MODEL_FAULT = re.compile(r"are not supported|trust_remote_code|Failed to find a kernel")
_ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1"}
_MOST_STOP_WORDS = 4
# The part of a GPU that vLLM leaves free by default.
_MARGIN = 0.08


def is_usable(settings: PredictorSettings, is_given_a_gpu: bool = False) -> bool:
    """A program that the operator named counts as present, so that a wrong name is an error."""
    sees_a_gpu = any(map(os.path.exists, _GPU_DEVICES)) and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    return bool((sees_a_gpu or is_given_a_gpu) and (settings.vllm_program or find_vllm(None)))


class VllmEngine:
    name = "vllm"

    def __init__(self, setup: EngineSetup) -> None:
        if (program := find_vllm(setup.settings.vllm_program)) is None:
            name = setup.settings.vllm_program or "vllm"
            message = f"vLLM is not installed here: there is no program {name}; name one in MODELYARD_VLLM_PROGRAM"
            raise Unavailable(message, code="engine_missing")
        self._artifact = setup.artifact
        cap = setup.spec.context_tokens
        self.context_tokens = setup.artifact.context_tokens(cap, past_gguf=bool(cap))
        # It runs tools of its own environment, such as ninja.
        path = os.pathsep.join([os.path.dirname(program), *os.get_exec_path()])
        # Its processes are all on this machine, so they need no outward address.
        own = {"PATH": path, "VLLM_HOST_IP": os.environ.get("VLLM_HOST_IP", "127.0.0.1")}
        self._server = ChildServer(self.name, partial(self._command, program, setup), _ENVIRONMENT | own)

    async def ready(self) -> None:
        await self._server.ready(_MODEL_FAULT)
        model = (await self._server.get("/v1/models"))["data"][0]
        self.context_tokens = min(self.context_tokens, model["max_model_len"])

    async def watch(self) -> None:
        await self._server.watch()

    def activity(self) -> Activity:
        return self._server.activity()

    def close(self) -> None:
        self._server.close()

    async def generate(self, prompt: list[int], sampling: Sampling, n: int, emit: Emit) -> None:
        choices = [TokenChoice(index, self._artifact, sampling, emit) for index in range(n)]

        def take(event: dict[str, Any]) -> bool:
            for delta in event["choices"]:
                reason = delta.get("finish_reason")
                if reason not in (None, "stop", "length"):
                    raise Unavailable(f"vllm ended a reply with the reason {reason}", code="engine_failed")
                logprobs = _logprobs(delta, sampling.top_logprobs)
                for token, logprob in zip_longest(delta.get("token_ids") or (), logprobs):
                    choices[delta["index"]].add_token(token, logprob=logprob)
                if reason:
                    choices[delta["index"]].add("", 0, reason)
            return all(choice.done for choice in choices)

        await self._server.stream("/v1/completions", self._body(prompt, sampling, n), take)

    async def prompt_logprobs(self, prompt: list[int], top: int) -> list[Logprob]:
        scored: list[Logprob] = []

        def take(event: dict[str, Any]) -> bool:
            scored.extend(_logprobs(event["choices"][0], top))
            return len(scored) >= len(prompt)

        body = self._body(prompt, Sampling(max_tokens=1, top_logprobs=top), 1) | {"echo": True}
        await self._server.stream("/v1/completions", body, take)
        return scored[1 : len(prompt)]

    def _command(self, program: str, setup: EngineSetup, socket: str) -> list[str]:
        return [
            *(program, "serve", str(setup.artifact.folder)),
            *("--served-model-name", _SERVED_NAME),
            # At -1 it takes as much of the model's context as its cache holds.
            f"--max-model-len={self.context_tokens if setup.spec.context_tokens else -1}",
            *("--max-num-seqs", str(setup.spec.slots_on(self.name))),
            *_memory_flags(setup.spec),
            *("--tensor-parallel-size", str(setup.spec.tensor_parallel)),
            # Otherwise generation_config.json would add sampling defaults and a cap of its own.
            *("--generation-config", "vllm"),
            # The library that the predictor tries each schema on, and that the other engines use.
            *("--structured-outputs-config", '{"backend": "guidance"}'),
            "--enable-prefix-caching",
            "--disable-uvicorn-access-log",
            *setup.spec.engine_args,
            *("--uds", socket),
        ]

    def _body(self, prompt: list[int], sampling: Sampling, n: int) -> dict[str, Any]:
        ends = self._artifact.end_tokens
        return {
            "model": _SERVED_NAME,
            "prompt": prompt,
            "n": n,
            "max_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
            "top_k": sampling.top_k,
            "top_p": sampling.top_p,
            "min_p": sampling.min_p,
            "presence_penalty": sampling.presence_penalty,
            "frequency_penalty": sampling.frequency_penalty,
            "repetition_penalty": sampling.repetition_penalty,
            # It counts up from the seed for each choice, and dies where that overflows.
            "seed": None if sampling.seed is None else hash((sampling.seed, sampling.seed < 0)) % 2**30,
            # These only spare it work, as a choice finds its own.
            "stop": () if sampling.min_tokens else sampling.stop[:_MOST_STOP_WORDS],
            "stop_token_ids": sorted(
                ends - sampling.stop_tokens if sampling.ignore_eos else ends | sampling.stop_tokens
            ),
            # This forbids end tokens, as on the other engines. Its own `ignore_eos` would write them and go on.
            "min_tokens": sampling.max_tokens if sampling.ignore_eos else sampling.min_tokens,
            "logit_bias": dict(sampling.logit_bias) or None,
            "structured_outputs": {"json": sampling.schema} if sampling.schema else None,
            "logprobs": sampling.top_logprobs,
            "stream": True,
            "return_token_ids": True,
            "return_tokens_as_token_ids": True,
        }


def _memory_flags(spec: PredictorSpec) -> list[str]:
    fraction = spec.gpu_fraction
    # On Kubernetes no deployer has measured the GPU, and a reward model is on it already.
    if fraction is None and (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        free, total = torch.cuda.mem_get_info()
        fraction = round(free / total - _MARGIN, 3)
    flags = ["--gpu-memory-utilization", str(fraction)] if fraction else []
    # With a fixed cache it does not measure the GPU's free memory, which its neighbours change meanwhile.
    return [*flags, "--kv-cache-memory-bytes", str(spec.gpu_cache_bytes)] if spec.gpu_cache_bytes else flags


def _logprobs(delta: dict[str, Any], count: int | None) -> list[Logprob]:
    if not (given := delta.get("logprobs")):
        return []
    entries = []
    for name, logprob, top in zip(given["tokens"], given["token_logprobs"], given["top_logprobs"], strict=True):
        # JSON has null for NaN. The list has the sampled token too, however unlikely it is.
        listed = [(_token_id(other), math.nan if p is None else p) for other, p in (top or {}).items()]
        likeliest = dict(sorted(listed, key=lambda pair: -pair[1])[:count])
        entries.append(Logprob(_token_id(name), math.nan if logprob is None else logprob, likeliest))
    return entries


def _token_id(name: str) -> int:
    return int(name.removeprefix("token_id:"))
