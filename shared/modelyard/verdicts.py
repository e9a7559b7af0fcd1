"""The verdicts. In records and events, each built-in one is an instance of its model here."""

from modelyard._domain.verdicts import (
    FidelityVerdict,
    Outcome,
    ProfileVerdict,
    QualityVerdict,
    SafetyVerdict,
    StressVerdict,
    Verdict,
)

__all__ = [
    "FidelityVerdict",
    "Outcome",
    "ProfileVerdict",
    "QualityVerdict",
    "SafetyVerdict",
    "StressVerdict",
    "Verdict",
]
