"""`modelyard doctor` on the bus and the store. test_cluster.py has it on a cluster."""

import asyncio

import pytest

from modelyard import InvalidInput
from modelyard._bus import health
from modelyard._bus.connection import connect
from modelyard._bus.topology import EVENTS
from modelyard_cli import operator_bus
from modelyard_cli.doctor import examine
from modelyard_manager.declare import declare
from modelyard_manager.settings import ManagerSettings
from tests.cluster.chart import NATS_PASSWORDS, SECRETS
from tests.cluster.containers import modelyard_cli
from tests.cluster.controller import local_environment
from tests.cluster.secure_nats import ADMIN_PASSWORD, make_certificate, secure_nats
from tests.support.waiting import eventually
from tests.support.yard import open_yard


@pytest.fixture
def problems(monkeypatch):
    def under(part: str, **settings) -> list[str]:
        for name, value in settings.items():
            monkeypatch.setenv(f"MODELYARD_{name.upper()}", str(value))
        return [f"{found.message} -> {found.fix}" for found in examine(part) if found.outcome != "ok"]

    return under


def test_with_no_stack_it_fails_and_says_how_to_start_one(tmp_path):
    result = modelyard_cli(local_environment(tmp_path / "home", 0), "doctor")

    assert result.returncode == 1
    assert "fix: run `modelyard up`" in result.stdout
    assert "ok      store" in result.stdout
    assert (tmp_path / "home").stat().st_mode & 0o077 == 0


def test_the_operators_commands_find_the_stack_in_the_home(stack):
    doctor, render = stack.cli("doctor"), stack.cli("render", "nobody_v1")

    assert doctor.returncode == 0, doctor.stdout
    assert "the manager is taking work" in doctor.stdout
    assert render.returncode == 1
    assert render.stderr.startswith("error: ")
    assert "nobody_v1" in render.stderr


def test_a_bus_without_streams_needs_the_manager(problems, nats_server):
    [problem] = problems("bus", nats_url=nats_server.url)

    assert "start the manager" in problem


async def test_a_nats_that_cannot_sync_is_refused_by_the_doctor_and_the_manager(problems, nats_server, monkeypatch):
    monkeypatch.setattr(health, "OLDEST_NATS", (99, 0, 0))
    [problem] = await asyncio.to_thread(problems, "bus", nats_url=nats_server.url)

    assert "accepted work -> Upgrade it" in problem
    async with connect("test", settings := ManagerSettings()) as bus:
        with pytest.raises(InvalidInput, match="sync_interval: always"):
            await declare(bus, settings)


async def test_it_names_the_service_that_is_not_running_and_the_consumer_that_is_gone(problems, tmp_path):
    with secure_nats(tmp_path / "nats", NATS_PASSWORDS) as nats:
        admin = {"nats_user": "admin", "nats_password": ADMIN_PASSWORD}
        async with open_yard(nats.url, tmp_path / "home", **admin) as yard:
            yard.start_workers("quantizer", "deployer", "checker")

            async def only_two_problems():
                found = await asyncio.to_thread(problems, "bus", nats_url=nats.url, **admin)
                return " ".join(found) if len(found) == 2 else None

            found = await eventually(only_two_problems)
            assert ("start the scorer" in found, "start the webhooks" in found) == (True, True)
            await yard.bus.js.delete_consumer(EVENTS.name, "stress--service-ready")
            own = {"nats_user": "checker", "nats_password": SECRETS["nats-checker"]}
            [problem] = await asyncio.to_thread(problems, "bus", **own)

        assert "a consumer of the checker is missing -> restart the manager" in problem
        assert nats.violations() == []


def test_it_says_why_it_cannot_connect(problems, tmp_path, monkeypatch):
    monkeypatch.setattr(operator_bus, "_AFTER_A_REFUSAL", 0)
    tls, other = make_certificate(tmp_path / "tls"), make_certificate(tmp_path / "other")
    files = {"nats_cert_file": tls / "tls.crt", "nats_key_file": tls / "tls.key"}
    with secure_nats(tmp_path / "nats", NATS_PASSWORDS, tls=tls) as nats:
        [password] = problems(
            "bus", nats_url=nats.url, nats_ca_file=tls / "ca.crt", nats_user="admin", nats_password="wrong", **files
        )
        [trust] = problems("bus", nats_ca_file=other / "ca.crt")
        [missing] = problems("bus", nats_ca_file=tmp_path / "missing.crt")
    [down] = problems("bus", nats_ca_file=tls / "ca.crt")

    assert "correct MODELYARD_NATS_USER" in password
    assert "check MODELYARD_NATS_CA_FILE" in trust
    assert "nats_ca_file" in missing
    assert "start NATS" in down


def test_it_leaves_nothing_in_the_store_and_warns_of_versioning(problems, minio):
    assert problems("store") == []
    assert minio.keys(minio.model_bucket) == []

    minio.client().put_bucket_versioning(Bucket=minio.model_bucket, VersioningConfiguration={"Status": "Enabled"})

    [problem] = problems("store")
    assert "a teardown frees no space" in problem


def test_wrong_s3_credentials_are_named_and_never_shown(problems, minio, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-password")

    [problem] = problems("store")

    assert "AWS credentials" in problem
    assert "not-the-password" not in problem
