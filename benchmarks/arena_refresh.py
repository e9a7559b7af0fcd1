"""How fast a large leaderboard takes in a vote, on a real NATS, gateway and arena.

python -m benchmarks.arena_refresh
"""

import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from scipy.special import expit

from modelyard._bus.topology import ARENA, RECORDS
from modelyard._domain.record import Record, StatusEntry, utc_now
from modelyard._domain.votes import Ballot, Player, Score, vote_subject
from tests.arena.ring import open_ring, results
from tests.support.daemons import answers, daemon, free_ports
from tests.support.stack import COMMAND, environment
from tests.support.waiting import until

MODELS, VOTES = 1000, 1_000_000


async def fill(bus, ids, votes):
    """Records, and votes spread evenly over all pairs, which is the most work."""
    history, submission = [StatusEntry(status="deployed", reason="", actor="", time=utc_now())], {"model_repo": "a/b"}
    for model in ids:
        record = Record(id=model, owner="admin", status="inactive", reason="", submission=submission, history=history)
        await bus.put(RECORDS, model, record.model_dump_json().encode())
    random = np.random.default_rng(7)
    strength, (a, b) = random.normal(size=len(ids)), np.triu_indices(len(ids), 1)
    battles = random.multinomial(votes, np.full(len(a), 1 / len(a)))
    a_wins = random.binomial(battles, expit(strength[a] - strength[b]))
    pairs = np.column_stack([a, b, a_wins, battles - a_wins])[battles > 0].tolist()
    players = [Player(id=model, generation=1) for model in ids]
    for start in range(0, len(pairs), 2000):
        part = pairs[start : start + 2000]
        scores = [Score(a=players[a], b=players[b], a_wins=won, b_wins=lost) for a, b, won, lost in part]
        ballot = Ballot(actor="benchmark", project="default", scores=scores)
        await bus.append(vote_subject("import", str(start)), ballot.model_dump_json().encode())


@contextmanager
def timed_arena(ring, label):
    [port] = free_ports(1)
    env = environment(ring.site.folder, nats_url=ring.site.nats.url, port=port)
    is_ready, started = partial(answers, f"http://127.0.0.1:{port}/healthz"), time.monotonic()
    with daemon([*COMMAND, "service", "arena"], ring.site.folder / "arena.log", is_ready, env) as process:
        print(f"start {label}: {time.monotonic() - started:.1f} s", flush=True)
        yield psutil.Process(process.pid)


def read(ring, limit):
    started = time.monotonic()
    page = ring.client.request("GET", "/leaderboard", params={"limit": limit})
    return page["votes"], time.monotonic() - started


def measure_refresh(ring, ids, rounds=10):
    """Each vote follows the last refit at once, so it also sits out the arena's rest between refits."""
    refreshes, reads = [], []
    for _ in range(rounds):
        before, started = read(ring, 1)[0], time.monotonic()
        ring.vote(results(ids[0], ids[1], 1))
        while (answer := read(ring, 1))[0] == before:
            reads.append(answer[1])
            time.sleep(0.02)
        refreshes.append(time.monotonic() - started)
    print(f"from a vote to a leaderboard with it: median {np.median(refreshes):.2f} s, worst {max(refreshes):.2f} s")
    if reads:
        print(f"{len(reads)} reads meanwhile: median {np.median(reads) * 1e3:.0f} ms, worst {max(reads) * 1e3:.0f} ms")
    for limit in (100, 1000):
        print(f"a page of {limit} rows: {np.median([read(ring, limit)[1] for _ in range(3)]) * 1e3:.0f} ms")


def main():
    ids = [f"model_v{number + 1}" for number in range(MODELS)]
    with tempfile.TemporaryDirectory() as folder, open_ring(Path(folder)) as ring:
        bus = ring.site.yard.bus
        with timed_arena(ring, "with no votes"):
            pass
        ring.site.call(fill, bus, ids, VOTES)
        with timed_arena(ring, "without a snapshot"):
            until(lambda: ring.site.call(bus.get, ARENA, "snapshot"))
        with timed_arena(ring, "from the snapshot") as process:
            assert read(ring, 1)[0] == VOTES
            measure_refresh(ring, ids)
            print(f"idle: {process.cpu_percent(5):.1f}% of a core, {process.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
