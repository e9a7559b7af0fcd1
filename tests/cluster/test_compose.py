"""The Compose file, and the whole pipeline under the environment that it gives each service."""

import asyncio
import json
import os
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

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

STORE_USERS = {"quantizer", "deployer", "scorer", "gateway"}
WITH_MINIO = "COMPOSE_FILE=compose.yaml:compose.minio.yaml\nS3_PASSWORD=old\n"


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


def test_s3_is_a_matter_of_settings_which_reach_only_those_who_use_the_store(tmp_path):
    services = resolved_services(tmp_path, s3="MODELYARD_STORE=s3\nAWS_SECRET_ACCESS_KEY=secret\n")

    assert "s3" not in services
    for variable in ("MODELYARD_STORE", "AWS_SECRET_ACCESS_KEY"):
        assert {name for name, service in services.items() if variable in service["environment"]} == STORE_USERS


def test_an_installation_with_minio_is_stopped_until_it_takes_the_changelogs_step(tmp_path):
    project = copy_compose(tmp_path)
    subprocess.run([project / "make-secrets.sh"], check=True)
    old = (project / ".env").read_text().replace("STORE_CHOSEN=yes", "S3_PASSWORD=old")
    (project / ".env").write_text(old)
    assert "CHANGELOG.md" in config(project).stderr

    [step] = [line for line in (DEPLOY.parent / "CHANGELOG.md").read_text().splitlines() if "STORE_CHOSEN" in line]
    (project / ".env").write_text(old + "\n".join(re.findall(r"`([A-Z_]+=[^`]+)`", step)))
    resolved = json.loads(config(project).stdout)

    assert resolved["volumes"][resolved["services"]["s3"]["volumes"][0]["source"]]["name"] == "modelyard_s3"
    assert {resolved["services"][name]["environment"]["AWS_SECRET_ACCESS_KEY"] for name in STORE_USERS} == {"old"}


def mount_volumes(services, folder):
    """As links from each container's home to the volumes that several share."""
    for name in SERVICES:
        (folder / name).mkdir(parents=True)
        for volume in services[name].get("volumes", ()):
            if (target := Path(volume["target"])).parent == Path("/var/lib/modelyard"):
                (folder / "volumes" / volume["source"]).mkdir(parents=True, exist_ok=True)
                (folder / name / target.name).symlink_to(folder / "volumes" / volume["source"])


@pytest.mark.parametrize("store", ["s3", pytest.param("folder", marks=pytest.mark.slow)])
async def test_the_pipeline_runs_under_the_shipped_nats_users_and_as_documented(store, minio, tiny_llama, tmp_path):
    services, folder = resolved_services(tmp_path, dot=WITH_MINIO if store == "s3" else ""), tmp_path / "containers"
    passwords = services["nats"]["environment"]
    mount_volumes(services, folder)

    def stored():
        files = [str(path) for path in (folder / "volumes").rglob("*") if path.is_file()]
        return [*files, *(minio.keys(minio.model_bucket) if store == "s3" else ())]

    with secure_nats(tmp_path / "nats", passwords) as nats:
        here = {"MODELYARD_NATS_URL": nats.url, "MODELYARD_PREDICTOR_HOST": "127.0.0.1"}
        environments = {name: services[name]["environment"] | here for name in SERVICES}
        for name in STORE_USERS if store == "s3" else ():
            environments[name] |= minio.env
        admin = Settings(nats_url=nats.url, nats_user="admin", nats_password=passwords["NATS_ADMIN_PASSWORD"])
        async with connect("test", admin) as bus, bus.listen(">", backlog=0) as overheard:
            await asyncio.to_thread(use_everything, environments, stored, tiny_llama, folder)

        assert nats.violations() == []
    assert_documented([overheard.get_nowait() for _ in range(overheard.qsize())])


def use_everything(environments, stored, model, folder):
    with running_containers(folder, environments) as containers, containers.client() as client:
        (suite := folder / "suite.csv").write_text("message,expected\nHi,Hello\n")
        client.add_suite("mine", suite)
        client.set_project("default", {"quality": {"suite": "mine"}, "gates": {"min_quality": 0}})
        first = client.submit(
            {"model_repo": str(model), "request_id": "once", "gates": {"require": ["mine"]}}, upload="auto"
        ).id
        uploaded = {"model_repo": str(model), "profile": False, "quality": {"baseline": first}}
        second = client.submit(uploaded, upload=True).id
        client.post_verdict(first, "mine", "passed")
        records = [client.wait(id, until="verdicts", timeout=240) for id in (first, second)]
        assert [record.status for record in records] == ["deployed"] * 2, records
        assert records[0].verdicts.keys() == {"fidelity", "stress", "quality", "safety", "profile", "mine"}
        assert any(key.endswith(f"{records[0].artifact.prefix}/manifest.json") for key in stored())
        assert [upload.submissions for upload in client.uploads()] == [[second]]
        assert client.pull(second, folder / "pulled").bytes == records[1].artifact.bytes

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
        assert ["/data/exams/" in key for key in stored()] == [True]
        assert list(folder.glob("deployer/cache/models/*")) == []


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
