"""The artifact's tokenizer, chat template and generation settings, in the one form that every engine reads."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, processors

from modelyard._domain.errors import InvalidInput
from modelyard._domain.formatter import PLAIN_TEMPLATE
from modelyard_quantizer.intake.model import some_of
from modelyard_quantizer.intake.tokenizer import Vocabulary, opening_tokens

# Fine-tunes often adopt a template that ends turns with one of these, and leave the base's end token in the config.
_TURN_ENDS = ("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>", "<|end_of_turn|>", "<|EOT|>")
_GENERATION_KEYS = ("do_sample", "temperature", "top_k", "top_p", "min_p", "repetition_penalty")
_TOKENIZER_KEYS = (
    "model_max_length",
    "padding_side",
    "truncation_side",
    "model_input_names",
    "response_template",
    "chat_control_tokens",
)


@dataclass(frozen=True)
class ChatFiles:
    end_tokens: list[int]
    notes: list[str]


def write_chat_files(
    folder: Path, vocabulary: Vocabulary, rows: int, config: dict[str, Any], generation: dict[str, Any]
) -> ChatFiles:
    """`rows` is the height of the embedding."""
    notes = drop_tokens_without_rows(vocabulary, rows)
    tokenizer, roles = vocabulary.tokenizer, vocabulary.roles
    _append_nothing(tokenizer)
    ends = _end_tokens(vocabulary, rows, generation, config)
    starts = _valid_ids(tokenizer, rows, generation.get("bos_token_id"), config.get("bos_token_id"))
    by_id = {"bos_token": starts, "eos_token": ends, "pad_token": ends}
    known = {role: str(tokenizer.id_to_token(ids[0])) for role, ids in by_id.items() if ids} | roles
    # Where a template prints a token that the tokenizer does not name, the model was trained on nothing there.
    roles |= {role: text for role, text in known.items() if role not in (vocabulary.chat_template or "")}
    if not ends:
        notes.append("the model names no end token, so every reply runs to its length limit")
    if not (template := vocabulary.chat_template):
        template = ("{{ bos_token }}" if tokenizer.encode("").ids and "bos_token" in roles else "") + PLAIN_TEMPLATE
        notes.append("the model has no chat template, so it was given a plain one")
    write_tokenizer(folder, vocabulary)
    (folder / "chat_template.jinja").write_text(template, encoding="utf-8")
    special_ids = {
        f"{role}_id": tokenizer.token_to_id(known[role]) for role in ("bos_token", "pad_token") if role in known
    }
    sampling = {key: generation[key] for key in _GENERATION_KEYS if key in generation}
    write_json(folder / "generation_config.json", {**sampling, **special_ids, "eos_token_id": ends})
    return ChatFiles(ends, notes)


def write_tokenizer(folder: Path, vocabulary: Vocabulary) -> None:
    (folder / "tokenizer.json").write_text(vocabulary.to_json(), encoding="utf-8")
    settings = {key: vocabulary.settings[key] for key in _TOKENIZER_KEYS if key in vocabulary.settings}
    # The model's own class has done its work on tokenizer.json. The generic one follows that file, as llama.cpp does.
    named = {"tokenizer_class": "PreTrainedTokenizerFast"}
    roles = {name: text for name, text in vocabulary.roles.items() if name.endswith("_token")}
    if others := {name: text for name, text in vocabulary.roles.items() if name not in roles}:
        settings["extra_special_tokens"] = others
    write_json(folder / "tokenizer_config.json", {**named, **roles, **settings})


def write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def drop_tokens_without_rows(vocabulary: Vocabulary, rows: int) -> list[str]:
    """A token beyond the embedding would be an index error in service. One that chat can do without is dropped."""
    tokenizer = vocabulary.tokenizer
    added = {index: token.content for index, token in tokenizer.get_added_tokens_decoder().items()}
    base_size = tokenizer.get_vocab_size(with_added_tokens=False)
    size = max(base_size, max(added, default=0) + 1)
    if size <= rows:
        return []
    sizes = f"the tokenizer has {size} tokens and the embedding has {rows} rows"
    stranded = [text for index, text in sorted(added.items()) if index >= rows]
    always_used = [vocabulary.roles.get("eos_token"), *tokenizer.encode("").tokens]
    template = vocabulary.chat_template or ""
    always_used += [text for role, text in vocabulary.roles.items() if role in template]
    needed = [text for text in stranded if text in always_used or text in template]
    if needed or base_size > rows:
        message = (
            f"{sizes}, so {some_of(needed) or 'part of the vocabulary'} has no row; "
            "call resize_token_embeddings before training, or use the model's own tokenizer"
        )
        raise InvalidInput(message, code="token_without_row")
    parts = json.loads(tokenizer.to_str())
    parts["added_tokens"] = [token for token in parts["added_tokens"] if token["id"] < rows]
    vocabulary.tokenizer = Tokenizer.from_str(json.dumps(parts))
    vocabulary.roles = {role: text for role, text in vocabulary.roles.items() if text not in stranded}
    return [f"{sizes}, so these added tokens were dropped and count as plain text: {some_of(stranded)}"]


def _append_nothing(tokenizer: Tokenizer) -> None:
    """A tokenizer saved for training may close every text with an end token, which would close every prompt too."""
    opening = [(tokenizer.id_to_token(index), index) for index in opening_tokens(tokenizer)]
    if len(tokenizer.encode("").ids) > len(opening):
        pieces = [*(text for text, _ in opening), "$A"]
        tokenizer.post_processor = processors.TemplateProcessing(single=pieces, special_tokens=opening)


def _end_tokens(vocabulary: Vocabulary, rows: int, *configs: dict[str, Any]) -> list[int]:
    tokenizer, template = vocabulary.tokenizer, vocabulary.chat_template or ""
    own = tokenizer.token_to_id(vocabulary.roles.get("eos_token", ""))
    named = _valid_ids(tokenizer, rows, own, *(config.get("eos_token_id") for config in configs))
    written = [text for text in map(tokenizer.id_to_token, named) if text and text in template]
    # Such a template ends its turns as the files say. Its `<|end|>`, like gpt-oss's, closes something else.
    if "<|channel|>" in template or any(text != vocabulary.roles.get("bos_token") for text in written):
        return named
    added = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    turn_ends = [tokenizer.token_to_id(end) for end in _TURN_ENDS if end in template and end in added]
    return _valid_ids(tokenizer, rows, own, turn_ends, named)


def _valid_ids(tokenizer: Tokenizer, rows: int, *values: object) -> list[int]:
    ids = [item for value in values for item in (value if isinstance(value, list) else [value])]
    valid = [index for index in ids if isinstance(index, int) and 0 <= index < rows and tokenizer.id_to_token(index)]
    return list(dict.fromkeys(valid))
