"""Requests become token ids here. Every call blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from modelyard import InvalidInput
from modelyard._domain.formatter import PLAIN_TEMPLATE, PRESETS, Formatter
from modelyard._domain.reference import REFERENCE_TIME
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.prompts.chat_template import TRACER, ChatTemplate
from modelyard_predictor.prompts.conversation import Conversation
from modelyard_predictor.prompts.filled_template import end_of
from modelyard_predictor.prompts.messages import SYSTEM_ROLES, Chat, Message, is_about_tools
from modelyard_predictor.prompts.prompt import Prompt
from modelyard_predictor.prompts.tool_messages import as_text, described
from modelyard_predictor.prompts.truncation import block_start, largest
from modelyard_predictor.tools.formats import spelled_out
from modelyard_predictor.tools.parsing import CallParser

Kwargs = Mapping[str, object]

# No text of more characters than this for each token of the limit is written out.
_MOST_CHARACTERS_PER_TOKEN = 64
_MOST_SPEAKERS = 8
# Marks the end of a message that the reply continues. Its space shows whether the template trims messages.
_CUT = f"{TRACER.format(9999)}7 "


class Prompter:
    """A submission's formatter comes first, then the model's chat template, then the default formatter."""

    def __init__(self, artifact: Artifact, formatter: Formatter | None, default_kwargs: Kwargs | None = None) -> None:
        self._vocabulary = artifact.vocabulary
        self._artifact = artifact
        self._source = "" if formatter else artifact.chat_template() or ""
        self._default_kwargs = default_kwargs or {}
        self._form = (
            ChatTemplate(self._source, artifact.named_tokens) if self._source else formatter or PRESETS["default"]
        )

    def close(self) -> None:
        if isinstance(self._form, ChatTemplate):
            self._form.close()

    def of_text(self, prompt: str | list[int], limit: int, *, add_start: bool = True) -> Prompt:
        if isinstance(prompt, str):
            tokens = self._vocabulary.encode_within(prompt, limit, add_start=add_start)
            return _checked(None if tokens is None else Prompt(prompt, tokens), limit)
        self._vocabulary.check(prompt)
        return _checked(Prompt(self._vocabulary.decode(prompt), prompt) if len(prompt) <= limit else None, limit)

    def of_chat(self, chat: Chat, limit: int) -> Prompt:
        return _checked(self._chat(chat, limit), limit)

    def of_newest(self, chat: Chat, limit: int, hard_limit: int) -> Prompt:
        """Drops whole turns, so that no tool's result loses its call. System messages and the last turn always stay."""
        history = [(place, each) for place, each in enumerate(chat.messages) if each["role"] not in SYSTEM_ROLES]
        openings = [index for index, (_, each) in enumerate(history) if each["role"] == "user"]
        starts = sorted({0, *openings}, reverse=True)

        def attempt(start: int, limit: int = limit) -> Prompt | None:
            dropped = {place for place, _ in history[:start]}
            kept = [each for place, each in enumerate(chat.messages) if place not in dropped]
            prompt = self._chat(chat._replace(messages=kept), limit)
            return prompt and replace(prompt, dropped=start)

        _, prompt = largest(range(len(starts)), lambda turns: attempt(starts[turns]))
        if prompt is None:
            prompt = attempt(starts[0], hard_limit)
        elif prompt.dropped:
            prompt = attempt(block_start([len(each["content"]) for _, each in history], openings, prompt.dropped))
        return _checked(prompt, hard_limit)

    def _chat(self, chat: Chat, limit: int) -> Prompt | None:
        messages, tools = self._quoted([list(chat.messages), list(chat.tools)])
        variables, parser = self._variables(chat.kwargs, chat.reasoning_effort), None
        if tools or any(map(is_about_tools, messages)):
            if parser := self._own_call_parser():
                variables["tools"] = tools or None
            else:
                messages = described(tools, as_text(messages))
        conversation = Conversation.of_messages(as_text(messages))
        if chat.continues:
            prompt = self._continued(messages, variables, conversation, limit)
        else:
            prompt = self._within(self._text(messages, variables, limit), conversation, limit)
        return replace(prompt, call_parser=parser) if prompt and parser else prompt

    def of_reference(self, messages: Sequence[Message]) -> list[int] | None:
        """The ids that `apply_chat_template` should give at the reference's time. None where a formatter is in use."""
        if not isinstance(self._form, ChatTemplate):
            return None
        text = self._form.render_as_given(self._quoted(list(messages)), {}, REFERENCE_TIME)
        return self._vocabulary.encode(text, add_start=False)

    def of_persona(self, conversation: Conversation, limit: int, kwargs: Kwargs | None = None) -> Prompt:
        """With the newest history. Only messages before the newest are ever dropped or cut."""
        conversation, variables = conversation.map_text(self._vocabulary.quote), self._variables(kwargs)
        # Each turn takes a token at least, so older ones need not even be tried.
        counts = range(min(len(conversation.turns), 1), min(len(conversation.turns), limit) + 1)
        kept, prompt = largest(counts, lambda count: self._whole(conversation.newest(count), variables, limit))
        if prompt is None:
            silent = [turn._replace(text="") for turn in conversation.turns[-1:]]
            if self._whole(replace(conversation, turns=silent), variables, limit):
                raise _too_long("with the memory and the prompt, the newest message is", limit)
            raise _too_long("the memory and the prompt alone are", limit)
        if not (start := len(conversation.turns) - kept):
            return _checked(prompt, limit)
        turns, form = conversation.turns, self._form
        lengths = [len(turn.text) for turn in turns]
        # Only a message that outweighs all the later ones is worth the prompt cache that a cut inside it loses.
        if isinstance(form, Formatter) and not form.truncate_by_message and lengths[start - 1] > sum(lengths[start:]):
            cut = end_of([conversation.part_of(form, turns[start - 1])], _most_characters(limit))
            prompt = self._with_end_of(cut, conversation.newest(kept), form, limit)
        else:
            start = block_start(lengths, [index for index, turn in enumerate(turns) if not turn.is_bot], start)
            prompt = self._whole(conversation.newest(len(turns) - start), variables, limit)
        return replace(_checked(prompt, limit), dropped=start)

    def _variables(self, kwargs: Kwargs | None, effort: str | None = None) -> dict[str, object]:
        if kwargs and not isinstance(self._form, ChatTemplate):
            message = "chat_template_kwargs: this model's prompts are written by a formatter, not by a chat template"
            raise InvalidInput(message, code="invalid_request")
        # Templates know a degree or a switch, under these names.
        reasoning = {"reasoning_effort": effort, "enable_thinking": effort != "none"} if effort else {}
        return {**self._default_kwargs, **reasoning, **self._quoted(dict(kwargs or {}))}

    def _own_call_parser(self) -> CallParser | None:
        """None where the model has no way of its own to be shown tools."""
        if not isinstance(self._form, ChatTemplate) or not self._form.shows_tools:
            return None
        if not (form := self._artifact.call_format).is_shipped:
            return CallParser(form)
        ends = (self._vocabulary.decode([token]) for token in sorted(self._artifact.end_tokens))
        return CallParser(form, self._form.parse_response, next((e for e in ends if e in spelled_out(form.field)), ""))

    def _text(self, messages: list[Message], variables: Kwargs, limit: int) -> str | None:
        if isinstance(self._form, ChatTemplate):
            return self._form.render(messages, variables)
        return _formatted(Conversation.of_messages(messages), self._form, limit)

    def _continued(
        self, messages: list[Message], variables: Kwargs, conversation: Conversation, limit: int
    ) -> Prompt | None:
        *earlier, last = messages
        marked = [*earlier, last | {"content": last["content"] + _CUT}]
        if text := self._text(marked, {**variables, "add_generation_prompt": False}, limit):
            text, found, rest = text.rpartition(_CUT.strip())
            if not found:
                message = "continue_final_message: this model's template does not show the final message"
                raise InvalidInput(message, code="invalid_request")
            text = text if rest.startswith(" ") else text.rstrip()
        if (prompt := self._within(text, conversation, limit)) is None:
            return None
        is_open = self._artifact.reasoning.is_left_open_by(last["content"])
        return replace(prompt, reasoning=prompt.reasoning if is_open else None, opens_reasoning=is_open)

    def _quoted(self, value: Any) -> Any:
        """A caller's JSON, with all of its text quoted."""
        if isinstance(value, dict):
            return {self._vocabulary.quote(name): self._quoted(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._quoted(item) for item in value]
        return self._vocabulary.quote(value) if isinstance(value, str) else value

    def _with_end_of(self, cut: str, shown: Conversation, form: Formatter, limit: int) -> Prompt | None:
        def attempt(length: int) -> Prompt | None:
            return self._within(_formatted(shown, form, limit, older=cut[len(cut) - length :]), shown, limit)

        return largest(range(len(cut) + 1), attempt)[1]

    def _whole(self, conversation: Conversation, variables: Kwargs, limit: int) -> Prompt | None:
        if isinstance(self._form, ChatTemplate):
            return self._within(self._form.render(conversation.messages(), variables), conversation, limit)
        return self._within(_formatted(conversation, self._form, limit), conversation, limit)

    def _within(self, text: str | None, conversation: Conversation, limit: int) -> Prompt | None:
        add_start = isinstance(self._form, Formatter)  # A chat template writes its own start token.
        if text is None or (tokens := self._vocabulary.encode_within(text, limit, add_start=add_start)) is None:
            return None
        text, conversation = self._vocabulary.unquote(text), conversation.map_text(self._vocabulary.unquote)
        form = self._artifact.reasoning
        return Prompt(text, tokens, conversation, self._next_turns(conversation), form, form.is_opened_by(text))

    def _next_turns(self, conversation: Conversation) -> tuple[str, ...]:
        """Where turns are lines with no token to end them, a model goes on to write the user's too."""
        if self._source.endswith(PLAIN_TEMPLATE):
            names = ["User", conversation.user_name]
        elif isinstance(self._form, Formatter) and self._form.user_template.startswith("{user_name}:"):
            speakers = [turn.speaker for turn in reversed(conversation.turns) if not turn.is_bot]
            names = [conversation.user_name, *speakers]
        else:
            return ()
        return tuple(f"\n{name}:" for name in dict.fromkeys(names))[:_MOST_SPEAKERS]


def _formatted(conversation: Conversation, form: Formatter, limit: int, older: str = "") -> str | None:
    parts = conversation.parts(form, older)
    is_too_long = sum(part.length() for part in parts) > _most_characters(limit)
    return None if is_too_long else "".join(part.text() for part in parts)


def _most_characters(limit: int) -> int:
    """At least a million, for tokenizers that drop text, and at most 16, for a request with no limit."""
    return min(max(limit * _MOST_CHARACTERS_PER_TOKEN, 2**20), 2**24)


def _checked(prompt: Prompt | None, limit: int) -> Prompt:
    if prompt is None:
        raise _too_long("the prompt is", limit)
    if not prompt.tokens:
        raise InvalidInput("the prompt is empty", code="empty_prompt")
    return prompt


def _too_long(what: str, limit: int) -> InvalidInput:
    return InvalidInput(
        f"{what} too long: over this model's input limit of {limit} tokens", code="context_length_exceeded"
    )
