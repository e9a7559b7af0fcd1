"""A record as people read it, and as a build reads it: the exit status."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from modelyard import Record, Unavailable, Verdict
from modelyard._domain.advice import advise
from modelyard._domain.headlines import describe_sampling, headline_figures, sentence, set_gates
from modelyard._domain.record import Artifact, Waiting
from modelyard._domain.verdicts import BuiltInVerdict, ProfileVerdict, QualityVerdict, StressVerdict
from modelyard_cli.output import Exit, out, print_json, printable

_STYLES = {
    **dict.fromkeys(("deployed", "passed"), "green"),
    **dict.fromkeys(("pending", "inconclusive", "redeploying", "degraded"), "yellow"),
    **dict.fromkeys(("failed", "down"), "red"),
}
_LONGEST_FIGURE = 120


def exit_status(record: Record) -> Exit:
    """By whether the model got through its gates, also if it has been parked or torn down since."""
    if record.failure:
        return Exit.GATE_FAILED if record.failure.kind == "gate" else Exit.FAILURE
    has_passed = all(name in record.verdicts and record.verdicts[name].outcome == "passed" for name in record.gates)
    return Exit.OK if record.gates and has_passed else Exit.FAILURE


def require_removed(record: Record) -> None:
    """For a record whose operation was waited for."""
    if record.stage == "teardown" and record.waiting:
        held_up = f"the clean-up of {record.id} is held up ({record.waiting.reason})"
        raise Unavailable(f"{held_up}; it goes on while Modelyard runs")


def show(record: Record, as_json: bool, *, with_history: bool = False) -> None:
    if as_json:
        print_json(record)
    else:
        out.print(report(record, with_history=with_history))


def report(record: Record, *, with_history: bool = False) -> RenderableType:
    summary = Table.grid(padding=(0, 2))
    summary.add_column(style="bold", no_wrap=True)
    summary.add_column(overflow="fold")
    names = dict.fromkeys([*record.verdicts, *record.awaiting])
    leading = _verdicts(record, [name for name in names if name == QualityVerdict.verdict_name])
    others = _verdicts(record, [name for name in names if name != QualityVerdict.verdict_name])
    for label, value in (*leading, *_facts(record), *others, *(_history(record) if with_history else ())):
        summary.add_row(plain(label), plain(value) if isinstance(value, str) else value)
    return Group(Text.assemble((record.id, "bold"), "  ", standing(record)), summary)


def standing(record: Record) -> Text:
    return coloured(record.status) + ("" if record.condition == record.status else f" ({record.condition})")


def plain(text: str) -> Text:
    return Text(printable(text))


def coloured(word: str) -> Text:
    return Text(printable(word), style=_STYLES.get(word, ""))


def table(header: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    """Cells fold rather than being cut, and the first, which people copy, stays whole."""
    grid = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        grid.add_column(plain(title), overflow="fold", no_wrap=index == 0)
    for row in rows:
        grid.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    return grid


def figure(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_FIGURE else f"{text[:_LONGEST_FIGURE]}..."


def size(count: int) -> str:
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def _facts(record: Record) -> Iterator[tuple[str, str]]:
    submission, failure, advice = record.submission, record.failure, advise(record)
    gates = set_gates(record) if failure and failure.kind == "gate" else {}
    yield "model", submission.model_repo
    yield "owner", f"{record.owner}, in the project {submission.project}"
    facts = {
        "labels": ", ".join(f"{name}={value}" for name, value in submission.labels.items()),
        "aliases": ", ".join(record.aliases),
        "holds": ", ".join(record.holds),
        "teardown": record.teardown_due and f"due {record.teardown_due.astimezone():%F %R %Z}",
        "reason": None if failure and failure.message == record.reason else record.reason,
        "failure": failure and f"{failure.message} ({failure.kind}: {failure.code}, at {failure.stage})",
        "next": advice and advice.step,
        "gates": ", ".join(f"{name} {limit}" for name, limit in gates.items()),
        "retired": record.retirement if record.status == "torndown" else None,
        "health": _health(record),
        "stage": activity(record),
        "stages": ", ".join(f"{stage.name} {stage.seconds:.1f}s" for stage in record.stages),
        "artifact": record.artifact and _describe(record.artifact, record.has_files),
        "sampling": describe_sampling(submission.generation_params),
    }
    yield from ((label, text) for label, text in facts.items() if text)


def _history(record: Record) -> Iterator[tuple[str, str]]:
    for index, (time, event, actor, reason) in enumerate(record.timeline()):
        line = f"{time.astimezone():%F %R}  {event}, by {actor}"
        yield "" if index else "history", f"{line}: {reason}" if reason else line


def _health(record: Record) -> str | None:
    restarts = f", restarts: {record.restarts}" if record.restarts else ""
    return record.health and record.health + restarts + (f" ({record.health_reason})" if record.health_reason else "")


def activity(record: Record) -> str:
    return f"{record.stage}: {describe_wait(record.waiting)}" if record.waiting else record.stage or ""


def describe_wait(waiting: Waiting) -> str:
    return waiting.reason + (f" (number {waiting.position} in line)" if waiting.position else "")


def _describe(artifact: Artifact, has_files: bool) -> str:
    bits = f", {artifact.bits_per_weight:.3g} bits a weight" if artifact.bits_per_weight else ""
    if artifact.quantized_share and artifact.quantized_share < 1:
        bits += f", {artifact.quantized_share:.0%} of the linear weights"
    if not has_files:
        return "\n".join([f"{artifact.scheme}{bits}; its files are deleted", *artifact.notes])
    if artifact.bits_per_byte:
        bits += f"; the original needs {artifact.bits_per_byte:.2f} bits a byte on prose"
    first_line = f"{artifact.scheme} on {artifact.engine}, {size(artifact.bytes)}{bits}"
    return "\n".join([first_line, artifact.uri, *artifact.notes])


def describe_verdict(verdict: Verdict) -> str:
    if isinstance(verdict, BuiltInVerdict):
        return sentence(verdict)
    return ", ".join(f"{label} {figure(value)}" for label, value in headline_figures(verdict).items())


def categories_table(own: Mapping[str, float], baseline: Mapping[str, float]) -> Table:
    columns = {"score": own} | ({"baseline": baseline} if baseline else {})
    return table(["category", *columns], [[name, *(f"{each[name]:.2f}" for each in columns.values())] for name in own])


def _verdicts(record: Record, names: Iterable[str]) -> Iterator[tuple[str, RenderableType]]:
    for name in names:
        if (verdict := record.verdicts.get(name)) is None:
            # After `deployed`, all that is left runs side by side.
            is_under_way = record.status == "deployed" or record.stage == name
            yield name, Text("under way" if is_under_way else "to come", style="dim")
            continue
        yield name, Text.assemble(coloured(verdict.outcome), plain(f"  {describe_verdict(verdict)}".rstrip()))
        if verdict.reason:
            yield "", verdict.reason
        if isinstance(verdict, QualityVerdict) and len(verdict.categories) > 1:
            yield "", categories_table(verdict.categories, verdict.baseline["categories"] if verdict.baseline else {})
        if isinstance(verdict, StressVerdict) and verdict.percentiles:
            yield "", _percentiles(verdict.percentiles)
        if isinstance(verdict, ProfileVerdict) and verdict.levels:
            yield "", _levels(verdict.levels)
        for kind, style in (("warning", "yellow"), ("note", "dim")):
            remarks = verdict.get(f"{kind}s")
            for remark in remarks if isinstance(remarks, list) else ():
                yield "", Text(printable(f"{kind}: {remark}"), style=style)


def _percentiles(percentiles: dict[str, float | None]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_row(*(Text(printable(f"p{rank}"), style="dim") for rank in percentiles))
    grid.add_row(
        *(plain(f"{value:.2f}" if isinstance(value, float) else figure(value)) for value in percentiles.values())
    )
    return grid


def _levels(levels: Sequence[Mapping[str, Any]]) -> Table:
    def row(level: Mapping[str, Any]) -> list[str]:
        load = f"{level['concurrency']} at once" if level.get("concurrency") else f"{figure(level.get('rate'))}/s"
        medians = [figure((level.get(name) or {}).get("p50")) for name in ("latency", "ttft", "tbt")]
        return [load, f"{level.get('failed')}/{level.get('requests')}", figure(level.get("throughput")), *medians]

    return table(["load", "failed", "req/s", "p50 s", "TTFT s", "TBT s"], map(row, levels))
