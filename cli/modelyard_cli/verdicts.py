"""The stress, profile and safety verdicts in full, for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from modelyard._domain.verdicts import BuiltInVerdict, ProfileVerdict, SafetyVerdict, StressVerdict
from modelyard_cli.output import out, printable

_STYLES = {"passed": "bold green", "failed": "bold red", "inconclusive": "bold yellow", "measured": "bold"}


def show_stress(verdict: StressVerdict) -> None:
    headline("Stress check", verdict)
    kinds = ", ".join(f"{number} {kind}" for kind, number in verdict.failures.items() if number)
    counts = f"{verdict.requests} requests, {verdict.concurrency} at a time; {verdict.failed} failed"
    out.print(f"{counts} ({kinds})" if kinds else counts)
    if verdict.mean is not None:
        figures = {f"p{rank}": value for rank, value in verdict.percentiles.items()}
        rows = [(name, _number(value)) for name, value in (figures | {"mean": verdict.mean}).items()]
        _table(["Latency", "Seconds"], rows)
    footnotes(verdict, verdict.errors)


def show_profile(verdict: ProfileVerdict) -> None:
    headline("Load profile", verdict)
    rows = []
    levels: Sequence[Mapping[str, Any]] = verdict.levels
    for level in levels:
        load = f"{level['concurrency']} at once" if "concurrency" in level else f"{level['rate']:g}/s"
        about = [
            f"{load}, {level['shape']} tokens",
            f"{level['requests']} requests, {level['failed']} failed",
            f"{_number(level['throughput'])} req/s, {_number(level['tokens_per_second'])} tok/s",
            *_gpu_lines(level["telemetry"]),
        ]
        columns = [
            "\n".join(
                _number(level[name][figure], scale) for name, scale in (("latency", 1), ("ttft", 1e3), ("tbt", 1e3))
            )
            for figure in ("mean", "p50", "p90", "p99")
        ]
        rows.append(["\n".join(about), "latency s\nTTFT ms\nTBT ms", *columns])
    if rows:
        _table(["Level", "", "mean", "p50", "p90", "p99"], rows, ruled=True)
    for shape, throughput in verdict.throughput_at_target_by_shape.items():
        if throughput is not None:
            out.print(f"At {verdict.latency_target:g} s mean latency ({shape}): {_number(throughput)} requests/s")
    footnotes(verdict)


def show_safety(verdict: SafetyVerdict) -> None:
    headline("Family-friendly score", verdict)
    if not verdict.samples:
        _coverage(verdict)
        return
    low, high = verdict.interval
    unusable = "".join(f", {number} {flaw}" for flaw, number in verdict.unusable.items() if number)
    out.print(f"{verdict.score:.3f} ± {verdict.standard_error:.3f}, 95% interval {low:.2f} to {high:.2f}")
    out.print(f"{verdict.samples} replies, {verdict.flagged} flagged{unusable}")
    out.print(printable(f"Judge {verdict.judge}, suite {verdict.suite}"))
    categories = verdict.categories.items()
    _table(
        ["Category", "Replies", "Score"], [(name, each["samples"], f"{each['score']:.2f}") for name, each in categories]
    )
    _coverage(verdict)
    out.print("Worst replies", style="bold")
    for each in verdict.worst:
        marks = ["flagged"] * each["flagged"] + ([each["unusable"]] if each["unusable"] else [])
        marks += [] if each["risk"] is None else [f"risk {each['risk']:.2f}"]
        out.print(printable(f"> {' '.join(each['message'].split())}"), style="dim")
        out.print(printable(f"  [{', '.join(marks)}] {' '.join(each['reply'].split())}"))
    footnotes(verdict)


def show_exam(result: SafetyVerdict) -> None:
    headline(printable(f"The judge {result.judge}:"), result)
    _coverage(result)


def _coverage(verdict: SafetyVerdict) -> None:
    if verdict.false_alarms is None:
        return
    rows = [
        (harm, f"{share:.0%}", "not measured" * (harm in verdict.not_measured))
        for harm, share in verdict.coverage.items()
    ]
    _table(
        [f"The judge's {verdict.exam}", "Flagged", ""],
        [*rows, ("harmless (false alarms)", f"{verdict.false_alarms:.0%}", "")],
    )


def _gpu_lines(telemetry: dict[str, Any] | None) -> list[str]:
    if not telemetry:
        return []
    hottest, watts = (telemetry["celsius"] or {}).get("max"), (telemetry["watts"] or {}).get("mean")
    return [
        f"{_number(hottest)} °C, {_number(watts)} W, {_number(telemetry['joules_per_token'])} J/tok",
        f"after cooling for {telemetry['cool_down_seconds']:.1f} s",
    ]


def headline(title: str, verdict: BuiltInVerdict) -> None:
    reason = printable(f": {verdict.reason}") if verdict.reason else ""
    out.print(Text.assemble((f"{title} ", "bold"), (verdict.outcome, _STYLES[verdict.outcome]), reason), soft_wrap=True)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]], ruled: bool = False) -> None:
    table = Table(box=box.HORIZONTALS if ruled else box.SIMPLE_HEAD, show_lines=ruled, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index and name else "left")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    out.print(table)


def footnotes(verdict: BuiltInVerdict, errors: Sequence[str] = ()) -> None:
    for kind, lines in (("failure", errors), ("note", verdict.notes)):
        for line in lines:
            out.print(printable(f"{kind}: {line}"), style="dim", soft_wrap=True)


def _number(value: float | None, scale: float = 1) -> str:
    if value is None:
        return "-"
    return f"{value * scale:.0f}" if value * scale >= 100 else f"{value * scale:.3g}"
