"""Large data in the models' bucket, under the installation's own prefix."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from tempfile import SpooledTemporaryFile

from modelyard._domain.errors import NotFound
from modelyard._runtime.settings import Settings
from modelyard._store.s3 import S3Bucket, ignoring, s3_client

_IN_MEMORY_BYTES = 16 * 2**20
_READ_BYTES = 2**16


class S3Data(S3Bucket):
    def __init__(self, settings: Settings, root: str, before_change: Callable[[], None]) -> None:
        super().__init__(s3_client(settings, before_change), settings.s3_model_bucket)
        self._root = root

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        with self._faults(), SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
            for chunk in chunks:
                file.write(chunk)
            file.seek(0)
            self._create_bucket_if_missing()
            self._client.upload_fileobj(file, self._bucket, f"{self._root}/{key}")

    def read_lines(self, key: str) -> Iterator[bytes]:
        with self._faults(), ignoring("NoSuchKey", "NoSuchBucket"):
            stored = self._client.get_object(Bucket=self._bucket, Key=f"{self._root}/{key}")
            with closing(stored["Body"]) as body:
                yield from body.iter_lines(_READ_BYTES)
            return
        raise NotFound(f"the store has no {key}")

    def delete(self, prefix: str) -> None:
        super().delete(f"{self._root}/{prefix}")

    def names(self, parent: str) -> list[str]:
        return [prefix.rpartition("/")[2] for prefix in self.prefixes(f"{self._root}/{parent}/")]
