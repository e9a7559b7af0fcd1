"""Tiny models that have been taught to say exact things."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from modelyard._domain.submission import parse_submission
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.standalone import quantize_into

_MOST_STEPS = 1000
# Far more than quantizing, or an engine's rounding, could undo.
_MARGIN = 3


def taught(source: Path, lessons: list[tuple[str, str]]) -> Path:
    """The artifact of the model in `source`, once its greedy continuation of each prompt is that prompt's reply."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(source),
        AutoModelForCausalLM.from_pretrained(source, dtype="float32"),
    )
    pairs = [(tokenizer.encode(prompt), tokenizer.encode(reply)) for prompt, reply in lessons]
    tokens = _padded([prompt + reply for prompt, reply in pairs], 0)
    labels = _padded([[-1] * len(prompt) + reply for prompt, reply in pairs], -1)[:, 1:]
    wanted, optimizer = labels[labels >= 0], torch.optim.Adam(model.parameters(), lr=0.01)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for _ in range(_MOST_STEPS):
        logits = model(tokens).logits[:, :-1][labels >= 0]
        best = logits.topk(2)
        if best.indices[:, 0].equal(wanted) and (best.values[:, 0] - best.values[:, 1]).min() > _MARGIN:
            break
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, wanted).backward()
        optimizer.step()
    else:
        raise AssertionError("the model did not learn its lessons")
    torch.set_num_threads(threads)
    model.save_pretrained(source)
    submission, artifact = parse_submission({"model_repo": str(source)}), source.with_name("artifact")
    quantize_into(artifact, submission, QuantizerSettings(home=source.parent), gguf=True, fidelity=False)
    return artifact


def _padded(rows: list[list[int]], pad: int) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=pad)
