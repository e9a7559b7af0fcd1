"""vLLM, for GPUs. It schedules its own requests and pages its own cache."""

import os
import re
import shutil
import sysconfig
from functools import partial
from typing import Any

from modelyard import Unavailable
from modelyard_predictor.engines.child import ChildServer
from modelyard_predictor.engines.choice import Choice
from modelyard_predictor.engines.interface import Activity, Emit, EngineSetup, Sampling

_GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd")
_SERVED_NAME = "model"
_MODEL_FAULT = re.compile(r"are not supported|trust_remote_code")
_ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1"}


def _program() -> str | None:
    return shutil.which("vllm") or shutil.which("vllm", path=sysconfig.get_path("scripts"))


def is_usable() -> bool:
    has_gpu = any(map(os.path.exists, _GPU_DEVICES)) and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    return has_gpu and _program() is not None


class VllmEngine:
    name = "vllm"

    def __init__(self, setup: EngineSetup) -> None:
        if (program := _program()) is None:
            raise Unavailable("the serving class asks for vLLM, which is not installed here", code="engine_missing")
        self._end_tokens = sorted(setup.artifact.end_tokens)
        self.context_tokens = setup.artifact.context_tokens(setup.spec.context_tokens)
        self._server = ChildServer(self.name, partial(self._command, program, setup), _ENVIRONMENT)

    async def ready(self) -> None:
        await self._server.ready(_MODEL_FAULT)

    async def watch(self) -> None:
        await self._server.watch()

    def activity(self) -> Activity:
        return self._server.activity()

    def close(self) -> None:
        self._server.close()

    async def generate(self, prompt: list[int], sampling: Sampling, n: int, emit: Emit) -> None:
        # vLLM applies the stop words itself.
        choices = [Choice(index, (), emit) for index in range(n)]

        def take(event: dict[str, Any]) -> bool:
            for delta in event["choices"]:
                reason = delta.get("finish_reason")
                if reason not in (None, "stop", "length"):
                    raise Unavailable(f"vllm ended a reply with the reason {reason}", code="engine_failed")
                choices[delta["index"]].add(delta["text"], len(delta.get("token_ids") or ()), reason)
            return all(choice.done for choice in choices)

        await self._server.stream("/v1/completions", self._body(prompt, sampling, n), take)

    def _command(self, program: str, setup: EngineSetup, socket: str) -> list[str]:
        return [
            *(program, "serve", str(setup.artifact.folder)),
            *("--served-model-name", _SERVED_NAME),
            *("--max-model-len", str(self.context_tokens)),
            *("--max-num-seqs", str(setup.slots)),
            *("--tensor-parallel-size", str(setup.spec.tensor_parallel)),
            # Otherwise generation_config.json would add sampling defaults and a cap of its own.
            *("--generation-config", "vllm"),
            "--enable-prefix-caching",
            "--disable-uvicorn-access-log",
            *setup.spec.engine_args,
            *("--uds", socket),
        ]

    def _body(self, prompt: list[int], sampling: Sampling, n: int) -> dict[str, Any]:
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
            "seed": sampling.seed,
            "stop": sampling.stop,
            "stop_token_ids": [] if sampling.ignore_eos else self._end_tokens,
            "ignore_eos": sampling.ignore_eos,
            "logit_bias": dict(sampling.logit_bias) or None,
            "response_format": {"type": "json_object"} if sampling.json_object else None,
            "stream": True,
            "return_token_ids": True,
        }
