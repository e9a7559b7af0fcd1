"""Publishes to JetStream and waits for its acknowledgement.

nats-py's `publish` takes the first reply for that, but a faststream subscriber replies to whatever it hears, and is
often quicker. Its `publish_async` waits on, but loses JetStream's refusals.
"""

import asyncio
import itertools
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.errors import APIError, NoStreamResponseError


class Publisher:
    def __init__(self, client: Client, timeout: float) -> None:
        self._client = client
        self._timeout = timeout
        self._inbox = client.new_inbox()
        self._is_listening = False
        self._numbers = itertools.count()
        self._waiting: dict[str, asyncio.Future[dict[str, Any]]] = {}

    async def publish(self, subject: str, data: bytes, headers: Mapping[str, str]) -> int:
        """The message's position in its stream."""
        reply = f"{self._inbox}.{next(self._numbers)}"
        self._waiting[reply] = acknowledged = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(self._timeout):
                if not self._is_listening:
                    await self._client.subscribe(f"{self._inbox}.*", cb=self._on_reply)
                    self._is_listening = True
                await self._client.publish(subject, data, reply, dict(headers) or None)
                ack = await acknowledged
        finally:
            del self._waiting[reply]
        if "error" in ack:
            raise APIError(**ack["error"])
        return int(ack["seq"])

    async def _on_reply(self, message: Msg) -> None:
        if (waiting := self._waiting.get(message.subject)) is None or waiting.done():
            return
        if (message.headers or {}).get("Status") == "503":
            waiting.set_exception(NoStreamResponseError())
        with suppress(ValueError):
            match json.loads(message.data):
                case {"stream": str(), "seq": int()} | {"error": {"code": int()}} as ack:
                    waiting.set_result(dict(ack))
