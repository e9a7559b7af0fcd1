"""Checkpoints from a user's own machine. Each owner sees only their own."""

from fastapi import APIRouter, Request

from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._domain.uploads import FOLDER_SUBJECT, FolderSeen, FolderView, Listing, Upload, UploadState
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Context, Developer
from modelyard_gateway.pages import Page
from modelyard_gateway.questions import ask_service
from modelyard_gateway.uploads import OwnUploads

router = APIRouter(prefix="/uploads", tags=["uploads"])

_PART = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}


@router.post("")
@keeps_to_projects
async def begin_upload(listing: Listing, caller: Developer, gateway: Context) -> UploadState:
    """List a folder's files, and learn which parts to send. Send the same again to resume."""
    missing = await OwnUploads(gateway, caller).begin(listing)
    return UploadState(id=listing.id, source=f"upload://{listing.id}/{listing.name}", missing=missing)


@router.put("/{id}/parts/{sha256}", openapi_extra=_PART)
@keeps_to_projects
async def put_part(
    id: str, sha256: str, request: Request, caller: Developer, gateway: Context, copy_from: str | None = None
) -> dict[str, str]:
    """The body is the part. With `copy_from` there is none, and a 404 means that it has to be sent after all."""
    content: list[bytes] = request.state.part
    if copy_from and any(content):
        raise InvalidInput("copy_from: give it or a body, and not both")
    await OwnUploads(gateway, caller).put_part(id, sha256, content, copy_from)
    return {"sha256": sha256}


@router.get("")
@keeps_to_projects
async def list_uploads(caller: Developer, gateway: Context) -> Page[Upload]:
    return Page(items=await OwnUploads(gateway, caller).all())


@router.delete("/{id}")
@keeps_to_projects
async def remove_upload(id: str, caller: Developer, gateway: Context) -> Upload:
    """Free its quota. The models that were made from it stay, but cannot be quantized again."""
    return await OwnUploads(gateway, caller).remove(id)


@router.post("/folder")
@keeps_to_projects
async def compare_folder(view: FolderView, caller: Developer, gateway: Context) -> FolderSeen:
    """Whether a folder that the client sees can be submitted by its path."""
    if not caller.is_operator:
        return FolderSeen(is_same=False)
    try:
        return await ask_service(gateway.bus, "quantizer", FOLDER_SUBJECT, FolderSeen, view)
    except Unavailable as error:
        if error.code != "quantizer_unavailable":
            raise
        return FolderSeen(is_same=False)  # An upload is right whatever it would have said.
