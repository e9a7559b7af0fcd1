"""A profile as CSV: a row for each level, with nested figures named like `ttft_p90`."""

from collections.abc import Iterator

from modelyard._domain.tables import write_csv
from modelyard._domain.verdicts import ProfileVerdict
from modelyard_checker.levels import Figures

_FIRST = ("shape", "concurrency", "rate")


def as_csv(verdict: ProfileVerdict) -> str:
    rows = [dict(_flattened(level)) for level in verdict.levels]
    header = list(dict.fromkeys([*_FIRST, *(name for row in rows for name in row)]))
    return write_csv(header, [[row.get(name) for name in header] for row in rows])


def _flattened(figures: Figures, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}_")
        elif isinstance(value, list):
            yield prefix + name, "; ".join(map(str, value))
        elif name == "shape":
            yield name, value.replace(":", "x")  # A spreadsheet would read 64:32 as a time.
        elif name != "telemetry":
            yield prefix + name, value
