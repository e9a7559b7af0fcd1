"""The examples as they are written, against `modelyard up` and under an evaluator's rights."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.gateway.site import unique
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]


@contextmanager
def running(log, *arguments, **variables):
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments], env=os.environ | variables, stdout=output, stderr=output
        )
    try:
        yield
        process.terminate()
        assert process.wait(60) == 0, log.read_text()
    finally:
        process.kill()
        process.wait()


def test_a_subscriber_sees_each_status_and_a_gate_with_no_settings_decides(stack, tiny_llama, tmp_path):
    name, statuses = unique("eval"), tmp_path / "subscriber.log"
    gate = re.search(r"```python\n(.*?)```", (ROOT / "docs/services.md").read_text(), re.DOTALL)[1]
    key = stack.client.request("POST", "/keys", json={"name": name, "role": "evaluator"})["key"]
    bus = stack.connection["evaluator_nats_url"]
    gates = {"require": [name], "min_quality": 0}
    id = stack.client.submit({"model_repo": str(tiny_llama), "project": name, "gates": gates}).id

    with running(statuses, ROOT / "examples/status_subscriber.py", MODELYARD_NATS_URL=bus):
        [ready] = until(lambda: [*stack.client.events(id, type="service.ready", follow=False)])
        assert ready.data["verdicts"] == [name]
        until(lambda: [*stack.client.list(awaiting=name)])
        with httpx.Client(
            base_url=ready.data["base_url"], headers={"Authorization": f"Bearer {key}"}, trust_env=False
        ) as http:
            assert http.post("completions", json={"model": id, "prompt": "Hi", "max_tokens": 2}, timeout=120).is_success

        with running(tmp_path / "gate.log", "-c", gate.replace("my-eval", name), MODELYARD_HOME=str(stack.home)):
            record = stack.client.wait(id, timeout=240)
        until(lambda: f"{id} is {record.status}" in statuses.read_text())

    verdict = record.verdicts[name]
    assert verdict.outcome == ("passed" if "Paris" in verdict.reply else "failed")
    assert re.findall(rf"{id} is (\w+)", statuses.read_text()) == ["pending", record.status]
    assert "Violation" not in (stack.home / "logs/nats-server.log").read_text()
    stack.client.teardown(id)
