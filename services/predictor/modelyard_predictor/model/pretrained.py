"""Loading a transformers model for inference, from safetensors alone and with none of its own code."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from modelyard import InvalidInput
from modelyard._runtime.matmul import speed_up_linears


def load_pretrained(auto_class: Any, folder: Path, threads: int) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(threads)
    on_gpu = torch.cuda.is_available()
    try:
        model, report = auto_class.from_pretrained(
            folder,
            # Most CPUs emulate 16-bit arithmetic, many times slower.
            dtype="auto" if on_gpu else torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
        )
    except (ValueError, KeyError, OSError, ImportError, SafetensorError) as error:
        raise InvalidInput(f"transformers cannot load {folder}: {error}", code="model_not_servable") from None
    # transformers fills what is missing with random numbers.
    if missing := sorted(report["missing_keys"]):
        raise InvalidInput(f"the model in {folder} has no weights for {missing[0]}", code="model_not_servable")
    speed_up_linears(model)
    return model.to("cuda" if on_gpu else "cpu").eval()
