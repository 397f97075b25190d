"""The console: static files that call the API like any other client, and the pictures it shows."""

from pathlib import Path

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from tensormachines.app.digits import digits_zip, unseen_digit
from tensormachines.app.http.routes.jobs import json_response
from tensormachines.app.http.routes.samples import folded
from tensormachines.app.store import Store
from tensormachines.app.store.gallery import gallery, stored_samples
from tensormachines.app.store.pictures import as_picture
from tensormachines.core.preprocessing.images import shrink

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
    found = gallery(store, reference)
    ids, stored = list(found.suspects)[:MOST_SUSPECTS], store.read(found.ref)
    samples = stored_samples(store, found.ref.name, ids, THUMBNAIL_SIDE)
    pictures = [as_picture(folded(stored, samples[sample].values)) for sample in ids]
    greys = [np.atleast_3d(shrink(one, THUMBNAIL_SIDE)).mean(axis=2).round() for one in pictures]
    return json_response({"pictures": [grey.astype(int).tolist() for grey in greys]})
