"""The console: static files that call the API like any other client, and its example digits."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

from tensormachines.app.digits import digits_zip, unseen_digit

FOLDER = Path(__file__).parents[2] / "console"

# Stated here because the system's own table of types is not always right about scripts.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> FileResponse:
    return asset("index.html")


@router.get("/console/digits.zip")
def digits() -> Response:
    return Response(digits_zip(), media_type="application/zip")


@router.get("/console/digit-{digit}.png")
def one_digit(digit: int) -> Response:
    if not 0 <= digit <= 9:
        raise HTTPException(404, "Digits go from 0 to 9.")
    return Response(unseen_digit(digit)[1], media_type="image/png")


@router.get("/console/{name:path}")
def asset(name: str) -> FileResponse:
    if not (path := _assets().get(name)):
        raise HTTPException(404, f"The console has no file called {name}.")
    return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], headers=HEADERS)


@cache
def _assets() -> dict[str, Path]:
    """Listed, so that no request's text is ever made into a path."""
    paths = (path for path in FOLDER.rglob("*") if path.suffix in MEDIA_TYPES)
    return {path.relative_to(FOLDER).as_posix(): path for path in paths}
