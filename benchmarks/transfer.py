"""`submit --upload` and `pull` of 2 GB on loopback, against hashing and copying it: `python -m benchmarks.transfer`.

The gateway, NATS and the manager are real, and nothing quantizes. Each round has new bytes, in the page cache.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import structlog

from modelyard._domain.names import service_name
from modelyard._runtime.disk import flush, sha256_of
from modelyard._runtime.settings import Settings
from modelyard._store import open_store
from modelyard._store.manifest import Manifest, StoredFile
from tests.gateway.site import open_site
from tests.support.stack import COMMAND

ROUNDS = 3
WEIGHTS = "model.safetensors"


def write_checkpoint(folder: Path, count: int) -> None:
    folder.mkdir()
    for name in ("config.json", "tokenizer.json"):
        (folder / name).write_text("{}")
    block = os.urandom(10**6 - 16)
    with (folder / WEIGHTS).open("wb") as file:
        for _ in range(count // 10**6):
            file.write(os.urandom(16) + block)
    flush(folder / WEIGHTS)


def hash_and_copy(source: Path, target: Path) -> tuple[float, float]:
    """Its seconds until the copy is in the page cache, and until it is on disk, as an upload's is."""
    started = time.perf_counter()
    sha256_of(source)
    shutil.copyfile(source, target)
    copied = time.perf_counter() - started
    flush(target)
    flushed = time.perf_counter() - started
    target.unlink()
    return copied, flushed


def command(env: dict[str, str], *arguments: object) -> tuple[float, float, str]:
    """Its seconds, its peak memory in MiB, and its output."""
    started, words = time.perf_counter(), [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(words, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        peak = 0.0
        while process.poll() is None:
            peak = max(peak, peak_mib(process.pid))
            time.sleep(0.02)
        assert process.returncode == 0, words
        return time.perf_counter() - started, peak, process.stdout.read().strip()


def peak_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


def main() -> None:
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with tempfile.TemporaryDirectory() as temporary, open_site(root := Path(temporary)) as site:
        gateway, store = site.replica(), open_store(Settings(home=root), "models")
        key = gateway.key("developer")
        env = os.environ | {"MODELYARD_GATEWAY_URL": gateway.url, "MODELYARD_API_KEY": key}
        client, figures = gateway.client_with(key), defaultdict(lambda: defaultdict(list))
        for count in (2 * 10**8, *[2 * 10**9] * ROUNDS):
            write_checkpoint(folder := root / "checkpoint", count)
            copied, flushed = hash_and_copy(folder / WEIGHTS, root / "copy")
            upload, upload_mib, id = command(env, "submit", folder, "--upload", "--quiet")
            client.wait(id, until="verdicts")
            manifest = Manifest(engine="vllm", files=[StoredFile.of(folder, WEIGHTS)])
            store.upload(service_name(id), folder, manifest)
            pull, pull_mib, _ = command(env, "pull", id, root / "pulled")
            measured = {
                "hash_and_copy": copied,
                "hash_copy_and_flush": flushed,
                "upload": upload,
                "pull": pull,
                "upload_ratio": upload / copied,
                "upload_ratio_flushed": upload / flushed,
                "upload_mib": upload_mib,
                "pull_mib": pull_mib,
                "gateway_mib": peak_mib(gateway.process.pid),
            }
            for name, value in measured.items():
                figures[count][name].append(value)
            print(count, {name: round(value, 2) for name, value in measured.items()}, file=sys.stderr)
            client.wait(client.teardown(id).id)
            for path in (folder, root / "pulled", root / "data", root / "artifacts"):
                shutil.rmtree(path)
    medians = {
        count: {name: round(statistics.median(values), 2) for name, values in each.items()}
        for count, each in figures.items()
    }
    print(json.dumps(medians, indent=2))


if __name__ == "__main__":
    main()
