"""Requests become token ids here. Only persona chat is ever truncated. Every call blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from modelyard import InvalidInput
from modelyard._domain.formatter import PRESETS, Formatter
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.prompts.chat_template import ChatTemplate, Message
from modelyard_predictor.prompts.conversation import Conversation
from modelyard_predictor.prompts.filled_template import end_of

# No text of more characters than this for each token of the limit is written out.
_MOST_CHARACTERS_PER_TOKEN = 64


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: list[int]
    conversation: Conversation | None = None
    # Stop words that the prompt's form needs, besides those of the request.
    stop: tuple[str, ...] = ()


class Prompter:
    """A submission's formatter comes first, then the model's chat template, then the default formatter."""

    def __init__(self, artifact: Artifact, formatter: Formatter | None) -> None:
        self._vocabulary = artifact.vocabulary
        source = None if formatter else artifact.chat_template()
        self._form = ChatTemplate(source, artifact.named_tokens) if source else formatter or PRESETS["default"]
        self._is_fallback = not source and not formatter

    def close(self) -> None:
        if isinstance(self._form, ChatTemplate):
            self._form.close()

    def of_text(self, prompt: str | list[int], limit: int) -> Prompt:
        if isinstance(prompt, str):
            tokens = self._vocabulary.encode_within(prompt, limit, add_start=True)
            return _checked(None if tokens is None else Prompt(prompt, tokens), limit)
        self._vocabulary.check(prompt)
        return _checked(Prompt(self._vocabulary.decode(prompt), prompt) if len(prompt) <= limit else None, limit)

    def of_messages(self, messages: Sequence[Message], limit: int) -> Prompt:
        quoted = [{field: self._vocabulary.quote(text) for field, text in message.items()} for message in messages]
        conversation = Conversation.of_messages(quoted)
        if isinstance(self._form, ChatTemplate):
            return _checked(self._within(self._form.render(quoted), conversation, limit), limit)
        return _checked(self._formatted(conversation, self._form, limit), limit)

    def of_persona(self, conversation: Conversation, limit: int) -> Prompt:
        """The newest history that fits. The memory, the prompt and the response template are never cut."""
        conversation = conversation.map_text(self._vocabulary.quote)
        # Each turn takes a token at least, so older ones need not even be tried.
        most = min(len(conversation.turns), limit)
        kept, prompt = _largest(most, lambda count: self._whole(conversation.newest(count), limit))
        if prompt is None:
            raise _too_long("the memory and the prompt alone are", limit)
        if kept == len(conversation.turns):
            return _checked(prompt, limit)
        if isinstance(self._form, Formatter) and not self._form.truncate_by_message:
            shown = conversation.newest(kept)
            cut = end_of([conversation.part_of(self._form, conversation.turns[-kept - 1])], _most_characters(limit))
            added, prompt = self._with_end_of(cut, shown, self._form, limit)
            kept += bool(added)
        if not kept:
            raise _too_long("with the memory and the prompt, the newest message is", limit)
        return _checked(prompt, limit)

    def _with_end_of(self, cut: str, shown: Conversation, form: Formatter, limit: int) -> tuple[int, Prompt | None]:
        def attempt(length: int) -> Prompt | None:
            return self._formatted(shown, form, limit, older=cut[len(cut) - length :])

        return _largest(len(cut), attempt)

    def _whole(self, conversation: Conversation, limit: int) -> Prompt | None:
        if isinstance(self._form, ChatTemplate):
            return self._within(self._form.render(conversation.messages()), conversation, limit)
        return self._formatted(conversation, self._form, limit)

    def _formatted(self, conversation: Conversation, form: Formatter, limit: int, older: str = "") -> Prompt | None:
        parts = conversation.parts(form, older)
        if sum(part.length() for part in parts) > _most_characters(limit):
            return None
        return self._within("".join(part.text() for part in parts), conversation, limit)

    def _within(self, text: str, conversation: Conversation, limit: int) -> Prompt | None:
        # A chat template writes its own start token.
        tokens = self._vocabulary.encode_within(text, limit, add_start=isinstance(self._form, Formatter))
        if tokens is None:
            return None
        prompt = Prompt(self._vocabulary.unquote(text), tokens, conversation.map_text(self._vocabulary.unquote))
        # A model that was never taught to chat would go on to write the user's turn too.
        return replace(prompt, stop=(f"\n{conversation.user_name}:",)) if self._is_fallback else prompt


def _most_characters(limit: int) -> int:
    """At least a million, for tokenizers that drop text, and at most 16, for a request with no limit."""
    return min(max(limit * _MOST_CHARACTERS_PER_TOKEN, 2**20), 2**24)


def _largest(most: int, attempt: Callable[[int], Prompt | None]) -> tuple[int, Prompt | None]:
    """The largest amount up to `most` whose prompt fits, with that prompt, by bisection."""
    if prompt := attempt(most):
        return most, prompt
    fits, too_much = -1, most
    while too_much - fits > 1:
        middle = (fits + too_much) // 2
        if found := attempt(middle):
            fits, prompt = middle, found
        else:
            too_much = middle
    return fits, prompt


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
