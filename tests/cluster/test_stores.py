"""What every artifact store promises."""

import random

import pytest
from structlog.testing import capture_logs

from modelyard import NotFound, Unavailable
from modelyard._runtime.settings import Settings
from modelyard._store import open_store
from tests.cluster.artifacts import FILES, put, read, write


@pytest.fixture(params=["folder", "s3"])
def settings(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("minio")
    return Settings(home=tmp_path / "home", store=request.param)


@pytest.fixture
def store(settings):
    return open_store(settings, "models")


def test_what_was_uploaded_comes_back_whole(store, tmp_path):
    manifest = put(store, "x-v1", tmp_path / "in")

    assert store.manifest("x-v1") == manifest
    assert read(store.fetch("x-v1")) == FILES
    assert store.uri("x-v1").endswith("/x-v1/")


def test_a_store_that_was_never_written_to_is_empty(store):
    store.delete("x-v1")
    store.evict("x-v1")

    assert store.prefixes() == []
    assert store.manifest("x-v1") is None
    with pytest.raises(NotFound, match="x-v1"):
        store.fetch("x-v1")


def test_models_and_reward_models_are_kept_apart(settings, store, tmp_path):
    put(open_store(settings, "rewards"), "x-v1_reward", tmp_path / "in")

    assert store.prefixes() == []


def test_a_large_file_is_uploaded_with_progress_and_copied(store, tmp_path):
    files = {"model.safetensors": random.Random(0).randbytes(35 * 2**20), "config.json": b"{}"}
    manifest, progress = write(tmp_path / "in", files), []

    store.upload("x-v1", tmp_path / "in", manifest, progress.append)
    store.copy("x-v1", "x-v2", manifest)
    store.delete("x-v1")

    assert sum(progress) == manifest.total_bytes
    assert read(store.fetch("x-v2")) == files


def test_an_upload_replaces_all_that_was_there(store, tmp_path):
    put(store, "x-v1", tmp_path / "old")
    store.fetch("x-v1")

    put(store, "x-v1", tmp_path / "new", {"config.json": b"[]"})

    assert read(store.fetch("x-v1")) == {"config.json": b"[]"}


def test_an_upload_that_breaks_off_leaves_no_artifact_and_can_be_cleaned_up(store, tmp_path):
    put(store, "x-v1", tmp_path / "old")
    manifest = write(tmp_path / "in", FILES)
    (tmp_path / "in" / "empty").unlink()

    with pytest.raises(Unavailable, match="empty"):
        store.upload("x-v1", tmp_path / "in", manifest)

    assert store.manifest("x-v1") is None
    store.delete("x-v1")
    assert store.prefixes() == []


def test_deleting_logs_each_key_with_the_manifest_first_and_clears_the_local_copy(store, tmp_path):
    put(store, "x-v1", tmp_path / "in")
    local = store.fetch("x-v1")

    with capture_logs() as lines:
        store.delete("x-v1")

    first, *rest = [line["key"] for line in lines if line["event"] == "deleted"]
    assert first == "x-v1/manifest.json"
    assert sorted(rest) == sorted(f"x-v1/{name}" for name in FILES)
    assert not local.exists()
    assert read(tmp_path / "in") == FILES


def test_deleting_spares_prefixes_that_begin_the_same(store, tmp_path):
    for prefix in ("x-v1", "x-v10", "x-v1_reward"):
        put(store, prefix, tmp_path / prefix)

    store.delete("x-v1")

    assert store.prefixes() == ["x-v10", "x-v1_reward"]
    assert read(store.fetch("x-v10")) == FILES


def test_evicting_keeps_the_artifact(store, tmp_path):
    put(store, "x-v1", tmp_path / "in")
    store.fetch("x-v1")

    store.evict("x-v1")

    assert read(store.fetch("x-v1")) == FILES
