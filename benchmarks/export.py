"""The memory and time that `modelyard votes export` takes, on a real gateway and NATS.

python -m benchmarks.export [--pairs 1000 100000]

The votes and their conversations are stored directly, as that many battles would leave them.
"""

import argparse
import asyncio
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import structlog

from benchmarks.serving import words
from modelyard._domain.votes import Ballot, Player, Score, vote_subject
from modelyard_gateway.conversations.archive import kept_key
from modelyard_gateway.conversations.transcript import Transcript
from tests.gateway.site import ADMIN_KEY, open_site
from tests.support.stack import COMMAND, environment

AT_ONCE = 100
SCORE = Score.of_battle(Player(id="a_v1", generation=1), Player(id="b_v1", generation=1), "a")


async def store_votes(site, count: int) -> None:
    async def store() -> None:
        prompt = [{"role": role, "content": words(50)} for role in ("system", "user", "assistant", "user")]
        path = site.folder / "data" / (key := kept_key("default", 30, None))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Transcript(voter=None, prompt=prompt, replies=[words(100), words(100)]).model_dump_json())
        ballot = Ballot(actor="app", project="default", scores=[SCORE], conversation=key)
        await site.yard.bus.append(vote_subject("battle", uuid.uuid4().hex), ballot.model_dump_json().encode())

    for start in range(0, count, AT_ONCE):
        await asyncio.gather(*(store() for _ in range(min(AT_ONCE, count - start))))


def export(site, gateway, pairs: int) -> None:
    env = environment(site.folder, gateway_url=gateway.url, api_key=ADMIN_KEY)
    began, peaks = time.perf_counter(), [0, 0]
    with tempfile.TemporaryFile() as file:
        command = subprocess.Popen([*COMMAND, "votes", "export"], env=env, stdout=file)
        while command.poll() is None:
            with suppress(psutil.Error):
                sizes = [psutil.Process(each.pid).memory_info().rss for each in (gateway.process, command)]
                peaks = [*map(max, peaks, sizes)]
            time.sleep(0.05)
        seconds, size = time.perf_counter() - began, file.tell()
        file.seek(0)
        assert (command.returncode, sum(1 for _ in file)) == (0, pairs)
    memory = f"gateway {peaks[0] / 2**20:.0f} MiB, command {peaks[1] / 2**20:.0f} MiB at most"
    print(f"{pairs:,} pairs, {size / 2**20:.0f} MiB: {seconds:.1f} s; {memory}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[1000, 100_000])
    sizes = sorted(parser.parse_args().pairs)
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with tempfile.TemporaryDirectory() as folder, open_site(Path(folder)) as site:
        gateway = site.replica()
        for stored, pairs in zip([0, *sizes], sizes, strict=False):
            site.call(store_votes, site, pairs - stored)
            export(site, gateway, pairs)


if __name__ == "__main__":
    main()
