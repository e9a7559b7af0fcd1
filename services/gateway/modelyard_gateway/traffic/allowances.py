"""A key's limits on its requests and tokens a minute. Replicas tell each other what is spent, without waiting."""

import asyncio
import math
import time
import uuid
from collections import defaultdict, deque
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from modelyard._bus.connection import Bus
from modelyard._bus.topology import SPENDING_SUBJECT
from modelyard_gateway.errors import RateLimited
from modelyard_gateway.keys import KeyHolder

_MINUTE = 60.0
_SECONDS_BETWEEN_NEWS = 0.02


class _LastMinute:
    def __init__(self) -> None:
        self._spent: deque[tuple[float, int]] = deque()
        self._total = 0

    def add(self, amount: int) -> None:
        self._expire()
        self._spent.append((time.monotonic(), amount))
        self._total += amount

    def seconds_until_under(self, limit: int) -> float:
        self._expire()
        left, until = self._total, 0.0
        for when, amount in self._spent:
            if left < limit:
                break
            left, until = left - amount, when + _MINUTE
        return max(until - time.monotonic(), 0)

    def _expire(self) -> None:
        while self._spent and self._spent[0][0] <= time.monotonic() - _MINUTE:
            self._total -= self._spent.popleft()[1]


class _News(BaseModel):
    replica: str
    # Each is a key's id, `requests` or `tokens`, and how many.
    spent: list[tuple[str, str, int]]


class Allowances:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._replica = uuid.uuid4().hex
        self._minutes: defaultdict[tuple[str, str], _LastMinute] = defaultdict(_LastMinute)
        self._untold: asyncio.Queue[tuple[str, str, int]] = asyncio.Queue()

    def admit(self, caller: KeyHolder) -> None:
        """A reply's tokens are known only afterwards, so the request that reaches that limit may exceed it."""
        for unit, limit in (("requests", caller.requests_per_minute), ("tokens", caller.tokens_per_minute)):
            if limit and (wait := self._minutes[caller.key_id, unit].seconds_until_under(limit)):
                raise RateLimited(f"this key is at its limit of {limit} {unit} a minute", math.ceil(wait))
        if caller.requests_per_minute:
            self._spend(caller.key_id, "requests", 1)

    def spend_tokens(self, caller: KeyHolder, tokens: int) -> None:
        if caller.tokens_per_minute and tokens:
            self._spend(caller.key_id, "tokens", tokens)

    def _spend(self, key_id: str, unit: str, amount: int) -> None:
        self._minutes[key_id, unit].add(amount)
        self._untold.put_nowait((key_id, unit, amount))

    async def tell_others(self) -> None:
        while True:
            spent = [await self._untold.get(), *(self._untold.get_nowait() for _ in range(self._untold.qsize()))]
            await self._bus.tell(SPENDING_SUBJECT, _News(replica=self._replica, spent=spent).model_dump_json().encode())
            await asyncio.sleep(_SECONDS_BETWEEN_NEWS)

    async def hear_others(self) -> None:
        async with self._bus.listen(SPENDING_SUBJECT) as messages:
            while True:
                with suppress(ValidationError):
                    news = _News.model_validate_json((await messages.get()).data)
                    for key_id, unit, amount in news.spent if news.replica != self._replica else ():
                        self._minutes[key_id, unit].add(amount)
