"""The Compose file, and the whole pipeline under the environment that it gives each service."""

import asyncio
import json
import os
import subprocess
from importlib.metadata import version

import jsonschema
import pytest
import yaml

import modelyard
from deploy.generate.asyncapi import text as asyncapi_text
from deploy.generate.channels import overlaps
from modelyard._bus.connection import connect
from modelyard._runtime.settings import Settings
from modelyard_cli.launcher.settings import settings_classes
from tests.cluster.chart import CHART, DEPLOY, SERVICES
from tests.cluster.compose import config, copy_compose, resolved_services
from tests.cluster.containers import diagnose, modelyard_cli, running_containers
from tests.cluster.secure_nats import secure_nats
from tests.support.receiver import receiving
from tests.support.waiting import until


@pytest.fixture
def services(tmp_path):
    return resolved_services(tmp_path)


def test_every_service_is_built_from_a_dockerfile_and_given_settings_that_exist(services):
    known = {f"MODELYARD_{name.upper()}" for kind in settings_classes() for name in kind.model_fields}

    for name in SERVICES:
        build = services[name]["build"]
        assert (build["args"]["SERVICE"], (DEPLOY.parent / build["dockerfile"]).exists()) == (name, True)
        assert {variable for variable in services[name]["environment"] if variable.startswith("MODELYARD_")} <= known


def test_the_images_carry_the_packages_version(services):
    tags = {services[name]["image"].rpartition(":")[2] for name in SERVICES}

    assert tags == {yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]} == {version("modelyard")}


def test_only_the_gateway_is_published_and_only_on_loopback(services):
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]

    assert published == [("gateway", "127.0.0.1")]


def test_there_are_no_default_secrets_and_none_are_overwritten(tmp_path):
    project = copy_compose(tmp_path)
    assert "make-secrets.sh" in config(project).stderr

    subprocess.run([project / "make-secrets.sh"], check=True)
    secrets = (project / ".env").read_text()
    again = subprocess.run([project / "make-secrets.sh"], capture_output=True)

    assert again.returncode != 0
    assert (project / ".env").read_text() == secrets
    assert os.stat(project / ".env").st_mode & 0o077 == 0


async def test_the_pipeline_runs_on_s3_under_the_shipped_nats_users_and_as_documented(
    services, minio, tiny_llama, tmp_path
):
    passwords = services["nats"]["environment"]
    with secure_nats(tmp_path / "nats", passwords) as nats:
        here = {"MODELYARD_NATS_URL": nats.url, "MODELYARD_PREDICTOR_HOST": "127.0.0.1"}
        environments = {name: services[name]["environment"] | here for name in SERVICES}
        for name in ("quantizer", "deployer", "scorer", "gateway"):
            environments[name] |= minio.env
        admin = Settings(nats_url=nats.url, nats_user="admin", nats_password=passwords["NATS_ADMIN_PASSWORD"])
        async with connect("test", admin) as bus, bus.listen(">", backlog=0) as overheard:
            await asyncio.to_thread(use_everything, environments, minio, tiny_llama, tmp_path / "containers")

        assert nats.violations() == []
    assert_documented([overheard.get_nowait() for _ in range(overheard.qsize())])


def use_everything(environments, minio, model, folder):
    with running_containers(folder, environments) as containers, containers.client() as client:
        (suite := folder / "suite.csv").write_text("message,expected\nHi,Hello\n")
        client.add_suite("mine", suite)
        client.set_project("default", {"quality": {"suite": "mine"}, "gates": {"min_quality": 0}})
        first = client.submit({"model_repo": str(model), "request_id": "once", "gates": {"require": ["mine"]}}).id
        second = client.submit({"model_repo": str(model), "profile": False, "quality": {"baseline": first}}).id
        client.post_verdict(first, "mine", "passed")
        records = [client.wait(id, until="verdicts", timeout=240) for id in (first, second)]
        assert [record.status for record in records] == ["deployed"] * 2, records
        assert records[0].verdicts.keys() == {"fidelity", "stress", "quality", "safety", "profile", "mine"}
        assert f"{records[0].artifact.uri}manifest.json".split("/", 3)[3] in minio.keys(minio.model_bucket)

        client.request("POST", "/keys", json={"name": "someone"})
        client.set_alias("live", second)
        assert "on 1 rows of mine@" in client.set_alias("live", first).evidence
        assert client.comparison(second, first).samples == len(client.replies(second)) == 1
        assert client.chat("live", "Hi", max_tokens=4)
        watch_traffic(containers, client, second)
        battle = client.request("POST", "/battles", json={"prompt": "Hi", "max_tokens": 4})
        client.request("POST", f"/battles/{battle['id']}/vote", json={"winner": "a"})
        until(lambda: client.request("GET", "/leaderboard")["votes"] == 1)
        assert len(list(client.list())) == 2
        assert list(client.logs(first))
        assert list(client.events(first, follow=False))
        assert diagnose(containers.environments["quantizer"], "store") == []
        rendering = modelyard_cli(containers.environments["deployer"], "render", first)
        assert yaml.safe_load(rendering.stdout)["metadata"]["name"] == first.replace("_", "-"), rendering.stderr

        for id in (first, second):
            client.teardown(id, force=True)
        assert [client.wait(id, timeout=240).status for id in (first, second)] == ["torndown"] * 2
        client.set_project("default", {})
        client.remove_suite("mine")
        assert [key.split("/")[1:3] for key in minio.keys(minio.model_bucket)] == [["data", "exams"]]
        assert list((folder / "deployer" / "cache" / "models").iterdir()) == []


def watch_traffic(containers, client, canary):
    key = client.request("POST", "/keys", json={"name": "limited", "requests_per_minute": 9})["key"]
    with receiving() as receiver, modelyard.Client(containers.url("gateway"), key) as limited:
        webhook = client.add_webhook(receiver.url, types=["rollout.*"])
        client.set_canary("live", canary, 100)
        limited.chat("live", "Hi", max_tokens=4)
        until(lambda: client.alias("live").rollout.figures.canary.requests)
        client.abort_canary("live")
        assert [body["type"] for body in receiver.verified(webhook.secret, 2)] == ["rollout.started", "rollout.aborted"]
        assert client.test_webhook(webhook.id).error is None
        until(lambda: not next(client.webhooks()).pending)
        client.remove_webhook(webhook.id)
    assert [(item.name, item.requests) for item in client.usage(by="alias")] == [("live", 2)]


def assert_documented(messages):
    document = yaml.safe_load(asyncapi_text())
    assert any(message.subject.startswith("modelyard-progress.") for message in messages)
    for message in messages:
        channels = [each for each in document["channels"].values() if overlaps(each["address"], message.subject)]
        for channel in channels:
            schema = {**channel["messages"]["body"]["payload"], "components": document["components"]}
            jsonschema.Draft7Validator(schema).validate(json.loads(message.data))
