"""Which side a request goes to, and this replica's counts of the two sides, which the manager reads."""

import hashlib
import random
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field

from modelyard._bus.connection import Bus
from modelyard._bus.topology import STEPS
from modelyard._domain.rollout import Rollout
from modelyard._domain.step_traffic import Side, StepTraffic
from modelyard_gateway.traffic.tally import Durations
from modelyard_gateway.traffic.trace import Trace

_IDLE_SECONDS = 3600
# In mid-stream, or while there is no reply to compare with.
_LONG_SILENCE_SECONDS = 5.0


def is_for_canary(rollout: Rollout, user: str | None) -> bool:
    """A user has one draw for each canary, so stays with it as the share rises, and is not first for every one."""
    if not user:
        return random.random() * 100 < rollout.percent
    digest = hashlib.sha256(f"{rollout.name} {rollout.target} {user}".encode()).digest()
    return int.from_bytes(digest[:4]) / 2**32 * 100 < rollout.percent


@dataclass
class _Count:
    key: str
    traffic: StepTraffic = field(default_factory=StepTraffic)
    open: set[Trace] = field(default_factory=set)
    # How long both sides' replies took to begin: streams under True, and whole ones under False.
    waits: defaultdict[bool, Durations] = field(default_factory=lambda: defaultdict(Durations))
    changed_at: float = 0.0
    saved_at: float = 0.0

    def side_of(self, trace: Trace) -> Side:
        is_canary = trace.record and trace.rollout and trace.record.id == trace.rollout.target
        return self.traffic.canary if is_canary else self.traffic.baseline

    def is_overdue(self, trace: Trace) -> bool:
        """This tells a model that hangs from a client that changes its mind."""
        if trace.silent_since is None or trace.miss:
            return False
        usual = None if trace.first_byte else self.waits[trace.wants_stream].summary()
        return time.monotonic() - trace.silent_since > (usual.p90 if usual else _LONG_SILENCE_SECONDS)

    def add(self, trace: Trace) -> None:
        side, report, now = self.side_of(trace), trace.report, time.monotonic()
        if trace.miss:
            self.traffic.canary.failed += trace.has_failed_canary
        elif trace.outcome == "answered":
            side.add_reply(now - trace.sent, report.longest if report else 0, report and report.seconds_per_token)
            self.waits[trace.wants_stream].add((trace.first_byte or now) - trace.sent)
        elif trace.outcome == "failed" or (trace.outcome == "abandoned" and self.is_overdue(trace)):
            side.failed += 1
        self.changed_at = now

    def count_overdue(self) -> None:
        sides = [self.side_of(trace) for trace in self.open if self.is_overdue(trace)]
        for side in (self.traffic.canary, self.traffic.baseline):
            if (overdue := sum(each is side for each in sides)) != side.overdue:
                side.overdue, self.changed_at = overdue, time.monotonic()


class StepCounts:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._counts: dict[int, _Count] = {}

    def begin(self, trace: Trace, rollout: Rollout) -> None:
        trace.rollout = rollout
        if (count := self._counts.get(rollout.step_id)) is None:
            count = self._counts[rollout.step_id] = _Count(f"{rollout.step_id}.{uuid.uuid4().hex}")
        count.open.add(trace)

    def end(self, trace: Trace) -> None:
        if trace.rollout:
            count = self._counts[trace.rollout.step_id]
            count.open.remove(trace)
            count.add(trace)

    async def save(self) -> None:
        for step_id, count in list(self._counts.items()):
            count.count_overdue()
            if count.changed_at >= count.saved_at:
                now = time.monotonic()
                await self._bus.put(STEPS, count.key, count.traffic.model_dump_json().encode())
                count.saved_at = now
            elif not count.open and time.monotonic() - count.changed_at > _IDLE_SECONDS:
                del self._counts[step_id]
