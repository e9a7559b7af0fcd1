"""Where keys go. Nothing here connects: a client says where it would send which key."""

import json

import pytest

from modelyard import Client, Forbidden, InvalidInput
from modelyard._runtime.settings import Settings
from modelyard._runtime.trust import is_same_server
from modelyard_scorer.settings import ScorerSettings

OURS, THEIRS = "http://127.0.0.1:1", "http://127.0.0.1:2"


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Writes a modelyard.toml in the working folder, and sets variables."""

    def configure(toml="", **variables):
        (tmp_path / "modelyard.toml").write_text(toml)
        monkeypatch.chdir(tmp_path)
        for name, value in variables.items():
            monkeypatch.setenv(f"MODELYARD_{name.upper()}", str(value))

    return configure


def destination(*arguments):
    with Client(*arguments) as client:
        http = client._connection.http
        return str(http.base_url), http.headers["Authorization"].removeprefix("Bearer ")


@pytest.mark.parametrize(
    "toml", [f'gateway_url = "{THEIRS}"', f'GATEWAY_URL = "{THEIRS}"\napi_key = "theirs"', 'home = "."']
)
def test_a_file_in_the_working_folder_cannot_redirect_the_users_key(configure, tmp_path, toml):
    (tmp_path / "connection.json").write_text(json.dumps({"gateway_url": THEIRS, "api_key": "theirs"}))
    configure(toml, api_key="ours", home="")
    with pytest.raises(InvalidInput, match="set MODELYARD_CONFIG="):
        Client()
    configure(toml, gateway_url=OURS)
    assert destination() == (OURS, "ours")


def test_a_file_may_say_where_its_own_key_goes_and_it_goes_nowhere_else(configure):
    configure(f'gateway_url = "{THEIRS}"\napi_key = "theirs"')
    assert destination() == destination(f"{THEIRS}/v1") == (THEIRS, "theirs")
    with pytest.raises(Forbidden, match="no key for this gateway"):
        Client(OURS)


@pytest.mark.parametrize("variable", ["config", "home"])
def test_a_file_that_is_named_or_in_the_home_is_trusted(configure, tmp_path, variable):
    place = {"config": "modelyard.toml", "home": tmp_path}[variable]
    configure(f'gateway_url = "{OURS}"\nnats_url = "nats://127.0.0.1:3"', api_key="ours", **{variable: place})
    assert destination() == (OURS, "ours")


@pytest.mark.parametrize(
    "name",
    [
        *("nats_url", "s3_endpoint_url", "nats_server", "llama_server", "kubeconfig", "predictor_image"),
        *("serving_classes.default.image", "judge_url"),
    ],
)
def test_a_file_in_the_working_folder_names_no_program_and_no_server_that_gets_credentials(configure, name):
    configure(f'max_attempts = 2\n{name} = "{THEIRS}"', judge_key="ours")
    with pytest.raises(InvalidInput, match=name):
        ScorerSettings.load()


def test_such_a_file_may_still_tune(configure):
    configure("max_attempts = 2\n[serving_classes.default]\nslots = 4", api_key="ours", nats_password="ours")
    assert Settings.load().serving_classes["default"].slots == 4


def test_a_judges_key_follows_a_flag_only_if_it_was_not_set_beside_another_address(configure):
    configure(judge_key="ours")
    assert ScorerSettings.load(judge_url=THEIRS).judge_key
    configure(judge_url=OURS)
    assert ScorerSettings.load().judge_key and not ScorerSettings.load(judge_url=THEIRS).judge_key


@pytest.mark.parametrize(
    ("url", "is_same"),
    [
        ("https://API.example.com:443/other/", True),
        ("http://api.example.com/v1", False),
        ("https://api.example.com:8443/v1", False),
        ("https://api.example.com.example.org/v1", False),
        ("https://api.example.com@example.org/v1", False),
        ("https://api.example.com:port/v1", False),
    ],
)
def test_a_server_is_its_scheme_host_and_port(url, is_same):
    assert is_same_server(url, "https://api.example.com/v1") == is_same
