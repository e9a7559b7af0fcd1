"""Tiny models that have been taught to say exact things."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from tests.predictor.engines import SCHEME
from tests.predictor.harness import artifact_of

_MOST_STEPS = 1000
# Far more than quantizing, or an engine's rounding, could undo.
_MARGIN = 3


def taught(source: Path, lessons: list[tuple[str, str]]) -> Path:
    return artifact_of(teach(source, lessons), source.parent, SCHEME, fidelity=False)


def teach(source: Path, lessons: list[tuple[str, str]]) -> Path:
    """Trains the model in `source` until its greedy continuation of each prompt is that prompt's reply."""
    # The weights in `source` favour words so strongly that unlearning it takes many times longer than starting anew.
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(source), dtype="float32")
    model.generation_config = GenerationConfig.from_pretrained(source)
    tokenizer = AutoTokenizer.from_pretrained(source)
    pairs = [(tokenizer.encode(prompt), tokenizer.encode(reply)) for prompt, reply in lessons]
    tokens = _padded([prompt + reply for prompt, reply in pairs], 0)
    labels = _padded([[-1] * len(prompt) + reply for prompt, reply in pairs], -1)[:, 1:]
    wanted, optimizer = labels[labels >= 0], torch.optim.Adam(model.parameters(), lr=0.005, betas=(0.9, 0.9))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for _ in range(_MOST_STEPS):
        logits = model.lm_head(model.model(tokens).last_hidden_state[:, :-1][labels >= 0])
        best = logits.topk(2)
        if best.indices[:, 0].equal(wanted) and (best.values[:, 0] - best.values[:, 1]).min() > _MARGIN:
            break
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, wanted).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    else:
        raise AssertionError("the model did not learn its lessons")
    torch.set_num_threads(threads)
    model.save_pretrained(source)
    return source


def _padded(rows: list[list[int]], pad: int) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=pad)
