"""Verdicts and sampling in brief: a built-in verdict by its model's `headline`, and a user's own by its figures."""

from contextlib import suppress
from typing import Any

from modelyard._domain.pipeline import Task
from modelyard._domain.record import Record
from modelyard._domain.sampling import OPENAI_SAMPLING
from modelyard._domain.submission import GenerationParams
from modelyard._domain.verdicts import VERDICT_MODELS, BuiltInVerdict, Figure, Verdict


def headline_figures(verdict: Verdict) -> dict[str, Any]:
    if isinstance(verdict, BuiltInVerdict):
        return {figure.name: verdict.get(figure.name) for figure in verdict.headline}
    return {name: value for name, value in (verdict.model_extra or {}).items() if isinstance(value, str | int | float)}


def sentence(verdict: BuiltInVerdict) -> str:
    """A phrase is left out if the verdict lacks a figure for it."""
    known = {name: value for name, value in (dict(verdict) | headline_figures(verdict)).items() if value is not None}
    text = ""
    for figure in verdict.headline:
        # A phrase that starts with a space only continues the one before it.
        if text or not figure.phrase.startswith(" "):
            with suppress(KeyError):
                text += figure.phrase.format_map(known)
    return text.removeprefix(", ")


def main_figure(verdict: BuiltInVerdict) -> Figure | None:
    titled = [each for each in verdict.headline if each.title and verdict.get(each.name) is not None]
    return titled[0] if titled and not verdict.get("caveat") else None


def leaderboard_figures(verdicts: dict[str, Verdict]) -> dict[str, Any]:
    """A value, or None, for each column that any built-in verdict has."""
    reliable = {name: verdict for name, verdict in verdicts.items() if not verdict.get("caveat")}
    return {
        figure.column: verdict.get(figure.name) if isinstance(verdict := reliable.get(name), model) else None
        for name, model in VERDICT_MODELS.items()
        for figure in model.headline
        if figure.column
    }


def describe_sampling(params: GenerationParams) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in params if name in OPENAI_SAMPLING and value is not None)


def set_gates(record: Record) -> dict[str, str]:
    """The gates that it was submitted with, defaults included, each with its limit."""
    gates = record.submission.gates.model_dump(exclude_none=True)
    if Task.QUANTIZE.verdict not in record.gates:
        gates.pop("max_kl", None)
    return {
        name: " ".join(limit) if isinstance(limit, list) else f"{limit:g}"
        for name, limit in gates.items()
        if limit != []
    }
