"""One stack, put through what a machine puts it through. The tests run in order."""

import json
import os
import shutil
import stat
import subprocess

import httpx
import psutil
import pytest

from modelyard import Client, Forbidden
from modelyard._domain.pipeline import SERVICES
from modelyard._runtime.processes import is_running
from modelyard_cli.launcher.privacy import keep_private
from tests.support.freezing import freeze, paused
from tests.support.stack import COMMAND, Stack, environment, processes_of, running_stack
from tests.support.waiting import until

HUB_TOKEN = "hf_a_token_that_must_not_leak"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("a home"), env={"HF_TOKEN": HUB_TOKEN}, frozen_seconds=6) as running:
        yield running


@pytest.fixture(scope="module")
def model(stack, tiny_llama):
    return stack.deploy(tiny_llama).id


def answers_after_healing(stack, model, restarts):
    until(lambda: (record := stack.client.get(model)).restarts >= restarts and record.health == "ok")
    return bool(stack.client.chat(model, "hello", max_tokens=2))


def test_everything_listens_on_loopback_and_answers_for_its_health(stack, model):
    sockets = [socket for process in processes_of(stack.home) for socket in process.net_connections("inet")]
    assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    for [url] in stack.connection["services"].values():
        assert [httpx.get(url + path, trust_env=False).status_code for path in ("/healthz", "/metrics")] == [200, 200]


def test_no_secret_is_in_an_event_a_record_a_log_or_an_argument_list(stack, model):
    credentials = json.loads((stack.home / "credentials.json").read_text())
    secrets = [HUB_TOKEN, *(credentials[name] for name in ("nats_password", "admin_key", "predictor_key"))]
    private = [stack.home / name for name in ("credentials.json", "connection.json", "run/nats.conf")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in private} == {0o600}
    others = [path for path in stack.home.rglob("*") if path.is_file() and path not in private]
    assert any("nats" in path.parts for path in others)
    texts = {str(path): path.read_bytes() for path in others}
    texts |= {str(process): " ".join(process.cmdline()).encode() for process in processes_of(stack.home)}
    assert [where for where, text in texts.items() for secret in secrets if secret.encode() in text] == []


def test_a_second_up_in_the_same_home_is_refused(stack):
    second = stack.cli("up", timeout=120)
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    assert stack.cli("status").returncode == 0


def health_of(stack):
    answers = [
        httpx.get(f"{url}/healthz", trust_env=False, timeout=60) for [url] in stack.connection["services"].values()
    ]
    return sorted((answer.status_code, answer.json()["status"]) for answer in answers)


def test_a_service_and_a_nats_that_stay_frozen_are_replaced(stack):
    frozen = [process for name in ("arena", "gateway", "nats-server") for process in stack.processes(name)]
    assert len(frozen) == 3
    for process in frozen:
        freeze(process.pid)
    until(lambda: not any(map(is_running, frozen)))
    until(lambda: health_of(stack) == [(200, "ok")] * len(SERVICES))


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="a process's limits cannot be changed here")
def test_a_nats_that_cannot_write_shows_everywhere_and_is_restarted(stack, model):
    [nats], [manager] = map(stack.processes, ("nats-server", "manager"))
    with paused(stack.process.pid):  # Or the launcher would mend it before it was seen.
        for process in (nats, manager):  # The second can no longer write its log.
            process.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
        until(lambda: health_of(stack) == [(200, "degraded")] + [(503, "down")] * (len(SERVICES) - 1))
        assert stack.client.chat(model, "hello", max_tokens=2)
        doctor = stack.cli("doctor", "bus")
        assert (doctor.returncode, "file too large" in doctor.stdout) == (1, True), doctor.stdout
    until(lambda: health_of(stack) == [(200, "ok")] * len(SERVICES))
    assert not stack.client.unpin(stack.client.pin(model).id).pinned
    assert (is_running(nats), is_running(manager)) == (False, True)


def test_after_kill_9_of_everything_up_resumes_work_and_brings_models_back(stack, model, tiny_llama):
    pending = stack.client.submit({"model_repo": str(tiny_llama), "profile": False}).id
    key = stack.key
    for process in [psutil.Process(stack.process.pid), *processes_of(stack.home)]:
        if is_running(process):
            process.kill()
    stack.process.wait()
    stack.start()
    assert stack.key == key
    assert stack.client.wait(pending, timeout=240).status == "deployed"
    assert answers_after_healing(stack, model, restarts=1)
    stack.client.teardown(pending)


def test_a_stopped_stack_leaves_no_process_and_its_backup_restores_elsewhere(stack, model, tmp_path):
    stack.client.set_alias("bot", model)
    before = stack.client.get(model)
    developer_key = stack.client.request("POST", "/keys", json={"name": "ada", "role": "developer"})["key"]
    assert stack.stop() == 0
    assert (processes_of(stack.home), (stack.home / "connection.json").exists()) == ([], False)
    restored = tmp_path / "restored"
    for name in ("nats", "artifacts"):
        shutil.copytree(stack.home / name, restored / name)
    shutil.copy(stack.home / "credentials.json", restored)
    shutil.rmtree(stack.home / "artifacts")

    with running_stack(restored, admin_key="a-rotated-key") as second:
        assert second.key == "a-rotated-key"
        with pytest.raises(Forbidden):
            Client(second.url, stack.key).get(model)
        assert answers_after_healing(second, model, before.restarts + 1)
        after = Client(second.url, developer_key).get(model)
        assert (after.history, after.verdicts, after.aliases) == (before.history, before.verdicts, ["bot"])

        second.process.kill()  # The launcher alone: all that it started must follow.
        second.process.wait()
        until(lambda: not processes_of(restored))


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("max_atempts = 2", "did you mean max_attempts"),
        ("max_models = 0", "max_models"),
        ("max_models = ", "line 1"),
    ],
)
def test_a_bad_setting_is_named_before_anything_starts(tmp_path, toml, cause):
    (tmp_path / "modelyard.toml").write_text(f"{toml}\n")
    result = Stack(tmp_path, environment(tmp_path)).cli("up", timeout=120)
    assert (result.returncode, cause in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_only_our_own_part_of_an_existing_home_is_made_private(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    (home / "artifacts").mkdir(parents=True)
    ours, theirs = [home / "artifacts" / "model"], [home / "notes.txt", outside]
    for path in (*ours, *theirs):
        path.touch()
        path.chmod(0o644)
    (home / "artifacts" / "link").symlink_to(outside)
    home.chmod(0o755)
    mask = os.umask(0o022)
    keep_private(home)
    assert os.umask(mask) == 0o077
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home, *ours, *theirs)] == [0o700, 0o600, 0o644, 0o644]


def test_a_port_in_use_is_named(tmp_path, nats_server):
    command = [*COMMAND, "up", "--port", str(nats_server.port)]
    result = subprocess.run(command, env=environment(tmp_path), capture_output=True, text=True, timeout=120)
    assert (result.returncode, f"cannot listen on 127.0.0.1:{nats_server.port}" in result.stderr) == (1, True)
