"""What the release f99d710 left its users with: a home, written by NATS 2.9, and the programs in its docs.

The files in release/ never change. The tests share one stack, and run in order.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from modelyard import Client, Forbidden
from modelyard_cli.main import make_app
from tests.formats.test_version_1 import holds
from tests.support.stack import ANY_QUALITY, running_stack
from tests.support.waiting import until

RELEASE = Path(__file__).parent / "release"
PROGRAMS = dict(re.findall(r"## (.*?)\n\n```\w+\n(.*?)```", (RELEASE / "programs.md").read_text(), re.DOTALL))
SECRET_TEXT = "Our private calibration text."


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """The user's own folder, with the home restored to `.modelyard` as an ordinary `tar` leaves it."""
    folder = tmp_path_factory.mktemp("user")
    subprocess.run(["tar", "-C", folder, "-xf", RELEASE / "home.tar.xz", "--no-same-owner"], check=True)
    (folder / "home").rename(folder / ".modelyard").chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def seen(user):
    """What the release answered, just before it was killed."""
    return json.loads((user / "seen.json").read_text())


@pytest.fixture(scope="module")
def stack(user):
    offline = {"HF_HUB_CACHE": str(user / "hub"), "HF_HUB_OFFLINE": "1"}
    # Its inactive models must outlast the years since.
    with running_stack(user / ".modelyard", offline, grace_seconds=100 * 365 * 24 * 3600) as running:
        running.client.set_project("support", {"gates": ANY_QUALITY})  # The changelog's step for a random model.
        yield running


def lasting(record):
    """Without what a restart, a move or a teardown rightly changes. The calibration text has a test of its own."""
    kept = {key: value for key, value in record.items() if key not in ("url", "health", "restarts", "uri")}
    return {
        key: lasting(value) if isinstance(value, dict) else value
        for key, value in kept.items()
        if key != "calibration_text"
    }


def test_records_events_and_logs_are_as_the_release_showed_them(stack, seen):
    for before in seen["submissions"]["items"]:
        id = before["id"]
        assert holds(stack.client.request("GET", f"/submissions/{id}"), lasting(before)), id
        events = [event.data for event in stack.client.events(id, follow=False)]
        missing = [old for old in seen["events"][id] if not any(holds(new, lasting(old)) for new in events)]
        # Teardown erases the one event that held the calibration text.
        assert [old["type"] for old in missing] in ([], ["submission.accepted"] * (before["status"] == "torndown")), id
        assert len(list(stack.client.logs(id))) >= seen["logs"][id]


def test_aliases_and_keys_are_kept(stack, seen):
    for route in ("aliases", "keys"):
        assert holds(stack.client.request("GET", f"/{route}"), seen[route])
    assert Client(stack.url, seen["secrets"]["ada"]).get("acme-chat_v3").pinned
    with pytest.raises(Forbidden):
        Client(stack.url, seen["secrets"]["gone"]).get("acme-chat_v3")


def test_votes_are_kept_and_a_file_that_the_release_imported_is_not_counted_again(stack, seen, user):
    def board():
        return stack.client.request("GET", "/leaderboard")

    columns = ("id", "battles", "wins", "ties", "thumbs_up", "rating", "rating_low")
    rated = [{name: row[name] for name in columns} for row in board()["items"] if row["battles"]]
    assert rated == [
        pytest.approx({name: row[name] for name in columns}, abs=0.1) for row in seen["leaderboard"]["items"]
    ]

    run("arena 1", user)
    stack.client.request("POST", "/feedback", json={"model": "acme-chat_v7", "thumbs": "down"})
    until(lambda: any(row["thumbs_down"] for row in board()["items"]))
    assert board()["votes"] == seen["leaderboard"]["votes"]


def test_work_in_flight_finishes_and_deployed_models_serve_again(stack):
    assert stack.client.wait("acme-fresh_v1", timeout=240).status == "deployed"
    until(lambda: (record := stack.client.get("acme-chat_v8")).restarts and record.health == "ok")
    assert stack.client.chat("bot", "hello", max_tokens=2)


def test_an_inactive_rollback_target_and_a_failed_submission_can_be_taken_up(stack):
    assert stack.client.rollback_alias("bot").target == "acme-chat_v5"
    assert stack.client.chat("bot", "hello", max_tokens=2)
    stack.client.retry("acme-chat_v6")
    record = stack.client.wait("acme-chat_v6", timeout=240)
    assert (record.generation, record.failure.code) == (2, "hub_unavailable")


def test_calibration_text_is_its_owners_until_the_teardown(stack, seen):
    def told(client, id):
        return str([client.get(id), *client.events(id, follow=False)])

    assert SECRET_TEXT in told(stack.client, "acme-chat_v4")
    assert SECRET_TEXT not in told(Client(stack.url, seen["secrets"]["ada"]), "acme-chat_v4")
    assert SECRET_TEXT not in told(stack.client, "acme-chat_v2")
    assert stack.client.wait(stack.client.teardown("acme-chat_v4").id, timeout=240).status == "torndown"
    until(lambda: SECRET_TEXT not in told(stack.client, "acme-chat_v4"))


def test_the_home_has_become_private(stack):
    def is_open(path):
        return path.name != "up.log" and path.exists() and path.stat().st_mode & 0o077

    assert [path for path in (stack.home, *stack.home.rglob("*")) if is_open(path)] == []


def user_environment(user, **variables):
    """Only what the docs tell a user to set."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "PYTHONPATH": os.environ.get("PYTHONPATH", ""), "HOME": str(user), **variables}


def run(name, user, before="", **variables):
    text = before + PROGRAMS[name]
    command = [sys.executable, "-c", text] if re.match("from |import ", text) else ["sh", "-ec", text]
    env = user_environment(user, **variables)
    result = subprocess.run(command, env=env, cwd=user, input="Hello\n", capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_alias_and_key_commands_run(stack, user):
    until(lambda: stack.client.get("acme-chat_v7").health == "ok")
    run("production 1", user)
    assert stack.client.alias("support-bot").target == "acme-chat_v7"
    run("api 2", user)
    assert [
        bool(key["revoked"]) for key in stack.client.request("GET", "/keys")["items"] if key["name"] == "alice"
    ] == [True]


def test_the_quick_start_runs(stack, user):
    (user / ".venv/bin").mkdir(parents=True)
    (user / ".venv/bin/activate").touch()
    run("README 2", user)
    assert stack.client.alias("support-bot").target == "smol_v1"


def test_the_nats_and_python_examples_run(stack, user):
    assert run("events 1", user).splitlines()[-1] == "modelyard.status.changed.smol_v2 deployed"
    assert run("api 3", user).strip()


def test_the_curl_and_openai_examples_run(stack, user):
    submitted = run("api 1", user, MODELYARD_GATEWAY_URL=stack.url, MODELYARD_API_KEY=stack.key)
    stack.client.teardown(json.loads(submitted)["id"])
    stack.deploy("acme/chat", model_name="my-model", generation_params={"max_output_tokens": 8})
    run("serving 1", user, before=f"import sys; gateway_url, key = {stack.url!r}, {stack.key!r}\n")
    assert "error" not in json.loads(run("serving 2", user, GATEWAY=stack.url, KEY=stack.key))


@pytest.mark.slow
def test_the_ci_recipe_promotes_what_the_evaluator_passes(stack, user):
    (user / "examples").mkdir()
    (user / "examples/evaluator.py").write_text(PROGRAMS["evaluator"])
    command = ["sh", "-ec", PROGRAMS["production 2"].strip() + " 0"]  # A random model gets no answer right.
    with subprocess.Popen(command, env=user_environment(user), cwd=user, start_new_session=True) as evaluator:
        try:
            address = {"MODELYARD_GATEWAY_URL": stack.url, "MODELYARD_API_KEY": stack.key}
            run("production 3", user, MODEL="acme/chat", BUILD_ID="build-9", **address)
        finally:
            os.killpg(evaluator.pid, signal.SIGKILL)
    assert stack.client.get(stack.client.alias("support-bot").target).submission.request_id == "build-9"
    assert "my-eval" in (user / "comparison.md").read_text()


@pytest.mark.parametrize("name", ["checks 1", "safety 1", "production 4"])
def test_the_commands_that_would_take_minutes_still_take_their_flags(name):
    for line in re.findall(r"modelyard ([^;#\n]*)", PROGRAMS[name]):
        assert CliRunner().invoke(make_app(), [*shlex.split(line), "--help"]).exit_code == 0, line


def test_the_backup_commands_run(stack, user):
    assert stack.stop() == 0
    run("operations 1", user)
    assert {path.name for path in (user / "restored").iterdir()} == {"nats", "artifacts", "credentials.json"}
