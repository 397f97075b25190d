"""The console: static files that call the API like any other client, and the pictures it shows."""

from pathlib import Path

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from tensormachines.app.digits import digits_zip, unseen_digit
from tensormachines.app.http.routes.jobs import json_response
from tensormachines.app.store import Store
from tensormachines.app.store.samples import Batch
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array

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
MOST_SUSPECTS = 24
THUMBNAIL_SIDE = 96

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> FileResponse:
    return asset("index.html")


@router.get("/console/digits.zip")
def digits() -> Response:
    return Response(digits_zip(), media_type="application/zip")


@router.get("/console/digit-{digit:int}.png")
def one_digit(digit: int) -> Response:
    if digit > 9:
        raise HTTPException(404, "Digits go from 0 to 9.")
    return Response(unseen_digit(digit)[1], media_type="image/png")


@router.get("/console/{name}")
def asset(name: str) -> FileResponse:
    for path in FOLDER.iterdir():
        if path.name == name and path.suffix in MEDIA_TYPES:
            return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], headers=HEADERS)
    raise HTTPException(404, f"The console has no file called {name}.")


# Training samples need the key, so this is not under /console/.
@router.get("/models/{reference}/suspects")
def suspect_pictures(request: Request, reference: str) -> Response:
    """The first of the report's suspects, each as grey levels (row, column)."""
    store: Store = request.app.state.store
    stored = store.read(store.resolve(reference))
    wanted = [suspect["index"] for suspect in stored.report["suspects"][:MOST_SUSPECTS]]
    pictures, start = {}, 0
    for path in store.models.files(f"{stored.name}:{stored.version}")[1:]:
        with request.app.state.runner.budget.reserve(path.stat().st_size):
            samples = Batch.read(path).samples
            for index in (index for index in wanted if start <= index < start + len(samples)):
                frame = stored.model.input_spec.frames(samples.take([index - start]))[0]
                pictures[index] = _thumbnail(frame).tolist()
            start += len(samples)
    return json_response({"pictures": [pictures[index] for index in wanted]})


def _thumbnail(frame: Array) -> Array:
    matrix = np.atleast_2d(frame)
    grey = matrix.reshape(*matrix.shape[:2], -1).mean(axis=2)
    levels = (grey - grey.min()) * (255 / (np.ptp(grey) or 1))
    return shrink(levels.astype(np.uint8), THUMBNAIL_SIDE)
