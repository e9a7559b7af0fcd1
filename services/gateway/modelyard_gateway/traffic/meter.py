"""Counts each request to a model in memory as it ends, and stores the totals once a second."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from modelyard._bus.connection import Bus
from modelyard._domain.errors import Unavailable
from modelyard._runtime.event_loop import repeat
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.traffic.allowances import Allowances
from modelyard_gateway.traffic.canary import StepCounts
from modelyard_gateway.traffic.history import History
from modelyard_gateway.traffic.metrics import UsageMetrics
from modelyard_gateway.traffic.tally import Labels, Tally
from modelyard_gateway.traffic.trace import Trace

_SECONDS_BETWEEN_SAVES = 1.0


class Meter:
    def __init__(self, bus: Bus) -> None:
        self.allowances = Allowances(bus)
        self.history = History(bus)
        self._metrics = UsageMetrics()
        self.steps = StepCounts(bus)
        self._fresh: defaultdict[Labels, Tally] = defaultdict(Tally)
        self._for_history: list[Mapping[Labels, Tally]] = []
        self._saving = asyncio.Lock()

    def count(self, caller: KeyHolder, trace: Trace) -> None:
        latency, record, report = time.monotonic() - trace.started, trace.record, trace.report
        # A gate's calls are the pipeline's own, and say nothing of a model's traffic. They still count for their key.
        if record is None or record.status != "deployed" or caller.role == "evaluator":
            tally = self._fresh[Labels(key=caller.actor, key_id=caller.key_id)]
        else:
            tally = self._fresh[Labels(record.submission.project, record.id, trace.alias, caller.actor, caller.key_id)]
        self.steps.end(trace)
        if trace.miss and trace.has_failed_canary:
            canary, _ = trace.miss
            self._fresh[Labels(canary.submission.project, canary.id)].merge(Tally(requests=1, failed=1))
        tally.requests += 1
        tally.failed += trace.outcome == "failed"
        tally.rejected += trace.outcome == "rejected"
        if report:
            # A stream that was cut short has no count of its own, and most events are one token.
            written = report.completion_tokens if trace.outcome == "answered" else trace.events
            tally.prompt_tokens += report.prompt_tokens
            tally.completion_tokens += written
            self.allowances.spend_tokens(caller, report.prompt_tokens + written)
        if trace.outcome == "answered":
            tally.latency.add(latency)
            if trace.first_byte:
                tally.ttft.add(trace.first_byte - trace.started)
            elif report:
                tally.ttft.add(max(latency - report.writing_seconds, 0))

    def metrics(self) -> UsageMetrics:
        self._hand_on()
        return self._metrics

    def _hand_on(self) -> None:
        fresh, self._fresh = self._fresh, defaultdict(Tally)
        self._metrics.add(fresh)
        self._for_history.append(fresh)

    async def save(self) -> None:
        async with self._saving:
            self._hand_on()
            while self._for_history:
                self.history.add(self._for_history.pop())
            with suppress(Unavailable):
                await self.steps.save()
                await self.history.save()

    async def keep_saving(self) -> None:
        await repeat(_SECONDS_BETWEEN_SAVES, self.save)
