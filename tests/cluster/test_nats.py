"""NATS beyond one machine: replicas, TLS, and what each user may do."""

import json

import pytest
from nats.js.api import ConsumerConfig

from modelyard._bus.connection import connect, patiently
from modelyard._bus.topology import BUCKETS, EVENTS, STREAMS
from modelyard._runtime.settings import Settings
from tests.cluster.chart import NATS_PASSWORDS, SECRETS
from tests.cluster.secure_nats import ADMIN_PASSWORD, EVALUATOR_PASSWORD, make_certificate, secure_nats
from tests.support.waiting import until
from tests.support.yard import open_yard

FORBIDDEN = {
    "quantizer": ["modelyard.verdict.stress.x_v1", "$KV.modelyard-leases.deployer.x_v1"],
    "deployer": ["modelyard.status.changed.x_v1", "$KV.modelyard-records.x_v1"],
    "checker": ["modelyard.teardown.requested.x_v1", "$JS.API.STREAM.DELETE.MODELYARD"],
    "scorer": ["$JS.API.CONSUMER.MSG.NEXT.MODELYARD.stress--service-ready", "$JS.API.STREAM.MSG.GET.KV_modelyard-keys"],
    "arena": ["modelyard.submission.requested", "modelyard-vote.battle.1"],
    "webhooks": ["modelyard.status.changed.x_v1", "$JS.API.STREAM.MSG.GET.KV_modelyard-keys"],
    "gateway": ["modelyard.verdict.safety.x_v1", "modelyard.model.ready.x_v1"],
    "manager": ["$KV.modelyard-keys.someone", "$JS.API.STREAM.PURGE.MODELYARD"],
    "evaluator": [
        "modelyard.submission.requested",
        "modelyard.verdict.mine.x_v1",
        "modelyard.teardown.requested.x_v1",
        "$JS.API.CONSUMER.MSG.NEXT.MODELYARD.stress--service-ready",
        "$JS.API.CONSUMER.DELETE.MODELYARD.manager--events",
        "$JS.API.CONSUMER.CREATE.MODELYARD.stress--service-ready.modelyard.service.ready.*",
        "$JS.API.CONSUMER.DURABLE.CREATE.MODELYARD.mine",
        "$JS.ACK.MODELYARD.manager--events.1.1.1.1.0",
        "$JS.API.CONSUMER.MSG.NEXT.MODELYARD_TIMERS.manager--timers",
        # Each of these would read keys, records or calibration text.
        "$JS.API.STREAM.MSG.GET.KV_modelyard-keys",
        "$JS.API.STREAM.MSG.GET.KV_modelyard-records",
        "$JS.API.STREAM.MSG.GET.MODELYARD",
        "$JS.API.CONSUMER.CREATE.KV_modelyard-records.mine",
        "$JS.API.CONSUMER.CREATE.MODELYARD.mine",
        "$JS.API.CONSUMER.CREATE.MODELYARD.mine.modelyard.>",
        "$JS.API.CONSUMER.CREATE.MODELYARD.mine.modelyard.*.*.*",
        "$JS.API.CONSUMER.CREATE.MODELYARD.mine.modelyard.submission.requested",
        "$JS.API.CONSUMER.CREATE.MODELYARD.mine.modelyard.submission.accepted.*",
    ],
}


def connect_as(user, nats):
    password = EVALUATOR_PASSWORD if user == "evaluator" else SECRETS[f"nats-{user}"]
    return connect(user, Settings(nats_url=nats.url, nats_user=user, nats_password=password))


async def test_a_service_cannot_publish_what_belongs_to_another(tmp_path):
    with secure_nats(tmp_path / "nats", NATS_PASSWORDS) as nats:
        for service, subjects in FORBIDDEN.items():
            async with connect_as(service, nats) as bus:
                for subject in subjects:
                    await bus.tell(subject, b"")
                await bus.client.flush()

        expected = [(service, subject) for service, subjects in FORBIDDEN.items() for subject in subjects]
        until(lambda: len(nats.violations()) == len(expected))
        for line, (service, subject) in zip(nats.violations(), expected, strict=True):
            assert service in line
            assert subject in line


async def test_an_evaluator_reads_public_events_through_its_own_consumer_and_hears_nothing_private(tmp_path):
    private = [
        "modelyard.submission.requested",
        "modelyard.>",
        "$KV.modelyard-records.*",
        "_INBOX.>",
        "_INBOX_gateway.>",
    ]
    with secure_nats(tmp_path / "nats", NATS_PASSWORDS) as nats:
        admin = {"nats_user": "admin", "nats_password": ADMIN_PASSWORD}
        async with open_yard(nats.url, tmp_path / "home", **admin) as yard, connect_as("evaluator", nats) as bus:
            submission_id = await yard.submit()
            pull = await bus.js.pull_subscribe("modelyard.status.changed.*", "mine", EVENTS.name)
            [message] = await pull.fetch(timeout=60)
            await message.ack_sync(timeout=60)
            assert json.loads(message.data)["submission_id"] == submission_id
            assert await bus.js.delete_consumer(EVENTS.name, "mine")
            assert nats.violations() == []

            # The permissions rest on the server holding a consumer to the filter that its request's subject names.
            config = ConsumerConfig(name="mine", durable_name="mine", filter_subject="modelyard.>")
            body = json.dumps({"stream_name": EVENTS.name, "config": config.as_dict()}).encode()
            subject = "$JS.API.CONSUMER.CREATE.MODELYARD.mine.modelyard.status.changed.*"
            assert "did not match" in (await bus.client.request(subject, body, timeout=60)).data.decode()

            for subject in private:
                await bus.client.subscribe(subject)
            await bus.client.flush()
        until(lambda: len(nats.violations()) == len(private))


@pytest.mark.slow
async def test_three_replicas_with_credentials_and_mutual_tls_take_settings_only(tmp_path):
    tls = make_certificate(tmp_path / "tls")
    settings = {
        "nats_user": "admin",
        "nats_password": ADMIN_PASSWORD,
        "nats_ca_file": tls / "ca.crt",
        "nats_cert_file": tls / "tls.crt",
        "nats_key_file": tls / "tls.key",
        "nats_replicas": 3,
    }
    with secure_nats(tmp_path / "nats", NATS_PASSWORDS, servers=3, tls=tls) as nats:
        async with open_yard(nats.url, tmp_path / "home", **settings) as yard:
            yard.start_workers()
            submission_id = await patiently(lambda: yard.submit(request_id="once"))
            await yard.settled(submission_id, "deployed")
            streams = await yard.bus.js.streams_info()
            assert [stream.config.num_replicas for stream in streams] == [3] * (len(STREAMS) + len(BUCKETS))
