"""A checkpoint under an S3 prefix that the operator allows, downloaded into the job's scratch folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from botocore.exceptions import ClientError, ParamValidationError

from modelyard._checkpoint.source import OnBytes, Source, SourceFile
from modelyard._domain.artifact_files import MANIFEST_NAME
from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._domain.names import id_of
from modelyard._store.s3 import S3_FAULTS, cause_of, s3_client
from modelyard_quantizer.settings import QuantizerSettings

_MOST_KEYS = 20_000
# These come with HTTP 403 too, but are the operator's to mend, and say nothing of the checkpoint.
_OUR_OWN_FAULTS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "RequestTimeTooSkewed")


class S3Source(Source):
    def __init__(self, location: str, settings: QuantizerSettings, scratch: Path, by_admin: bool) -> None:
        _check_allowed(location, settings.allowed_s3_sources)
        super().__init__(location)
        self.download_folder = scratch
        self._bucket, _, self._prefix = location.removeprefix("s3://").partition("/")
        self._client = s3_client(settings)
        with self._faults():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix, PaginationConfig={"MaxItems": _MOST_KEYS}
            )
            items = {item["Key"]: item for page in pages for item in page.get("Contents", [])}
        if len(items) == _MOST_KEYS:
            raise InvalidInput(f"{location} holds too many keys; name the checkpoint's own prefix", code="too_large")
        is_our_bucket = self._bucket in (settings.s3_model_bucket, settings.s3_reward_bucket)
        if is_our_bucket and not by_admin and any(map(_is_a_stored_manifest, items)):
            message = f"{location} holds artifacts that Modelyard stored, and only an admin may submit those"
            raise InvalidInput(message, code="source_not_allowed")
        self.files = {
            key.removeprefix(self._prefix): SourceFile(item["Size"], is_local=False, stamp=item["ETag"])
            for key, item in items.items()
        }

    def _fetch(self, file: str, on_bytes: OnBytes) -> Path:
        target = Path(tempfile.mkdtemp(dir=self.download_folder)) / Path(file).name
        with self._faults():
            self._client.download_file(self._bucket, self._prefix + file, str(target), Callback=on_bytes)
        self.files[file] = replace(self.files[file], is_local=True)
        return target

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except ParamValidationError:
            raise InvalidInput(f"{self.name} is not a valid S3 location", code="not_found") from None
        except S3_FAULTS as error:
            if isinstance(error, ClientError) and _is_refusal(error):
                raise InvalidInput(f"{self.name} cannot be read: {error}", code="not_found") from None
            raise Unavailable(
                f"{self.name} could not be reached: {cause_of(error)}", code="source_unavailable"
            ) from None


def _is_refusal(error: ClientError) -> bool:
    status, code = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response.get("Error", {}).get("Code")
    return status in (403, 404) and code not in _OUR_OWN_FAULTS


def _is_a_stored_manifest(key: str) -> bool:
    path = PurePosixPath(key)
    return path.name == MANIFEST_NAME and id_of(path.parent.name) is not None


def _check_allowed(location: str, allowed: list[str]) -> None:
    # Some S3 servers resolve dots in a key as a file system would.
    climbs = ".." in location.split("/")
    if climbs or not any(location.startswith(f"{prefix.rstrip('/')}/") for prefix in allowed):
        message = f"{location} is not under a prefix that the operator allows (allowed_s3_sources)"
        raise InvalidInput(message, code="source_not_allowed")
