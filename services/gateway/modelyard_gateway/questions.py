"""Plain NATS requests, which any one replica of a service answers."""

from typing import TypeVar

import nats.errors
from pydantic import BaseModel

from modelyard._bus.connection import Bus
from modelyard._bus.router import ERROR_HEADER
from modelyard._domain.errors import ModelyardError, Unavailable

T = TypeVar("T", bound=BaseModel)


async def ask_service(
    bus: Bus, service: str, subject: str, answer: type[T], question: BaseModel | None = None, timeout: float = 5
) -> T:
    body = question.model_dump_json().encode() if question else b"{}"
    title = service.replace("_", " ")
    with bus.outages():
        try:
            reply = await bus.client.request(subject, body, timeout=timeout)
        except (nats.errors.NoRespondersError, TimeoutError):
            raise Unavailable(f"the {title} is not answering", code=f"{service}_unavailable") from None
    if error := (reply.headers or {}).get(ERROR_HEADER):
        raise ModelyardError(f"the {title} failed with {error}; its log has the cause", code="internal")
    return answer.model_validate_json(reply.data)
