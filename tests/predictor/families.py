"""Short chat templates that mark tools and calls as the model families do."""

import json

from tokenizers import Tokenizer

from tests.support.models import edit_json, tiny_model

ADDED = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
SPECIAL = [
    *("<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>", "<|call|>"),
    *("<|start_header_id|>", "<|python_tag|>", "[TOOL_CALLS]", "[ARGS]", "<|do|>", "<|done|>"),
]


def _template(sign, mark=""):
    """It shows the names of the tools and of the calls, and the text of each message."""
    return (
        "{% for tool in tools or [] %}{{ tool.function.name }}{% endfor %}{% for m in messages %}{{ m.content }}"
        "{% for call in m.tool_calls or [] %}{{ call.function.name }}{% endfor %}{% endfor %}"
        f"{{# {sign} #}}{mark}<|im_start|>"
    )


TEMPLATES = {
    "hermes": _template("<tool_call>"),
    "thinking": _template("<tool_call> <think>", "T"),
    "qwen xml": _template("<tool_call><function=", "X"),
    "llama 3": _template("<|start_header_id|>", "L"),
    "mistral list": _template("[TOOL_CALLS]", "M"),
    "mistral": _template("[TOOL_CALLS] [ARGS]", "N"),
    "gpt-oss": _template("<|channel|> <|message|>", "G"),
    "shipped": _template("", "S"),
}
# Its tokens are those of other families, as an engine that they share decodes the same ones for all.
_SHIPPED = {"open_pattern": r"\[ARGS\](?P<name>\w+)\n", "close": "<|end|>"}


def model_with_their_tokens(folder):
    source = tiny_model(folder, vocab_size=576, num_hidden_layers=1)
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    tokenizer.add_tokens(ADDED)
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.save(str(source / "tokenizer.json"))
    return source


def give_template(folder, family, shipped=_SHIPPED):
    (folder / "chat_template.jinja").write_text(TEMPLATES[family])
    if family == "shipped":
        call = {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}}
        fields = {"tool_calls": shipped | {"content": "kv-lines", "repeats": True, "transform": call}, "content": {}}
        edit_json(folder / "tokenizer_config.json", response_template={"start_anchor": "a", "fields": fields})
    return folder


def hermes(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"
