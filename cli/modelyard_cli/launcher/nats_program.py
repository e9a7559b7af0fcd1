"""Finds a `nats-server`, or fetches one into the user's cache. Nothing here needs root."""

import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

import httpx

from modelyard._bus.health import NATS_NEEDED, OLDEST_NATS
from modelyard._domain.errors import InvalidInput, Unavailable

_RELEASE = "v2.15.1"
_RELEASE_URL = f"https://github.com/nats-io/nats-server/releases/download/{_RELEASE}"
# Of each `.tar.gz`. Pinned here, because whoever could swap an archive could swap the SHA256SUMS beside it.
_SHA256 = {
    "darwin-amd64": "3cba5976a4fbd022669d3401cab4147faeb2b4c079712c882edb9ae4e52feb06",
    "darwin-arm64": "ed0fe39222ec2e317c4d0e1a9cdc16c63ec523d94f9355d24a902a4db2655ffd",
    "linux-amd64": "bf5edc7b1ce98e885c368cb43a886eb148dc5d0551d99f3cf6141fb5e1954c70",
    "linux-arm64": "e2fbab4cad7d3c76e3052eb959570393c9d73ba756b70bf8e9eea61e9ae6d49c",
}
_GO_INSTALL = f"go install github.com/nats-io/nats-server/v2@{_RELEASE}"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_APT_SECONDS = 300


def find_nats_server(named: Path | None = None, say: Callable[[str], None] = lambda _: None) -> Path:
    if named:
        if _is_usable(named):
            return named
        raise InvalidInput(f"setting nats_server: {named} is not {NATS_NEEDED}", code="invalid_setting")
    cached = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "modelyard" / "nats-server"
    # Debian installs it in /usr/sbin, which is not on an ordinary user's PATH.
    for folder in (*os.get_exec_path(), "/usr/sbin", str(cached.parent)):
        if _is_usable(candidate := Path(folder, "nats-server").absolute()):
            return candidate
    say(f"Fetching nats-server into {cached.parent}")
    return fetch(cached, [from_release, from_apt])


def fetch(target: Path, sources: list[Callable[[Path], Path]]) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    problems = []
    for source in sources:
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            try:
                program = source(Path(scratch))
            except Unavailable as error:
                problems.append(error.message)
                continue
            if _is_usable(program):
                return program.replace(target)
            problems.append("the one offered is too old, or does not run")
    line = "brew install nats-server" if sys.platform == "darwin" else _GO_INSTALL
    raise Unavailable(f"could not fetch {NATS_NEEDED} ({'; '.join(problems)}). Put one on PATH, as with:\n{line}")


def _is_usable(path: Path) -> bool:
    try:
        printed = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return False
    found = re.search(r"nats-server.*?v(\d+)\.(\d+)\.(\d+)", printed)
    return found is not None and tuple(map(int, found.groups())) >= OLDEST_NATS


def this_platform() -> str:
    machine = platform.machine().lower()
    return f"{platform.system().lower()}-{_ARCHITECTURES.get(machine, machine)}"


def from_release(scratch: Path, release_url: str = _RELEASE_URL) -> Path:
    if (pinned := _SHA256.get(this_platform())) is None:
        raise Unavailable(f"no release is pinned for {this_platform()}")
    name = f"nats-server-{_RELEASE}-{this_platform()}"
    try:
        response = httpx.get(f"{release_url}/{name}.tar.gz", follow_redirects=True, timeout=15).raise_for_status()
    except httpx.HTTPError as error:
        raise Unavailable(f"the makers' release could not be downloaded: {type(error).__name__}") from error
    if hashlib.sha256(response.content).hexdigest() != pinned:
        raise Unavailable("the makers' release does not match its pinned checksum")
    program = scratch / "nats-server"
    with tarfile.open(fileobj=io.BytesIO(response.content)) as files:
        member = files.extractfile(f"{name}/nats-server")
        program.write_bytes(member.read() if member else b"")
    program.chmod(0o755)
    return program


def from_apt(scratch: Path) -> Path:
    """apt checks the package against a signed index. It keeps lists of its own here: only root may refresh the rest."""
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise Unavailable("there is no apt")

    def run(*command: str | Path) -> str:
        try:
            return subprocess.run(command, cwd=scratch, capture_output=True, text=True, timeout=_APT_SECONDS).stdout
        except subprocess.TimeoutExpired:
            raise Unavailable("apt did not answer") from None

    for folder in ("lists/partial", "cache", "no-parts"):
        (scratch / folder).mkdir(parents=True)
    apt = ["apt-get", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}/cache", "-oAcquire::Retries=3"]
    # Debian 12's package is too old, but Debian 13's, from the same mirror, runs there.
    debian_12 = ("--no-release-info", "--format", "$(REPO_URI)", "Release: bookworm", "Component: main")
    if mirrors := set(run(*apt, "indextargets", *debian_12).split()):
        (scratch / "sources.list").write_text("".join(f"deb {mirror} trixie main\n" for mirror in mirrors))
        apt += [f"-oDir::Etc::SourceList={scratch}/sources.list", f"-oDir::Etc::SourceParts={scratch}/no-parts"]
    run(*apt, "update")  # One broken source fails it, though the others' lists arrive.
    run(*apt, "download", "nats-server")
    for package in scratch.glob("nats-server*.deb"):
        run("dpkg", "-x", package, "unpacked")
    for program in scratch.glob("unpacked/usr/*bin/nats-server"):
        return program
    raise Unavailable("apt has no signed package of it")
