"""Artifacts in a bucket, each under a prefix that its manifest marks as complete."""

import hashlib
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boto3.s3.transfer import ProgressCallbackInvoker, TransferConfig
from s3transfer.manager import TransferManager

from modelyard._domain.artifact_files import MANIFEST_NAME, damaged
from modelyard._domain.errors import NotFound
from modelyard._runtime.disk import READ_BYTES
from modelyard._store.cache import ModelCache
from modelyard._store.manifest import Manifest
from modelyard._store.s3 import CONNECTIONS, S3Bucket, ignoring

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_PART_BYTES = 16 * 2**20


class S3Store(S3Bucket):
    def __init__(self, client: "S3Client", bucket: str, cache: ModelCache) -> None:
        super().__init__(client, bucket)
        self._cache = cache

    def uri(self, prefix: str) -> str:
        return f"s3://{self._bucket}/{prefix}/"

    def upload(
        self, prefix: str, folder: Path, manifest: Manifest, on_bytes: Callable[[int], None] | None = None
    ) -> None:
        progress = [ProgressCallbackInvoker(on_bytes)] if on_bytes else []

        def send(transfers: TransferManager, name: str) -> Any:
            return transfers.upload(str(folder / name), self._bucket, f"{prefix}/{name}", None, progress)

        with self._replacing(prefix, manifest):
            self._write(lambda: self._transfer(manifest, send))
            manifest.require_sizes(self._sizes(prefix), self.uri(prefix))

    def copy(self, source: str, prefix: str, manifest: Manifest) -> None:
        def send(transfers: TransferManager, name: str) -> Any:
            return transfers.copy({"Bucket": self._bucket, "Key": f"{source}/{name}"}, self._bucket, f"{prefix}/{name}")

        with self._replacing(prefix, manifest):
            self._transfer(manifest, send)
            # A copy inside the server carries any damage along, and only reading it shows that.
            manifest.require_checksums(lambda name: self._sha256(f"{prefix}/{name}"), self.uri(source))

    def manifest(self, prefix: str, sha256: str | None = None) -> Manifest | None:
        with self._faults(), ignoring("NoSuchKey", "NoSuchBucket"):
            stored = self._client.get_object(Bucket=self._bucket, Key=f"{prefix}/{MANIFEST_NAME}")
            return Manifest.parse(stored["Body"].read(), self.uri(prefix), sha256)
        return None

    def fetch(self, prefix: str, manifest_sha256: str | None = None) -> Path:
        manifest = self.manifest(prefix, manifest_sha256)
        if manifest is None:
            raise NotFound(f"there is no complete artifact at {self.uri(prefix)}", code="artifact_missing")

        def download(folder: Path, on_bytes: Callable[[int], None]) -> None:
            progress = [ProgressCallbackInvoker(on_bytes)]

            def receive(transfers: TransferManager, name: str) -> Any:
                return transfers.download(self._bucket, f"{prefix}/{name}", str(folder / name), None, progress)

            with ignoring("404", "NoSuchKey"):
                return self._transfer(manifest, receive)
            raise damaged(self.uri(prefix), "a file that its manifest lists is missing")

        with self._faults():
            return self._cache.get(prefix, manifest, download, self.uri(prefix))

    def read(self, prefix: str, name: str, start: int = 0) -> Generator[bytes, None, None]:
        with self._reading(f"{prefix}/{name}", start) as body:
            yield from body.iter_chunks(READ_BYTES)

    def evict(self, prefix: str) -> None:
        with self._faults():
            self._cache.drop(prefix)

    def delete(self, prefix: str) -> None:
        self.evict(prefix)
        super().delete(prefix)

    @contextmanager
    def _replacing(self, prefix: str, manifest: Manifest) -> Iterator[None]:
        """The block sends the files, and the manifest follows."""
        with self._faults():
            self._create_bucket_if_missing()
            self.delete(prefix)
            yield
            self._put(f"{prefix}/{MANIFEST_NAME}", io.BytesIO(manifest.encoded()))

    def _sha256(self, key: str) -> str:
        digest = hashlib.sha256()
        for chunk in self._client.get_object(Bucket=self._bucket, Key=key)["Body"].iter_chunks(2**20):
            digest.update(chunk)
        return digest.hexdigest()

    def _transfer(self, manifest: Manifest, start: Callable[[TransferManager, str], Any]) -> None:
        """All files at once, in parts. If one fails, the manager cancels the rest and aborts their uploads."""
        config = TransferConfig(_PART_BYTES, CONNECTIONS, _PART_BYTES)
        with TransferManager(self._client, config) as transfers:
            for future in [start(transfers, file.name) for file in manifest.files]:
                future.result()
