"""Bounds on load. Whatever is over them is refused at once, and never queued."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Gauge

from modelyard._domain.errors import Unavailable
from modelyard_gateway.errors import RateLimited

_OPEN = Gauge("modelyard_gateway_open", "Generations, streams and bytes of bodies held open", ["kind"])
_BURST_SECONDS = 10
_HELD_FOR_EACH_LEFT = 3


class Slots:
    """A bound that keys share. Each leaves a third of what it holds free, so one alone gets three quarters."""

    def __init__(self, kind: str, most: int) -> None:
        self._kind = kind
        self._most = most
        self._taken = 0
        self._held: Counter[str] = Counter()
        _OPEN.labels(kind).set_function(lambda: self._taken)

    @contextmanager
    def hold(self, key_id: str, amount: int = 1) -> Iterator[None]:
        left, own = self._most - self._taken - amount, self._held[key_id]
        if left < 0:
            raise Unavailable(f"the gateway is at its limit of {self._most} open {self._kind}", code="overloaded")
        if own and own + amount > _HELD_FOR_EACH_LEFT * left:
            message = f"this key holds its share of the gateway's limit of {self._most} open {self._kind}"
            raise Unavailable(message, code="overloaded")
        self._taken += amount
        self._held[key_id] += amount
        try:
            yield
        finally:
            self._taken -= amount
            self._held[key_id] -= amount


class RateLimit:
    """A token bucket for each key."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._burst = max(1.0, per_second * _BURST_SECONDS)
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, key_id: str) -> None:
        now = time.monotonic()
        tokens, then = self._buckets.get(key_id, (self._burst, now))
        tokens = min(self._burst, tokens + (now - then) * self._per_second)
        if tokens < 1:
            message = f"this key is over its limit of {self._per_second:g} requests a second"
            raise RateLimited(message)
        self._buckets[key_id] = (tokens - 1, now)
