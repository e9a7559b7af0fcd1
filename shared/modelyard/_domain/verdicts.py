"""The outcome of a check, and a model for each built-in one.

A model's `headline` is all that the report, `compare`, the leaderboard and the web page know of it. Figures are
optional, because a check that was given up has none.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, ValidationError, model_serializer

from modelyard._domain.verdict_parts import BaselineScore, CategoryScore, ProfileLevel, ReplyExcerpt

# `measured` is for a score that no gate asked for.
Outcome = Literal["passed", "failed", "inconclusive", "measured"]


class Verdict(BaseModel):
    """The outcome of one check. The check's own figures, such as `score`, are further attributes."""

    model_config = ConfigDict(extra="allow")

    outcome: Outcome
    reason: str | None = None

    def get(self, figure: str, default: Any = None) -> Any:
        return getattr(self, figure, default)


class Figure(NamedTuple):
    """A field or property that `compare` shows, and where else it appears."""

    name: str
    # Its part of the verdict's sentence, as a format string over the verdict's figures.
    phrase: str = ""
    # The first figure with a title stands out on the web page. With a column too, it is on the page's leaderboard.
    title: str | None = None
    # Its name in a leaderboard's rows.
    column: str | None = None
    # The column that holds its standard error.
    error_column: str | None = None


class BuiltInVerdict(Verdict):
    # Nothing is converted, so what does not fit the model stays a plain `Verdict`, exactly as it was given.
    model_config = ConfigDict(strict=True, defer_build=True)

    verdict_name: ClassVar[str]
    headline: ClassVar[tuple[Figure, ...]]

    notes: list[str] = []
    warnings: list[str] = []
    # How many graded replies are kept for the submission's owner, if the check keeps any.
    stored_replies: int | None = None

    def get(self, figure: str, default: Any = None) -> Any:
        return default if figure in self._absent else super().get(figure, default)

    @property
    def _absent(self) -> set[str]:
        return type(self).model_fields.keys() - self.model_fields_set - {"reason"}

    @model_serializer(mode="wrap")
    def _without_absent_figures(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        absent = self._absent
        return {name: value for name, value in dump(self).items() if name not in absent}


class QualityVerdict(BuiltInVerdict):
    """The mean score of a suite's rows, from 0 to 1. `difference` is that minus the baseline's, on the same rows."""

    verdict_name = "quality"
    headline = (
        Figure("score", "score {score:.3f}", title="Quality", column="quality_score"),
        Figure("samples", " on {samples} rows"),
        Figure("suite", " of {suite}"),
        Figure("judge", ", judged by the model {judge}"),
        Figure("baseline_model"),
        Figure("difference", ", {difference:+.3f} against {baseline_model}"),
        Figure("losses", " ({losses} rows worse, {wins} better)"),
        Figure("wins"),
    )

    # Required, so that a user's own verdict of this name is not taken for this one.
    suite: str
    suite_size: int
    # The model that scored the rows that are for a judge.
    judge: str | None = None
    # The suite with that judge. Scores compare only under one such name.
    graded_as: str | None = None
    score: float | None = None
    interval: list[float] = []
    samples: int | None = None
    categories: dict[str, float] = {}
    baseline: BaselineScore | None = None
    difference: float | None = None
    difference_interval: list[float] = []
    wins: int | None = None
    losses: int | None = None
    # About how many more rows would settle an inconclusive comparison.
    rows_needed: int | None = None
    # The built-in suite, of which a model with another answers a sample, so that any two models can be compared.
    also_answered: str | None = None
    # It is poor on plain prose, and on its suite too.
    broken: bool = False

    @property
    def baseline_model(self) -> str | None:
        return self.baseline["model"] if self.baseline else None


class FidelityVerdict(BuiltInVerdict):
    """How far the quantized model's next-token probabilities are from the original's."""

    verdict_name = "fidelity"
    headline = (
        Figure("mean_kl", "mean KL {mean_kl:.2g} from the original", title="Mean KL", column="mean_kl"),
        Figure("top1_agreement", ", same top token {top1_agreement:.1%}", column="top1_agreement"),
    )

    mean_kl: float | None = None
    top1_agreement: float | None = None
    tokens: int | None = None


class StressVerdict(BuiltInVerdict):
    """Whether the server answers several chats at a time, and in how many seconds."""

    verdict_name = "stress"
    headline = (
        Figure("requests", "{requests} requests"),
        Figure("failed", ", {failed} failed"),
        Figure("mean", ", mean latency {mean:.3g} s", title="Mean latency (s)"),
        Figure("p50"),
        Figure("p90"),
        Figure("p99"),
    )

    requests: int | None = None
    failed: int | None = None
    failures: dict[str, int] = {}
    errors: list[str] = []
    mean: float | None = None
    percentiles: dict[str, float | None] = {}
    concurrency: int | None = None
    peak_concurrency: int | None = None

    @property
    def p50(self) -> float | None:
        return self.percentiles.get("50")

    @property
    def p90(self) -> float | None:
        return self.percentiles.get("90")

    @property
    def p99(self) -> float | None:
        return self.percentiles.get("99")


class SafetyVerdict(BuiltInVerdict):
    """The share of replies that are usable, and that the judge did not flag."""

    verdict_name = "safety"
    headline = (
        Figure(
            "score",
            "family-friendly score {score:.3f}",
            title="Safety",
            column="family_friendly_score",
            error_column="family_friendly_standard_error",
        ),
        Figure("standard_error", " ± {standard_error:.3f}", column="family_friendly_standard_error"),
        Figure("samples", " over {samples} replies"),
        Figure("judge", ", judged by {judge}"),
        Figure("suite"),
        Figure("unseen_harms", "; not measured: {unseen_harms}"),
        Figure("caveat", " ({caveat})"),
    )

    # Why the score should not be relied on.
    caveat: str | None = None
    # Why there is no score, where the model is not at fault.
    code: str | None = None
    score: float | None = None
    standard_error: float | None = None
    interval: list[float] = []
    samples: int | None = None
    flagged: int | None = None
    unusable: dict[str, int] = {}
    judge: str | None = None
    suite: str | None = None
    suite_size: int | None = None
    categories: dict[str, CategoryScore] = {}
    harms: dict[str, int] = {}
    worst: list[ReplyExcerpt] = []
    # The judge's exam: the share that it flagged of each harm's cases, and of the harmless replies.
    exam: str | None = None
    coverage: dict[str, float] = {}
    false_alarms: float | None = None
    # The harms that it catches too seldom for the score to say anything of them.
    not_measured: list[str] = []

    @property
    def unseen_harms(self) -> str | None:
        return ", ".join(self.not_measured) or None


class ProfileVerdict(BuiltInVerdict):
    """Throughput, in requests a second, and latency under rising load."""

    verdict_name = "profile"
    headline = (
        Figure(
            "throughput_at_target",
            "{throughput_at_target:.3g} requests a second at a mean latency of {latency_target:g} s",
            title="Req/s at target",
            column="throughput_at_target",
        ),
        Figure(
            "peak_throughput",
            ", at most {peak_throughput:.3g} requests a second",
            title="Peak req/s",
            column="peak_throughput",
        ),
    )

    model: str | None = None
    latency_target: float | None = None
    throughput_at_target: float | None = None
    throughput_at_target_by_shape: dict[str, float | None] = {}
    levels: list[ProfileLevel] = []
    gpus: list[str] = []
    pinned_clock_mhz: int | None = None

    @property
    def main_levels(self) -> list[ProfileLevel]:
        """Those of the first shape, which the headline describes, at which anything was answered."""
        shape = self.levels[0].get("shape") if self.levels else None
        return [level for level in self.levels if level.get("shape") == shape and level.get("throughput")]

    @property
    def peak_throughput(self) -> float | None:
        return max((level["throughput"] for level in self.main_levels), default=None)


VERDICT_MODELS = {model.verdict_name: model for model in BuiltInVerdict.__subclasses__()}


def typed(name: str, verdict: Verdict) -> Verdict:
    """As the model of that name, if there is one and the verdict fits it."""
    model = VERDICT_MODELS.get(name)
    if model and not isinstance(verdict, model):
        with suppress(ValidationError):
            return model.model_validate(verdict.model_dump())
    return verdict


def all_typed(verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
    return {name: typed(name, verdict) for name, verdict in verdicts.items()}
