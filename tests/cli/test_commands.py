"""The commands, run in this process against a real gateway."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from modelyard._bus.topology import log_subject
from tests.cli.replies import deploy_with_replies
from tests.gateway.site import unique
from tests.support.daemons import free_ports


def test_a_build_can_tell_success_a_bad_model_a_time_out_and_other_failures_apart(cli):
    for status, state, flags in [
        (0, "deployed", []),
        (0, "inactive", ["--park"]),
        (3, "failed", ["--label", "stress=fail"]),
        (1, "failed", ["--label", "quantize=fail"]),
        (4, "pending", ["--require", "never", "--timeout", "0"]),
    ]:
        [record] = cli("submit", "acme/tiny", "--wait", "--json", *flags, status=status).values
        assert record["status"] == state
        cli("wait", record["id"], "--for", "verdicts", "--timeout", "0" if status == 4 else "120", status=status)


def test_an_outage_is_status_1_with_one_line_and_no_output(cli, monkeypatch):
    monkeypatch.setenv("MODELYARD_GATEWAY_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    result = cli("wait", "some_v1", "--timeout", "0", "--json", status=1)
    assert (result.out, len(result.err.splitlines())) == ("", 1)
    assert "cannot reach the gateway" in result.err


@pytest.mark.parametrize(
    "line",
    [
        "submit",
        "submit a/b --label novalue",
        "submit a/b --timeout 5",
        "submit a/b --scheme w3",
        "submit a/b --quiet --json",
        "wait x_v1 --timeout nan",
        "wait x_v1 --for ever",
        "status x_v1 --project p",
        "key create x --role root",
    ],
)
def test_wrong_usage_is_status_2(cli, line):
    assert cli(*line.split(), status=2).out == ""


def test_submitting_again_under_a_request_id_prints_the_same_id(cli, gateway):
    flags = ["submit", "acme/tiny", "--request-id", unique(), "--name", "Nightly", "--scheme", "auto", "--bits", "5"]
    assert cli(*flags, "-q").out == cli(*flags, "-q", "--wait").out == "nightly_v1\n"
    assert gateway.client.get("nightly_v1").submission.quantization.bits == 5


def test_operations_return_once_they_have_taken_effect(cli, gateway):
    id = gateway.deploy()
    assert [cli(action, id, "--json").values[0]["pinned"] for action in ("pin", "unpin")] == [True, False]
    for action, status in [("deactivate", "inactive"), ("redeploy", "deployed"), ("teardown", "torndown")]:
        [record] = cli(action, id, "--wait", "--reason", "a test", "--json").values
        assert (record["status"], record["reason"]) == (status, "a test")
    assert "it is torndown" in cli("retry", id, status=1).err


def test_a_failed_retry_or_redeploy_exits_by_its_result(site, cli, gateway):
    cli("retry", gateway.deploy(labels={"stress": "fail"}), "--wait", status=3)
    parked = gateway.deploy(after_checks="park")
    site.failing_stress.add(parked)
    assert "too slow" in cli("redeploy", parked, "--wait", status=3).out


def test_status_lists_a_page_and_says_how_to_go_on(cli, gateway):
    project = unique()
    old, new = (gateway.deploy(project=project) for _ in range(2))
    [page] = cli("status", "--project", project, "--limit", "1", "--json").values
    assert [record["id"] for record in page["items"]] == [new]
    rest = cli("status", "--project", project, "--cursor", page["next"]).out
    assert [line.split()[:2] for line in rest.splitlines()] == [["ID", "STATUS"], [old, "deployed"]]
    assert cli("status", "--label", "none=such").out == "No submissions.\n"


def test_a_row_in_a_pipe_stays_on_one_line(cli, gateway):
    env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    project = unique() + "x" * 20
    model = gateway.deploy(project=project, model_name=project)
    command = [sys.executable, "-m", "modelyard_cli", "status", "--project", project]
    _, row = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(row) > 80
    assert {model, project} <= set(row.split())


def test_watching_a_submission_ends_with_its_teardown(cli, gateway):
    id = gateway.client.teardown(gateway.deploy()).id
    events = cli("watch", id, "--json").values
    assert (events[0]["type"], events[-1]["status"]) == ("submission.accepted", "torndown")
    assert "verdict.stress  passed" in cli("watch", id, "--no-follow").out


def test_logs_and_replies_cannot_drive_the_terminal(site, cli, gateway):
    id, text = gateway.deploy(), "[bold]\x1b[2J"
    site.call(site.yard.bus.append, log_subject(id), json.dumps({"event": text, "file": text}).encode())
    assert cli("logs", id).out.split() == ["[bold]\ufffd[2J", "file=[bold]\ufffd[2J"]
    assert cli("chat", id, text).out == "You said [bold]\ufffd[2J\n"
    assert cli("chat", id, text, "--json").values == [{"role": "assistant", "content": f"You said {text}"}]


def test_compare_takes_an_alias_and_does_without_the_arena(cli, gateway):
    name, a, b = unique(), gateway.deploy(labels={"mean": "2"}), gateway.deploy(labels={"mean": "1.5"})
    cli("alias", "set", name, a)
    result = cli("compare", name, b, "--json")
    assert result.values[0]["a"]["id"] == a
    assert {"name": "stress.mean", "a": 2, "b": 1.5, "change": -0.5} in result.values[0]["rows"]
    assert "no rating" in result.err
    assert "stress.mean 2 1.5 -0.5" in " ".join(cli("compare", a, b).out.split())


def test_an_alias_is_set_read_and_rolled_back(cli, gateway):
    name, a, b = unique(), gateway.deploy(), gateway.deploy()
    cli("alias", "set", name, a)
    cli("alias", "set", name, b, "--expected", b, status=1)
    cli("alias", "set", name, b, "--expected", a)
    assert "force" in cli("teardown", b, status=1).err
    [rolled_back] = cli("alias", "rollback", name, "--json").values
    assert (rolled_back["previous"], rolled_back["rolled_back_from"]) == (None, b)
    assert cli("alias", "get", name).out == f"{a}\n"
    assert name in cli("alias", "list").out


@pytest.mark.parametrize("by", ["name", "key"])
def test_a_key_is_created_listed_and_revoked(cli, gateway, by):
    name = unique()
    key = cli("key", "create", name, "--role", "evaluator").out.strip()
    assert gateway.http_with(key).get("/keys/self").json() == {"name": name, "role": "evaluator"}
    assert name in cli("key", "list").out
    cli("key", "revoke", name if by == "name" else key)
    assert gateway.http_with(key).get("/keys/self").status_code == 401


def test_the_commands_work_without_any_services_packages(cli, deployed):
    absent = ["nats", "faststream", "fastapi", "aiohttp", "torch", "numpy", "psutil", "prometheus_client", "boto3"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); from modelyard_cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "wait", deployed], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert f"{deployed}  deployed" in result.stdout


def test_wait_gives_no_time_to_old_verdicts_and_piped_lines_end_without_spaces(cli, gateway):
    done = cli("wait", gateway.deploy())
    assert {line.split()[0] for line in done.err.splitlines()} == {"earlier"}
    assert len(done.out.splitlines()) > 5 and " \n" not in done.out


def test_the_version_is_printed(cli):
    assert cli("--version").out == f"modelyard {version('modelyard')}\n"


def test_ctrl_c_while_the_command_is_still_loading_prints_no_traceback():
    script = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, args: event == "import" and args[0] == "pydantic" and signal.raise_signal(signal.SIGINT))
runpy.run_module("modelyard_cli", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


def test_replies_are_for_the_owner_and_admins_until_teardown(cli, site, gateway, deployed, monkeypatch):
    owner = gateway.client_with(gateway.key("developer"))
    texts = ["[bold]Go\x1b[2J\naway", *map(str, range(600))]
    model = deploy_with_replies(site, owner, texts, monkeypatch)
    assert [each.reply for each in owner.replies(model)] == texts
    [page] = cli("replies", model, "--worst", "2", "--json").values
    assert ([each["reply"] for each in page["items"]], page["next"]) == (texts[:2], None)
    assert re.search(r"\[bold]Go\ufffd\[2J\n.*away", cli("replies", model, "--worst", "1").out)
    for role in ("developer", "evaluator"):
        assert gateway.http_with(gateway.key(role)).get(f"/submissions/{model}/replies").status_code == 403
    assert "has no stress verdict" in cli("replies", model, "--verdict", "stress", status=1).err
    assert "has no verdict whose replies" in cli("replies", deployed, status=1).err
    shutil.rmtree(site.folder / "data")
    assert "are not in the store" in cli("replies", model, status=1).err
    cli("teardown", model, "--wait")
    assert "is torn down" in cli("replies", model, status=1).err
