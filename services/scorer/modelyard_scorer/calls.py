"""HTTP calls to the model under test and to remote judges."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, Field

from modelyard._runtime.backoff import backoff

T = TypeVar("T")

_TRIES = 4
_LONGEST_DELAY = 10.0
_PASSING = (429, 502, 503)


async def post_patiently(client: httpx.AsyncClient, url: str, body: Any, timeout: float) -> httpx.Response:
    """Rides out overload and dropped connections. `timeout` covers all tries, and raises `TimeoutError`."""
    async with asyncio.timeout(timeout):
        for attempt in range(_TRIES - 1):
            delay = backoff(attempt + 1, first=0.25, longest=_LONGEST_DELAY)
            try:
                response = await client.post(url, json=body)
            except httpx.TransportError:
                pass
            else:
                if response.status_code not in _PASSING:
                    return response
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    delay = min(int(asked), _LONGEST_DELAY)
            await asyncio.sleep(delay)
        return await client.post(url, json=body)


async def all_or_none(calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but the first error stops the other calls."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(call) for call in calls]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


def completion_text(body: bytes) -> str:
    message = _Completion.model_validate_json(body).choices[0].message
    return message.content or message.refusal or ""
