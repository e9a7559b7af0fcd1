"""What a user asks for. `parse_submission` is strict; the models ignore unknown keys, as every reader must."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from modelyard._domain.errors import InvalidInput, reasons_of
from modelyard._domain.formatter import FormatterOrPreset, TemplateKwargs
from modelyard._domain.names import LINE_PATTERN, NAME_PATTERN
from modelyard._domain.pipeline import RESERVED_VERDICTS

DEFAULT_AUTO_BITS = 6.5
DEFAULT_MAX_KL = 0.25
BUILT_IN_SUITE = "basics"
SOURCE_FIELDS = ("model_repo", "base_model", "reward_repo")
MAX_SUBMISSION_BYTES = 256 * 1024
# A record is one NATS message, and may hold 16 of the user's own verdicts beside its submission.
MAX_VERDICT_BYTES = 16 * 1024

Scheme = Literal["w8", "w4", "none", "auto"]
_Name = Annotated[str, Field(pattern=NAME_PATTERN)]
_Line = Annotated[str, Field(min_length=1, max_length=200, pattern=LINE_PATTERN)]
_Source = Annotated[str, Field(min_length=1, max_length=1024, pattern=LINE_PATTERN)]
_HUB_REPO = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", re.ASCII)
_UPLOAD = re.compile(r"upload://([0-9a-f]{16})/[^/]+")


def source_kind(source: str) -> Literal["hub", "folder", "s3", "upload"]:
    """Decided by the text alone, so that a hub name can never turn out to be a folder on the server."""
    if source.startswith("s3://"):
        return "s3"
    if source.startswith("upload://"):
        return "upload"
    return "hub" if _HUB_REPO.fullmatch(source) else "folder"


class _Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, serialize_by_alias=True, protected_namespaces=())

    @field_validator("*", mode="before")
    @classmethod
    def _yes_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation is not bool:
            raise ValueError("cannot be true or false (YAML reads yes, no, on and off as those)")
        return value


class Quantization(_Section):
    scheme: Scheme = "w8"
    bits: float | None = Field(None, ge=4, le=9, validate_default=True)
    group_size: Literal[32, 128] = 32
    calibration_text: str | None = Field(None, min_length=1)

    @field_validator("bits")
    @classmethod
    def _bits_go_with_auto(cls, bits: float | None, info: ValidationInfo) -> float | None:
        if info.data.get("scheme", "auto") == "auto":
            return bits or DEFAULT_AUTO_BITS
        if bits is not None:
            raise ValueError("applies only to the scheme auto")
        return None

    @field_validator("calibration_text")
    @classmethod
    def _text_goes_with_calibration(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is not None and info.data.get("scheme") in ("w8", "none"):
            raise ValueError("applies only to the schemes w4 and auto")
        return text


def _is_unset(value: object) -> bool:
    return value is None


class GenerationParams(_Section):
    """A sampling field that is unset is left out when written, and takes the checkpoint's value once that is read."""

    temperature: float | None = Field(None, ge=0, le=2, exclude_if=_is_unset)
    top_p: float | None = Field(None, ge=0, le=1, exclude_if=_is_unset)
    top_k: int | None = Field(None, ge=-1, le=1_000_000, exclude_if=_is_unset)
    min_p: float | None = Field(None, ge=0, le=1, exclude_if=_is_unset)
    presence_penalty: float | None = Field(None, ge=-2, le=2, exclude_if=_is_unset)
    frequency_penalty: float | None = Field(None, ge=-2, le=2, exclude_if=_is_unset)
    repetition_penalty: float | None = Field(None, ge=0.1, le=10, exclude_if=_is_unset)
    stopping_words: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field([], max_length=16)
    best_of: int = Field(1, ge=1, le=16)
    max_input_tokens: int | None = Field(None, ge=1, le=10_000_000)
    max_output_tokens: int | None = Field(None, ge=1, le=10_000_000)
    chat_template_kwargs: TemplateKwargs = {}


class Quality(_Section):
    suite: _Name = BUILT_IN_SUITE
    # Each is an id, an alias, or one of the operator's `endpoints`.
    baseline: _Name | None = None
    judge: _Name | None = None


class Gates(_Section):
    max_kl: float | None = Field(DEFAULT_MAX_KL, ge=0)
    max_failed_requests: int = Field(0, ge=0)
    max_p90_latency: float | None = Field(None, gt=0)
    min_family_friendly: float | None = Field(None, ge=0, le=1)
    min_quality: float | None = Field(None, ge=0, le=1)
    max_regression: float | None = Field(None, ge=0, le=1)
    require: list[_Name] = Field([], max_length=16)

    @property
    def has_quality_gate(self) -> bool:
        return self.min_quality is not None or self.max_regression is not None

    @field_validator("require")
    @classmethod
    def _own_verdicts_only(cls, names: list[str]) -> list[str]:
        if taken := [name for name in names if name in RESERVED_VERDICTS]:
            raise ValueError(f"names your own verdicts, and {', '.join(taken)} is built in")
        return list(dict.fromkeys(names))


class Serving(_Section):
    serving_class: _Name = Field("default", alias="class")
    replicas: int = Field(1, ge=1, le=64)


class Submission(_Section):
    """One model to take through the pipeline. Only `model_repo` is required."""

    model_repo: _Source
    revision: _Line = "main"
    subfolder: _Line | None = None
    base_model: _Source | None = None
    # The weights that lie beside an adapter include it already.
    adapter_merged: bool = False
    model_name: _Line | None = None
    request_id: _Line | None = None
    project: _Name = "default"
    labels: dict[_Line, Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)]] = Field({}, max_length=32)
    quantization: Quantization = Quantization()
    reward_repo: _Source | None = None
    generation_params: GenerationParams = GenerationParams()
    formatter: FormatterOrPreset = None
    reward_formatter: FormatterOrPreset = None
    quality: Quality = Quality()
    gates: Gates = Gates()
    serving: Serving = Serving.model_validate({})
    profile: bool = True
    after_checks: Literal["serve", "park"] = "serve"

    @field_validator(*SOURCE_FIELDS)
    @classmethod
    def _known_kind_of_source(cls, source: str | None) -> str | None:
        if source is not None and source_kind(source) == "folder" and not source.startswith(("/", "./", "../", "~")):
            raise ValueError("must be a hub repo (owner/name), a folder (/path or ./path) or s3://bucket/prefix/")
        if source is not None and source_kind(source) == "upload" and not _UPLOAD.fullmatch(source):
            raise ValueError("must be the source that an upload gave: upload://ID/NAME")
        return source

    @field_validator("subfolder")
    @classmethod
    def _stays_inside_the_repo(cls, subfolder: str | None) -> str | None:
        if subfolder is not None and (subfolder.startswith("/") or ".." in re.split(r"[/\\]", subfolder)):
            raise ValueError("must be a relative path inside the repo")
        return subfolder

    @field_validator("generation_params")
    @classmethod
    def _best_of_needs_a_reward_model(cls, params: GenerationParams, info: ValidationInfo) -> GenerationParams:
        if params.best_of > 1 and info.data.get("reward_repo", "invalid") is None:
            raise ValueError("best_of above 1 needs a reward_repo to rank the candidates")
        return params

    @field_validator("formatter")
    @classmethod
    def _formatter_takes_no_kwargs(cls, formatter: Any, info: ValidationInfo) -> Any:
        if formatter is not None and info.data.get("generation_params", GenerationParams()).chat_template_kwargs:
            raise ValueError("replaces the chat template, so it cannot go with generation_params.chat_template_kwargs")
        return formatter

    @field_validator("reward_formatter")
    @classmethod
    def _reward_formatter_needs_a_reward_model(cls, formatter: Any, info: ValidationInfo) -> Any:
        if formatter is not None and info.data.get("reward_repo", "invalid") is None:
            raise ValueError("needs a reward_repo")
        return formatter

    def without_calibration_text(self) -> Self:
        """That text is often a team's private data."""
        if self.quantization.calibration_text is None:
            return self
        return self.model_copy(update={"quantization": self.quantization.model_copy(update={"calibration_text": None})})


def parse_submission(data: object) -> Submission:
    """Validate what a user wrote, reporting all of its errors together."""
    if not isinstance(data, dict):
        raise InvalidInput("a submission is an object with at least model_repo", code="invalid_submission")
    try:
        submission = Submission.model_validate(data, extra="forbid")
    except ValidationError as error:
        raise InvalidInput(reasons_of(error), code="invalid_submission") from None
    if len(submission.model_dump_json().encode()) > MAX_SUBMISSION_BYTES:
        raise InvalidInput(f"the submission is over the limit of {MAX_SUBMISSION_BYTES} bytes", code="too_large")
    if reasons := contradictions(submission):
        raise InvalidInput(reasons, code="invalid_submission")
    return submission


def contradictions(submission: Submission) -> list[str]:
    """Gates that could not be measured."""
    gates, quality, reasons = submission.gates, submission.quality, []
    # The default passes, so that a copy of the documented defaults, or of a record's submission, can be sent.
    if submission.quantization.scheme == "none" and gates.max_kl not in (None, DEFAULT_MAX_KL):
        reasons.append(
            "gates.max_kl: the scheme none quantizes nothing, so there is no KL to measure; remove one of the two"
        )
    if "quality" in gates.require and (gates.has_quality_gate or quality != Quality()):
        reasons.append(
            "gates.require: with quality in it your own evaluator gives that verdict, "
            "so a suite, a baseline, a judge, min_quality and max_regression, yours or the project's, could not apply"
        )
    return reasons


def folders_named(submission: Submission) -> list[str]:
    """The fields that point at the server's own disk, which only an admin may do."""
    sources = {field: getattr(submission, field) for field in SOURCE_FIELDS}
    return [field for field, source in sources.items() if source and source_kind(source) == "folder"]


def upload_id(source: str | None) -> str | None:
    named = _UPLOAD.fullmatch(source or "")
    return named[1] if named else None


def uploads_named(submission: Submission) -> list[str]:
    return sorted({id for field in SOURCE_FIELDS if (id := upload_id(getattr(submission, field)))})


def resend_advice(request_id: str | None) -> str:
    return f"It is safe to send the submission again with the request_id {request_id} (--request-id)"
