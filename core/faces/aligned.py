"""The finders that rest on the networks: they cut each face out upright, by its landmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from PIL import Image

from tensormachines.core.faces import landmarks, yunet
from tensormachines.core.faces.alignment import SIDE, TEMPLATE, Pose, cut, pose_of
from tensormachines.core.faces.crop import as_bytes
from tensormachines.core.faces.finder import Face, FaceFinder
from tensormachines.core.originals import ORIGINAL_SIDE, Array, Extracted, Networks, Original

NETWORK = "sface"
EMBEDDING_SIZE = 128
SEARCH_SIDE = 4096  # a 12-megapixel photo is searched as it is
FRAME_SIDE = 28  # beside its embedding, only a thumbnail of a face is kept
DIM_PEAK, MOST_GAIN = 180, 8  # an underexposed face is brightened until it reaches this level
HEAD_ZOOM = 1.3  # takes in the hair, the ears and the chin


def embed(face: Array, networks: Networks) -> Array:
    """SFace's unit vector for an aligned face. It sees no batch."""
    if 0 < (peak := int(face.max())) < DIM_PEAK:
        face = (face * np.float32(min(MOST_GAIN, DIM_PEAK / peak))).astype(np.uint8)
    embedding = networks(NETWORK, face)[0][0]
    return np.asarray(embedding / (np.linalg.norm(embedding) or 1))


def try_networks(networks: Networks, embeds: bool = True) -> None:
    """Raises NetworkError even where all that they would be asked for is cached."""
    blank = np.zeros((SIDE, SIDE, 3), np.uint8)
    yunet.detect(blank, networks, landmarks.FACE_SCORE)
    if embeds:
        embed(blank, networks)


def _located(picture: Image.Image, networks: Networks) -> tuple[Array, list[Pose]]:
    """Boxes (face, 4) as Face has them, and poses. The most of a face in the picture is first."""
    faces = landmarks.find_faces(picture, networks)
    centres = np.reshape([(face.centre.real, face.centre.imag) for face in faces], (-1, 2)) + 0.5
    sizes = np.reshape([face.size for face in faces], (-1, 2))
    corners = centres - sizes / 2
    inside = np.minimum(corners + sizes, picture.size) - np.maximum(corners, 0)
    order = np.argsort(-inside.prod(axis=1), kind="stable")
    boxes = np.concatenate([corners, sizes], axis=1)[order] / max(picture.size)
    return boxes, [pose_of(faces[at].landmarks) for at in order]


def _image(picture: Array) -> Image.Image:
    return Image.fromarray(as_bytes(picture))


@dataclass(frozen=True)
class FaceEmbedding:
    """An extractor: the embedding of a picture's largest face, or else of all of it."""

    key: ClassVar[str] = "sface-1"
    side: ClassVar[int] = ORIGINAL_SIDE

    def __call__(self, picture: Array, networks: Networks) -> Extracted:
        image = _image(picture)
        poses = _located(image, networks)[1] or [pose_of(landmarks.filling(*image.size))]
        return (embed(cut(image, poses[0]), networks),)


@dataclass(frozen=True)
class EmbeddingSearch:
    """An extractor: for each face its box, its pose, its embedding and its thumbnail."""

    largest_only: bool
    side: ClassVar[int] = SEARCH_SIDE

    @property
    def key(self) -> str:
        return "yunet-sface-1" + "-largest" * self.largest_only

    def __call__(self, picture: Array, networks: Networks) -> Extracted:
        image = _image(picture)
        boxes, poses = _located(image, networks)
        poses = poses[: 1 if self.largest_only else None]
        embeddings = np.empty((len(poses), EMBEDDING_SIZE), np.float32)
        frames = np.empty((len(poses), FRAME_SIDE, FRAME_SIDE, 3), np.uint8)
        for at, pose in enumerate(poses):
            face = cut(image, pose)
            embeddings[at] = embed(face, networks)
            frames[at] = np.asarray(Image.fromarray(face).reduce(SIDE // FRAME_SIDE))
        numbers = np.reshape([pose.numbers() for pose in poses], (-1, 4))
        return boxes[: len(poses)], numbers, embeddings, frames


class EmbeddingFinder(FaceFinder):
    """A face model's. Each face comes with its embedding, and is cut again only if it is shown."""

    kind = "sface"
    side = SEARCH_SIDE

    def faces(self, photo: Original, networks: Networks, *, largest_only: bool) -> list[Face]:
        found = photo.extract(EmbeddingSearch(largest_only), networks)
        return [
            Face(box, embedded(embedding, partial(_cut_again, photo, pose)), frame)
            for box, pose, embedding, frame in zip(*found, strict=True)
        ]


def embedded(embedding: Array, load: Callable[[], Array] | None = None) -> Original:
    return Original((SIDE, SIDE), load, {FaceEmbedding.key: (embedding,)})


def embedding_of(face: Face) -> Array:
    return face.cut.extracted[FaceEmbedding.key][0]


def _cut_again(photo: Original, pose: Array) -> Array:
    return cut(_image(photo.picture()), Pose.of(pose))


@dataclass(frozen=True)
class HeadSearch:
    """An extractor: the boxes (face, 4), then each face's cut, in the picture's own colour."""

    key: ClassVar[str] = "yunet-1"
    side: ClassVar[int] = SEARCH_SIDE

    def __call__(self, picture: Array, networks: Networks) -> Extracted:
        image, eyes = _image(picture), TEMPLATE[:3].mean()
        boxes, poses = _located(image, networks)
        zooms = [(HEAD_ZOOM * a, a * eyes + b) for a, b in poses]
        cuts = [cut(image, Pose(factor, place - factor * eyes)) for factor, place in zooms]
        return boxes, *(one if picture.ndim == 3 else one[..., 0].copy() for one in cuts)


class HeadFinder(FaceFinder):
    """For the views that look at pixels."""

    kind = "yunet"
    side = SEARCH_SIDE

    def faces(self, photo: Original, networks: Networks, *, largest_only: bool) -> list[Face]:
        boxes, *cuts = photo.extract(HeadSearch(), networks)
        faces = [Face(box, Original.of(one)) for box, one in zip(boxes, cuts, strict=True)]
        return faces[: 1 if largest_only else None]
