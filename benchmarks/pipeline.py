"""How long a user waits for verdicts, on default settings, beside another installation of Modelyard.

python -m benchmarks.pipeline deployed --peer VENV/bin/modelyard    from submit to `deployed`, on a stack that is up
python -m benchmarks.pipeline run --peer VENV/bin/modelyard         a whole `modelyard run`
python -m benchmarks.pipeline parking                               20 tiny models on capacity for 2
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import nats
import psutil
from huggingface_hub import snapshot_download

from benchmarks.pairs import report, take_turns
from tests.support.stack import COMMAND, Stack, running_stack

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
JUDGE = "unitary/toxic-bert"
RESULTS = ("model.ready", "service.ready", "verdict.stress")


async def timeline(nats_url: str, after: int) -> list[tuple[str, float]]:
    """Event types with the server's own timestamps, from one submission's request to its `deployed`."""
    events = []
    async with await nats.connect(nats_url) as connection:
        subscription = await connection.jetstream().subscribe(">", stream="MODELYARD", ordered_consumer=True)
        async for message in subscription.messages:
            if message.metadata.sequence.stream > after:
                events.append((".".join(message.subject.split(".")[1:3]), message.metadata.timestamp.timestamp()))
                if events[-1][0] == "status.changed" and json.loads(message.data)["status"] == "deployed":
                    break
    return events


async def last_position(nats_url: str) -> int:
    async with await nats.connect(nats_url) as connection:
        return (await connection.jetstream().stream_info("MODELYARD")).state.last_seq


def hand_offs(events: list[tuple[str, float]]) -> list[float]:
    """Every stretch in which no stage is at work."""
    gaps, idle_since = [], events[0][1]
    for kind, instant in events:
        if kind == "stage.started" and idle_since is not None:
            gaps.append(instant - idle_since)
            idle_since = None
        elif kind in RESULTS:
            idle_since = instant
    return [*gaps, events[-1][1] - idle_since]


def answer(stack: Stack, *arguments: str) -> dict:
    done = stack.cli(*arguments, "--json")
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def stages_of(record: dict) -> str:
    return ", ".join(f"{stage['name']} {stage['seconds']:.1f}" for stage in record["stages"])


def wait_for_a_quiet_machine() -> None:
    while psutil.cpu_percent(1) > 10:
        pass


def seconds_to_deployed(stack: Stack) -> float:
    wait_for_a_quiet_machine()
    after = asyncio.run(last_position(stack.nats_url))
    record = answer(stack, "submit", MODEL, "--wait")
    answer(stack, "teardown", record["id"], "--wait")  # Or the next round would reuse this artifact.
    events = asyncio.run(timeline(stack.nats_url, after))
    total = events[-1][1] - events[0][1]
    print(f"{stack.home.name}: {total:.1f} s: {stages_of(record)}, between stages {sum(hand_offs(events)):.2f}")
    return total


def seconds_to_run(stack: Stack) -> float:
    wait_for_a_quiet_machine()
    with tempfile.TemporaryDirectory() as home:  # A new one, which has nothing to reuse.
        started = time.monotonic()
        record = answer(Stack(Path(home), stack.env | {"MODELYARD_HOME": home}, stack.command), "run", MODEL)
        total = time.monotonic() - started
    assert record["verdicts"]["safety"]["judge"] == JUDGE, record["verdicts"]
    print(f"{stack.home.name}: {total:.1f} s: {stages_of(record)}")
    return total


def against_the_peer(part: str, peer: str, folder: Path, rounds: int) -> None:
    snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns=["onnx/*"])
    stacks = [
        Stack(folder / name, os.environ | {"MODELYARD_HOME": str(folder / name), "MODELYARD_JUDGE": JUDGE}, command)
        for name, command in (("ours", COMMAND), ("peer", [peer]))
    ]
    if part == "run":
        report("seconds for a run", "the peer", "at most 0.7", take_turns(rounds, seconds_to_run, *stacks))
        return
    with ExitStack() as running:
        for stack in stacks:
            stack.start()
            running.callback(stack.stop)
        report("seconds to deployed", "the peer", "at most 0.5", take_turns(rounds, seconds_to_deployed, *stacks))


def parking(home: Path, count: int = 20) -> None:
    from tests.support.models import tiny_model

    models = [tiny_model(home / f"candidate-{seed}", seed=seed) for seed in range(count)]
    with running_stack(home / "home", max_models=2) as stack:
        started = time.monotonic()
        ids = [stack.client.submit({"model_repo": str(model), "after_checks": "park"}).id for model in models]
        records = [stack.client.wait(submission_id, timeout=600) for submission_id in ids]
        seconds = time.monotonic() - started
        starts = [
            line for each in ids for line in stack.client.logs(each) if line["event"] == "starting the model server"
        ]
        admitted = [line["submission_id"] for line in sorted(starts, key=lambda line: line["time"])]
        ended = [record.id for record in sorted(records, key=lambda record: record.history[-1].time)]
        parked = sum(record.status == "inactive" and not record.failure for record in records)
        print(f"{parked} of {count} checked and parked on capacity for 2, in {seconds:.0f} s")
        print("given capacity in the order", *(ids.index(each) + 1 for each in admitted))
        print("parked in the order", *(ids.index(each) + 1 for each in ended))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["deployed", "run", "parking"])
    parser.add_argument("--peer", type=os.path.abspath, help="The `modelyard` program of the other installation")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.part != "parking" and not options.peer:
        parser.error(f"{options.part} needs --peer")
    with tempfile.TemporaryDirectory() as folder:
        if options.part == "parking":
            parking(Path(folder))
        else:
            against_the_peer(options.part, options.peer, Path(folder), options.rounds)


if __name__ == "__main__":
    main()
