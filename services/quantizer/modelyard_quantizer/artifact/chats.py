"""The reference's chats, as transformers turns them into tokens with the model's own, unaltered files."""

import json
import os
import resource
import signal
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil
from tokenizers import Tokenizer
from transformers.utils import chat_template_utils

from modelyard._domain.reference import REFERENCE_TIME, Chat
from modelyard_quantizer.intake.checkpoint import Checkpoint
from modelyard_quantizer.intake.tokenizer import load_tokenizer

Messages = list[dict[str, str]]

# Each is a list of turns, and the start of a reply.
_CHATS = (
    ([("user", "What is the capital of France?")], "The capital of France is Paris, a city on the river"),
    (
        [("system", "Be kind."), ("user", "Hello!"), ("assistant", "Good morning."), ("user", "Tell a story.")],
        "One day a small dog went to the garden to play with a",
    ),
    ([("user", "Café ☕: what is\n  12 + 345?")], "We take 12 and 345, and find that 12 + 345 ="),
)
_MAX_TOKENS = 512
_RENDER_CPU_SECONDS, _RENDER_SECONDS, _RENDER_BYTES = 2, 120, 512 * 2**20
_MAX_PROMPT_CHARACTERS = 2**16


def tokenized_chats(checkpoint: Checkpoint, served: Tokenizer, rows: int, scratch: Path) -> list[Chat]:
    """They have no positions yet. `served` is the artifact's tokenizer, and `rows` the height of the embedding."""
    conversations = [[{"role": role, "content": text} for role, text in turns] for turns, _ in _CHATS]
    # An engine needs room for the token that it is asked about.
    room = max(1, min(_MAX_TOKENS, (checkpoint.layout.context_tokens or _MAX_TOKENS) - 2))
    chats = []
    for messages, (_, reply), prompt in zip(
        conversations, _CHATS, _prompts(checkpoint, conversations, scratch), strict=True
    ):
        opening = prompt or served.encode("".join(f"{message['content']}\n" for message in messages)).ids
        ids = [index for index in opening + served.encode(reply, add_special_tokens=False).ids if index < rows]
        chats.append(Chat(messages=messages, prompt_ids=prompt, token_ids=ids[:room], positions=[]))
    return chats


def render_artifact_chats(folder: Path, conversations: list[Messages]) -> list[str | None]:
    """With the artifact's own template. None for each that it refuses."""
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    tokens = {name: text for name, text in settings.items() if name.endswith("_token")}
    template = (folder / "chat_template.jinja").read_text(encoding="utf-8")

    def apply(messages: Messages, **options: Any) -> str:
        return str(
            chat_template_utils.render_jinja_template([messages], chat_template=template, **options, **tokens)[0][0]
        )

    return _confined(lambda: [_render(apply, messages) for messages in conversations]) or [None] * len(conversations)


def _prompts(checkpoint: Checkpoint, conversations: list[Messages], scratch: Path) -> list[list[int] | None]:
    tokenizer = load_tokenizer(checkpoint.tokenizer_source, checkpoint.saved_config, scratch)
    texts = None
    if tokenizer.chat_template:
        texts = _confined(
            lambda: [
                _render(partial(tokenizer.apply_chat_template, tokenize=False), messages) for messages in conversations
            ]
        )
    return [
        tokenizer.encode(text, add_special_tokens=False) if text else None
        for text in texts or [None] * len(conversations)
    ]


def _render(apply: Callable[..., str], messages: Messages) -> str | None:
    """Only for a fork: it stops the clock behind `strftime_now`, which transformers has no argument for."""
    vars(chat_template_utils)["datetime"] = SimpleNamespace(now=lambda: REFERENCE_TIME)
    try:
        text = apply(messages, add_generation_prompt=True)
    except Exception:  # Many templates refuse a system message, and not all by `raise_exception`.
        return None
    return text if len(text) <= _MAX_PROMPT_CHARACTERS else None


def _confined(render: Callable[[], list[str | None]]) -> list[str | None] | None:
    """A template may loop for ever or fill the memory, so it runs in a fork that the kernel limits."""
    memory = psutil.Process().memory_info().vms + _RENDER_BYTES
    with tempfile.TemporaryFile("w+") as result:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # It needs no other thread.
            child = os.fork()
        if not child:
            try:
                with suppress(ValueError):  # macOS has no such limit.
                    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(_RENDER_SECONDS)
                signal.setitimer(signal.ITIMER_PROF, _RENDER_CPU_SECONDS)  # Unhandled, its signal ends the process.
                print(json.dumps(render()), file=result, flush=True)
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1]:
            return None
        result.seek(0)
        texts: list[str | None] = json.load(result)
        return texts
