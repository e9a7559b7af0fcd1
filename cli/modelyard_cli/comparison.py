"""Two records side by side."""

import re
from typing import TYPE_CHECKING, Any

from modelyard import NotFound, Record, Unavailable
from modelyard._domain.comparison import Comparison
from modelyard._domain.headlines import headline_figures
from modelyard._domain.names import is_id
from modelyard_cli.output import err, printable
from modelyard_cli.report import figure

if TYPE_CHECKING:
    from modelyard import Client

_NO_SETTINGS = {"model_repo", "model_name", "request_id"}
_RATING_FIELDS = ("rating", "rating_low", "rating_high", "battles", "win_ratio")
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])")


def compare(client: "Client", a: str, b: str) -> dict[str, Any]:
    """Each of `a` and `b` is an id or an alias. A row's `change` is b minus a, where both are numbers."""
    records = [client.get(name if is_id(name) else client.alias(name).target) for name in (a, b)]
    left, right = (_measures(record) | _rating(client, record) for record in records)
    groups = list(dict.fromkeys(["quality", *(name.partition(".")[0] for name in left | right)]))
    names = sorted(left | right, key=lambda name: groups.index(name.partition(".")[0]))
    rows = [_row(name, left.get(name), right.get(name)) for name in names]
    for row in rows:
        if not _are_comparable(row["name"].partition(".")[0], left, right):
            row["change"] = None
    settings = [_settings(record.submission.model_dump(mode="json", exclude=_NO_SETTINGS)) for record in records]
    differing = [_row(name, *(each.get(name) for each in settings)) for name in settings[0] | settings[1]]
    rows = [row for row in rows if (row["a"], row["b"]) != (None, None)]
    rows += [row | {"change": None} for row in differing if row["a"] != row["b"]]
    return {"a": records[0], "b": records[1], "rows": rows, "quality": _row_by_row(client, *records)}


def _are_comparable(group: str, left: dict[str, Any], right: dict[str, Any]) -> bool:
    """Not a score with a caveat, nor quality scores on different rows or by different judges."""
    if left.get(f"{group}.caveat") or right.get(f"{group}.caveat"):
        return False
    return group != "quality" or all(
        left.get(name) == right.get(name) for name in ("quality.suite", "quality.judge", "quality.samples")
    )


def _settings(fields: dict[str, Any], prefix: str = "submission") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= _settings(value, f"{prefix}.{name}") if isinstance(value, dict) else {f"{prefix}.{name}": value}
    return flat


def _row_by_row(client: "Client", baseline: Record, candidate: Record) -> Comparison | None:
    try:
        return client.comparison(candidate.id, baseline.id)
    except (Unavailable, NotFound) as error:
        err.print(printable(f"note: not compared row by row: {error.message}"), style="dim", soft_wrap=True)
        return None


def _row(name: str, a: Any, b: Any) -> dict[str, Any]:
    are_numbers = all(isinstance(value, int | float) and not isinstance(value, bool) for value in (a, b))
    return {"name": name, "a": a, "b": b, "change": b - a if are_numbers else None}


def _measures(record: Record) -> dict[str, Any]:
    measures: dict[str, Any] = {"status": record.status, "model": record.submission.model_repo}
    for name in ("scheme", "engine", "parameters", "bytes", "bits_per_weight"):
        measures[f"artifact.{name}"] = getattr(record.artifact, name, None)
    for name, verdict in record.verdicts.items():
        figures = {"outcome": verdict.outcome, **headline_figures(verdict)}
        measures |= {f"{name}.{label}": value for label, value in figures.items()}
    return measures


def _rating(client: "Client", record: Record) -> dict[str, Any]:
    """Without battles a rating is only the prior, so it is left out."""
    try:
        rows = client.request("GET", "/leaderboard", params={"project": record.submission.project, "id": record.id})
    except (Unavailable, NotFound) as error:
        err.print(printable(f"warning: no rating for {record.id}: {error.message}"), style="yellow", soft_wrap=True)
        return {}
    row: dict[str, Any] = next((row for row in rows["items"] if row["id"] == record.id and row["battles"]), {})
    return {f"arena.{name}": row.get(name) for name in _RATING_FIELDS} | {"arena.battles": row.get("battles", 0)}


def cells(comparison: dict[str, Any]) -> list[list[str]]:
    """The header, and then the rows."""
    header = ["", comparison["a"].id, comparison["b"].id, "change"]
    rows = comparison["rows"]
    return [header, *([row["name"], figure(row["a"]), figure(row["b"]), _change(row["change"])] for row in rows)]


def _change(change: float | None) -> str:
    return f"{'+' if change > 0 else ''}{figure(change)}" if change else ""


def escaped(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(printable(text).split()))


def markdown(rows: list[list[str]]) -> str:
    header, *others = ([escaped(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *others])
