import json
import sys
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from modelyard_cli.main import main
from tests.gateway.conftest import deployed, gateway, site
from tests.gateway.site import ADMIN_KEY

__all__ = ["deployed", "gateway", "site"]


@pytest.fixture
def cli(gateway, monkeypatch, capsys):
    monkeypatch.setenv("MODELYARD_GATEWAY_URL", gateway.url)
    monkeypatch.setenv("MODELYARD_API_KEY", ADMIN_KEY)
    monkeypatch.setattr("modelyard_cli.output.out.width", 1000)  # As in a pipe, whatever COLUMNS the runner sets.
    monkeypatch.setattr("modelyard_cli.standalone.configure_logging", lambda *_: None)  # It would outlast the test.

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["modelyard", *arguments])
        capsys.readouterr()
        # The manager runs in this process too, and would log to the same output.
        with pytest.raises(SystemExit) as exit, capture_logs():
            main()
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        values = [json.loads(line) for line in out.splitlines()] if "--json" in arguments else []
        return SimpleNamespace(out=out, err=err, values=values)

    return run
