"""A profile as one self-contained HTML page."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from modelyard._domain.plot import Point, as_markup, plot
from modelyard._domain.verdicts import ProfileVerdict
from modelyard_checker.levels import Figures

_FIGURES = ("mean", "p50", "p90", "p99")
# Each timing's title, and the factor from seconds to its unit.
_TIMINGS = {"latency": ("Latency (s)", 1), "ttft": ("TTFT (ms)", 1000), "tbt": ("TBT (ms)", 1000)}
_COUNTS = {"requests": "Requests", "failed": "Failed", "throughput": "Requests/s", "tokens_per_second": "Tokens/s"}
_AXES = {"concurrency": "Concurrency", "rate": "Arrivals a second"}
_GPU_PLOTS: dict[str, dict[str, tuple[str, ...]]] = {
    "Peak temperature (°C)": {"core": ("celsius", "max"), "memory": ("memory_celsius", "max")},
    "Power (W)": {"mean": ("watts", "mean"), "peak": ("watts", "max")},
    "Mean clock (MHz)": {"core": ("clock_mhz", "mean"), "memory": ("memory_clock_mhz", "mean")},
    "Energy per output token (J)": {"energy": ("joules_per_token",)},
}
_DEFINITIONS = (
    "Latency runs from sending a request to the end of its reply, and TTFT to its first text. In a rate sweep both "
    "start at the planned send time. TBT is the time before each later token. Failures are left out of all three."
)


def as_html(verdict: ProfileVerdict) -> str:
    title = escape(f"Load profile of {verdict.model}")
    sweeps = groupby(verdict.levels, lambda level: (level["shape"], "rate" if "rate" in level else "concurrency"))
    sections = [_section(shape, axis, list(levels), verdict.latency_target) for (shape, axis), levels in sweeps]
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{Path(__file__).with_name("page.css").read_text(encoding="utf-8")}</style></head>
<body><h1>{title}</h1>{"".join(_overview(verdict))}{"".join(sections)}<footer>{_DEFINITIONS}</footer></body></html>
"""


def _overview(verdict: ProfileVerdict) -> Iterator[str]:
    for shape, throughput in verdict.throughput_at_target_by_shape.items():
        if throughput is not None:
            at = f"at a mean latency of {verdict.latency_target:g} s, for {escape(shape)} tokens"
            yield f"<p><b>{throughput:.3g} requests a second</b> {at}</p>"
    for warning in [f"{verdict.outcome}: {verdict.reason}"] * bool(verdict.reason) + verdict.warnings:
        yield f'<p class="warning">{escape(warning)}</p>'
    notes = verdict.notes + [f"GPU {index}: {name}" for index, name in enumerate(verdict.gpus)]
    yield f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>"


def _section(shape: str, axis: str, levels: Sequence[Figures], target: float | None) -> str:
    def drawn(title: str, lines: dict[str, tuple[str, ...]], scale: float = 1, target: float | None = None) -> str:
        series = {
            name: [Point(level[axis], y) for level in levels if (y := _figure(level, path, scale)) is not None]
            for name, path in lines.items()
        }
        return as_markup(plot(_AXES[axis], title, series, target=target) or "")

    plots = [drawn("Throughput (requests/s)", {"throughput": ("throughput",)})]
    for name, (title, scale) in _TIMINGS.items():
        lines: dict[str, tuple[str, ...]] = {figure: (name, figure) for figure in _FIGURES}
        plots.append(drawn(title, lines, scale, target if name == "latency" else None))
    for title, lines in _GPU_PLOTS.items():
        plots.append(drawn(title, {name: ("telemetry", *path) for name, path in lines.items()}))
    tokens_in, tokens_out = shape.split(":")
    heading = escape(f"{tokens_in} tokens in, {tokens_out} out, by {axis}")
    return f'<section><h2>{heading}</h2><div class="plots">{"".join(plots)}</div>{_table(axis, levels)}</section>'


def _table(axis: str, levels: Sequence[Figures]) -> str:
    top = "".join(f'<th rowspan="2">{title}</th>' for title in (_AXES[axis], *_COUNTS.values()))
    top += "".join(f'<th colspan="{len(_FIGURES)}">{title}</th>' for title, _ in _TIMINGS.values())
    below = "".join(f"<th>{figure}</th>" for figure in _FIGURES) * len(_TIMINGS)
    rows = []
    for level in levels:
        cells = [level[name] for name in (axis, *_COUNTS)]
        cells += [_figure(level, (name, each), scale) for name, (_, scale) in _TIMINGS.items() for each in _FIGURES]
        rows.append(f"<tr>{''.join(f'<td>{_rounded(cell)}</td>' for cell in cells)}</tr>")
    return f'<div class="scroll"><table><tr>{top}</tr><tr>{below}</tr>{"".join(rows)}</table></div>'


def _figure(level: Figures, path: Sequence[str], scale: float) -> float | None:
    value: Any = level
    for name in path:
        value = (value or {}).get(name)
    return None if value is None else float(value * scale)


def _rounded(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
