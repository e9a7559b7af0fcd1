"""Talking to models."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from modelyard._client.replies import ReplyText, chunks, whole
from modelyard._client.routes.base import Routes, path_of

Messages = str | Sequence[Mapping[str, Any]]


class ChatRoutes(Routes):
    def chat(self, model: str, messages: Messages, **params: Any) -> ReplyText:
        """The reply of a model or alias to one user message, or to OpenAI-style messages. `params` are OpenAI's."""
        reply = whole(self._connection, "/v1/chat/completions", _chat_body(model, messages, params), "stream_chat")
        return ReplyText.of(reply["choices"][0]["message"]["content"], reply)

    def stream_chat(self, model: str, messages: Messages, **params: Any) -> Iterator[ReplyText]:
        """The same reply in pieces. Closing the iterator stops the generation."""
        for chunk in chunks(self._connection, "/v1/chat/completions", _chat_body(model, messages, params)):
            for choice in chunk.get("choices", ()):
                if choice["index"] == 0 and (text := choice["delta"].get("content")):
                    yield ReplyText.of(text, chunk)

    def persona_chat(self, model: str, **fields: Any) -> dict[str, Any]:
        """`fields` are the route's, such as `memory` and `chat_history`. The reply is in `model_output`."""
        return whole(self._connection, path_of("submissions", model, "chat"), fields, "stream_persona_chat")

    def stream_persona_chat(self, model: str, **fields: Any) -> Iterator[dict[str, Any]]:
        """Events whose `choices` hold more of the `model_output`."""
        return chunks(self._connection, path_of("submissions", model, "chat"), fields)


def _chat_body(model: str, messages: Messages, params: dict[str, Any]) -> dict[str, Any]:
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else [*map(dict, messages)]
    return {"model": model, "messages": listed, **params}
