"""The quantizer's time and peak memory, as a whole process.

python -m benchmarks.quantizer peer --peer-python VENV/bin/python    against llm-compressor, on SmolLM2-360M
python -m benchmarks.quantizer scale --release VENV/bin/modelyard    on a random 3.6B model, against another
                                                                     installation and against copying the files
python -m benchmarks.quantizer fidelity                              that model, with the fidelity check
"""

import argparse
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import snapshot_download

SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LARGE = {
    "hidden_size": 3072,
    "intermediate_size": 8192,
    "num_hidden_layers": 32,
    "num_attention_heads": 24,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}
PEER = Path(__file__).with_name("quantizer_peer.py")


def ours(model, *options):
    return lambda out: [sys.executable, "-m", "modelyard_cli", "quantize", model, out, *options]


def measure(command, work):
    """Seconds and peak resident MB. This process stays small, because a child's peak starts from its parent's size."""
    with (work / "log").open("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command(work / "out"), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        sys.exit((work / "log").read_text()[-3000:])
    shutil.rmtree(work / "out")
    return seconds, usage.ru_maxrss / 1024


def medians(commands, work, rounds):
    runs = [[measure(command, work) for command in commands.values()] for _ in range(rounds)]
    results = [[statistics.median(figure) for figure in zip(*own, strict=True)] for own in zip(*runs, strict=True)]
    for name, (seconds, memory) in zip(commands, results, strict=True):
        print(f"{name:<16} {seconds:7.1f} s {memory:7.0f} MiB")
    return results


def judge(what, ratio, most):
    print(f"{what}: {ratio:.3f}, target at most {most:.3f}: {'met' if ratio <= most else 'MISSED'}")


def build_large(small, folder):
    import torch

    from modelyard_quantizer.model.families import HEAD, Decoder
    from modelyard_quantizer.model.tensors import TensorWriter

    folder.mkdir(parents=True, exist_ok=True)
    config = json.loads((small / "config.json").read_text()) | LARGE
    shapes = {name: shape for name, shape in Decoder.of(config).shapes().items() if name != HEAD}
    torch.manual_seed(0)
    pool = (0.02 * torch.randn(1 << 25)).bfloat16()
    with TensorWriter(folder / "model.safetensors", {n: (s, torch.bfloat16) for n, s in shapes.items()}) as out:
        for name, shape in shapes.items():
            if len(shape) == 1:
                out.write(name, torch.ones(shape, dtype=torch.bfloat16))
                continue
            for row in range(0, shape[0], 256):
                start = int(torch.randint(len(pool) // 2, ()))
                out.write(name, pool[start : start + 256 * shape[1]].view(256, -1), row)
    (folder / "tokenizer.json").write_text(json.dumps(grown(json.loads((small / "tokenizer.json").read_text()))))
    shutil.copyfile(small / "tokenizer_config.json", folder / "tokenizer_config.json")
    (folder / "config.json").write_text(json.dumps(config))


def grown(tokenizer):
    """A vocabulary as large as Llama 3's, which also has a merge for every way of splitting a token in two."""
    vocab = tokenizer["model"]["vocab"]
    stems = [token for token in vocab if token.isalpha()]
    for token in (stem + ending for ending in ("s", "ed", "ing") for stem in stems):
        if len(vocab) < LARGE["vocab_size"]:
            vocab.setdefault(token, len(vocab))
    splits = ([token[:cut], token[cut:]] for token in vocab for cut in range(1, len(token)))
    tokenizer["model"]["merges"] = [pair for pair in splits if pair[0] in vocab and pair[1] in vocab]
    return tokenizer


def large_model(small, folder):
    if not (folder / "config.json").exists():
        builder = multiprocessing.get_context("spawn").Process(target=build_large, args=(small, folder))
        builder.start()
        builder.join()
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["peer", "scale", "fidelity"])
    parser.add_argument("--peer-python", help="The Python of a virtual environment that has llmcompressor")
    parser.add_argument("--release", help="The `modelyard` program of another installation")
    parser.add_argument("--large", type=Path, help="Where to keep the 7 GB random model between runs")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.part == "peer" and not options.peer_python:
        parser.error("peer needs --peer-python")
    if options.part == "scale" and not options.release:
        parser.error("scale needs --release")
    small = Path(snapshot_download(SMALL, allow_patterns=["*.json", "model.safetensors"], ignore_patterns=["*/*"]))
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if options.part == "peer":
            commands = {
                "ours": ours(small, "--no-fidelity"),
                "llm-compressor": lambda out: [options.peer_python, PEER, small, out],
            }
            own, peer = medians(commands, work, options.rounds)
            judge("time against the peer", own[0] / peer[0], 1 / 5)
            judge("memory against the peer", own[1] / peer[1], 0.15)
            return
        large = large_model(small, options.large or work / "large")
        if options.part == "scale":
            commands = {
                "ours": ours(large, "--no-fidelity"),
                "the release": lambda out: [options.release, "quantize", large, out, "--no-fidelity"],
                "a copy": lambda out: ["cp", "--recursive", "--reflink=never", large, out],
            }
            own, release, copy = medians(commands, work, options.rounds)
            judge("time against the release", own[0] / release[0], 1 / 2)
            print(f"time against a copy: {own[0] / copy[0]:.2f}")
        else:
            ((_, memory),) = medians({"with fidelity": ours(large)}, work, 1)
            judge("memory against the weights", memory * 2**20 / (large / "model.safetensors").stat().st_size, 0.5)


if __name__ == "__main__":
    main()
