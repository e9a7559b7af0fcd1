"""Mean KL of each scheme against float32, on text that the quantizer has never seen.

python -m benchmarks.quantizer_quality [--model REPO] [--peer-python VENV/bin/python] [w8 w4 auto Q8_0 Q4_0 GPTQ]

Artifacts are loaded and run by plain transformers. Q8_0 and Q4_0 are llama.cpp's rounding, by its gguf package,
applied to the same layers. GPTQ is llm-compressor's, on our calibration tokens.
One text is model-written prose; the other, the Python reference, was written by people.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.quantizer import PEER
from modelyard._runtime.matmul import speed_up_linears
from modelyard_quantizer.quantization.windows import Windows

TARGET_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TARGETS = {"w8": 0.0013, "w4": 0.09, "auto": 0.028}
WINDOW, WINDOWS = 512, 5
TEXTS = {
    "prose": Path(__file__).with_name("quantizer_prose.txt").read_text(encoding="utf-8"),
    "reference": " ".join((topics["execmodel"] + topics["objects"]).split()),
}


def load(model):
    loaded = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    speed_up_linears(loaded)
    return loaded


def quantized(model, scheme, folder, peer_python):
    """The model, and the seconds of the process that made it."""
    if scheme in ("Q8_0", "Q4_0"):
        rounded, kind = load(model), gguf.GGMLQuantizationType[scheme]
        for name, weight in rounded.named_parameters():
            if name.endswith("_proj.weight"):
                weight.data = torch.from_numpy(gguf.dequantize(gguf.quantize(weight.data.numpy(), kind), kind))
        return rounded, None
    out = folder / "out"
    if scheme == "GPTQ":
        tokens = Windows(AutoTokenizer.from_pretrained(model).backend_tokenizer, None).for_calibration(None)
        (folder / "tokens.json").write_text(json.dumps(tokens.tolist()))
        command = [peer_python, PEER, model, out, folder / "tokens.json"]
    else:
        options = ["--scheme", scheme, "--no-fidelity", *(["--bits", "5.5"] if scheme == "auto" else [])]
        command = [sys.executable, "-m", "modelyard_cli", "quantize", model, out, *options]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    assert not done.returncode, done.stderr[-3000:]
    return load(out), seconds


def predictions(model, windows):
    return (model(window[None]).logits[0].log_softmax(1) for window in windows)


def compare(expected, actual):
    figures = [
        ((p.exp() * (p - q)).sum(1).mean(), (p.argmax(1) == q.argmax(1)).float().mean())
        for p, q in zip(expected, actual, strict=True)
    ]
    return torch.tensor(figures).mean(0).tolist()


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("schemes", nargs="*", default=[*TARGETS, "Q8_0", "Q4_0"])
    parser.add_argument("--model", default=TARGET_MODEL)
    parser.add_argument("--peer-python", type=os.path.abspath, help="A Python that has llmcompressor")
    options = parser.parse_args()
    if "GPTQ" in options.schemes and not options.peer_python:
        parser.error("GPTQ needs --peer-python")
    tokenizer, original = AutoTokenizer.from_pretrained(options.model), load(options.model)
    windows = {
        name: torch.tensor(tokenizer(text).input_ids[: WINDOW * WINDOWS]).view(WINDOWS, WINDOW)
        for name, text in TEXTS.items()
    }
    expected = {name: list(predictions(original, tokens)) for name, tokens in windows.items()}
    del original
    for scheme in options.schemes:
        with tempfile.TemporaryDirectory() as folder:
            model, seconds = quantized(options.model, scheme, Path(folder), options.peer_python)
            print(f"{scheme}: quantized in {seconds:.0f} s" if seconds else scheme)
            target = TARGETS.get(scheme) if options.model == TARGET_MODEL else None
            for name, tokens in windows.items():
                kl, agreement = compare(expected[name], predictions(model, tokens))
                outcome = f"  target {target}: {'met' if kl <= target else 'MISSED'}" if target else ""
                print(f"  {name:<10} mean KL {kl:.5f}  same top token {agreement:.1%}{outcome}", flush=True)


if __name__ == "__main__":
    main()
