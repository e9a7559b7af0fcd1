"""Can an artifact be written, read back and deleted?"""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

from modelyard._domain.errors import Unavailable
from modelyard._runtime.settings import Settings
from modelyard._store import ArtifactStore, Bucket, open_store
from modelyard._store.manifest import Manifest, StoredFile
from modelyard_cli.doctor import Finding

_CREDENTIALS = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the service account a role"
_ADVICE = {
    "locate credentials": _CREDENTIALS,
    "InvalidAccessKeyId": _CREDENTIALS,
    "SignatureDoesNotMatch": _CREDENTIALS,
    "(403)": "check the AWS credentials and their policy, and that the bucket's name is not someone else's",
    "AccessDenied": "allow these credentials the S3 actions that the deployment guide lists",
    "connect": "start the server, or correct MODELYARD_S3_ENDPOINT_URL",
    "SSL": "name the server's CA in AWS_CA_BUNDLE",
}
_LITTLE_ROOM = 5 * 2**30


def check() -> Iterator[Finding]:
    settings = Settings.load()
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        yield Finding("failed", f"{settings.home}: {error.strerror}", "set MODELYARD_HOME to a writable folder")
        return
    if (free := shutil.disk_usage(settings.home).free) < _LITTLE_ROOM:
        yield Finding("warning", f"{settings.home} has {free / 2**30:.1f} GiB free", "make room for the models")
    for bucket in get_args(Bucket):
        store = open_store(settings, bucket)
        try:
            _round_trip(store)
        except Unavailable as error:
            fix = next((advice for sign, advice in _ADVICE.items() if sign in error.message), None)
            yield Finding("failed", error.message, fix or "check the store's settings and permissions")
            return
        yield Finding("ok", f"wrote, read and deleted a file in {store.uri('').rstrip('/')}")
    if settings.store == "s3":
        yield from _versioned_buckets(settings)


def _round_trip(store: ArtifactStore) -> None:
    prefix = f"doctor.{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "probe").write_text(prefix)
        store.upload(prefix, folder, Manifest(engine="none", files=[StoredFile.of(folder, "probe")]))
    try:
        store.fetch(prefix)
    finally:
        store.delete(prefix)


def _versioned_buckets(settings: Settings) -> Iterator[Finding]:
    from modelyard._store.s3 import s3_client

    client = s3_client(settings)
    for bucket in (settings.s3_model_bucket, settings.s3_reward_bucket):
        with suppress(client.exceptions.ClientError):  # Modelyard itself needs no right to ask this.
            if client.get_bucket_versioning(Bucket=bucket).get("Status") == "Enabled":
                message = f"{bucket} keeps versions, so a teardown frees no space"
                yield Finding("warning", message, "suspend versioning, or expire noncurrent versions")
