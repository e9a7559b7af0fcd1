"""The launcher's own settings, and the check of everyone's before anything starts."""

import difflib
import importlib
import os

from pydantic import Field

from modelyard._domain.errors import InvalidInput
from modelyard._domain.pipeline import SERVICES
from modelyard._runtime.settings import AbsolutePath, Settings, config_file, read_config

_SETTINGS_MODULES = (*(f"modelyard_{name}" for name in (*SERVICES, "predictor")), "modelyard_deployer.cluster")


class LauncherSettings(Settings):
    nats_server: AbsolutePath | None = Field(
        None, description="The `nats-server` program; else the one on PATH, else one fetched into the user's cache"
    )
    service_replicas: int = Field(1, ge=1, le=8, description="Processes that `up` starts for each service")
    frozen_seconds: float = Field(
        60.0, ge=5, description="How long a service or NATS may show no sign of life before `up` replaces it"
    )


def settings_classes() -> list[type[Settings]]:
    modules = [importlib.import_module(f"{package}.settings") for package in _SETTINGS_MODULES]
    own = [
        kind
        for module in modules
        for kind in vars(module).values()
        if getattr(kind, "__module__", "") == module.__name__
    ]
    return [LauncherSettings, *(kind for kind in own if isinstance(kind, type) and issubclass(kind, Settings))]


def check_settings() -> None:
    """Each service ignores the others' settings, so only here can a misspelt name be told from a foreign one."""
    classes, path = settings_classes(), config_file()
    known = {name for kind in classes for name in kind.model_fields}
    if os.environ.get("MODELYARD_CONFIG") or path.exists():
        reasons = [
            f"{path}: {name} is not a setting{_hint(name, known)}" for name in read_config(path) if name not in known
        ]
        if reasons:
            raise InvalidInput(reasons, code="invalid_setting")
    for kind in classes:
        kind.load()


def _hint(name: str, known: set[str]) -> str:
    return "".join(f"; did you mean {match}?" for match in difflib.get_close_matches(name.lower(), known, n=1))
