"""Reply ids that prove where they came from, and users' names as keyed hashes. Neither needs anything stored."""

import hmac
import re
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, Self

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.topology import SECRETS

_KEY = "gateway"
# A predictor puts the kind of reply in front, as in `chatcmpl-`.
_REPLY_ID = re.compile(
    r"(?:[a-z]+[-_])?(?P<id>(?P<mac>[0-9a-f]{16})"
    r"(?P<signed>(?P<time>[0-9a-f]{12})(?P<choices>[0-9a-f]{2})[0-9a-f]{20}-(?P<model>[a-z0-9_-]+)))"
)


class IssuedReply(NamedTuple):
    id: str
    model: str
    choices: int
    time: datetime


class Signer:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    @classmethod
    async def load(cls, bus: Bus) -> Self:
        """The first gateway of an installation draws the secret."""
        while (stored := await bus.get(SECRETS, _KEY)) is None:
            with suppress(Raced):
                await bus.put(SECRETS, _KEY, secrets.token_hex(32).encode(), after=0)
        return cls(stored.data)

    def voter(self, user: str | None) -> str | None:
        return self._mac("user", user)[:32] if user else None

    def issue(self, model: str, choices: int) -> str:
        signed = f"{int(time.time() * 1000):012x}{min(choices, 255):02x}{secrets.token_hex(10)}-{model}"
        return self._mac("reply", signed)[:16] + signed

    def recognise(self, reply_id: str) -> IssuedReply | None:
        parts = _REPLY_ID.fullmatch(reply_id)
        if parts is None or not hmac.compare_digest(parts["mac"], self._mac("reply", parts["signed"])[:16]):
            return None
        issued = datetime.fromtimestamp(int(parts["time"], 16) / 1000, UTC)
        return IssuedReply(parts["id"], parts["model"], int(parts["choices"], 16), issued)

    def _mac(self, purpose: str, text: str) -> str:
        return hmac.digest(self._secret, f"{purpose}:{text}".encode(errors="surrogatepass"), "sha256").hex()
