"""From a command line's MODEL, file and flags to a valid submission."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from modelyard import InvalidInput
from modelyard._domain.submission import MAX_SUBMISSION_BYTES, SOURCE_FIELDS, parse_submission
from modelyard._domain.text import read_limited, reading

_SECTIONS = ("labels", "quantization", "generation_params", "quality", "gates", "serving")
_TEXT_KEYS = {*SOURCE_FIELDS, "revision", "subfolder", "model_name", "request_id", "project", "labels"}
_TEXT_KEYS |= {"stopping_words", "require", "class", "calibration_text", "quality"}
# Room for comments, and for UTF-16.
_MAX_FILE_BYTES = 4 * MAX_SUBMISSION_BYTES


def build_submission(
    model: str | None, file: Path | None, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """MODEL and `overrides` win over the file. An override's key is `field` or `section.field`; None is no value."""
    if model is None and file is None:
        raise typer.BadParameter("give a MODEL, or a submission file with -f")
    submission = _read(file) if file else {}
    if model and model.endswith((".yaml", ".yml", ".json")) and os.path.isfile(model):
        raise typer.BadParameter(f"{model} is a file; a submission file is given with -f")
    for name, value in {"model_repo": model, **(overrides or {})}.items():
        if value is not None:
            _set(submission, name, _located(name, value, [Path()]) if name in SOURCE_FIELDS else value)
    parse_submission(submission)
    return submission


def _read(file: Path) -> dict[str, Any]:
    from modelyard_cli.documents import read_document

    with reading(file) as source:
        fields = read_document(read_limited(source, _MAX_FILE_BYTES), _TEXT_KEYS)
        if not isinstance(fields, dict):
            raise InvalidInput("a submission is a mapping, with at least `model_repo: ...`")
    # A section whose lines are all commented out reads as null.
    fields = {name: value for name, value in fields.items() if value is not None or name not in _SECTIONS}
    return fields | {
        name: _located(name, fields[name], [file.parent, Path()]) for name in SOURCE_FIELDS if name in fields
    }


def _located(field: str, source: Any, bases: list[Path]) -> Any:
    """A folder that exists here becomes an absolute path, since the server has a working directory of its own."""
    if not isinstance(source, str) or not source or source.startswith(("s3://", "upload://")):
        return source
    for base in bases:
        if os.path.isdir(path := base / os.path.expanduser(source)):
            return os.path.abspath(path)
    if source.startswith(("./", "../")):
        raise InvalidInput(f"{field}: {source} is not a folder", code="invalid_submission")
    return source


def _set(submission: dict[str, Any], name: str, value: Any) -> None:
    section, _, field = name.partition(".")
    if not field:
        submission[name] = value
    elif isinstance(submission.setdefault(section, {}), dict):
        submission[section][field] = value
