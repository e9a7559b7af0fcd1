"""The web page: static files that draw what `views` sends them, and call the API."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Request, Response

from modelyard._domain.errors import NotFound

router = APIRouter(include_in_schema=False)

# Named here, because some systems' own tables call .js plain text, which browsers refuse to run as a module.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOLDER = Path(__file__).parent / "static"
_FILES = {
    path.relative_to(_FOLDER).as_posix(): (path.read_bytes(), _MEDIA_TYPES[path.suffix])
    for path in _FOLDER.rglob("*")
    if path.suffix in _MEDIA_TYPES
}
_VERSION = f'"{hashlib.sha256(repr(sorted(_FILES.items())).encode()).hexdigest()[:16]}"'
_HEADERS = {
    # The last two make the browser refuse any text that a script sets as HTML.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
    "ETag": _VERSION,
}


@router.get("/")
async def page(request: Request) -> Response:
    return await static_file("index.html", request)


@router.get("/static/{name:path}")
async def static_file(name: str, request: Request) -> Response:
    if name not in _FILES:
        raise NotFound("there is no such file")
    if request.headers.get("if-none-match") == _VERSION:
        return Response(status_code=304, headers=_HEADERS)
    content, media_type = _FILES[name]
    return Response(content, media_type=media_type, headers=_HEADERS)
