"""Embeddings of a face with each part of it hidden in turn, from which an explanation is drawn."""

from dataclasses import dataclass

import numpy as np

from tensormachines.core.faces.aligned import EmbeddingFinder, EmbeddingSearch, FaceEmbedding, embed
from tensormachines.core.faces.alignment import SIDE, Pose
from tensormachines.core.faces.finder import Face
from tensormachines.core.originals import Array, Networks, Original

CELLS = 7  # along each side of the face's box


@dataclass(frozen=True)
class OccludingFinder(EmbeddingFinder):
    """Puts the occluded embeddings (row, column, entry) after the embedding of one face."""

    face: int

    def faces(self, photo: Original, networks: Networks, *, largest_only: bool) -> list[Face]:
        faces = super().faces(photo, networks, largest_only=largest_only)
        if self.face < len(faces):
            numbers = photo.extract(EmbeddingSearch(largest_only), networks)[1][self.face]
            face = faces[self.face]
            occluded = _occluded(face, Pose.of(numbers), photo, networks)
            face.cut.extracted[FaceEmbedding.key] += (occluded,)
        return faces


def _occluded(face: Face, pose: Pose, photo: Original, networks: Networks) -> Array:
    """The cells lie in the photo's box, so that the map fits it however the face is tilted."""
    picture, box = face.cut.picture(), face.box_in(*photo.size)
    places = pose(np.arange(SIDE) + 1j * np.arange(SIDE)[:, None])
    middles = np.arange(CELLS)[:, None, None] + 0.5
    rows, columns = (
        (1.5 - np.abs(shares * CELLS - middles) * 1.5).clip(0, 1)
        for shares in ((places.imag - box.top) / box.height, (places.real - box.left) / box.width)
    )
    to_plain = picture.mean(axis=(0, 1)) - picture
    hidden = (picture + (row * column)[..., None] * to_plain for row in rows for column in columns)
    embeddings = [embed(one.round().astype(np.uint8), networks) for one in hidden]
    return np.reshape(embeddings, (CELLS, CELLS, -1))


def occluded_embeddings(original: Original) -> Array | None:
    found = original.extracted.get(FaceEmbedding.key, ())
    return found[1] if len(found) > 1 else None
