"""What only S3 has: pages, parts, checksums, regions, permissions and a local cache."""

import json
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import boto3
import pytest
from botocore.awsrequest import AWSResponse

from modelyard import InvalidInput, Unavailable
from modelyard._runtime.settings import Settings
from modelyard._store import open_store
from modelyard._store.s3 import s3_client
from modelyard._store.s3_artifacts import S3Store
from modelyard._store.s3_data import S3Data
from tests.cluster.artifacts import FILES, cache_in, put, read


@pytest.fixture
def client(minio):
    return minio.client()


@pytest.fixture
def store(minio, client, tmp_path):
    return S3Store(client, minio.model_bucket, cache_in(tmp_path))


def requests_of(client, operation: str) -> list:
    sent = []
    client.meta.events.register(f"before-send.s3.{operation}", lambda request, **_: sent.append(request))
    return sent


def test_a_large_file_goes_in_parts_that_the_server_checks_and_the_manifest_goes_last(minio, client, store, tmp_path):
    sent = requests_of(client, "*")

    put(store, "x-v1", tmp_path / "in", {"big": bytes(33 * 2**20)})

    stored = client.head_object(Bucket=minio.model_bucket, Key="x-v1/big", ChecksumMode="ENABLED")
    assert stored["ChecksumCRC32"].endswith("-3")
    assert [request for request in sent if request.method in ("PUT", "POST")][-1].url.endswith("/manifest.json")


def test_deleting_goes_on_past_a_thousand_keys(minio, client, store):
    client.create_bucket(Bucket=minio.model_bucket)
    files = b"".join(tarfile.TarInfo(f"x-v1/{number}").tobuf() for number in range(1005)) + bytes(1024)
    # MinIO unpacks it, which is far quicker than a request for each key.
    client.put_object(Bucket=minio.model_bucket, Key="all.tar", Body=files, Metadata={"snowball-auto-extract": "true"})
    assert len(minio.keys(minio.model_bucket)) == 1005

    store.delete("x-v1")

    assert minio.keys(minio.model_bucket) == []


def test_a_key_that_may_not_be_deleted_fails_the_deletion(minio, store, tmp_path, monkeypatch):
    put(store, "x-v1", tmp_path / "in")
    statements = [
        {"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::*"},
        {"Effect": "Deny", "Action": "s3:DeleteObject", "Resource": "arn:aws:s3:::*/config.json"},
    ]
    limited = boto3.Session().client("sts", endpoint_url=minio.url).assume_role(
        RoleArn="arn:minio:iam:::role/limited",
        RoleSessionName="test",
        Policy=json.dumps({"Version": "2012-10-17", "Statement": statements}),
    )["Credentials"]  # fmt: skip
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", limited["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", limited["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", limited["SessionToken"])

    with pytest.raises(Unavailable, match=r"x-v1/config\.json: AccessDenied"):
        open_store(Settings(home=tmp_path), "models").delete("x-v1")

    assert minio.keys(minio.model_bucket) == ["x-v1/config.json"]


def test_the_parts_of_a_killed_upload_are_found_and_aborted(minio, client, store):
    client.create_bucket(Bucket=minio.model_bucket)
    for key in ("x-v1/big", "x-v10/big"):
        client.create_multipart_upload(Bucket=minio.model_bucket, Key=key)
    assert store.prefixes() == ["x-v1", "x-v10"]

    store.delete("x-v1")

    assert store.prefixes() == ["x-v10"]


@pytest.mark.parametrize(("region", "is_named"), [("eu-west-1", True), ("us-east-1", False)])
def test_a_missing_bucket_is_created_in_the_configured_region(minio, tmp_path, region, is_named):
    client = s3_client(Settings(s3_region=region))
    created = requests_of(client, "CreateBucket")
    store = S3Store(client, minio.model_bucket, cache_in(tmp_path))

    put(store, "x-v1", tmp_path / "a")
    put(store, "x-v2", tmp_path / "b")

    (request,) = created
    assert (f"<LocationConstraint>{region}<".encode() in (request.body or b"")) == is_named


def test_a_file_that_changed_in_the_store_is_never_served(minio, client, store, tmp_path):
    put(store, "x-v1", tmp_path / "in")
    client.put_object(Bucket=minio.model_bucket, Key="x-v1/config.json", Body=b"[]")

    for _ in range(2):
        with pytest.raises(Unavailable, match=r"config\.json .* checksum"):
            store.fetch("x-v1")


def test_fetches_at_the_same_time_download_once(client, store, tmp_path):
    put(store, "x-v1", tmp_path / "in")
    downloads = requests_of(client, "GetObject")

    with ThreadPoolExecutor(3) as pool:
        folders = list(pool.map(store.fetch, ["x-v1"] * 3))

    assert [read(folder) for folder in folders] == [FILES] * 3
    assert sum(request.url.endswith("/model.safetensors") for request in downloads) == 1


def test_a_cached_copy_gives_way_when_another_machine_replaces_the_artifact(minio, store, tmp_path):
    put(store, "x-v1", tmp_path / "old")
    store.fetch("x-v1")

    put(open_store(Settings(home=tmp_path / "elsewhere"), "models"), "x-v1", tmp_path / "new", {"other": b"1"})

    assert read(store.fetch("x-v1")) == {"other": b"1"}


def test_a_wrong_password_is_an_outage_and_not_an_empty_store(minio, store, tmp_path, monkeypatch):
    put(store, "x-v1", tmp_path / "in")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-password")
    refused = open_store(Settings(home=tmp_path), "models")

    for call in (refused.prefixes, lambda: refused.manifest("x-v1"), lambda: refused.delete("x-v1")):
        with pytest.raises(Unavailable, match="SignatureDoesNotMatch"):
            call()


def test_an_endpoint_that_is_not_a_url_is_named(minio):
    with pytest.raises(InvalidInput, match="minio 9000"):
        s3_client(Settings(s3_endpoint_url="minio 9000"))


def test_the_folder_store_does_not_import_boto3():
    script = (
        "import sys, modelyard._store as s; s.open_store(s.Settings(store='folder'), 'models'); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert "modelyard._store.folder" in modules
    assert "botocore" not in modules


def lacking_checksums_and_batches(client):
    """Answers as Google Cloud Storage is reported to, and lets every other request through to MinIO."""

    def refuse(request, **_):
        has_checksum = request.method == "PUT" and any("checksum-" in name.lower() for name in request.headers)
        if has_checksum or request.url.endswith("?delete"):
            status, code = (403, "SignatureDoesNotMatch") if has_checksum else (400, "NotImplemented")
            body = f"<Error><Code>{code}</Code></Error>".encode()
            return AWSResponse(request.url, status, {}, SimpleNamespace(stream=lambda: [body]))
        return None

    client.meta.events.register("before-send.s3", refuse)


def test_a_store_without_crc32_or_batches_works_and_is_still_held_to_sha256(minio, client, store, tmp_path):
    lacking_checksums_and_batches(client)
    files, batches = FILES | {"big": bytes(17 * 2**20)}, requests_of(client, "DeleteObjects")
    lacking_checksums_and_batches((data := S3Data(Settings(), "data", lambda: None))._client)

    put(store, "x-v1", tmp_path / "in", files)
    data.write("a/b", [b"one ", b"two"])

    assert (read(store.fetch("x-v1")), data.read("a/b")) == (files, b"one two")
    store.evict("x-v1")
    client.put_object(Bucket=minio.model_bucket, Key="x-v1/config.json", Body=b"[]")
    with pytest.raises(Unavailable, match="checksum"):
        store.fetch("x-v1")
    store.delete("x-v1")
    data.delete("a")
    assert (minio.keys(minio.model_bucket), store.prefixes(), len(batches)) == ([], [], 1)
