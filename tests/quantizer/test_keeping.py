"""What the quantizer reuses, spares and leaves alone."""

import os
import shutil

import pytest
from structlog.testing import capture_logs

from modelyard._domain.errors import Unavailable
from modelyard._domain.events import ModelReady, ModelRemoved
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.pipeline import Task
from modelyard._domain.record import Artifact
from modelyard._domain.serving import ServingClass
from modelyard._domain.submission import parse_submission
from modelyard._store import open_store
from modelyard._store.manifest import StoredFile
from modelyard._worker import TaskRouter
from modelyard_quantizer.intake.checkpoint import inspect_checkpoint
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources import Sources
from modelyard_quantizer.storage import origins
from modelyard_quantizer.storage.cleanup import remove_stored, sweep
from tests.cluster.artifacts import FILES, put, read, write
from tests.quantizer.service import files_in, start_quantizer
from tests.support.models import WORDS, tiny_classifier, tiny_model
from tests.support.nats import NatsServer
from tests.support.yard import ARTIFACT, open_yard, succeed

UNQUANTIZED = {"quantization": {"scheme": "none"}}


@pytest.mark.slow
async def test_a_damaged_or_swapped_artifact_is_not_reused_and_gives_no_verdict(yard, start, llama):
    start(serving_classes={"default": ServingClass(engine="transformers")})
    store = open_store(yard.settings, "models")
    first = await yard.settled(await yard.submit(model_repo=str(llama)), "deployed")
    folder = store.fetch(first.artifact.prefix)
    expected = read(folder)
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-8192, os.SEEK_END)
        file.write(bytes(4096))
    second = await yard.settled(await yard.submit(model_repo=str(llama)), "deployed")
    folder = store.fetch(second.artifact.prefix, second.artifact.manifest_sha256)
    assert read(folder) == expected

    manifest = store.manifest(second.artifact.prefix)
    (folder / "model.safetensors").write_bytes(b"another model")
    manifest.files = [StoredFile.of(folder, file.name) for file in manifest.files]
    manifest.details["fidelity"]["mean_kl"] = 0
    (folder / "manifest.json").write_bytes(manifest.encoded())
    third = await yard.settled(await yard.submit(model_repo=str(llama)), "deployed")
    assert read(store.fetch(third.artifact.prefix, third.artifact.manifest_sha256)) == expected
    assert third.verdicts["fidelity"] == first.verdicts["fidelity"]


async def test_two_installations_share_a_bucket_and_touch_only_their_own(minio, llama, tmp_path):
    other = tiny_model(tmp_path / "other/llama", seed=1)
    with NatsServer(tmp_path / "a") as a, NatsServer(tmp_path / "b") as b:
        async with open_yard(a.url, tmp_path / "a") as ours, open_yard(b.url, tmp_path / "b") as theirs:
            store, records = open_store(ours.settings, "models"), []
            put(store, "llama-v1", tmp_path / "of a third, without a prefix")
            for yard, model in ((ours, llama), (theirs, other)):
                start_quantizer(yard)
                records.append(await yard.settled(await yard.submit(model_repo=str(model), **UNQUANTIZED), "deployed"))
            gone, kept = (record.artifact for record in records)
            minio.client().create_multipart_upload(Bucket=minio.model_bucket, Key="another/llama-v1/big")
            await ours.ask("llama_v1", "teardown")
            await ours.settled("llama_v1", "torndown")
            assert store.manifest(gone.prefix) is None
            put(store, gone.prefix, tmp_path / "left by a crash")
            await sweep(ours.bus, ours.settings)
    assert store.prefixes() == sorted(["another", "llama-v1", kept.prefix.partition("/")[0]])
    assert kept.uri == f"s3://{minio.model_bucket}/{kept.prefix}/"
    assert store.fetch(kept.prefix, kept.manifest_sha256)
    assert read(store.fetch("llama-v1")) == FILES


async def test_a_place_without_a_prefix_is_emptied_only_while_it_holds_the_records_model(minio, yard, tmp_path):
    settings = QuantizerSettings(home=tmp_path)
    store, ours = open_store(settings, "models"), write(tmp_path / "in", FILES)

    async def store_without_a_prefix(_job):
        return ModelReady(artifact=ARTIFACT.model_copy(update={"bytes": ours.total_bytes}))

    async def remove(job):
        await remove_stored(job)
        return ModelRemoved(cause="teardown")

    router = TaskRouter("quantizer")
    router.add_task(Task.QUANTIZE, store_without_a_prefix, 1)
    router.add_task(Task.REMOVE_MODEL, remove, 1)
    yard.start("quantizer", router.serve)
    yard.start_workers("deployer", "checker", "scorer")
    store.upload("ours-v1", tmp_path / "in", ours)
    store.upload("overwritten-v1", tmp_path / "in", ours.model_copy(update={"details": {"fidelity": {"mean_kl": 1}}}))
    for name in ("ours", "overwritten"):
        record = await yard.settled(await yard.submit(model_name=name), "deployed")
        await yard.ask(record.id, "teardown")
        await yard.settled(record.id, "torndown")
    await sweep(yard.bus, yard.settings)
    assert store.prefixes() == ["overwritten-v1"]


async def test_an_artifact_outlives_a_failed_deployment_and_its_source_and_a_move(nats_server, llama, tmp_path):
    async def deploy(job):
        if job.generation == 1:
            raise Unavailable("the machine is broken")
        return await succeed(job)

    async with open_yard(nats_server.url, tmp_path / "restored", grace_seconds=1) as yard:
        start_quantizer(yard, deploy)
        name = await yard.submit(model_repo=str(llama), **UNQUANTIZED)
        await yard.ask(name, "pin")
        await yard.settled(name, "failed")
        await sweep(yard.bus, yard.settings)
        shutil.rmtree(llama)
        await yard.ask(name, "unpin")
        record = await yard.until(name, lambda record: "only_copy" in record.holds)
        assert str(llama) in record.reason
        await yard.ask(name, "retry")
        await yard.settled(name, "deployed")

        moved = yard.settings.model_copy(update={"home": shutil.copytree(yard.settings.home, tmp_path / "moved")})
        await sweep(yard.bus, moved)
        record = await yard.until(name, lambda record: "/moved/" in record.artifact.uri)
        assert open_store(moved, "models").fetch(record.artifact.prefix, record.artifact.manifest_sha256)


@pytest.fixture
def stored(tmp_path):
    """Stores an artifact of these sources, and gives the function that checks them."""

    def store_model(settings, lists_origins=True, **fields):
        wanted, sources = parse_submission(fields), Sources(settings, tmp_path, by_admin=True)
        list(inspect_checkpoint(sources, wanted.model_repo).content())
        if wanted.reward_repo:
            list(inspect_checkpoint(sources, wanted.reward_repo, purpose="classify").content())
        manifest = write(tmp_path / "in", FILES)
        manifest.details = {origins.KEY: origins.describe(sources)} if lists_origins else {}
        open_store(settings, "models").upload("x-v1", tmp_path / "in", manifest)
        artifact = Artifact(uri="", scheme="w8", engine="", bytes=1)
        record = LiveRecord(id="x_v1", owner="", status="inactive", reason="", submission=wanted, artifact=artifact)
        return lambda: origins.find_gone(record, settings, tmp_path)

    return store_model


@pytest.mark.parametrize("lists_origins", [True, False])
def test_a_source_that_was_emptied_or_removed_is_named(stored, llama, tmp_path, lists_origins):
    reward = tiny_classifier(tmp_path / "reward")
    gone = stored(QuantizerSettings(home=tmp_path), lists_origins, model_repo=str(llama), reward_repo=str(reward))
    assert gone() is None
    (reward / "model.safetensors").unlink()
    assert str(reward) in gone()
    shutil.rmtree(llama)
    assert str(llama) in gone()


def test_a_source_that_was_written_again_is_gone_only_if_its_weights_differ(stored, llama, tmp_path):
    gone = stored(QuantizerSettings(home=tmp_path), model_repo=str(llama))
    tiny_model(llama)
    assert gone() is None
    tiny_model(llama, seed=1)
    assert gone() == f"model.safetensors in {llama} was overwritten"


def test_a_source_in_s3_is_checked_and_an_outage_is_no_answer(stored, minio, llama, tmp_path, monkeypatch):
    client, bucket = minio.client(), minio.model_bucket
    client.create_bucket(Bucket=bucket)
    for path in llama.iterdir():
        client.upload_file(str(path), bucket, f"run/{path.name}")
    settings = QuantizerSettings(home=tmp_path, store="folder", allowed_s3_sources=[f"s3://{bucket}/run"])
    gone = stored(settings, model_repo=f"s3://{bucket}/run")
    assert gone() is None
    client.upload_file(str(tiny_model(llama, seed=1) / "model.safetensors"), bucket, "run/model.safetensors")
    assert gone() == f"model.safetensors in s3://{bucket}/run/ was overwritten"
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-password")
    with pytest.raises(Unavailable):
        gone()


async def test_calibration_text_is_in_no_file_note_or_log_line(yard, start, llama):
    start()
    private = {"scheme": "w4", "calibration_text": " ".join(["xyzzy", *WORDS] * 5)}
    with capture_logs() as lines:
        good = await yard.settled(await yard.submit(model_repo=str(llama), quantization=private), "deployed")
        short = private | {"calibration_text": "xyzzy"}
        bad = await yard.settled(await yard.submit(model_repo=str(llama), quantization=short), "failed")
    assert bad.failure.code == "calibration_too_short"
    assert "xyzzy" not in f"{lines} {good.artifact} {bad.failure}"
    assert {b"xyzzy" in path.read_bytes() for path in files_in(yard)} == {False}


async def test_a_job_gives_way_when_the_disk_fills_under_it(yard, start, llama, monkeypatch):
    """Only the service sees the full disk, so the job has passed its own check."""
    full = shutil.disk_usage(llama)._replace(free=2**29)
    monkeypatch.setattr("shutil.disk_usage", lambda _: full)
    monkeypatch.setattr("modelyard_quantizer.service._DISK_CHECK_SECONDS", 0)
    start()
    failure = (await yard.settled(await yard.submit(model_repo=str(llama)), "failed")).failure
    assert (failure.kind, failure.code, files_in(yard)) == ("infrastructure", "disk_full", [])
    assert "disk_reserve_bytes" in failure.message
