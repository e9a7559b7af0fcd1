"""The command that starts llama.cpp: the bundled xllamacpp, or the operator's `llama-server`."""

import json
import sys

from modelyard._domain.artifact_files import GGUF_FILE
from modelyard._domain.attention_cache import STATE_COPIES, saved_prompts_mib
from modelyard_predictor.engines.interface import EngineSetup

# A prefill of this many tokens is the longest that running streams wait for their next token.
_BATCH_TOKENS = 256


def llama_environment(setup: EngineSetup) -> dict[str, str]:
    """xllamacpp gets libgomp's usual long spin back, because its host cuts it short when it must."""
    return {} if setup.settings.llama_server else {"GOMP_SPINCOUNT": "300000"}


def llama_command(setup: EngineSetup, pool_tokens: int, socket: str) -> list[str]:
    # Each row is an xllamacpp field, its value, and the same thing in llama-server's words.
    model, threads = str(setup.artifact.folder / GGUF_FILE), setup.threads
    slots = setup.spec.slots_on("llama.cpp")
    saved_mib = saved_prompts_mib(setup.settings.kv_cache_mib)
    options: list[tuple[str, object, list[object]]] = [
        ("model.path", model, ["--model", model]),
        ("cpuparams.n_threads", threads, ["--threads", threads]),
        ("cpuparams_batch.n_threads", threads, ["--threads-batch", threads]),
        ("n_batch", _BATCH_TOKENS, ["--batch-size", _BATCH_TOKENS]),
        ("n_parallel", slots, ["--parallel", slots]),
        # One cache for all slots: any of them can hold the longest prompt, and candidates share theirs.
        ("kv_unified", True, ["--kv-unified"]),
        ("n_ctx", pool_tokens, ["--ctx-size", pool_tokens]),
        # Conversations pushed out of their slots are kept, by default up to 8 GiB of them.
        ("cache_ram_mib", saved_mib, ["--cache-ram", saved_mib]),
        ("n_ctx_checkpoints", STATE_COPIES, ["--ctx-checkpoints", STATE_COPIES]),
        # Prompts arrive as tokens, so the model's template must not even be parsed here.
        ("use_jinja", False, ["--no-jinja"]),
        ("chat_template", "chatml", ["--chat-template", "chatml"]),
        ("fit_params", False, ["--fit", "off"]),
        ("warmup", False, ["--no-warmup"]),
        ("ui", False, ["--no-webui"]),
        ("verbosity", 2, ["--log-verbosity", 2]),
    ]
    if setup.artifact.has_sliding_window:
        # Else such layers forget all but the window, and a prompt can be reused only from near its end.
        options.append(("swa_full", True, ["--swa-full"]))
    if program := setup.settings.llama_server:
        flags = [str(word) for _, _, words in options for word in words]
        return [program, *flags, *setup.spec.engine_args, "--host", socket]
    fields = [f"{name}={json.dumps(value)}" for name, value, _ in options]
    host = [sys.executable, "-P", "-m", "modelyard_predictor.engines.llama_host"]
    return [*host, *fields, *setup.spec.engine_args, f"hostnames={json.dumps([socket])}"]
