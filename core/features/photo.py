"""A photo as a small matrix of DINOv2's features, alone or beside its gradients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from PIL import Image

from tensormachines.core import priors
from tensormachines.core.chunks import probe
from tensormachines.core.errors import OptionError
from tensormachines.core.features.gradients import Gradients
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.pooling import grid, pool
from tensormachines.core.features.view import Need, View
from tensormachines.core.originals import Extracted, Extractor, Networks, Size
from tensormachines.core.preprocessing.images import as_bytes
from tensormachines.core.priors import ViewPriors
from tensormachines.core.samples import Array

FEATURES = 384

_PATCH_SIDE, _PATCHES, _FEWEST_PATCHES_A_SIDE = 14, 256, 4
# Subjects lie in the middle, so an oblong picture loses its ends, but no more than this share.
_MOST_CUT = 0.15
_CELLS = (8, 8)
# An entry of a unit vector of 384 seldom passes a quarter, so this many steps fit a byte.
_STEPS = 400
_PROBES = 8
_STAGE = "looking at photos"


@dataclass(frozen=True)
class PhotoExtractor(Extractor):
    """Gives two arrays of the last layer's tokens.

    summary: (feature, 3), the class token and the mean and standard deviation of the patches,
        each of unit length. cells: (row, column, feature), how each part differs from that mean.
    """

    @property
    def key(self) -> str:
        return "dinov2-photo-1"

    @property
    def side(self) -> int:
        return 2 * _PATCH_SIDE * int(_PATCHES**0.5)

    def __call__(self, picture: Array, networks: Networks) -> Extracted:
        whole = np.array(picture.shape[:2])
        kept = np.maximum(np.sqrt(whole * whole.min()), (1 - _MOST_CUT) * whole)
        rows = round((_PATCHES * kept[0] / kept[1]) ** 0.5)
        rows = min(max(rows, _FEWEST_PATCHES_A_SIDE), _PATCHES // _FEWEST_PATCHES_A_SIDE)
        columns, (top, left) = _PATCHES // rows, (whole - kept) / 2
        image = Image.fromarray(as_bytes(picture)).resize(
            (columns * _PATCH_SIDE, rows * _PATCH_SIDE),
            Image.Resampling.BICUBIC,
            (left, top, whole[1] - left, whole[0] - top),
        )
        tokens = networks("dinov2-last", np.asarray(image.convert("RGB")))[0][0]
        patches = tokens[1:]
        summary = _unit(np.stack([tokens[0], patches.mean(axis=0), patches.std(axis=0)]))
        planes = _unit(patches).T.reshape(-1, rows, columns)
        planes -= planes.mean(axis=(1, 2), keepdims=True)
        down, across = np.rint((whole / kept - 1) * (rows, columns) / 2).astype(int)
        cells = pool(np.pad(planes, ((0, 0), (down, down), (across, across))), _CELLS)
        steps = np.rint(_STEPS * cells).clip(-127, 127).astype(np.int8)
        return np.ascontiguousarray(summary.T), np.ascontiguousarray(steps.transpose(1, 2, 0))


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


EXTRACTOR = PhotoExtractor()


def no_photos() -> OptionError:
    return OptionError(
        "`features=photo` needs pictures, or matrices of their levels from 0 to 255 or 0 to 1.",
        "features",
    )


def _summaries(features: Features) -> Array:
    return np.stack([summary for summary, _ in features.extract(EXTRACTOR, _STAGE)])


def _show_one_kind(features: Features) -> bool:
    """Whether the network takes them for the same thing, as it does the faces of two people."""
    tokens = _summaries(features.take(slice(None, None, -(-len(features) // _PROBES))))[:, :, 0]
    return bool((tokens @ tokens.T)[np.triu_indices(len(tokens), 1)].mean() > priors.ONE_KIND)


def _column_variances(tensors: Array) -> Array:
    """(column,), and never 0."""
    return np.asarray(tensors.var(axis=0, dtype=np.float64).sum(axis=0) + 1e-9)


@dataclass(frozen=True)
class Photo(View):
    """Tensors (sample, feature, 3). The class token tells what a picture shows, and the patches'
    mean and spread what it is made of.

    weights: each column's variance over the training set. scales: the factors that give it that.
    """

    weights: tuple[float, ...]
    scales: tuple[float, ...]

    kind: ClassVar[str] = "photo"
    name: ClassVar[str] = "photo"
    priors: ClassVar[ViewPriors] = priors.PHOTO
    costly: ClassVar[bool] = True

    @property
    def extractors(self) -> tuple[Extractor, ...]:
        return (EXTRACTOR,)

    def transform(self, features: Features) -> Array:
        return np.asarray(_summaries(features) * np.array(self.scales, np.float32))

    def seconds(self, frame_size: int) -> float:
        return 1e-5

    def hide(self, features: Features, tensor: Array, mean: Array, masks: Array) -> Array:
        """The tokens are taken for sums over the patches, which spares a pass for each mask."""
        ((_, cells),) = features.extract(EXTRACTOR, _STAGE)
        shares = pool(masks, _CELLS).reshape(len(masks), -1)
        lost = shares @ cells.reshape(-1, FEATURES) / (_STEPS * shares.shape[1])
        hidden = np.repeat(tensor, len(masks), axis=0)
        hidden[:, :, :2] -= lost[:, :, None] * np.array(self.scales[:2], np.float32)
        return hidden

    def second_samples(self, tensors: Array, rng: "np.random.Generator") -> Array:
        """Another photo of a class is far more different than any warp makes one."""
        distinct = np.unique(tensors, axis=0)
        centre, count = distinct.mean(axis=0), max(2, len(distinct))
        variances = _column_variances(distinct)
        likeness = rng.uniform(*priors.LIKENESS_OF_PHOTOS, (len(tensors), 1, 1))
        # Two photos with this correlation lie so far apart; shrinking gives a part of it.
        apart = 2 * (1 - likeness) * variances * count / (count - 1)
        spread = np.sqrt((apart - (1 - likeness) ** 2 * variances) / FEATURES)
        noise = spread * rng.standard_normal(tensors.shape)
        return np.asarray(centre + likeness * (tensors - centre) + noise, np.float32)

    def params(self) -> dict[str, Any]:
        return {"features": self.name, "weights": list(self.weights)}

    def refit(self, features: Features) -> Self:
        variances = _column_variances(_summaries(features.take(probe(len(features)))))
        return replace(self, scales=tuple(np.sqrt(self.weights / variances).tolist()))

    @classmethod
    def propose(cls, need: Need) -> Sequence[View]:
        if not cls._suits(need):
            return ()
        if need.aligned and need.options.features != cls.name and _show_one_kind(need.features):
            return ()
        return [Photo(weights, ()).refit(need.features) for weights in priors.PHOTO_WEIGHTS]

    @classmethod
    def _suits(cls, need: Need) -> bool:
        originals = need.features.originals
        if need.options.features == cls.name:
            if originals is None:
                raise no_photos()
            return True
        # A `shape` asks for the pictures at that size, and a `sigma` is in some view's units.
        if originals is None or need.options.shape or need.options.sigma:
            return False
        return 2 * sum(min(one.size) >= priors.LEAST_PHOTO_SIDE for one in originals) > len(
            originals
        )


@dataclass(frozen=True)
class PhotoAndGradients(Photo):
    """The photo's columns and then the gradients, times `gain`, cut into columns as long."""

    cells: Size
    colour: bool
    gain: float

    kind: ClassVar[str] = "photo+gradients"
    name: ClassVar[str] = "photo+gradients"
    priors: ClassVar[ViewPriors] = priors.PHOTO_AND_GRADIENTS

    @property
    def _gradients(self) -> Gradients:
        return Gradients(self.cells, self.colour)

    def transform(self, features: Features) -> Array:
        edges = _in_columns(self._gradients.transform(features))
        return np.concatenate([super().transform(features), self.gain * edges], axis=2)

    def seconds(self, frame_size: int) -> float:
        return self._gradients.seconds(frame_size)

    def hide(self, features: Features, tensor: Array, mean: Array, masks: Array) -> Array:
        hidden, own = super().hide(features, tensor, mean, masks), len(self.scales)
        shape = len(masks), *self._gradients.transform(features).shape[1:]
        cover = _in_columns(np.broadcast_to(self._gradients.cover(masks, features.shape), shape))
        hidden[:, :, own:] += cover * (mean - tensor)[:, :, own:]
        return hidden

    def params(self) -> dict[str, Any]:
        return self._gradients.params() | super().params()

    def refit(self, features: Features) -> Self:
        """The two get the same variance."""
        edges = self._gradients.transform(features.take(probe(len(features))))
        gain = float(sum(self.weights) / _column_variances(edges).sum()) ** 0.5
        return replace(super().refit(features), gain=gain)

    @classmethod
    def precedence(cls, features: Features) -> float:
        return 2

    @classmethod
    def propose(cls, need: Need) -> Sequence[View]:
        if not cls._suits(need) or not (need.validated or need.options.features == cls.name):
            return ()
        edges = need.best_cheap
        if not isinstance(edges, Gradients):
            edges = Gradients(grid(need.features.shape, priors.GRADIENT_SIDES[0]))
        return [
            cls(priors.PHOTO_WEIGHTS[-1], (), edges.cells, edges.colour, 1).refit(need.features)
        ]


def _in_columns(tensors: Array) -> Array:
    """(sample, channel, row, column) as (sample, FEATURES, part), padded with zeros."""
    rows = tensors.transpose(0, 3, 1, 2).reshape(len(tensors), -1)
    rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % FEATURES)))
    return rows.reshape(len(rows), -1, FEATURES).mT
