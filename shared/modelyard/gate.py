"""A check of your own, which the submissions that require it must pass before they are deployed."""

import importlib
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from pydantic import SecretStr

from modelyard._domain.errors import InvalidInput
from modelyard._domain.names import is_name
from modelyard._domain.pipeline import RESERVED_VERDICTS
from modelyard._domain.record import Record
from modelyard._domain.verdicts import Verdict
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.model import ModelClient, NoReply


class Model:
    """The model under check. Any OpenAI client can call it too, with `base_url`, `api_key` and `id` as the model."""

    def __init__(self, record: Record, base_url: str, api_key: str) -> None:
        self.id = record.id
        self.record = record
        self.base_url = base_url
        self.api_key = api_key
        context = record.artifact.usable_context_tokens if record.artifact else None
        self._client = ModelClient(Endpoint(base_url, SecretStr(api_key), record.id, context))

    async def chat(self, messages: str | Sequence[Mapping[str, Any]], **params: Any) -> str:
        """Its reply to one user message, or to OpenAI-style messages. `params` are OpenAI's."""
        if params.get("stream"):
            raise InvalidInput("stream: use an OpenAI client with base_url and api_key for a reply in pieces")
        try:
            return (await self._client.chat(messages, **params)).text
        except NoReply as error:
            if error.was_refused:
                raise InvalidInput(error.message) from None
            raise


Check = Callable[[Model], Awaitable[Verdict]]


class Gate:
    """Gives the verdict `name`. Without `url`, `key` and `nats_url` it reads the settings, and then `connection.json`.

    `concurrency` is how many models this process checks at once.
    """

    def __init__(
        self,
        name: str,
        *,
        concurrency: int = 1,
        url: str | None = None,
        key: str | None = None,
        nats_url: str | None = None,
    ) -> None:
        try:
            importlib.import_module("modelyard._gate")
        except ModuleNotFoundError as error:
            message = f"a Gate needs the extra `bus`, as {error.name} is missing: pip install 'modelyard[bus]'"
            raise ModuleNotFoundError(message, name=error.name) from None
        if not is_name(name):
            raise InvalidInput("a gate's name is up to 63 lower-case letters, digits, - and _")
        if name in RESERVED_VERDICTS:
            raise InvalidInput(f"{name} is a built-in verdict, which only the platform gives")
        if concurrency < 1:
            raise InvalidInput("concurrency: must be at least 1")
        self.name = name
        self._concurrency = concurrency
        self._url, self._key, self._nats_url = url, key, nats_url
        self._check: Check | None = None

    def check(self, function: Check) -> Check:
        """An exception is no verdict: the function is called again later, so it must be safe to run twice."""
        if self._check is not None:
            raise InvalidInput(f"the gate {self.name} has a check already: make a Gate for each verdict")
        if not inspect.iscoroutinefunction(function):
            raise InvalidInput("a check is an `async def` function. It may still call code that blocks")
        self._check = function
        return function

    def run(self) -> None:
        """Serve until SIGTERM or Ctrl-C, logging to standard error unless the program has set logging up."""
        from modelyard import _gate

        _gate.run(self.name, self.serve())

    async def serve(self) -> None:
        """Serve until cancelled. Checks run on the caller's event loop."""
        from modelyard import _gate

        if (check := self._check) is None:
            raise InvalidInput(f"the gate {self.name} has no check: decorate a function with @gate.check")

        async def run_check(record: Record, base_url: str, key: str) -> Verdict:
            model = Model(record, base_url, key)
            async with model._client:
                return await check(model)

        await _gate.serve(self.name, run_check, self._concurrency, self._url, self._key, self._nats_url)
