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


def bands_last(values: Array) -> Array:
    """(sample, row, column[, rgb]) from the layouts of Keras and PyTorch; any other as it is."""
    if values.ndim != 4 or values.shape[3] == 3:
        return values
    if values.shape[1] in (1, 3) and values.shape[3] != 1:
        values = np.moveaxis(values, 1, -1)
    return values[..., 0] if values.shape[3] == 1 else values


def near_square(length: int) -> tuple[int, int]:
    """The squarest matrix that holds a row, padded."""
    columns = math.isqrt(length)
    return -(-length // columns), columns


def find_picture_shape(rows: Array, order: Order) -> tuple[tuple[int, ...], bool] | None:
    """The shape of flattened pictures and whether they are planar; None if they are not pictures.

    A pixel resembles the one that comes a whole line later more than it resembles that one's
    neighbours, so the differences between entries dip at a lag of one line.
    """
    some = _some(rows)
    length = some.shape[1]
    has_room = length % 3 == 0 and length >= 3 * _SHORTEST_SIDE**2
    interleaved = has_room and order == "row" and _repeats_in_threes(some)
    if interleaved:
        some = some.reshape(len(some), -1, 3).mean(2)
    line = _line_length(some)
    if line is None:
        return None
    planar = not interleaved and _repeats_in_thirds(some.reshape(len(some), -1, line))
    lines = some.shape[1] // line // (3 if planar else 1)
    shape = (line, lines) if order == "column" else (lines, line)
    return ((*shape, 3) if planar or interleaved else shape), planar


def is_planar(rows: Array, width: int) -> bool:
    """Whether the pixel below comes one width later, rather than three as with colours by turns."""
    if min(width, rows.shape[1] // (3 * width)) < _SHORTEST_SIDE:
        return False
    some = _some(rows)
    return _gap(some, width) < 0.8 * _gap(some, 3 * width) and not _repeats_in_threes(some)


def _some(rows: Array) -> Array:
    some = rows[:: -(-len(rows) // 64)].astype(np.float64)
    return np.asarray(some / (np.abs(some).max() or 1.0))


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
    # The ends of lines can sway the mean, and a resized plain background the median.
    uneven = all(one.max() > 2 * one.min() for one in (np.median(steps, 0), steps.mean(axis=0)))
    return _gap(rows, 3) < _gap(rows, 2) or uneven


def _repeats_in_thirds(lines: Array) -> bool:
    """Three colour planes in (sample, line, entry): green shares its detail with red or blue."""
    count, height, width = lines.shape
    if height % 3 or height < 3 * _SHORTEST_SIDE:
        return False
    # Differences both ways, since stripes run through all thirds of a grey picture too.
    detail = np.diff(np.diff(lines.reshape(count, 3, -1, width), axis=2), axis=3)
    red, green, blue = detail.swapaxes(0, 1).reshape(3, -1)
    return any(
        green @ other > 0.6 * np.linalg.norm(green) * np.linalg.norm(other) for other in (red, blue)
    )
