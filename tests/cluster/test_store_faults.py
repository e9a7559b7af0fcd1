"""An outage, a full disk or a damaged artifact gives a clear error, and never something that looks whole."""

import errno
import itertools
import json
import resource
import shutil
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest import mock

import pytest

from modelyard import NotFound, Unavailable
from modelyard._runtime.settings import Settings
from modelyard._store import open_store
from modelyard._store.s3_artifacts import S3Store
from modelyard._worker.lease import LeaseLost
from tests.cluster.artifacts import FILES, cache_in, put, read, write
from tests.support.minio import run_minio

LARGE = {"config.json": b"{}", "model.safetensors": bytes(17 * 2**20)}


@pytest.fixture(params=["folder", "s3"])
def kind(request):
    if request.param == "s3":
        request.getfixturevalue("minio")
    return request.param


@pytest.fixture
def store(kind, tmp_path):
    return open_store(Settings(home=tmp_path / "home", store=kind), "models")


@pytest.fixture
def overwrite(request, kind, tmp_path):
    """Changes a stored file behind the store's back."""
    if kind == "folder":
        return lambda key, content: (tmp_path / "home/artifacts/models" / key).write_bytes(content)
    minio = request.getfixturevalue("minio")
    return lambda key, content: minio.client().put_object(Bucket=minio.model_bucket, Key=key, Body=content)


def test_a_manifest_that_cannot_be_trusted_is_refused_and_can_still_be_deleted(store, overwrite, tmp_path):
    good = put(store, "x-v1", tmp_path / "in").model_dump()
    names = ["../x-v2/config.json", str(tmp_path / "elsewhere/file"), "a/../../b", "..\\b", "", "a//b", "manifest.json"]
    bad = [good | {"files": [good["files"][0] | {"name": name}]} for name in names]
    for content in [*map(json.dumps, bad), json.dumps(good)[:50]]:
        overwrite("x-v1/manifest.json", content.encode())
        with pytest.raises(Unavailable, match="x-v1") as refused:
            store.fetch("x-v1")
        assert refused.value.code == "artifact_damaged"
    assert not (tmp_path / "elsewhere").exists()
    store.delete("x-v1")
    assert store.prefixes() == []


def test_later_fields_are_ignored_and_a_later_version_is_refused(store, overwrite, tmp_path):
    good, later = put(store, "x-v1", tmp_path / "in").model_dump(), {"later": [1]}
    overwrite("x-v1/manifest.json", json.dumps(good | later | {"files": [f | later for f in good["files"]]}).encode())
    assert read(store.fetch("x-v1")) == FILES

    overwrite("x-v1/manifest.json", json.dumps({"format_version": 2, "files": "in another form"}).encode())
    with pytest.raises(Unavailable, match="upgrade"):
        store.fetch("x-v1")


def test_another_whole_artifact_in_its_place_is_damage(store, tmp_path):
    pinned = put(store, "x-v1", tmp_path / "in").sha256
    assert read(store.fetch("x-v1", pinned)) == FILES

    put(store, "x-v1", tmp_path / "other", {"config.json": b"[]"})

    with pytest.raises(Unavailable, match="not the one") as refused:
        store.fetch("x-v1", pinned)
    assert refused.value.code == "artifact_damaged"


def test_an_object_that_is_gone_is_damage_and_no_outage(minio, tmp_path):
    store = open_store(Settings(home=tmp_path), "models")
    put(store, "x-v1", tmp_path / "in")
    minio.client().delete_object(Bucket=minio.model_bucket, Key="x-v1/config.json")

    with pytest.raises(Unavailable) as refused:
        store.fetch("x-v1")
    assert refused.value.code == "artifact_damaged"


@pytest.mark.parametrize("content", [b"weig", bytes(7000)], ids=["cut off", "zeroed"])
def test_a_file_that_was_damaged_in_the_store_is_neither_served_nor_copied(store, overwrite, tmp_path, content):
    manifest = put(store, "x-v1", tmp_path / "in")
    overwrite("x-v1/model.safetensors", content)

    for call in (lambda: store.fetch("x-v1"), lambda: store.copy("x-v1", "x-v2", manifest)):
        with pytest.raises(Unavailable, match=r"model\.safetensors") as refused:
            call()
        assert refused.value.code == "artifact_damaged"
    assert store.manifest("x-v2") is None


@contextmanager
def disk_that_fills_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_under_the_folder_store_is_named_and_freed(tmp_path):
    store, manifest = open_store(Settings(home=tmp_path), "models"), write(tmp_path / "in", FILES)
    manifest.details["padding"] = "x" * 2**24  # The files are linked, so only the manifest takes room.

    with pytest.raises(Unavailable) as refused, disk_that_fills_at(2**24):
        store.upload("x-v1", tmp_path / "in", manifest)

    assert (refused.value.code, store.prefixes()) == ("disk_full", [])


def test_a_full_disk_under_the_cache_is_named_and_freed(minio, tmp_path):
    store = open_store(Settings(home=tmp_path), "models")
    put(store, "x-v1", tmp_path / "in", LARGE)

    with pytest.raises(Unavailable) as refused, disk_that_fills_at(2**24):
        store.fetch("x-v1")

    assert (refused.value.code, read(tmp_path / "cache")) == ("disk_full", {})
    assert read(store.fetch("x-v1")) == LARGE


@pytest.mark.parametrize("checks_passed", [0, 2], ids=["before", "during"])
def test_model_files_leave_the_reserve_free(kind, store, tmp_path, checks_passed):
    roomy = shutil.disk_usage(tmp_path)._replace(free=2**40)
    readings = itertools.chain([roomy] * checks_passed, itertools.repeat(roomy._replace(free=2**30 - 1)))

    with (
        mock.patch("shutil.disk_usage", side_effect=readings),
        mock.patch("os.link", side_effect=OSError(errno.EPERM, "no hard links here")),
        pytest.raises(Unavailable, match="1 GiB to be left for NATS") as refused,
    ):
        store.fetch("x-v1", put(store, "x-v1", tmp_path / "in", {"big": LARGE["model.safetensors"]}).sha256)

    assert (refused.value.code, read(tmp_path / "home")) == ("disk_full", {})


@pytest.mark.parametrize("change", ["upload", "delete"])
def test_nothing_changes_after_the_lease_has_run_out_at_any_step(kind, store, tmp_path, change):
    """At that moment its successor stores the model, which must then stay whole."""
    ours = write(tmp_path / "in", {"config.json": b"{}"})
    theirs = put(store, "x-v1", tmp_path / "theirs", {"config.json": b"[]"})
    for last_step in itertools.count():
        steps = itertools.count()

        def require_lease(steps=steps, last_step=last_step):
            if (step := next(steps)) == last_step:
                store.upload("x-v1", tmp_path / "theirs", theirs)
            if step >= last_step:
                raise LeaseLost("it ran out")

        stale = open_store(Settings(home=tmp_path / "home", store=kind), "models", require_lease)
        arguments = {"upload": ("x-v1", tmp_path / "in", ours), "delete": ("x-v1",)}
        try:
            getattr(stale, change)(*arguments[change])
            break
        except LeaseLost:
            assert read(store.fetch("x-v1", theirs.sha256)) == {"config.json": b"[]"}
    assert last_step > 2


def test_a_cached_copy_that_was_damaged_is_downloaded_again(minio, tmp_path):
    store = open_store(Settings(home=tmp_path), "models")
    put(store, "x-v1", tmp_path / "in")
    (store.fetch("x-v1") / "model.safetensors").unlink()
    (store.fetch("x-v1") / "model.safetensors").write_bytes(bytes(7000))

    assert read(store.fetch("x-v1")) == FILES


def test_an_object_that_is_replaced_during_its_download_is_a_passing_fault(minio, tmp_path):
    client, other = minio.client(), minio.client()
    store = S3Store(client, minio.model_bucket, cache_in(tmp_path))
    put(store, "x-v1", tmp_path / "in", LARGE)

    def replace_before_the_second_part(request, **_):
        if request.headers.get("Range", b"").startswith(b"bytes=16777216"):
            other.put_object(Bucket=minio.model_bucket, Key="x-v1/model.safetensors", Body=b"new")

    client.meta.events.register("before-send.s3.GetObject", replace_before_the_second_part)
    with pytest.raises(Unavailable):
        store.fetch("x-v1")


def test_a_line_end_pasted_with_a_credential_does_not_put_it_in_the_error(minio, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "a-dummy-session-token\n")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")

    with pytest.raises(Unavailable, match="line end") as refused:
        open_store(Settings(home=tmp_path), "models").prefixes()

    assert "a-dummy-session-token" not in refused.value.message


def test_the_server_dies_during_an_upload_a_download_and_a_delete(minio, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    manifest, server, lock = write(tmp_path / "in", LARGE), ExitStack(), threading.Lock()

    def restarted(dies_before: str, is_the_moment) -> S3Store:
        def kill(request, **_):
            with lock:
                if is_the_moment(request):
                    server.close()

        client = replace(minio, url=server.enter_context(run_minio(tmp_path))).client()
        client.meta.events.register(f"before-send.s3.{dies_before}", kill)
        return S3Store(client, minio.model_bucket, cache_in(tmp_path))

    with server:
        store = restarted("UploadPart", lambda request: "partNumber=2" in request.url)
        with pytest.raises(Unavailable, match="artifact store"):
            store.upload("x-v1", tmp_path / "in", manifest)

        store = restarted("GetObject", lambda request: b"=16777216" in request.headers.get("Range", b""))
        assert store.manifest("x-v1") is None
        store.upload("x-v1", tmp_path / "in", manifest)
        with pytest.raises(Unavailable, match="artifact store"):
            store.fetch("x-v1")
        assert read(tmp_path / "cache") == {}

        store = restarted("DeleteObjects", lambda request: b"model.safetensors" in request.body)
        assert read(store.fetch("x-v1")) == LARGE
        with pytest.raises(Unavailable, match="artifact store"):
            store.delete("x-v1")

        store = restarted("PutObject", lambda _: False)
        with pytest.raises(NotFound):
            store.fetch("x-v1")
        assert store.prefixes() == ["x-v1"]
        store.delete("x-v1")
        assert store.prefixes() == []
