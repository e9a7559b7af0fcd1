"""Large data in the models' bucket, under the installation's own prefix."""

from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile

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
            self._create_bucket_if_missing()
            self._put(f"{self._root}/{key}", file)

    def read_lines(self, key: str) -> Iterator[bytes]:
        with self._reading(f"{self._root}/{key}") as body:
            yield from body.iter_lines(_READ_BYTES)

    def read(self, key: str) -> bytes:
        with self._reading(f"{self._root}/{key}") as body:
            return body.read()

    def files(self, prefix: str) -> set[str]:
        with self._faults(), ignoring("NoSuchBucket"):
            return {name for name in self._sizes(f"{self._root}/{prefix}") if "/" not in name}
        return set()

    def delete(self, prefix: str) -> None:
        super().delete(f"{self._root}/{prefix}")

    def names(self, parent: str) -> list[str]:
        return [prefix.rpartition("/")[2] for prefix in self.prefixes(f"{self._root}/{parent}/")]
