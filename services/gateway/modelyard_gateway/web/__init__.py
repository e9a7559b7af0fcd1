"""The web page: static files that call the API, and `views` for what is drawn or worded once, in Python."""

from pathlib import Path

from fastapi import APIRouter, Response

from modelyard._domain.errors import NotFound

router = APIRouter(include_in_schema=False)

# Named here, because some systems' own tables call .js plain text, which browsers refuse to run as a module.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    path.name: (path.read_bytes(), _MEDIA_TYPES[path.suffix])
    for path in (Path(__file__).parent / "static").iterdir()
    if path.suffix in _MEDIA_TYPES
}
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
}


@router.get("/")
async def page() -> Response:
    return await static_file("index.html")


@router.get("/static/{name}")
async def static_file(name: str) -> Response:
    if name not in _FILES:
        raise NotFound("there is no such file")
    content, media_type = _FILES[name]
    return Response(content, media_type=media_type, headers=_HEADERS)
