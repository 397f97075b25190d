"""Photos of people for the face benchmarks and tests.

Every second LFW person, in the order of their names, took no part in development.
"""

import io
import zipfile
from functools import cache

import numpy as np
from PIL import Image

from benchmarks.cropping import backdrop
from benchmarks.datasets import DATA
from benchmarks.peers.opencv import off_centre

PARTS = {"development": slice(0, None, 2), "held out": slice(1, None, 2), "all": slice(None)}
WEBCAM = (640, 480)


@cache
def lfw(kind="people", part="all"):
    """The JPEG files of each person, by name. kind: people, or strangers with one photo each."""
    albums = {}
    with zipfile.ZipFile(DATA / "photos" / f"lfw_{kind}.zip") as files:
        for name in sorted(name for name in files.namelist() if name.endswith(".jpg")):
            albums.setdefault(name.split("/")[0], []).append(files.read(name))
    return dict(list(albums.items())[PARTS[part]])


def opened(photo):
    return Image.open(io.BytesIO(photo))


def saved(picture, kind="JPEG"):
    file = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(
        file, kind, quality=90
    )
    return file.getvalue()


def albums_of(pictures, labels):
    return {
        f"person-{label}": [saved(one, "PNG") for one in pictures[labels == label]]
        for label in np.unique(labels)
    }


def as_files(albums):
    return [
        (f"{person}/{number}.jpg", photo)
        for person, photos in albums.items()
        for number, photo in enumerate(photos)
    ]


def in_webcam_frame(photo, rng, degrees=0):
    """The photo, tilted to either side, in the middle of a frame with a backdrop."""
    picture = opened(photo).convert("RGBA")
    picture = picture.rotate(degrees * rng.choice([-1, 1]), Image.Resampling.BILINEAR, expand=True)
    frame = backdrop(rng, WEBCAM).convert("RGB")
    corner = (np.subtract(WEBCAM, picture.size) // 2).tolist()
    frame.paste(picture, corner, picture)
    return saved(frame)


def answers(service, model, photos, **query):
    """For each photo, the answer for the face nearest its middle, or the one that says none."""
    files = [("files", (f"{number}.jpg", photo)) for number, photo in enumerate(photos)]
    response = service.client.post("/predict", params={"model": model} | query, files=files)

    def distance(answer):
        box, size = answer.get("box"), opened(photos[answer["index"]]).size
        return off_centre(list(box.values()), size) if box else 0

    found = sorted(response.raise_for_status().json()["predictions"], key=distance, reverse=True)
    nearest = {answer["index"]: answer for answer in found}
    return [nearest[index] for index in range(len(photos))]
