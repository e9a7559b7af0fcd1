"""Batching and the prompt cache change the rounding, so tests that compare greedy replies need prompts without ties."""

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

from tests.predictor.harness import MEMORY_WITHOUT_TIES, STORY, WITHOUT_TIES


def least_lead(artifact, prompt: str, steps: int) -> float:
    """By how much the best token's logit beats the second, at the closest step of the greedy reply."""
    tokens = Tokenizer.from_file(str(artifact / "tokenizer.json")).encode(prompt).ids
    model, leads = AutoModelForCausalLM.from_pretrained(artifact, dtype=torch.float32), []
    for _ in range(steps):
        logits, best = model(torch.tensor([tokens])).logits[0, -1].topk(2)
        leads.append((logits[0] - logits[1]).item())
        tokens.append(best[0].item())
    return min(leads)


def test_the_prompts_whose_greedy_replies_are_compared_have_no_near_ties(llama_artifact, mistral_artifact):
    chat = f"<|im_start|>user\n{WITHOUT_TIES[0]['content']}<|im_end|>\n<|im_start|>assistant\n"
    assert least_lead(llama_artifact, chat, 8) > 0.12
    assert least_lead(mistral_artifact, STORY, 12) > 0.12
    persona = f"<|im_start|>system\nYou are Bot, talking with User.\n\n{MEMORY_WITHOUT_TIES}<|im_end|>\n"
    assert least_lead(llama_artifact, persona + chat, 4) > 0.12
