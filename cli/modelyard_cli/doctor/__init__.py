"""The checks behind `modelyard doctor`. Each part's module has `check()`, which yields findings."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from modelyard import ModelyardError
from modelyard._runtime.settings import Settings
from modelyard_cli.launcher.privacy import keep_private


@dataclass(frozen=True)
class Finding:
    outcome: Literal["ok", "skipped", "warning", "failed"]
    message: str
    fix: str | None = None


def examine(part: str) -> Iterator[Finding]:
    try:
        keep_private(Settings.load().home)  # Some checks write there.
        yield from importlib.import_module(f"{__name__}.{part}").check()
    except ModuleNotFoundError as error:
        yield Finding("failed", f"{error.name} is not installed", "check from a service that uses it, or install [all]")
    except ModelyardError as error:
        yield Finding("failed", error.message, "correct that setting" if error.code == "invalid_setting" else None)
