"""What the kill and soak runs train on: small made-up pictures, and each kind of photo model.

Only the faces are real, from LFW.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.people import lfw, opened
from tests.inspection.made_up import textures
from tests.jobs.drawings import tile
from tests.jobs.helpers import png, portraits

FOUNDERS = ("ann", "bob")  # Every model starts with them. Newcomers are p0, p1 and so on.


class Subject(NamedTuple):
    """pictures: the levels of each picture of a name."""

    options: dict
    pictures: Callable
    one_class: bool = False

    def album(self, *names):
        """The files of an upload, with a folder for each name."""
        return [
            (f"{name}/{index}.png", png(levels))
            for name in names
            for index, levels in enumerate(self.pictures(name))
        ]

    @property
    def fields(self):
        """For every upload."""
        return {"labels": "good"} if self.one_class else {}

    def train(self, client, model, names=FOUNDERS):
        files = [("files", file) for file in self.album(*names)]
        fields = {"name": model, **self.options, **self.fields}
        response = client.post("/train?wait=true", files=files, data=fields)
        if report := response.raise_for_status().json()["report"]:  # unless it has been erased
            assert self.one_class == (not report["classes"]) and not report["warnings"], report
        return response


def _faces(name):
    if name in FOUNDERS:
        photos = list(lfw().values())[FOUNDERS.index(name)][:3]
        return [np.asarray(opened(photo)) for photo in photos]
    [photo] = list(lfw("strangers").values())[int(name[1:])]
    return [levels := np.asarray(opened(photo)), levels[:, ::-1]]


def _tiles(name):
    return [np.asarray(Image.fromarray(tile(name, shot)).resize((192, 144))) for shot in range(3)]


def _surfaces(name):
    return textures(2, list(name.encode()), (144, 144))


SMALL = Subject({"algorithm": "lls-tstm", "rank": "full"}, portraits)
PHOTO_SUBJECTS = {
    "faces": Subject({"features": "face"}, _faces),
    "classes": Subject({"features": "photo"}, _tiles),
    "parts": Subject({"features": "photo"}, _surfaces, one_class=True),
}
