"""An artifact's files, for its owner and admins."""

import asyncio
import re
from collections.abc import AsyncIterator, Generator
from contextlib import closing, suppress
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import APIRouter, Header
from fastapi.responses import StreamingResponse

from modelyard._domain.artifact_files import GGUF_FILE, ArtifactFiles, damaged
from modelyard._domain.errors import Conflict, Forbidden, InvalidInput, NotFound
from modelyard._domain.names import is_id, model_prefix
from modelyard._domain.ollama import TEMPLATE_KEY, modelfile
from modelyard._domain.record import Record
from modelyard._store.manifest import Manifest
from modelyard_gateway.dependencies import Context, Developer
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.privacy import is_owner_or_admin

router = APIRouter(prefix="/submissions", tags=["submissions"])

_FROM_A_BYTE_ON = re.compile(r"bytes=(\d{1,18})-")


@router.get("/{id}/files")
async def list_files(id: str, caller: Developer, gateway: Context) -> ArtifactFiles:
    """Of an id, or of an alias's target, with their checksums."""
    id = id if is_id(id) else (await gateway.directory.alias(id)).target
    record, _, manifest = await _find(gateway, caller, id)
    found = ArtifactFiles(id=id, files=[*manifest.files])
    if any(file.name == GGUF_FILE for file in manifest.files):
        found.modelfile, found.modelfile_caveats = modelfile(manifest.details.get(TEMPLATE_KEY), record.submission)
    return found


@router.get("/{id}/files/{name:path}", response_class=StreamingResponse)
async def get_file(
    id: str,
    name: str,
    caller: Developer,
    gateway: Context,
    range: Annotated[str, Header(description="`bytes=N-` resumes. Any other form gets the whole file.")] = "",
) -> StreamingResponse:
    _, prefix, manifest = await _find(gateway, caller, id)
    if (file := next((file for file in manifest.files if file.name == name), None)) is None:
        raise NotFound(f"the artifact of {id} has no file by that name")
    start = int(asked[1]) if (asked := _FROM_A_BYTE_ON.fullmatch(range)) else 0
    if start and start >= file.bytes:
        raise InvalidInput(f"Range: {name} has only {file.bytes} bytes")
    store = await gateway.model_store()
    # Once the stream has begun, a fault can only cut it off.
    if file.bytes and not await asyncio.to_thread(_is_one_byte, store.read(prefix, name, file.bytes - 1)):
        raise damaged(store.uri(prefix), f"{name} is missing, cut off or too long")
    headers = {"Content-Length": str(file.bytes - start), "ETag": f'"{file.sha256}"'}
    if start:
        headers["Content-Range"] = f"bytes {start}-{file.bytes - 1}/{file.bytes}"
    body = _body(store.read(prefix, name, start), caller)
    return StreamingResponse(body, 206 if start else 200, headers, "application/octet-stream")


def _is_one_byte(chunks: Generator[bytes, None, None]) -> bool:
    with closing(chunks), suppress(NotFound):
        return len(next(chunks, b"")) == 1
    return False


async def _body(chunks: Generator[bytes, None, None], caller: KeyHolder) -> AsyncIterator[bytes]:
    with closing(chunks):
        while chunk := await run_sync(next, chunks, b""):  # It outlasts a hang-up, so that the file can be closed.
            yield chunk
            caller.require_valid()


async def _find(gateway: Gateway, caller: KeyHolder, id: str) -> tuple[Record, str, Manifest]:
    record = await gateway.directory.record(id)
    caller.require_model(record)
    if not is_owner_or_admin(caller, record):
        raise Forbidden(f"only its owner or an admin may pull {id}")
    if not (record.artifact and record.has_files):
        why = "it is still to be quantized" if record.status == "pending" else f"it is {record.status}"
        raise Conflict(f"{id} has no files: {why}", code="no_artifact")
    store, prefix = await gateway.model_store(), model_prefix(id, record.artifact.prefix)
    if (manifest := await asyncio.to_thread(store.manifest, prefix, record.artifact.manifest_sha256)) is None:
        message = f"{store.uri(prefix)} is being deleted, or the gateway's store is not the quantizer's"
        raise NotFound(message, code="artifact_missing")
    return record, prefix, manifest
