"""What the launcher keeps in the home: its lock, its generated credentials and `connection.json`."""

import fcntl
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, Field

from modelyard._domain.errors import Conflict, Unavailable
from modelyard._domain.record import FORMAT_VERSION


def _secret() -> str:
    return secrets.token_hex(24)


class Identity(BaseModel):
    """Kept between runs, so that the key and, where they are still free, the addresses stay the same."""

    format_version: int = FORMAT_VERSION
    nats_password: str = Field(default_factory=_secret)
    nats_evaluator_password: str = Field(default_factory=_secret)
    admin_key: str = Field(default_factory=_secret)
    predictor_key: str = Field(default_factory=_secret)
    nats_port: int = 0
    gateway_port: int = 0


class Connection(BaseModel):
    nats_url: str
    # For users' own services. None where the NATS is not the launcher's.
    evaluator_nats_url: str | None = None
    gateway_url: str
    api_key: str
    # Where each service's replicas serve /healthz and /metrics.
    services: dict[str, list[str]] = {}
    # True under `modelyard run`, whose stack ends with it.
    temporary: bool = False


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection_file = path / "connection.json"
        self._identity_file = path / "credentials.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock with the process, so a killed launcher never blocks the next."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in ("run", "logs", "data"):
                (self.path / folder).mkdir(exist_ok=True)
            lock = (self.path / "run" / "launcher.lock").open("a")
        except OSError as error:
            raise Unavailable(f"cannot use {self.path} as the home: {error.strerror}") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                message = f"Modelyard is already running in {self.path}; stop it, or set MODELYARD_HOME to another"
                raise Conflict(message, code="already_running") from None
            yield

    @contextmanager
    def temporary_folder(self) -> Iterator[str]:
        """The services' TMPDIR, which killed ones cannot clear. Not in the home: socket paths must be short."""
        note = self.path / "run" / "tmpdir"
        with suppress(FileNotFoundError):
            shutil.rmtree(note.read_text(encoding="utf-8"), ignore_errors=True)  # A killed launcher's.
        with tempfile.TemporaryDirectory(prefix="my", ignore_cleanup_errors=True) as folder:
            write_private(note, folder)
            try:
                yield folder
            finally:
                note.unlink()

    def identity(self) -> Identity:
        with suppress(FileNotFoundError):
            return Identity.model_validate_json(self._identity_file.read_bytes())
        return Identity()

    def save_identity(self, identity: Identity) -> None:
        write_private(self._identity_file, identity.model_dump_json(indent=2))

    def connection(self) -> Connection | None:
        with suppress(FileNotFoundError):
            return Connection.model_validate_json(self.connection_file.read_bytes())
        return None

    def save_connection(self, connection: Connection) -> None:
        write_private(self.connection_file, json.dumps(connection.model_dump(), indent=2))


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, and never readable by others, not even for a moment."""
    draft = path.with_suffix(".part")
    try:
        with open(draft, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from None
