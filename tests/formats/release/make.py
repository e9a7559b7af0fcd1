"""Made `home.tar.xz` and `programs.md`, which never change. It is here to show what they hold.

It ran in a checkout of the release, f99d710, with NATS 2.9.10 first on PATH: `python -P make.py OUT`, with that
checkout's root and packages on PYTHONPATH.
"""

import json
import re
import shutil
import sys
import tarfile
from pathlib import Path

import psutil

from tests.support.models import tiny_model
from tests.support.stack import Stack, environment, processes_of
from tests.support.waiting import until

ROOT = Path("/tmp/modelyard-0.1")  # Paths end up in the records.
TINY = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
CENTURY = 100 * 365 * 24 * 3600
CALIBRATION = "Our private calibration text. " + "The dog and the cat walk to the river in the morning. " * 40
PAGES = "README.md docs/api.md docs/arena.md docs/checks.md docs/events.md docs/operations.md docs/production.md"


def fill_hub_cache():
    """Repos for the hub client's offline mode. The last stands in for the model that the docs name."""
    for repo, seed in {"acme/chat": 0, "acme/fresh": 1, "HuggingFaceTB/SmolLM2-135M-Instruct": 0}.items():
        folder, commit = ROOT / "hub" / f"models--{repo.replace('/', '--')}", str(seed + 1) * 40
        tiny_model(folder / "snapshots" / commit, seed=seed, **TINY)
        (folder / "refs").mkdir()
        (folder / "refs" / "main").write_text(commit)


def use(stack):
    client = stack.client

    def submit(**fields):
        record = client.submit({"model_repo": "acme/chat", "profile": False, **fields})
        return client.wait(record.id, until="verdicts", timeout=240).id

    def post(path, body):
        return client.request("POST", path, json=body)

    calibrated = {"quantization": {"scheme": "w4", "calibration_text": CALIBRATION}, "gates": {"max_kl": 10}}
    submit(gates={"max_kl": 1e-12})  # v1 fails.
    client.wait(client.teardown(submit(**calibrated)).id)  # v2
    client.pin(submit(after_checks="park"))  # v3
    submit(after_checks="park", **calibrated)  # v4
    client.set_alias("bot", submit(labels={"build": "1.10"}, request_id="build-5"))  # v5
    submit(model_repo="acme/absent", model_name="acme-chat")  # v6 fails before it has an artifact.
    client.pin(submit(profile=True))  # v7
    client.set_alias("bot", submit())  # v8
    client.set_alias("support-bot", "acme-chat_v8")
    client.wait(client.deactivate("acme-chat_v5").id)

    roles = {"ada": "developer", "judge": "evaluator", "gone": "developer"}
    keys = {name: post("/keys", {"name": name, "role": role})["key"] for name, role in roles.items()}
    stack.cli("key", "revoke", "gone", check=True)
    (ROOT / "votes.csv").write_text("a,b,winner,count\nacme-chat_v7,acme-chat_v8,a,3\nacme-chat_v5,acme-chat_v8,b,2\n")
    stack.cli("votes", "import", ROOT / "votes.csv", check=True)
    voted, unvoted = (post("/battles", {"prompt": "hello", "max_tokens": 4})["id"] for _ in range(2))
    post(f"/battles/{voted}/vote", {"winner": "tie"})
    post("/feedback", {"model": "acme-chat_v8", "thumbs": "up"})
    until(lambda: sum(row["thumbs_up"] for row in client.request("GET", "/leaderboard")["items"]))

    seen = {path: client.request("GET", f"/{path}") for path in ("submissions", "aliases", "keys", "leaderboard")}
    ids = [record["id"] for record in seen["submissions"]["items"]]
    return seen | {
        "secrets": keys,
        "open_battle": unvoted,
        "events": {id: [event.data for event in client.events(id, follow=False)] for id in ids},
        "logs": {id: len(list(client.logs(id))) for id in ids},
    }


def kill_during_a_quantization(stack):
    stack.client.submit({"model_repo": "acme/fresh", "profile": False})
    processes = [psutil.Process(stack.process.pid), *processes_of(stack.home)]
    until(lambda: "stage.started" in [event.type for event in stack.client.events("acme-fresh_v1", follow=False)])
    for process in processes:
        process.kill()
    for process in processes_of(stack.home):
        process.kill()
    assert not list(stack.home.glob("artifacts/*/acme-fresh*/manifest.json"))


def programs():
    yield "# The programs in the docs of the release f99d710, word for word\n"
    for page in (*PAGES.split(), "docs/safety.md", "docs/serving.md"):
        blocks = re.findall(r"```(?:sh|python)\n.*?```", Path(page).read_text(), re.DOTALL)
        yield from (f"## {Path(page).stem} {number}\n\n{block}\n" for number, block in enumerate(blocks, start=1))
    yield f"## evaluator\n\n```python\n{Path('examples/evaluator.py').read_text()}```\n"


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(out):
    fill_hub_cache()
    offline = {"HF_HUB_CACHE": str(ROOT / "hub"), "HF_HUB_OFFLINE": "1"}
    stack = Stack(ROOT / "home", environment(ROOT / "home", offline, grace_seconds=CENTURY))
    stack.start()
    try:
        (ROOT / "seen.json").write_text(json.dumps(use(stack), indent=1))
        kill_during_a_quantization(stack)
    finally:
        stack.stop()
    with tarfile.open(out / "home.tar.xz", "w:xz") as archive:
        for name in ("home/nats", "home/artifacts", "home/credentials.json", "hub", "votes.csv", "seen.json"):
            archive.add(ROOT / name, name, filter=anonymous)
    (out / "programs.md").write_text("\n".join(programs()))
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
