"""What can go wrong, and a seeded order for it."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from random import Random

SERVICES = ("manager", "quantizer", "deployer", "checker", "scorer", "arena", "webhooks", "gateway")
# An `engine` is any child of a predictor, and a `job` any child of the quantizer or the scorer.
PROCESSES = (*SERVICES, "predictor", "engine", "job", "nats-server")
STAGES = ("quantize", "deploy", "stress", "safety", "profile", "teardown")
WORKER_OF = {"quantize": "quantizer", "deploy": "deployer", "stress": "checker", "safety": "scorer"}
DAMAGES = ("zeroed weights", "truncated weights", "deleted tokenizer", "garbled manifest", "swapped weights")

# Each kind's share of a run, and its victims.
KINDS = {
    "kill": (6, PROCESSES),
    "term": (2, (*SERVICES, "predictor", "nats-server")),
    "pause": (5, PROCESSES),
    "lapse": (1, tuple(WORKER_OF.values())),
    "freeze": (2, (*SERVICES, "predictor", "engine", "nats-server")),
    "cut": (2, ("one link", "every link")),
    "slow": (2, ("one link", "every link")),
    "disk": (1, ("home",)),
    "damage": (1, DAMAGES),
}


@dataclass(frozen=True)
class Fault:
    kind: str
    victim: str
    stage: str

    def __str__(self):
        return f"{self.kind}: {self.victim}, during {self.stage}"

    def is_possible(self, *, clustered: bool) -> bool:
        if self.kind == "lapse":
            return WORKER_OF.get(self.stage) == self.victim
        if self.kind in ("cut", "slow"):  # The launcher's own NATS has no relay before it.
            return clustered
        return not (clustered and (self.kind, self.victim) == ("freeze", "nats-server"))  # Nobody would replace it.


def schedule(count: int, random: Random, kinds: Collection[str], victims: Collection[str], *, clustered: bool):
    """A kind meets every victim in every stage before any pair comes again. No `victims` means all."""
    turns = []
    for kind in kinds:
        share, own = KINDS[kind]
        faults = [Fault(kind, victim, stage) for victim in own if victim in (victims or own) for stage in STAGES]
        if faults := [fault for fault in faults if fault.is_possible(clustered=clustered)]:
            random.shuffle(faults)
            turns += [itertools.cycle(faults)] * share
    random.shuffle(turns)
    return [next(turn) for turn in itertools.islice(itertools.cycle(turns), count)]
