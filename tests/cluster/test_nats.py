"""NATS beyond one machine: replicas, TLS, and what each service's user may do."""

from modelyard._bus.connection import connect, patiently
from modelyard._bus.topology import BUCKETS, STREAMS
from modelyard._runtime.settings import Settings
from tests.cluster.chart import NATS_PASSWORDS, SECRETS
from tests.cluster.secure_nats import ADMIN_PASSWORD, make_certificate, secure_nats
from tests.support.waiting import until
from tests.support.yard import open_yard

FORBIDDEN = {
    "quantizer": ["modelyard.verdict.stress.x_v1", "$KV.modelyard-leases.deployer.x_v1"],
    "deployer": ["modelyard.status.changed.x_v1", "$KV.modelyard-records.x_v1"],
    "checker": ["modelyard.teardown.requested.x_v1", "$JS.API.STREAM.DELETE.MODELYARD"],
    "scorer": ["$JS.API.CONSUMER.MSG.NEXT.MODELYARD.stress--service-ready", "$JS.API.STREAM.MSG.GET.KV_modelyard-keys"],
    "arena": ["modelyard.submission.requested", "modelyard-vote.battle.1"],
    "gateway": ["modelyard.verdict.safety.x_v1", "modelyard.model.ready.x_v1"],
    "manager": ["$KV.modelyard-keys.someone", "$JS.API.STREAM.PURGE.MODELYARD"],
}


async def test_a_service_cannot_publish_what_belongs_to_another(tmp_path):
    with secure_nats(tmp_path / "nats", NATS_PASSWORDS) as nats:
        for service, subjects in FORBIDDEN.items():
            settings = Settings(nats_url=nats.url, nats_user=service, nats_password=SECRETS[f"nats-{service}"])
            async with connect(service, settings) as bus:
                for subject in subjects:
                    await bus.tell(subject, b"")
                await bus.client.flush()

        expected = [(service, subject) for service, subjects in FORBIDDEN.items() for subject in subjects]
        until(lambda: len(nats.violations()) == len(expected))
        for line, (service, subject) in zip(nats.violations(), expected, strict=True):
            assert service in line
            assert subject in line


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
