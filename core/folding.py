"""Flat rows as matrices: flattened pictures in their real shape, table rows near-square."""

import math

import numpy as np

from tensormachines.core.samples import Array, Order

_SHORTEST_SIDE = 5


def fold(rows: Array, shape: tuple[int, ...], order: Order, planar: bool = False) -> Array:
    """(sample, entry) as (sample, *shape). Planar rows hold one whole colour after another."""
    if order == "column":
        return rows.reshape(len(rows), *shape[::-1]).transpose(0, *range(len(shape), 0, -1))
    if planar:
        return np.moveaxis(rows.reshape(len(rows), shape[-1], *shape[:-1]), 1, -1)
    return rows.reshape(len(rows), *shape)


def unfold(frames: Array, order: Order, planar: bool = False) -> Array:
    """The inverse of fold."""
    if order == "column":
        frames = frames.transpose(0, *range(frames.ndim - 1, 0, -1))
    elif planar:
        frames = np.moveaxis(frames, -1, 1)
    return frames.reshape(len(frames), -1)


def near_square(length: int) -> tuple[int, int]:
    """The squarest matrix that holds a row, padded."""
    columns = math.isqrt(length)
    return -(-length // columns), columns


def find_picture_shape(rows: Array, order: Order) -> tuple[tuple[int, ...], bool] | None:
    """The shape of flattened pictures and whether they are planar; None if they are not pictures.

    A pixel resembles the one that comes a whole line later more than it resembles that one's
    neighbours, so the differences between entries dip at a lag of one line.
    """
    some = rows[:: -(-len(rows) // 64)].astype(np.float64)
    some /= np.abs(some).max() or 1.0
    length = some.shape[1]
    planar = interleaved = False
    if length % 3 == 0 and length >= 3 * _SHORTEST_SIDE**2:
        interleaved = order == "row" and _repeats_in_threes(some)
        planar = not interleaved and _repeats_in_thirds(some)
    if planar or interleaved:
        some = some.reshape(len(some), -1, 3).mean(2) if interleaved else some[:, : length // 3]
    line = _line_length(some)
    if line is None:
        return None
    lines = some.shape[1] // line
    shape = (line, lines) if order == "column" else (lines, line)
    return ((*shape, 3) if planar or interleaved else shape), planar


def _gap(rows: Array, lag: int) -> float:
    return float(np.square(rows[:, lag:] - rows[:, :-lag]).mean())


def _line_length(rows: Array) -> int | None:
    length = rows.shape[1]
    sides = range(_SHORTEST_SIDE, length // _SHORTEST_SIDE + 1)
    lines = [side for side in sides if length % side == 0]
    if not lines:
        return None
    line = min(lines, key=lambda lag: _gap(rows, lag))
    down, unrelated = _gap(rows, line), 2 * rows.var(axis=1).mean()
    beside = min(_gap(rows, line - 1), _gap(rows, line + 1))
    return line if down < 0.95 * beside and max(down, _gap(rows, 1)) < 0.75 * unrelated else None


def _repeats_in_threes(rows: Array) -> bool:
    """Red, green and blue by turns: steps within a pixel differ in size from those between two."""
    steps = np.square(np.diff(rows, axis=1)[:, :-2]).mean(axis=0).reshape(-1, 3)
    typical = np.median(steps, axis=0)
    return _gap(rows, 3) < _gap(rows, 2) or bool(typical.max() > 2 * typical.min())


def _repeats_in_thirds(rows: Array) -> bool:
    """Three colour planes: edges fall at the same places in each third of the row."""
    edges = np.diff(rows.reshape(len(rows), 3, -1), axis=2)
    first, last = edges[:, 0] - edges[:, 0].mean(), edges[:, 2] - edges[:, 2].mean()
    return bool(np.vdot(first, last) > 0.6 * np.linalg.norm(first) * np.linalg.norm(last))
