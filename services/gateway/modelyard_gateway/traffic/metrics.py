"""This replica's usage, for Prometheus. A key appears by its id, as only an admin may see other keys' names."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from modelyard_gateway.traffic.tally import BINS_TO_DOUBLE, Durations, Labels, Tally

_MOST_SERIES = 500
_IDLE_SECONDS = 3600
# No model or alias can have this name.
_OTHER = ("(other)",) * 3
_COUNTERS = {
    "requests": "Requests to models",
    "failed": "Those that failed by a fault or an overload of the model's server",
    "rejected": "Those that were refused for the client's own mistake, or by a limit",
    "prompt_tokens": "Tokens read",
    "completion_tokens": "Tokens written",
}
_HISTOGRAMS = {"latency": "Until a reply was complete", "ttft": "Until its first token"}
# From 16 ms to 256 s.
_POWERS = range(-6, 9)


class UsageMetrics(Collector):
    def __init__(self) -> None:
        self._tallies: defaultdict[tuple[str, ...], Tally] = defaultdict(Tally)
        self._total = Tally()
        self._last_called: dict[str, float] = {}

    def add(self, tallies: Mapping[Labels, Tally]) -> None:
        now = time.monotonic()
        self._last_called |= {labels.model: now for labels in tallies}
        if len(self._tallies) >= _MOST_SERIES:
            self._forget_models_idle_since(now - _IDLE_SECONDS)
        for labels, tally in tallies.items():
            series = labels.model, labels.alias, labels.key_id
            has_room = series in self._tallies or len(self._tallies) < _MOST_SERIES
            self._tallies[series if has_room else _OTHER].merge(tally)
            self._total.merge(tally)

    def _forget_models_idle_since(self, instant: float) -> None:
        """Models come and go, so without this the newest would soon have no label."""
        self._last_called = {model: last for model, last in self._last_called.items() if last >= instant}
        for series in [each for each in self._tallies if each != _OTHER and each[0] not in self._last_called]:
            del self._tallies[series]

    def without_labels(self) -> "UsageMetrics":
        totals = UsageMetrics()
        totals.add({Labels(): self._total})
        return totals

    def collect(self) -> Iterator[Metric]:
        for name, words in _COUNTERS.items():
            counter = CounterMetricFamily(f"modelyard_usage_{name}", words, labels=("model", "alias", "key"))
            for series, tally in self._tallies.items():
                counter.add_metric(series, getattr(tally, name))
            yield counter
        for name, words in _HISTOGRAMS.items():
            merged: defaultdict[tuple[str, ...], Durations] = defaultdict(Durations)
            for series, tally in self._tallies.items():
                merged[series[:2]].merge(getattr(tally, name))
            histogram = HistogramMetricFamily(f"modelyard_usage_{name}_seconds", words, labels=("model", "alias"))
            for series, durations in merged.items():
                if durations.bins:
                    histogram.add_metric(series, _buckets(durations), durations.total)
            yield histogram


def _buckets(durations: Durations) -> list[tuple[str, float]]:
    def up_to(power: float) -> int:
        return sum(count for index, count in durations.bins.items() if index <= power * BINS_TO_DOUBLE)

    return [*((str(2.0**power), up_to(power)) for power in _POWERS), ("+Inf", up_to(math.inf))]
