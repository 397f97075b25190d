"""The console: static files, open to everyone, that call the API like any other client."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

FOLDER = Path(__file__).parents[1] / "console"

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


@router.get("/console/{name}")
def asset(name: str) -> FileResponse:
    for path in FOLDER.iterdir():
        if path.name == name and path.suffix in MEDIA_TYPES:
            return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], headers=HEADERS)
    raise HTTPException(404, f"The console has no file called {name}.")
