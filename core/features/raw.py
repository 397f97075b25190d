"""Views that keep the samples' own values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from tensormachines.core import priors
from tensormachines.core.chunks import chunks, probe
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.pooling import cover_cells, grid, pool
from tensormachines.core.features.view import Need, OneClassView, View
from tensormachines.core.originals import Size
from tensormachines.core.preprocessing.reshape import near_square
from tensormachines.core.priors import ViewPriors
from tensormachines.core.samples import Array

# Keeps squares within float32, however little a column varied in training.
_FARTHEST = 1e6
_SECONDS_A_VALUE = 2e-9


@dataclass(frozen=True)
class Raw(View):
    """The frames as they are, or with their first two modes pooled into `cells`.

    Colours or bands then come first, so that the kernel still runs over columns.
    offset is taken from every value, where float32 would otherwise lose their differences.
    """

    cells: Size | None = None
    offset: float = 0.0

    kind: ClassVar[str] = "raw"
    name: ClassVar[str] = "raw"
    priors: ClassVar[ViewPriors] = priors.RAW

    def transform(self, features: Features) -> Array:
        frames = features.frames
        if self.cells is None:
            return self._single(frames)
        parts = chunks(len(frames), frames[0].size)
        planes = (np.moveaxis(self._single(frames[part]), (1, 2), (-2, -1)) for part in parts)
        return np.concatenate([pool(some, self.cells) for some in planes])

    def _single(self, frames: Array) -> Array:
        return np.ascontiguousarray(frames - self.offset if self.offset else frames, np.float32)

    def seconds(self, frame_size: int) -> float:
        return frame_size * _SECONDS_A_VALUE

    def cover(self, masks: Array, frame_shape: tuple[int, ...]) -> Array:
        if self.cells is None:
            return np.expand_dims(masks, tuple(range(3, len(frame_shape) + 1)))
        return np.expand_dims(cover_cells(masks, self.cells), tuple(range(1, len(frame_shape) - 1)))

    def params(self) -> dict[str, Any]:
        return {"features": "raw"} | ({"cells": list(self.cells)} if self.cells else {})

    @classmethod
    def propose(cls, need: Need) -> Sequence[View]:
        """Standardised views too: which of the two suits depends on the same look at the data."""
        frames, shape = need.features.frames, need.features.shape
        if len(shape) == 1:
            return _table_views(need)
        some = frames[probe(len(frames))][:64].astype(np.float64)
        level, spread = float(some.mean()), float(some.std())
        if spread and not 1e-9 < spread < 1e9:  # its squares would leave float32
            return [Standardised.fit(frames, shape, need.centred)]
        offset = level if need.centred and abs(level) > 100 * spread else 0.0
        return (_picture_views if need.features.pictorial else _tensor_views)(need, offset)

    @classmethod
    def propose_for_residual(cls, need: Need) -> Sequence[OneClassView]:
        frames, shape, views = need.features.frames, need.features.shape, cls.propose(need)
        if need.features.pictorial:
            return [OneClassView(views[0], priors.PIXEL_RESIDUAL)]
        if len(shape) > 1:
            whole = [view for view in views if view.learns][-1]
            return [
                OneClassView(views[0], priors.TENSOR_RESIDUAL),
                OneClassView(whole, priors.STANDARDISED_RESIDUAL),
            ]
        watched = [
            OneClassView(views[0], priors.ROW_RESIDUAL),
            OneClassView(views[-1], priors.FOLDED_RESIDUAL),
        ]
        if shape[0] <= priors.MOST_SINGLE_COLUMNS:
            columns = Standardised.fit(frames, (1, *shape))
            watched.append(OneClassView(columns, priors.COLUMN_RESIDUAL))
        return watched


@dataclass(frozen=True, eq=False)
class Standardised(View):
    """Every entry in units of its own spread, then laid out as `shape`, padded with zeros.

    centre, spread: (entry,).
    """

    centre: Array
    spread: Array
    shape: tuple[int, ...]

    kind: ClassVar[str] = "standardised"
    name: ClassVar[str] = "raw"
    priors: ClassVar[ViewPriors] = priors.STANDARDISED
    learns: ClassVar[bool] = True

    @classmethod
    def fit(cls, frames: Array, shape: tuple[int, ...], centred: bool = True) -> Self:
        rows = frames.reshape(len(frames), -1)
        parts = list(chunks(*rows.shape))
        mean = rows.mean(axis=0, dtype=np.float64)
        spread = np.sqrt(
            sum(np.square(rows[part] - mean).sum(axis=0) for part in parts) / len(rows)
        )
        constant = spread <= 1e-12 * np.abs(mean)
        spread[constant] = np.abs(mean[constant]) + (mean[constant] == 0)
        return cls(mean if centred else np.zeros_like(mean), spread, shape)

    def refit(self, features: Features) -> Self:
        return self.fit(features.frames, self.shape, centred=bool(self.centre.any()))

    def transform(self, features: Features) -> Array:
        rows = features.frames.reshape(len(features), -1)
        tensors = np.zeros((len(rows), math.prod(self.shape)), np.float32)
        for part in chunks(*rows.shape):
            scaled = (rows[part] - self.centre) / self.spread
            tensors[part, : rows.shape[1]] = scaled.clip(-_FARTHEST, _FARTHEST)
        return tensors.reshape(len(rows), *self.shape)

    def seconds(self, frame_size: int) -> float:
        return frame_size * _SECONDS_A_VALUE

    def cover(self, masks: Array, frame_shape: tuple[int, ...]) -> Array:
        size = math.prod(frame_shape)
        entries = masks.reshape(len(masks), -1).repeat(size // masks[0].size, axis=1)
        padding = ((0, 0), (0, math.prod(self.shape) - size))
        return np.pad(entries, padding).reshape(len(masks), *self.shape)

    def params(self) -> dict[str, Any]:
        return {"features": "raw", "standardised": True, "shape": list(self.shape)}


def _picture_views(need: Need, offset: float) -> list[View]:
    frames, shape = need.features.frames, need.features.shape
    cells = shape[:2] if need.options.shape else grid(shape, priors.RAW_SIDE)
    small = len(shape) == 2 and math.prod(shape) <= priors.LEAST_REDUCTION * math.prod(cells)
    views: list[View] = [Raw(None if small else (cells[0], cells[1]), offset)]
    if need.features.flat and small:  # folded rows may be a table that only looks like a picture
        views.append(Standardised.fit(frames, (frames[0].size,), need.centred))
    return views


def _tensor_views(need: Need, offset: float) -> list[View]:
    frames, shape, options = need.features.frames, need.features.shape, need.options
    views: list[View] = [Raw(None, offset), Standardised.fit(frames, shape, need.centred)]
    if options.algorithm in ("auto", "residual") and options.rank is None and not options.shape:
        views.append(Standardised.fit(frames, (frames[0].size,), need.centred))
    if len(shape) == 3 and not options.shape:
        views += [Raw(cells, offset) for cells in dict.fromkeys([grid(shape, 2), grid(shape, 1)])]
    return views


def _table_views(need: Need) -> list[View]:
    (length,), options = need.features.shape, need.options
    shape = options.shape or near_square(length)
    folded = Standardised.fit(need.features.frames, shape, need.centred)
    is_tensor_machine = options.algorithm not in ("auto", "residual") and options.rank != "full"
    # Folding changes what a kernel compares, even at full rank, so validation should have its say.
    is_open = options.rank is None and options.algorithm != "ocstm"
    if is_open and options.kernel_of(options.algorithm) == "rbf":
        is_tensor_machine = False
    if options.shape or length < 4 or is_tensor_machine or isinstance(options.rank, int):
        return [folded]
    return [replace(folded, shape=(length,)), folded]
