"""Verdicts in brief and as plots, so that the page's scripts need to know none."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from modelyard._domain.headlines import main_figure, sentence
from modelyard._domain.plot import Element, Point, plot
from modelyard._domain.record import Record
from modelyard._domain.verdicts import BuiltInVerdict, Outcome, ProfileVerdict, QualityVerdict, StressVerdict, Verdict

Mark = Outcome | Literal["meaningless"]


class Tile(BaseModel):
    name: str
    outcome: Mark
    reason: str | None
    # The figure that stands out, and a sentence with the others. A user's own verdict has neither.
    title: str | None = None
    value: float | None = None
    sentence: str = ""
    figures: dict[str, str | int | float | bool]
    warnings: list[str]
    notes: list[str]
    has_replies: bool = False


def tiles(record: Record, *, may_read_replies: bool) -> list[Tile]:
    """The quality verdict has a place of its own."""
    others = {name: verdict for name, verdict in record.verdicts.items() if not isinstance(verdict, QualityVerdict)}
    return [_tile(name, verdict, may_read_replies) for name, verdict in others.items()]


def quality_of(record: Record) -> QualityVerdict | None:
    verdict = record.verdicts.get(QualityVerdict.verdict_name)
    return verdict if isinstance(verdict, QualityVerdict) else None


def mark(verdict: Verdict) -> Mark:
    return "meaningless" if isinstance(verdict, BuiltInVerdict) and verdict.get("caveat") else verdict.outcome


def _tile(name: str, verdict: Verdict, may_read_replies: bool) -> Tile:
    fields = verdict.model_dump(exclude={"outcome", "reason"})
    tile = Tile(
        name=name,
        outcome=mark(verdict),
        reason=verdict.reason,
        figures={label: value for label, value in fields.items() if isinstance(value, str | int | float)},
        warnings=_remarks(fields.get("warnings")),
        notes=_remarks(fields.get("notes")),
    )
    if isinstance(verdict, BuiltInVerdict):
        tile.sentence, tile.has_replies = sentence(verdict), may_read_replies and bool(verdict.stored_replies)
        if main := main_figure(verdict):
            tile.title, tile.value = main.title, verdict.get(main.name)
    return tile


def _remarks(given: object) -> list[str]:
    return list(map(str, given)) if isinstance(given, list) else []


def plots(record: Record) -> dict[str, Element]:
    drawn = {}
    if isinstance(profile := record.verdicts.get("profile"), ProfileVerdict) and profile.main_levels:
        drawn = _profile_plots(profile.main_levels, profile.latency_target)
    if isinstance(stress := record.verdicts.get("stress"), StressVerdict):
        points = [Point(float(rank), y) for rank, y in stress.percentiles.items() if y is not None]
        drawn["Stress check"] = plot("Percentile", "Seconds", {"": points})
    return {title: element for title, element in drawn.items() if element}


def _profile_plots(levels: Sequence[Mapping[str, Any]], target: float | None) -> dict[str, Element | None]:
    """One sweep: that of the first kind of load."""
    load, x = ("concurrency", "Requests at once") if "concurrency" in levels[0] else ("rate", "Requests sent a second")
    sweep = [level for level in levels if load in level]
    ranks = ("mean", "p50", "p90", "p99")
    latencies = {rank: [Point(level[load], level["latency"][rank]) for level in sweep] for rank in ranks}
    throughputs = [Point(level[load], level["throughput"]) for level in sweep]
    return {
        "Latency": plot(x, "Seconds", latencies, target=target),
        "Throughput": plot(x, "Requests a second", {"": throughputs}),
    }
