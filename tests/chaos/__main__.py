"""`make chaos`: half of the faults on one NATS server, and half on three with two replicas of every service."""

import argparse
import asyncio
import shutil
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random

from modelyard._runtime.logging import configure_logging
from tests.chaos.disk import can_mount
from tests.chaos.faults import KINDS, schedule
from tests.chaos.run import run_faults
from tests.support.models import tiny_model

say = partial(print, flush=True)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="It fixes the faults and their order, but not the timing.")
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    victims = sorted({victim for _, own in KINDS.values() for victim in own})
    parser.add_argument("--victims", nargs="+", choices=victims, default=[])
    parser.add_argument("--only", choices=["single", "cluster"], help="Run all of the faults on one set-up.")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    configure_logging("chaos", "error")
    folder = Path(tempfile.mkdtemp(prefix="modelyard-chaos-"))
    say(f"Working in {folder}. If the run fails, it is kept, with the logs in */home/logs.")
    if "disk" in options.kinds and not can_mount(folder):
        say("No full disk in this run: that takes a mount. Try `unshare --map-root-user --mount make chaos`.")
        options.kinds.remove("disk")
    models = [tiny_model(folder / f"tiny-{seed}", seed=seed) for seed in range(5)]
    setups = [options.only] if options.only else ["single", "cluster"]
    for index, setup in enumerate(setups):
        started, clustered, count = time.monotonic(), setup == "cluster", (options.faults + index) // len(setups)
        faults = schedule(count, Random(options.seed + index), options.kinds, options.victims, clustered=clustered)
        if not faults:
            say(f"{setup}: none of those faults can happen here.")
            continue
        outcomes = asyncio.run(
            run_faults(folder / setup, models, faults, clustered=clustered, seed=options.seed, say=say)
        )
        say(f"{setup}: {len(faults)} faults and {outcomes.total()} submissions in {time.monotonic() - started:.0f} s.")
        say(f"  Faults: {_listed(Counter(fault.kind for fault in faults))}")
        say(f"  After pending came: {_listed(outcomes)}")
        say("  None failed or stuck, no damage served, no announcement repeated, no process or file leaked.")
    shutil.rmtree(folder)


def _listed(counts: Counter) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


main()
