"""llm-compressor writing the same format as ours: integers in symmetric groups of 32. It runs in the peer's Python.

python quantizer_peer.py MODEL OUT [TOKENS.json]    8 bits, or with calibration tokens 4 bits by GPTQ
"""

import json
import os
import sys
from pathlib import Path

from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme

IGNORED = ["lm_head", "model.embed_tokens"]


def scheme(bits: int) -> QuantizationScheme:
    weights = QuantizationArgs(num_bits=bits, type="int", symmetric=True, strategy="group", group_size=32)
    return QuantizationScheme(targets=["Linear"], weights=weights)


def nearest(model: str, out: str) -> None:
    from llmcompressor import model_free_ptq

    model_free_ptq(model, out, scheme=scheme(8), ignore=IGNORED, max_workers=os.cpu_count())


def gptq(model: str, out: str, tokens: str) -> None:
    from datasets import Dataset
    from llmcompressor import oneshot
    from llmcompressor.modifiers.gptq import GPTQModifier

    windows = json.loads(Path(tokens).read_text())
    oneshot(
        model=model,
        dataset=Dataset.from_dict({"input_ids": windows, "attention_mask": [[1] * len(each) for each in windows]}),
        recipe=GPTQModifier(config_groups={"group_0": scheme(4)}, ignore=IGNORED),
        num_calibration_samples=len(windows),
        max_seq_length=len(windows[0]),
        output_dir=out,
    )


if __name__ == "__main__":
    (gptq if len(sys.argv) > 3 else nearest)(*sys.argv[1:])
