"""The one way to ask a model for a reply. Only the checker's timed streams go around it."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

import httpx
from pydantic import ValidationError

from modelyard._domain.errors import ModelyardError, Unavailable
from modelyard._inference.endpoint import Endpoint, describe_error, describe_response, error_message
from modelyard._inference.replies import Reply, read_completion, read_persona_reply, with_room_to_reason
from modelyard._runtime.backoff import backoff

T = TypeVar("T")

_TRIES = 4
_LONGEST_DELAY = 10.0
_PASSING = (429, 502, 503)


class NoReply(ModelyardError):
    """The server was reached, but gave an error, no answer in time, or something that is not a reply."""

    code = "no_reply"

    def __init__(self, message: str, status: int | None = None, *, code: str | None = None) -> None:
        super().__init__(message, code=code)
        self.status = status

    @property
    def was_refused(self) -> bool:
        return self.status in (400, 413, 422)

    @property
    def is_about_the_request(self) -> bool:
        """Asking again would give the same, as with a prompt that is too long."""
        return self.was_refused or self.code == "still_reasoning"


class ModelClient:
    """Calls raise `NoReply`, or `Unavailable` if the server cannot be reached. `timeout` covers a request's retries.

    `max_tokens` is meant for the answer. A model that is seen to reason is given room for that on top.
    """

    def __init__(self, endpoint: Endpoint, timeout: float = 180.0) -> None:
        self.endpoint = endpoint
        self._timeout = timeout
        self._http = endpoint.client()
        self._reasons = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def chat(self, messages: str | Sequence[Mapping[str, Any]], **options: Any) -> Reply:
        """A string is one message from the user. The options are those of OpenAI's chat completions."""
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
        return await self._answer("chat/completions", self._named | {"messages": turns, **options}, read_completion)

    async def persona_chat(self, conversation: Mapping[str, Any], **options: Any) -> Reply:
        """Through a predictor's `/chat`, where the submission's own formatter applies."""
        url = self.endpoint.root + self.endpoint.persona_route
        return await self._answer(url, {**conversation, **options}, read_persona_reply)

    async def post(self, route: str, body: dict[str, Any]) -> bytes:
        """Any other route of the API, such as `moderations`."""
        return await self._post(route, self._named | body)

    @property
    def _named(self) -> dict[str, Any]:
        return {"model": self.endpoint.model} if self.endpoint.model else {}

    async def _answer(self, url: str, body: dict[str, Any], read: Callable[[bytes], Reply]) -> Reply:
        async def ask(body: dict[str, Any]) -> Reply:
            content = await self._post(url, body)
            try:
                return read(content)
            except ValidationError:
                raise NoReply(f"not a chat reply: {error_message(content.decode(errors='replace'))}") from None

        limit = body.get("max_tokens")
        roomy = body | {"max_tokens": with_room_to_reason(limit, self.endpoint.context_tokens)} if limit else body
        sent = roomy if self._reasons else body
        reply = await ask(sent)
        if reply.lacked_room_to_reason and sent != roomy:
            self._reasons = True
            reply = await ask(roomy)
        if reply.is_still_reasoning:
            message = f"the model was still reasoning after {roomy.get('max_tokens') or 'all its'} tokens"
            raise NoReply(message, code="still_reasoning")
        return reply

    async def _post(self, url: str, body: dict[str, Any]) -> bytes:
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._post_with_retries(url, body)
        except httpx.ConnectError as error:
            raise Unavailable(f"cannot reach {self.endpoint.shown}: {describe_error(error)}") from None
        except httpx.HTTPError as error:
            raise NoReply(describe_error(error)) from None
        except TimeoutError:
            raise NoReply(f"no reply within {self._timeout:g} s") from None
        if not response.is_success:
            raise NoReply(describe_response(response), response.status_code)
        return response.content

    async def _post_with_retries(self, url: str, body: dict[str, Any]) -> httpx.Response:
        """Rides out overload and dropped connections."""
        for attempt in range(1, _TRIES):
            delay = backoff(attempt, first=0.25, longest=_LONGEST_DELAY)
            try:
                response = await self._http.post(url, json=body)
            except httpx.TransportError:
                pass
            else:
                if response.status_code not in _PASSING:
                    return response
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    delay = min(int(asked), _LONGEST_DELAY)
            await asyncio.sleep(delay)
        return await self._http.post(url, json=body)


async def all_or_none(calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but the first error stops the other calls."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(call) for call in calls]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
