"""What models say, as the client gives it."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from modelyard._client.connection import PATIENT, Connection, error_of
from modelyard._domain.errors import InvalidInput, Unavailable


class ReplyText(str):
    """A reply or a piece of one, with the `id` that feedback takes and the `model` that wrote it."""

    id: str
    model: str
    # How many of the oldest messages the model did not read.
    truncated_messages: int

    @classmethod
    def of(cls, text: str | None, reply: Mapping[str, Any]) -> Self:
        made = cls(text or "")
        made.id, made.model = reply.get("id", ""), reply.get("model", "")
        made.truncated_messages = reply.get("truncated_messages", 0)
        return made


def whole(connection: Connection, path: str, body: Mapping[str, Any], streaming_method: str) -> dict[str, Any]:
    if body.get("stream"):
        raise InvalidInput(f"stream: use {streaming_method} for a reply in pieces")
    return dict(connection.request("POST", path, json=body, timeout=PATIENT))


def chunks(connection: Connection, path: str, body: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for frame in connection.frames("POST", path, json={**body, "stream": True}, timeout=PATIENT):
        if frame.data == "[DONE]":
            return
        if frame.data:
            if "error" in (chunk := frame.json()):
                raise error_of(chunk, 503)
            yield chunk
    raise Unavailable("the reply was cut off", code="model_unavailable")
