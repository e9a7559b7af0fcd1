"""What a local predictor inherits from the deployer. It reads strangers' files, so it gets no credentials."""

import re
from collections.abc import Mapping

_SYSTEM = r"PATH|HOME|USER|LOGNAME|LANG|TZ|TMPDIR|VIRTUAL_ENV|CONDA_PREFIX|(LC|LD|DYLD|XDG|MALLOC)_\w+|PYTHON\w*"
# vLLM compiles kernels as it starts.
_COMPILERS = r"CC|CXX|CPATH|LIBRARY_PATH"
_HARDWARE = r"(CUDA|NVIDIA|NCCL|GLOO|HIP|HSA|ROCM|ROCR|OMP|GOMP|KMP|MKL|OPENBLAS)_\w+"
_ENGINES = r"(GGML|LLAMA|VLLM|FLASHINFER|TRITON|TRANSFORMERS|TOKENIZERS)_\w+|(PY)?TORCH\w+|HF_HOME"
_SETTINGS = (
    r"MODELYARD_(STACK|LAUNCHER_PID|CONFIG|LOG_LEVEL|LLAMA_SERVER|VLLM_PROGRAM|ENGINE_\w+|KV_CACHE_MIB"
    r"|MAX_QUEUED_REQUESTS|MAX_PROMPT_BYTES|DRAIN_SECONDS)"
)
_NEEDED = re.compile("|".join((_SYSTEM, _COMPILERS, _HARDWARE, _ENGINES, _SETTINGS)))
_SECRET_ENDINGS = ("_TOKEN", "_KEY", "_PASSWORD", "_SECRET")


def inherited(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if _NEEDED.fullmatch(name) and not name.endswith(_SECRET_ENDINGS)
    }
