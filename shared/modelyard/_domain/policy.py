"""A project's policy, which applies to every submission in it. A submission may be stricter, and never looser."""

from typing import Any

from pydantic import BaseModel, Field, ValidationError

from modelyard._domain.errors import InvalidInput, reasons_of
from modelyard._domain.submission import Gates, Quality, Submission, contradictions

_SECTIONS = ("quality", "gates")


class ProjectPolicy(BaseModel):
    """Only the fields that are set count."""

    quality: Quality = Quality()
    gates: Gates = Gates()
    keep_conversations_days: int | None = Field(
        None, ge=0, le=3650, strict=True, description="How long the text of what people voted on is kept for export"
    )
    retire_by_judge: bool = Field(False, description="A judge model's votes count toward retirement, beside people's")

    @property
    def sections(self) -> dict[str, Any]:
        """Those that a submission has too."""
        return {name: getattr(self, name) for name in _SECTIONS}

    def as_set(self) -> dict[str, Any]:
        return {name: {} for name in _SECTIONS} | self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def applied_to(self, submission: Submission) -> Submission:
        rules = {name: section for name, section in self.as_set().items() if name in _SECTIONS}
        if self.gates.has_quality_gate:  # An easier suite or judge would make the gate looser.
            rules["quality"] |= {"suite": self.quality.suite, "judge": self.quality.judge}
        fields = submission.model_dump(include=set(rules), exclude_unset=True)
        reasons = []
        for name, section in rules.items():
            own, defaults = fields.setdefault(name, {}), dict(getattr(ProjectPolicy(), name))
            for field, rule in section.items():
                asked = own.get(field)
                own[field] = _stricter(field, rule, asked)
                # A default is no request, as the documented defaults and a record's submission have them all.
                if field != "require" and asked not in (None, defaults[field], own[field]):
                    sets = f"the policy of the project {submission.project} sets {'none' if rule is None else rule}"
                    reasons.append(f"{name}.{field}: {sets}, and a submission may only be stricter")
        try:
            ruled = submission.model_copy(update=ProjectPolicy.model_validate(fields).sections)
        except ValidationError as error:
            raise InvalidInput(reasons_of(error), code="invalid_submission") from None
        if reasons := reasons or _unmeasurable(ruled):
            raise InvalidInput(reasons, code="invalid_submission")
        return ruled


def _stricter(field: str, rule: Any, asked: Any) -> Any:
    if asked is not None and field == "require":
        return [*rule, *asked]
    if asked is not None and field.startswith(("min_", "max_")):
        return max(rule, asked) if field.startswith("min_") else min(rule, asked)
    return rule


def _unmeasurable(submission: Submission) -> list[str]:
    if submission.gates.max_regression is not None and submission.quality.baseline is None:
        return ["gates.max_regression: needs a quality.baseline (--baseline) to compare with"]
    return contradictions(submission)


def parse_policy(data: object) -> ProjectPolicy:
    if not isinstance(data, dict):
        raise InvalidInput("a policy is an object with quality, gates or both", code="invalid_policy")
    try:
        # A section whose lines are all commented out reads as null.
        sections: dict[str, Any] = {
            name: {} if value is None and name in _SECTIONS else value for name, value in data.items()
        }
        policy = ProjectPolicy.model_validate(sections, extra="forbid")
    except ValidationError as error:
        raise InvalidInput(reasons_of(error), code="invalid_policy") from None
    if reasons := _unmeasurable(Submission.model_validate({"model_repo": "any", **policy.sections})):
        raise InvalidInput(reasons, code="invalid_policy")
    return policy
