"""Boxes around what is odd in the flagged pictures of a one-class model."""

import math

import numpy as np

from tensormachines.app.readers import Queries
from tensormachines.core.model.defect_maps import Region
from tensormachines.core.model.explain import deviating_regions
from tensormachines.core.model.model import Answers, Model

PixelBox = dict[str, float]


def has_regions(model: Model, queries: Queries) -> bool:
    """A stranger's face is odd as a whole, and numbers have no pixels to point at."""
    return not (model.classes or model.hides_strangers) and (model.has_maps or any(queries.sizes))


def regions(
    model: Model, queries: Queries, answers: Answers, threshold: float
) -> list[list[PixelBox] | None]:
    """For each sample; None where it is not flagged."""
    column: list[list[PixelBox] | None] = [None] * len(answers.is_anomaly)
    start = 0
    for part in queries.parts:
        flagged = np.flatnonzero(answers.is_anomaly[start : start + len(part)])
        places, start = (start + flagged).tolist(), start + len(part)
        scores = answers.anomaly_score[places].tolist()
        if answers.maps:
            maps = (answers.maps[at] for at in places)
            found = [one.regions(score, threshold) for one, score in zip(maps, scores, strict=True)]
        elif places and queries.sizes[places[0]]:
            found = deviating_regions(model, part.take(flagged), scores)
        else:
            continue
        for at, own in zip(places, found, strict=True):
            height, width = queries.sizes[at] or model.sample_shape[:2]
            frame = queries.boxes[at] or (0, 0, width, height)
            column[at] = [_in_pixels(region, *frame) for region in own]
    return column


def _in_pixels(region: Region, left: int, top: int, width: int, height: int) -> PixelBox:
    first_column, first_row = math.floor(region.left * width), math.floor(region.top * height)
    return {
        "left": left + first_column,
        "top": top + first_row,
        "width": math.ceil(region.right * width) - first_column,
        "height": math.ceil(region.bottom * height) - first_row,
        "score": region.score,
    }
