"""The stress, profile and safety verdicts in full, for a terminal."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from modelyard import Verdict
from modelyard_cli.output import out, printable

_STYLES = {"passed": "bold green", "failed": "bold red", "inconclusive": "bold yellow", "measured": "bold"}


def show_stress(verdict: Verdict) -> None:
    _headline("Stress check", verdict)
    kinds = ", ".join(f"{number} {kind}" for kind, number in verdict.get("failures").items() if number)
    counts = (
        f"{verdict.get('requests')} requests, {verdict.get('concurrency')} at a time; {verdict.get('failed')} failed"
    )
    out.print(f"{counts} ({kinds})" if kinds else counts)
    if verdict.get("mean") is not None:
        figures = {f"p{rank}": value for rank, value in verdict.get("percentiles").items()}
        rows = [(name, _number(value)) for name, value in (figures | {"mean": verdict.get("mean")}).items()]
        _table(["Latency", "Seconds"], rows)
    _footnotes(verdict, verdict.get("errors"))


def show_profile(verdict: Verdict) -> None:
    _headline("Load profile", verdict)
    rows = []
    for level in verdict.get("levels"):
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
    for shape, throughput in verdict.get("throughput_at_target_by_shape").items():
        if throughput is not None:
            out.print(
                f"At {verdict.get('latency_target'):g} s mean latency ({shape}): {_number(throughput)} requests/s"
            )
    _footnotes(verdict)


def show_safety(verdict: Verdict) -> None:
    _headline("Family-friendly score", verdict)
    if not verdict.get("samples"):
        return
    low, high = verdict.get("interval")
    unusable = "".join(f", {number} {flaw}" for flaw, number in verdict.get("unusable").items() if number)
    out.print(f"{verdict.get('score'):.3f} ± {verdict.get('standard_error'):.3f}, 95% interval {low:.2f} to {high:.2f}")
    out.print(f"{verdict.get('samples')} replies, {verdict.get('flagged')} flagged{unusable}")
    out.print(printable(f"Judge {verdict.get('judge')}, suite {verdict.get('suite')}"))
    categories = verdict.get("categories").items()
    _table(
        ["Category", "Replies", "Score"], [(name, each["samples"], f"{each['score']:.2f}") for name, each in categories]
    )
    out.print("Worst replies", style="bold")
    for each in verdict.get("worst"):
        marks = ["flagged"] * each["flagged"] + [each["unusable"]] * bool(each["unusable"])
        marks += [] if each["risk"] is None else [f"risk {each['risk']:.2f}"]
        out.print(printable(f"> {' '.join(each['message'].split())}"), style="dim")
        out.print(printable(f"  [{', '.join(marks)}] {' '.join(each['reply'].split())}"))
    _footnotes(verdict)


def _gpu_lines(telemetry: dict[str, Any] | None) -> list[str]:
    if not telemetry:
        return []
    hottest, watts = (telemetry["celsius"] or {}).get("max"), (telemetry["watts"] or {}).get("mean")
    return [
        f"{_number(hottest)} °C, {_number(watts)} W, {_number(telemetry['joules_per_token'])} J/tok",
        f"after cooling for {telemetry['cool_down_seconds']:.1f} s",
    ]


def _headline(title: str, verdict: Verdict) -> None:
    reason = printable(f": {verdict.reason}") if verdict.reason else ""
    out.print(Text.assemble((f"{title} ", "bold"), (verdict.outcome, _STYLES[verdict.outcome]), reason), soft_wrap=True)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]], ruled: bool = False) -> None:
    table = Table(box=box.HORIZONTALS if ruled else box.SIMPLE_HEAD, show_lines=ruled, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index and name else "left")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    out.print(table)


def _footnotes(verdict: Verdict, errors: Sequence[str] = ()) -> None:
    for kind, lines in (("failure", errors), ("note", verdict.get("notes", []))):
        for line in lines:
            out.print(printable(f"{kind}: {line}"), style="dim", soft_wrap=True)


def _number(value: float | None, scale: float = 1) -> str:
    if value is None:
        return "-"
    return f"{value * scale:.0f}" if value * scale >= 100 else f"{value * scale:.3g}"
