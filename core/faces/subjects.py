"""Which of several faces an enrolment photo is of."""

from collections.abc import Sequence

import numpy as np

from tensormachines.core.faces.aligned import embedding_of
from tensormachines.core.faces.finder import Face
from tensormachines.core.faces.identities import OTHER_PERSON, unit
from tensormachines.core.originals import Size
from tensormachines.core.samples import Array, members_of

# A cosine past this is a match and counts no more, so that prominence decides between companions.
SURE_MATCH = 0.5
PROMINENCE_WEIGHT = 0.1
MOST_REFERENCES = 30


def subjects(found: Sequence[list[Face]], sizes: Sequence[Size], classes: Array) -> list[int]:
    """For each photo, the face that matches the class's other photos and no other class.

    Where that leaves it open, the face that is large and near the middle. Every photo has one.
    """
    chosen, everyone = [0] * len(found), members_of(classes)
    crowded = [at for at, faces in enumerate(found) if len(faces) > 1]
    if not crowded:
        return chosen
    known = np.zeros((len(everyone), len(embedding_of(found[0][0]))), np.float32)
    alone = [at for at, faces in enumerate(found) if len(faces) == 1]
    if alone:
        np.add.at(known, classes[alone], [embedding_of(found[at][0]) for at in alone])
    known = unit(known)
    for at in crowded:
        own = _embeddings(found[at])
        others = [other for other in everyone[classes[at]][:MOST_REFERENCES] if other != at]
        matches = [(own @ _embeddings(found[other]).T).max(axis=1) for other in others]
        support = np.clip(matches, OTHER_PERSON, SURE_MATCH).mean(axis=0) if others else 0
        rivals = own @ known.T
        rivals[:, classes[at]] = 0
        merit = support + PROMINENCE_WEIGHT * _prominence(found[at], sizes[at])
        chosen[at] = int(
            np.argmax(merit - 2 * PROMINENCE_WEIGHT * (rivals.max(axis=1) > SURE_MATCH))
        )
    return chosen


def _embeddings(faces: list[Face]) -> Array:
    return np.array([embedding_of(face) for face in faces])


def _prominence(faces: list[Face], size: Size) -> Array:
    """(face,), from 0 to 1."""
    boxes = np.array([face.box for face in faces])
    offsets = boxes[:, :2] + boxes[:, 2:] / 2 - np.array(size[::-1]) / max(size) / 2
    return np.asarray(boxes[:, 3] / boxes[:, 3].max() * (1 - np.linalg.norm(offsets, axis=1)))
