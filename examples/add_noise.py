"""Spoils a copy of a model, to stand in for a fine-tune that went wrong.

Run `python add_noise.py MODEL OUT [LEVEL]`. Every projection gets Gaussian noise of LEVEL (0.3) standard deviations.
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def add_noise(source: str, out: str | Path, level: float = 0.3) -> None:
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(source, dtype="float32")
    projections = [weight for name, weight in model.named_parameters() if "proj" in name]
    if not projections:
        sys.exit(f"{source} has no layer named like a projection, so its copy would be unchanged")
    for weight in projections:
        weight.data += level * weight.std() * torch.randn_like(weight)
    model.bfloat16().save_pretrained(out)
    AutoTokenizer.from_pretrained(source).save_pretrained(out)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    add_noise(sys.argv[1], sys.argv[2], *map(float, sys.argv[3:]))
