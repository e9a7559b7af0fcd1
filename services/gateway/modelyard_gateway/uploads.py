"""One owner's uploads, as the gateway takes them in. The quantizer reads them, and deletes those that nobody needs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import lru_cache

from modelyard._bus.uploads import StoredUpload, Uploads, change_uploads, owner_key, read_uploads
from modelyard._domain.errors import Conflict, InvalidInput, NotFound
from modelyard._domain.record import utc_now
from modelyard._domain.uploads import Listing, MissingPart, Upload
from modelyard._runtime.disk import Reserve, human_bytes
from modelyard._store.uploads import UploadFiles
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder

# They are one NATS message.
MOST_UPLOADS = 500
_MAKE_ROOM = "tear down a model, or see `modelyard upload list` and `modelyard upload remove`"


class OwnUploads:
    def __init__(self, gateway: Gateway, caller: KeyHolder) -> None:
        self._gateway = gateway
        self._caller = caller
        self._key = owner_key(caller.actor)
        self._projects = None if caller.projects is None else sorted(caller.projects)

    async def all(self) -> list[Upload]:
        """The last used first."""
        uploads = self._visible(await read_uploads(self._gateway.bus, self._key)).values()
        return sorted(uploads, key=lambda upload: upload.used, reverse=True)

    async def begin(self, listing: Listing) -> list[MissingPart]:
        """Safe to repeat, which is how an upload is resumed."""
        id, settings = listing.id, self._gateway.settings

        def add(uploads: Uploads) -> Uploads:
            if id not in uploads:
                self._require_quota(uploads, listing.total_bytes)
                uploads[id] = StoredUpload(id=id, name=listing.name, bytes=listing.total_bytes, used=utc_now())
            uploads[id].used, uploads[id].awaits_submission = utc_now(), True
            if self._projects is not None and self._projects not in uploads[id].sent_within:
                uploads[id].sent_within.append(self._projects)
            return self._visible(uploads)

        uploads = await change_uploads(self._gateway.bus, self._key, add)
        files = {each.id: await self._files(each) for each in uploads.values()}
        missing = await asyncio.to_thread(_missing, listing, files.pop(id), files)
        if missing and settings.store == "folder":
            needed = sum(listing.part_sizes[part.sha256] for part in missing)
            Reserve(settings.home, settings.disk_reserve_bytes).require_room([(settings.home / "data", needed)])
        return missing

    async def put_part(self, id: str, sha256: str, content: list[bytes], copy_from: str | None) -> None:
        stale = utc_now() - timedelta(seconds=self._gateway.settings.upload_expiry_seconds / 10)

        def keep_alive(uploads: Uploads) -> Uploads:
            if _find(visible := self._visible(uploads), id).used < stale:
                visible[id].used = utc_now()
            return visible

        uploads = await change_uploads(self._gateway.bus, self._key, keep_alive)
        origin = await self._files(_find(uploads, copy_from)) if copy_from else None
        await asyncio.to_thread(_write, await self._files(uploads[id]), sha256, content, origin)

    async def require_complete(self, id: str) -> None:
        """For a submission that is about to name it. Until that has come, it is spared."""

        def spare(uploads: Uploads) -> StoredUpload | None:
            if upload := self._visible(uploads).get(id):
                upload.used, upload.awaits_submission = utc_now(), True
            return upload

        upload = await change_uploads(self._gateway.bus, self._key, spare)
        if upload is None or not await asyncio.to_thread((await self._files(upload)).is_complete):
            fault = "is unfinished" if upload else "has expired, or is another owner's"
            raise InvalidInput(f"the upload {id} {fault}; submit its folder with --upload", code="upload_missing")

    async def remove(self, id: str) -> Upload:
        seen = _find(self._visible(await read_uploads(self._gateway.bus, self._key)), id)
        for record in await asyncio.gather(*map(self._gateway.directory.record, seen.submissions)):
            if record.deferred or (record.status == "pending" and not record.has_files):
                raise Conflict(f"{record.id} is still to be quantized from this upload")

        def drop(uploads: Uploads) -> None:
            if uploads.pop(id, seen) != seen:
                raise Conflict("the upload was sent or submitted again just now")

        await change_uploads(self._gateway.bus, self._key, drop)
        await asyncio.to_thread((await self._files(seen)).delete)
        return seen

    def _visible(self, uploads: Uploads) -> Uploads:
        return {id: each for id, each in uploads.items() if self._projects in (None, *each.sent_within)}

    def _require_quota(self, uploads: Uploads, more: int) -> None:
        held, quota = sum(upload.bytes for upload in uploads.values()), self._gateway.settings.upload_quota_bytes
        if self._caller.role != "admin" and held + more > quota:
            figures = f"{human_bytes(more)} more is over the quota of {human_bytes(quota)} (upload_quota_bytes)"
            remedy = f"; {_MAKE_ROOM}" if more <= quota else ""
            raise Conflict(f"your uploads hold {human_bytes(held)}, and {figures}{remedy}", code="quota_exceeded")
        if len(uploads) >= MOST_UPLOADS:
            raise Conflict(f"you are at the limit of {MOST_UPLOADS} uploads; {_MAKE_ROOM}", code="quota_exceeded")

    async def _files(self, upload: StoredUpload) -> UploadFiles:
        return UploadFiles(await self._gateway.data_store(), upload.place)


def _find(uploads: Uploads, id: str) -> StoredUpload:
    if id not in uploads:
        raise NotFound("you have no upload with that id; it may have expired")
    return uploads[id]


def _missing(listing: Listing, own: UploadFiles, others: dict[str, UploadFiles]) -> list[MissingPart]:
    present = own.begin(listing)
    if not (missing := [sha256 for sha256 in listing.part_sizes if sha256 not in present]):
        return []
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda files: files.names().intersection(missing), others.values())
        origins = {sha256: id for id, names in zip(others, found, strict=True) for sha256 in names}
    return [MissingPart(sha256=sha256, copy_from=origins.get(sha256)) for sha256 in missing]


@lru_cache(maxsize=8)
def _part_sizes(files: UploadFiles) -> dict[str, int]:
    return files.listing().part_sizes


def _write(files: UploadFiles, sha256: str, content: list[bytes], origin: UploadFiles | None) -> None:
    """Only what was listed is stored, and so counted toward the quota."""
    if (size := _part_sizes(files).get(sha256)) is None:
        raise InvalidInput("the upload lists no part with that checksum")
    content = [origin.read_part(sha256)] if origin else content
    if (received := sum(map(len, content))) != size:
        raise InvalidInput(f"the part is listed with {size} bytes, and has {received}")
    files.write_part(sha256, content)
