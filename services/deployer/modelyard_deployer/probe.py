"""Asks a model server whether it is the right one, and whether it works."""

import asyncio
from contextlib import suppress

import httpx
from pydantic import SecretStr

from modelyard._domain.errors import Unavailable
from modelyard._domain.serving import PredictorSpec, Served

PROBE_SECONDS = 5.0
_IDENTITY_SECONDS = 60.0
_FIRST_ANSWER_SECONDS = 300.0


class Probe:
    def __init__(self, key: SecretStr | None) -> None:
        headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        # No kept connections: one could lead to a pod that is being replaced.
        self._http = httpx.AsyncClient(
            headers=headers, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0)
        )

    async def is_up(self, url: str, name: str, generation: int, seconds: float = PROBE_SECONDS) -> bool:
        with suppress(httpx.HTTPError, ValueError, AttributeError):
            identity = (await self._http.get(f"{url}/healthz", timeout=seconds)).raise_for_status().json()
            return (identity.get("name"), identity.get("generation")) == (name, generation)
        return False

    async def confirm(self, url: str, spec: PredictorSpec) -> Served | None:
        """Returns after a real answer from this very generation. A cluster says ready while old pods still serve."""
        try:
            async with asyncio.timeout(_IDENTITY_SECONDS):
                while not await self.is_up(url, spec.name, spec.generation):
                    await asyncio.sleep(0.25)
        except TimeoutError:
            raise Unavailable(f"{url} does not answer as generation {spec.generation} of {spec.name}") from None
        request = {"model": spec.submission_id, "prompt": "Hi", "max_tokens": 1}
        try:
            reply = await self._http.post(f"{url}/v1/completions", json=request, timeout=_FIRST_ANSWER_SECONDS)
            engine = await self._http.get(f"{url}/engine", timeout=_IDENTITY_SECONDS)
        except httpx.HTTPError as error:
            raise Unavailable(f"the model server gave no first answer: {error!r}") from error
        if not (reply.is_success and reply.json().get("choices")):
            raise Unavailable(f"the model server's first answer was HTTP {reply.status_code}: {reply.text[:500]}")
        # A class may name the image of a predictor that lacks this route.
        return Served.model_validate_json(engine.content) if engine.is_success else None
