"""The views worth trying on a training set, the likeliest first."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensormachines.core.chunks import probe
from tensormachines.core.errors import OptionError
from tensormachines.core.features import Gradients, Raw, Standardised, View
from tensormachines.core.features.gradients import gradient_tensors
from tensormachines.core.features.pooling import Size, grid
from tensormachines.core.options import Options
from tensormachines.core.preprocessing.images import is_picture_shape
from tensormachines.core.preprocessing.input_spec import show_shape
from tensormachines.core.preprocessing.reshape import near_square
from tensormachines.core.samples import Array
from tensormachines.core.selection.dataset import TrainingSet

_GRADIENT_SIDES, _FINER_SIDES, _COARSER_SIDES = (9, 6, 12), (17, 24), (3, 1)
_MOST_CELLS = 2_000_000  # over all samples
_RAW_SIDE = 25
_SHORTEST_GRADIENT_SIDE = 4


def candidate_views(data: TrainingSet, options: Options, centred: bool = True) -> list[View]:
    """centred: False for the linear one-class machine, which needs the origin where it is."""
    has_edges = is_picture_shape(data.shape) and min(data.shape[:2]) >= _SHORTEST_GRADIENT_SIDE
    if options.features == "gradients" and not has_edges:
        cure = "give `shape`, such as 28x23" if len(data.shape) == 1 else "use `features=raw`"
        raise OptionError(
            f"`features=gradients` needs pictures or matrices of at least 4x4, but the samples "
            f"have shape {show_shape(data.shape)}: {cure}."
        )
    gradients = _gradient_views(data) if has_edges and options.features != "raw" else []
    raw = _raw_views(data, options, centred) if options.features != "gradients" else []
    return gradients + raw if data.pictorial else raw + gradients[: 1 if raw else None]


def tensors_of(views: list[View], frames: Array) -> list[Array]:
    gradients = [view for view in views if isinstance(view, Gradients)]
    shared = (
        dict(zip(gradients, gradient_tensors(frames, gradients), strict=True)) if gradients else {}
    )
    return [shared[view] if isinstance(view, Gradients) else view(frames) for view in views]


def further_views(first: View, best: View, shape: tuple[int, ...], n_samples: int) -> list[View]:
    """Finer grids if the finest won, as under harsh light; else coarser, as textures want."""
    if not isinstance(first, Gradients):
        return []
    view = best if isinstance(best, Gradients) else first
    finest_won = [view.cells] == _grids(shape, [max(_GRADIENT_SIDES)])
    return [
        replace(view, cells=cells)
        for cells in _grids(shape, _FINER_SIDES if finest_won else _COARSER_SIDES)
        if cells not in _grids(shape, _GRADIENT_SIDES)
        and n_samples * math.prod(cells) <= _MOST_CELLS
    ]


def _grids(shape: tuple[int, ...], sides: Sequence[int]) -> list[Size]:
    # A cell needs more than a pixel to tell one direction from another.
    finest = math.sqrt(shape[0] * shape[1]) * 0.75
    return list(dict.fromkeys(grid(shape, min(side, finest)) for side in sides))


def _gradient_views(data: TrainingSet) -> list[View]:
    colours = (False, True) if len(data.shape) == 3 else (False,)
    grids = _grids(data.shape, _GRADIENT_SIDES)
    return [Gradients(cells, colour) for cells in grids for colour in colours]


def _raw_views(data: TrainingSet, options: Options, centred: bool) -> list[View]:
    frames, shape = data.frames, data.shape
    if len(shape) == 1:
        return _table_views(data, options, centred)
    some = frames[probe(len(frames))][:64].astype(np.float64)
    level, spread = float(some.mean()), float(some.std())
    offset = level if centred and abs(level) > 100 * spread else 0.0
    if not 1e-9 < spread < 1e9 and spread:
        return [Standardised.fit(frames, shape, centred)]
    if data.pictorial:
        cells = shape[:2] if options.shape else grid(shape, _RAW_SIDE)
        small = len(shape) == 2 and shape[0] * shape[1] <= 1.7 * cells[0] * cells[1]
        views: list[View] = [Raw(None if small else (cells[0], cells[1]), offset)]
        # Folded rows may be a table that only looks like a picture.
        return (
            [*views, Standardised.fit(frames, (frames[0].size,), centred)]
            if data.flat and small
            else views
        )
    views = [Raw(None, offset), Standardised.fit(frames, shape, centred)]
    if options.algorithm in ("auto", "residual") and options.rank is None and not options.shape:
        views.append(Standardised.fit(frames, (frames[0].size,), centred))
    if len(shape) == 3 and not options.shape:
        views += [Raw(cells, offset) for cells in dict.fromkeys([grid(shape, 2), grid(shape, 1)])]
    return views


def _table_views(data: TrainingSet, options: Options, centred: bool) -> list[View]:
    (length,) = data.shape
    folded = Standardised.fit(data.frames, options.shape or near_square(length), centred)
    if options.shape or length < 4:
        return [folded]
    whole = Standardised(folded.centre, folded.spread, (length,))
    is_tensor_machine = options.algorithm not in ("auto", "residual") and options.rank != "full"
    return [folded] if is_tensor_machine or isinstance(options.rank, int) else [whole, folded]
