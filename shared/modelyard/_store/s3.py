"""A bucket on AWS or any S3-compatible server: its client, its faults, and how such servers differ."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import IO, TYPE_CHECKING, Any

import boto3
import s3transfer.exceptions
import structlog
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.response import StreamingBody

from modelyard._domain.artifact_files import MANIFEST_NAME
from modelyard._domain.errors import InvalidInput, NotFound, Unavailable
from modelyard._runtime.disk import raise_if_full
from modelyard._runtime.settings import Settings

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

log = structlog.get_logger()

CONNECTIONS = 10
# The most keys that one DeleteObjects request takes.
_DELETE_BATCH = 1000
# How stores such as Google's answer a checksum or a batch that they do not know. A wrong checksum is none of these.
_NOT_UNDERSTOOD = (
    *("NotImplemented", "InvalidArgument", "InvalidRequest", "BadRequest", "MethodNotAllowed", "MissingContentMD5"),
    *("SignatureDoesNotMatch", "XAmzContentSHA256Mismatch", "MissingContentLength", "MalformedXML"),
)
# The transfer library's errors share no base class, and it adds to them from release to release.
S3_FAULTS: tuple[type[Exception], ...] = (
    BotoCoreError,
    ClientError,
    Boto3Error,
    *(kind for kind in vars(s3transfer.exceptions).values() if isinstance(kind, type) and issubclass(kind, Exception)),
)


def s3_client(settings: Settings, before_send: Callable[[], None] = lambda: None) -> "S3Client":
    """Credentials come from the usual AWS sources: variables, a profile, or the pod's role."""
    config = Config(
        retries={"mode": "standard"}, connect_timeout=10, max_pool_connections=2 * CONNECTIONS, tcp_keepalive=True
    )
    try:
        session = boto3.Session(region_name=settings.s3_region)
        client = session.client("s3", endpoint_url=settings.s3_endpoint_url, config=config)
    except (ValueError, BotoCoreError) as error:
        raise InvalidInput(f"the S3 settings cannot be used: {error}", code="invalid_setting") from None
    # This event also comes before each part of an upload, and before each of the client's own retries.
    client.meta.events.register("before-send.s3", lambda **_: before_send())
    return client


def cause_of(error: Exception) -> str:
    cause = str(getattr(error, "last_exception", error))
    # That message quotes the header, escaped, so that the redaction of secrets would not recognise it.
    if "Invalid header value" in cause:
        return "an AWS credential holds a line end or another character that HTTP does not allow; remove it"
    return cause


class S3Bucket:
    """What artifacts and other data both need of a bucket."""

    def __init__(self, client: "S3Client", name: str) -> None:
        self._client = client
        self._bucket = name
        self._takes_batches = True

    def delete(self, prefix: str) -> None:
        with self._faults(), ignoring("NoSuchBucket"):
            self._abort_uploads(prefix)
            keys = [f"{prefix}/{name}" for name in self._sizes(prefix)]
            if (marker := f"{prefix}/{MANIFEST_NAME}") in keys:  # It goes first: a broken delete never looks whole.
                self._delete_keys([marker])
                keys.remove(marker)
            for start in range(0, len(keys), _DELETE_BATCH):
                self._delete_keys(keys[start : start + _DELETE_BATCH])

    def prefixes(self, parent: str = "") -> list[str]:
        with self._faults(), ignoring("NoSuchBucket"):
            listing = self._client.get_paginator("list_objects_v2")
            pages = listing.paginate(Bucket=self._bucket, Prefix=parent, Delimiter="/")
            keys = [common["Prefix"] for page in pages for common in page.get("CommonPrefixes", [])]
            names = [key.removeprefix(parent) for key in (*keys, *(key for key, _ in self._open_uploads(parent)))]
            return sorted({parent + name.partition("/")[0] for name in names if "/" in name})
        return []

    def _create_bucket_if_missing(self) -> None:
        with ignoring("404", "NoSuchBucket"):
            self._client.head_bucket(Bucket=self._bucket)
            return
        # AWS wants to be told every region but us-east-1, and refuses to be told that one.
        region = self._client.meta.region_name
        is_implied = region in (None, "us-east-1", "aws-global")
        where: dict[str, Any] = {} if is_implied else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        with ignoring("BucketAlreadyOwnedByYou"):
            self._client.create_bucket(Bucket=self._bucket, **where)
            log.info("created the bucket", bucket=self._bucket, region=region)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except S3_FAULTS as error:
            raise self._outage(error) from None
        except OSError as error:
            raise_if_full(error)
            raise self._outage(error) from None

    @contextmanager
    def _reading(self, key: str, start: int = 0) -> Iterator[StreamingBody]:
        span: dict[str, Any] = {"Range": f"bytes={start}-"} if start else {}
        stored = None
        with self._faults():
            with ignoring("NoSuchKey", "NoSuchBucket", "InvalidRange"):
                stored = self._client.get_object(Bucket=self._bucket, Key=key, **span)
            if stored is None:
                raise NotFound(f"the store has no {key}")
            with closing(stored["Body"]) as body:
                yield body

    def _sizes(self, prefix: str) -> dict[str, int]:
        folder = f"{prefix}/"  # Without the slash, `x-v1` would also match `x-v10`.
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=folder)
        return {item["Key"].removeprefix(folder): item["Size"] for page in pages for item in page.get("Contents", [])}

    def _open_uploads(self, parent: str) -> list[tuple[str, str]]:
        """The whole bucket's are listed, because MinIO takes a prefix here for the name of one key."""
        pages = self._client.get_paginator("list_multipart_uploads").paginate(Bucket=self._bucket)
        uploads = [(upload["Key"], upload["UploadId"]) for page in pages for upload in page.get("Uploads", [])]
        return [upload for upload in uploads if upload[0].startswith(parent) and self._is_in_this_bucket(*upload)]

    def _is_in_this_bucket(self, key: str, upload_id: str) -> bool:
        """MinIO lists the uploads of other buckets too."""
        with ignoring("NoSuchUpload"):
            self._client.list_parts(Bucket=self._bucket, Key=key, UploadId=upload_id, MaxParts=1)
            return True
        return False

    def _abort_uploads(self, prefix: str) -> None:
        """A killed uploader leaves parts that no listing of keys shows, and that are billed."""
        for key, upload_id in self._open_uploads(f"{prefix}/"):
            with ignoring("NoSuchUpload"):
                self._client.abort_multipart_upload(Bucket=self._bucket, Key=key, UploadId=upload_id)
                log.info("aborted an unfinished upload", key=key)

    def _write(self, send: Callable[[], object]) -> None:
        """boto3 adds a CRC32, for the server to refuse what was damaged on the way. Some refuse the CRC32 itself."""
        config: Any = self._client.meta.config
        has_checksum = config.request_checksum_calculation == "when_supported"
        with ignoring(*_NOT_UNDERSTOOD if has_checksum else ()):
            send()
            return
        config.request_checksum_calculation = "when_required"
        try:
            send()
        except Exception:
            config.request_checksum_calculation = "when_supported"
            raise
        log.info("this store takes no CRC32 checksums, so they are left out")

    def _put(self, key: str, content: IO[bytes]) -> None:
        def send() -> None:
            content.seek(0)
            self._client.put_object(Bucket=self._bucket, Key=key, Body=content)

        self._write(send)

    def _delete_keys(self, keys: Sequence[str]) -> None:
        if self._takes_batches:
            with ignoring(*_NOT_UNDERSTOOD):
                self._delete_batch(keys)
                return
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            for key in pool.map(self._delete_key, keys):
                log.info("deleted", key=key)
        self._takes_batches = False

    def _delete_key(self, key: str) -> str:
        with ignoring("NoSuchKey"):
            self._client.delete_object(Bucket=self._bucket, Key=key)
        return key

    def _delete_batch(self, keys: Sequence[str]) -> None:
        reply = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": [{"Key": key} for key in keys]})
        for deleted in reply.get("Deleted", []):
            if deleted.get("Key"):
                log.info("deleted", key=deleted["Key"])
        if errors := reply.get("Errors"):  # They arrive inside an HTTP 200.
            first = f"{errors[0].get('Key')}: {errors[0].get('Code')}"
            message = f"S3 refused to delete {len(errors)} of the keys in {self._bucket}, such as {first}"
            raise Unavailable(message, code="store_unavailable")

    def _outage(self, error: Exception) -> Unavailable:
        message = f"the artifact store s3://{self._bucket} failed: {cause_of(error)}"
        return Unavailable(message, code="store_unavailable")


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error.response.get("Error", {}).get("Code") not in codes:
            raise
