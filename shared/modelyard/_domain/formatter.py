"""The templates that turn a conversation into a prompt."""

import string
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, JsonValue, ValidationInfo, field_validator

# The chat template that a model without one is given. Stored artifacts are recognised by it, so it cannot change.
PLAIN_TEMPLATE = (
    "{% for message in messages %}"
    "{% if message['role'] == 'system' %}{{ message['content'] + '\\n\\n' }}"
    "{% else %}{{ message['role'] | capitalize }}{{ ': ' + message['content'] + '\\n' }}{% endif %}"
    "{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
# The predictor sets the first four. The rest are options of `apply_chat_template`, which no template sees.
_NOT_KWARGS = (
    *("messages", "tools", "raise_exception", "strftime_now"),
    *("chat_template", "continue_final_message", "tokenize"),
)

_Template = Annotated[str, Field(max_length=4096)]
_OWN_FIELD = {
    "memory_template": "memory",
    "prompt_template": "prompt",
    "bot_template": "message",
    "user_template": "message",
}


class Formatter(BaseModel):
    memory_template: _Template = "{bot_name}'s Persona: {memory}\n####\n"
    prompt_template: _Template = "{prompt}\n<START>\n"
    bot_template: _Template = "{bot_name}: {message}\n"
    user_template: _Template = "{user_name}: {message}\n"
    response_template: _Template = "{bot_name}:"
    truncate_by_message: bool = False

    @field_validator(*_OWN_FIELD, "response_template")
    @classmethod
    def _only_named_fields(cls, template: str, info: ValidationInfo) -> str:
        """`str.format` can walk attributes and pad without limit, so only bare known names may stand in braces."""
        allowed = sorted({"bot_name", "user_name", _OWN_FIELD.get(info.field_name or "", "bot_name")})
        for _, name, spec, conversion in string.Formatter().parse(template):
            if name is not None and (name not in allowed or spec or conversion):
                fields = ", ".join(f"{{{field}}}" for field in allowed)
                raise ValueError(f"may use only {fields}; write {{{{ and }}}} for literal braces")
        return template


PRESETS = {
    "default": Formatter(),
    "chatml": Formatter(
        memory_template="<|im_start|>system\n{memory}<|im_end|>\n",
        prompt_template="<|im_start|>user\n{prompt}<|im_end|>\n",
        bot_template="<|im_start|>assistant\n{bot_name}: {message}<|im_end|>\n",
        user_template="<|im_start|>user\n{user_name}: {message}<|im_end|>\n",
        response_template="<|im_start|>assistant\n{bot_name}:",
        truncate_by_message=True,
    ),
}


def _resolve_preset(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value not in PRESETS:
        raise ValueError(f"unknown preset; choose {' or '.join(PRESETS)}, or give the templates")
    return PRESETS[value].model_dump()


FormatterOrPreset = Annotated[Formatter | None, BeforeValidator(_resolve_preset)]


def _only_template_variables(kwargs: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if taken := [name for name in kwargs if name in _NOT_KWARGS]:
        raise ValueError(f"cannot set {', '.join(taken)}")
    return kwargs


# Further variables for a model's chat template, such as `enable_thinking`.
TemplateKwargs = Annotated[dict[str, JsonValue], Field(max_length=32), AfterValidator(_only_template_variables)]
