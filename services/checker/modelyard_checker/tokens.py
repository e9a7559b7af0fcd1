"""Token counts from the server's own `/tokenize`, which vLLM and Modelyard's predictor have."""

import asyncio
from typing import Any

import httpx

from modelyard._inference.endpoint import Endpoint


class Tokenizer:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._client = endpoint.client()
        self._is_hung = False

    async def aclose(self) -> None:
        await self._client.aclose()

    async def count(self, content: dict[str, Any]) -> int | None:
        """The tokens in a `prompt` or in `messages`, or None where the server will not say."""
        if self._is_hung:
            return None
        try:
            async with asyncio.timeout(self._timeout):
                body = {"model": self._endpoint.model} | content
                response = await self._client.post(f"{self._endpoint.root}/tokenize", json=body)
            return int(response.json()["count"])
        except (TimeoutError, httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            self._is_hung = isinstance(error, TimeoutError)
            return None
