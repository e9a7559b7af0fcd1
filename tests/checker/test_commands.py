import io
import json
import os
import signal
import subprocess
import sys
from unittest.mock import patch

import pytest
from structlog.testing import capture_logs

from modelyard_cli.main import main
from tests.support.daemons import free_ports
from tests.support.stack import COMMAND
from tests.support.waiting import until


def modelyard(*arguments, stdin="", **env):
    """Runs the command in this process, whose logging it leaves as it is."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    given = io.TextIOWrapper(io.BytesIO(stdin.encode()))
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        patch.dict(os.environ, inherited | {"COLUMNS": "200"} | env, clear=True),
        patch.multiple(sys, argv=["modelyard", *map(str, arguments)], stdin=given, stdout=stdout, stderr=stderr),
        patch("modelyard_cli.standalone.configure_logging"),
        capture_logs(),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return subprocess.CompletedProcess(arguments, ended.value.code, stdout.getvalue(), stderr.getvalue())


def test_check_prints_one_verdict_and_sends_a_key_only_where_it_is_meant_to_go(serve):
    url = serve(key="open-sesame").url
    refused = modelyard("check", url, OPENAI_API_KEY="open-sesame")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "needs a key: name the variable that holds its key with --key-env" in refused.stderr
    assert modelyard("check", url, "--requests=1", OPENAI_API_KEY="open-sesame", OPENAI_BASE_URL=url).returncode == 0
    done = modelyard("check", url, "--json", "--requests=3", "--key-env=MY_KEY", MY_KEY="open-sesame")
    assert (done.returncode, json.loads(done.stdout)["requests"]) == (0, 3)


def test_a_failed_gate_exits_with_3_and_says_why(serve):
    done = modelyard("check", serve(fault={0: "error frame"}.get).url)
    assert done.returncode == 3
    assert all(part in done.stdout for part in ("Stress check failed", "1 failed (1 error)", "p90", "the engine died"))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["check", "localhost:8000"], 2, "must be a base URL"),
        (["profile", "{url}", "--concurrency=1,x"], 2, "concurrency"),
        (["profile", "{url}", "--html=/no/such/folder/page.html"], 2, "cannot write"),
        (["profile", "{url}"], 1, "cannot reach"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(arguments, status, cause):
    url = f"http://127.0.0.1:{free_ports(1)[0]}/v1"
    done = modelyard(*(each.format(url=url) for each in arguments))
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (status, True, False)


def test_profile_prints_a_table_and_writes_csv_and_html(serve, tmp_path):
    files = ("--csv", tmp_path / "p.csv", "--html", tmp_path / "p.html")
    done = modelyard("profile", serve().url, "--concurrency=1,4", "--rate=100", "--requests=4", *files)
    assert done.returncode == 0
    assert all(part in done.stdout for part in ("4 at once", "100/s", "TTFT", "no GPU telemetry"))
    assert len((tmp_path / "p.csv").read_text().splitlines()) == 4
    assert "<svg" in (tmp_path / "p.html").read_text()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_profile_keeps_the_levels_already_measured(serve, tmp_path, how):
    server = serve(fault=lambda number: "hang" if number >= 3 else None)
    options = ["--concurrency=1,2", "--requests=2", "--warmup=0", "--json", f"--csv={tmp_path}/p.csv"]
    with subprocess.Popen([*COMMAND, "profile", server.url, *options], stdout=subprocess.PIPE) as process:
        until(lambda: len(server.bodies) > 3)
        process.send_signal(how)
        verdict = json.load(process.stdout)
    assert (process.returncode, verdict["outcome"], len(verdict["levels"])) == (130, "inconclusive", 1)
    assert len((tmp_path / "p.csv").read_text().splitlines()) == 2
