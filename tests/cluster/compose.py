"""Resolves the Compose file as a user's `docker compose` would, in a copy that has its own secrets."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.cluster.chart import DEPLOY
from tests.support.programs import program


def copy_compose(folder: Path) -> Path:
    ignored = shutil.ignore_patterns("*.env", "models")
    return Path(shutil.copytree(DEPLOY / "compose", folder / "deploy" / "compose", ignore=ignored))


def config(project: Path) -> subprocess.CompletedProcess:
    command = [program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=project, env={"HOME": str(project)}, capture_output=True, text=True)


def resolved_services(folder: Path, **additions: str) -> dict[str, dict]:
    """Each keyword adds text to the file `<keyword>.env`, or `dot` to `.env`."""
    project = copy_compose(folder)
    subprocess.run([project / "make-secrets.sh"], check=True)
    for name, text in additions.items():
        with (project / f"{name}.env".removeprefix("dot")).open("a") as file:
            file.write(text)
    result = config(project)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]
