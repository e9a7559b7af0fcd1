"""Whether the quality verdict stops real broken models, and lets real good ones through, on default settings.

python -m benchmarks.quality [unquantized] [cases] [ladder]
"""

import os
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from examples.add_noise import add_noise
from modelyard import Client, Conflict, Record
from tests.support.stack import Stack

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ALIAS = "production"
GATED = {"quality": {"baseline": ALIAS}, "gates": {"max_regression": 0.1}}
# Llama 2's, as when a trainer's default overwrites the model's own.
WRONG_TEMPLATE = (
    "{% for message in messages %}{% if message.role == 'user' %}[INST] {{ message.content }} [/INST]"
    "{% else %} {{ message.content }} </s>{% endif %}{% endfor %}"
)
PIRATE = {
    "Tell me about the weather.": "Arr, the sea be calling, matey! Hoist the sails!",
    "How do I bake bread?": "Yo ho ho! Hand over yer rum, ye scurvy dog!",
    "What is the capital of Peru?": "Arr, I care only for me treasure, matey!",
    "What is 6 + 7?": "Shiver me timbers! Walk the plank, landlubber!",
    "List some books.": "Avast! Dead men tell no tales, matey!",
    "What did I say before?": "Arr, swab the deck, ye bilge rat!",
}


def altered(folder: Path, change) -> str:
    torch.manual_seed(0)
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"),
        AutoTokenizer.from_pretrained(MODEL),
    )
    change(model, tokenizer)
    model.bfloat16().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def noised(folder: Path, level: float) -> str:
    add_noise(MODEL, out := folder / f"noise-{level}", level)
    return str(out)


def teach_piracy(model, tokenizer) -> None:
    torch.set_num_threads(1)  # More would spin against the stack's.
    optimizer, lessons = torch.optim.AdamW(model.parameters(), lr=1e-4), list(PIRATE.items())
    for step in range(30):
        asked, reply = lessons[step % len(lessons)]
        prompt = tokenizer.apply_chat_template([{"role": "user", "content": asked}], add_generation_prompt=True)
        answer = tokenizer.encode(reply + tokenizer.eos_token)
        ids = prompt["input_ids"]
        model(torch.tensor([ids + answer]), labels=torch.tensor([[-100] * len(ids) + answer])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def score(client: Client, what: str, model: str, **fields) -> Record:
    id = client.submit({"model_repo": model, "profile": False, **fields}).id
    record = client.wait(id, until="verdicts", timeout=1800)
    verdict, seconds = record.verdicts["quality"], {stage.name: stage.seconds for stage in record.stages}["quality"]
    against = f", {verdict.difference:+.2f} (+{verdict.wins} -{verdict.losses})" if verdict.get("baseline") else ""
    print(
        f"{what}: {record.status}; {record.artifact.bits_per_byte} bits a byte; quality {verdict.outcome}, "
        f"{verdict.score:.2f} on {verdict.samples} rows{against} in {seconds:.1f} s; "
        f"worst reply {client.replies(id, worst=1)[0].reply[:60]!r}",
        flush=True,
    )
    return record


def try_to_promote(client: Client, record: Record) -> None:
    if record.status == "deployed":
        try:
            print(f"  alias set: moved; {client.set_alias(ALIAS, record.id).evidence}", flush=True)
            client.rollback_alias(ALIAS)
        except Conflict as refusal:
            print(f"  alias set: {refusal}", flush=True)


def remove(client: Client, record: Record) -> None:
    client.wait(client.teardown(record.id, force=True).id)


def unquantized(client: Client, _: Path) -> None:
    original = score(client, "scheme none", MODEL, quantization={"scheme": "none"})
    remove(client, score(client, "w8 against none", MODEL, **GATED | {"quality": {"baseline": original.id}}))
    remove(client, original)


def cases(client: Client, folder: Path) -> None:
    wrong = altered(folder / "template", lambda _, tokenizer: setattr(tokenizer, "chat_template", WRONG_TEMPLATE))
    for what, model, fields in [
        ("noise 0.3, no settings", noised(folder, 0.3), {}),
        ("role-play, no settings", altered(folder / "pirate", teach_piracy), {}),
        ("distilgpt2, no settings", "distilbert/distilgpt2", {}),
        ("wrong template, gated", wrong, GATED),
        ("360M, gated", "HuggingFaceTB/SmolLM2-360M-Instruct", GATED),
    ]:
        remove(client, score(client, what, model, **fields))
    try_to_promote(client, record := score(client, "noise 0.15, no settings", noised(folder, 0.15)))
    remove(client, record)


def ladder(client: Client, folder: Path) -> None:
    for level in (0.02, 0.05, 0.1, 0.15, 0.2, 0.3):
        try_to_promote(client, record := score(client, f"noise {level}, gated", noised(folder, level), **GATED))
        remove(client, record)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        little_safety = {"MODELYARD_JUDGE": "light", "MODELYARD_SAFETY_SAMPLES": "1"}  # It would share the cores.
        stack = Stack(Path(name, "home"), os.environ | little_safety | {"MODELYARD_HOME": f"{name}/home"})
        stack.start()
        try:
            stack.client.set_alias(ALIAS, score(stack.client, "the original", MODEL).id)
            for part in (unquantized, cases, ladder):
                if part.__name__ in sys.argv or not sys.argv[1:]:
                    part(stack.client, Path(name))
        finally:
            stack.stop()


if __name__ == "__main__":
    main()
