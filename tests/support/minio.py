"""A real MinIO. Import both fixtures into a conftest, and ask for `minio`."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import pytest
from botocore.loaders import create_loader

from modelyard._runtime.settings import Settings
from modelyard._store.s3 import s3_client
from tests.support.daemons import answers, daemon, free_ports
from tests.support.programs import program

USER, PASSWORD = "test-user", "test-password"
# Each boto3 session would otherwise parse S3's description again.
_shared_loader = cache(create_loader)


@contextmanager
def run_minio(folder: Path, **settings: str) -> Iterator[str]:
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_CI_CD": "on",  # Otherwise it reserves a gigabyte of buffers.
        **settings,
    }
    command = [program("minio"), "server", "--address", f"127.0.0.1:{port}", folder / "data"]
    with daemon(command, folder / "minio.log", lambda: answers(f"{url}/minio/health/cluster"), env):
        yield url


@dataclass(frozen=True)
class Minio:
    url: str
    # What a process needs to keep its artifacts there, in buckets of its own.
    env: dict[str, str]

    @classmethod
    def at(cls, url: str) -> "Minio":
        unique = uuid.uuid4().hex[:8]
        env = {
            "MODELYARD_STORE": "s3",
            "MODELYARD_S3_ENDPOINT_URL": url,
            "MODELYARD_S3_MODEL_BUCKET": f"models-{unique}",
            "MODELYARD_S3_REWARD_BUCKET": f"rewards-{unique}",
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return cls(url, env)

    @property
    def model_bucket(self) -> str:
        return self.env["MODELYARD_S3_MODEL_BUCKET"]

    def client(self):
        return s3_client(Settings(s3_endpoint_url=self.url))

    @cached_property
    def _listing(self):
        return self.client().get_paginator("list_objects_v2")

    def keys(self, bucket: str) -> list[str]:
        pages = self._listing.paginate(Bucket=bucket)
        return [stored["Key"] for page in pages for stored in page.get("Contents", [])]


@pytest.fixture(scope="session")
def minio_url(tmp_path_factory) -> Iterator[str]:
    with run_minio(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture
def minio(minio_url, monkeypatch) -> Minio:
    """Also puts `env` into this process's environment."""
    server = Minio.at(minio_url)
    monkeypatch.setattr("botocore.session.create_loader", _shared_loader)
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    return server
