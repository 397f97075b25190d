"""Samples, as users give them, into frames: one array of the shape and range of training."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tensormachines.core.chunks import in_chunks
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.originals import Original
from tensormachines.core.preprocessing import images, reshape
from tensormachines.core.samples import Array, Order, Samples

# A sample this many times stronger or weaker than every training sample is on another scale.
_GROSS_MISMATCH = 8.0
_LARGEST_VALUE = 1e30


@dataclass(frozen=True)
class InputSpec:
    """given_shape: a training sample as it came. shape: the same as (row, column[, rgb]) if it is
    a picture in another layout. frame_shape: the same again, reduced.
    low, high, level: the least, greatest and mean training value.
    weakest, strongest: the range of the training samples' root mean squares.
    """

    given_shape: tuple[int, ...]
    shape: tuple[int, ...]
    frame_shape: tuple[int, ...]
    from_pictures: bool
    working_side: int
    order: Order = "row"
    planar: bool = False
    low: float = 0.0
    high: float = 255.0
    level: float = 128.0
    weakest: float = 0.0
    strongest: float = math.inf

    @classmethod
    def fit(cls, samples: Samples, shape: tuple[int, ...] | None) -> tuple[Self, Array]:
        """The spec for a training set, and its frames (sample, *frame_shape)."""
        spec = cls._layout(samples, shape)
        frames = spec.frames(samples)
        strength = np.sqrt(_sums_of_squares(frames) / frames[0].size, dtype=np.float64)
        spec = replace(
            spec,
            low=float(frames.min()),
            high=float(frames.max()),
            level=float(frames.mean(dtype=np.float64)),
            weakest=float(strength.min()),
            strongest=float(strength.max()),
        )
        return spec, frames

    @classmethod
    def _layout(cls, samples: Samples, asked: tuple[int, ...] | None) -> Self:
        side, values = images.working_side(asked), samples.values
        if samples.pictures:
            sizes = Counter(one.shape[:2] for one in values)
            size = max(sizes, key=lambda one: (sizes[one], one))
            colour = (3,) if any(one.ndim == 3 for one in values) else ()
            given = (*size, *colour)
            return cls(given, given, _reduced(given, asked, side, True), True, side)
        values = np.asarray(values)
        given, order = values.shape[1:], samples.order or "row"
        if not given or not all(given):
            raise DataError("Each sample must be a vector, matrix or tensor of numbers.")
        _sums_of_squares(values)
        shape, planar = given, False
        if len(given) == 1:
            shape, planar = _folded_shape(values, asked, order)
            values, asked = reshape.fold(values[:32], shape, order, planar), None
        elif len(asked or ()) < 3 and images.is_smooth(banded := reshape.bands_last(values)):
            values, shape = banded, banded.shape[1:]
        shrinks = _is_large_picture(values, side)
        return cls(given, shape, _reduced(shape, asked, side, shrinks), False, side, order, planar)

    def accepts(self, shape: tuple[int, ...]) -> bool:
        return shape in (self.given_shape, self.shape, self.frame_shape)

    def frames(self, samples: Samples) -> Array:
        """(sample, *frame_shape), in the samples' own type unless they had to be resized."""
        if samples.pictures:
            return self._pictures(samples, self.frame_shape)
        values = self.folded(samples)
        if values.shape[1:] == self.frame_shape:
            return values
        _sums_of_squares(values)
        if not images.is_picture_shape(self.frame_shape):
            return np.stack([images.resize(one, *self.frame_shape[:2]) for one in values])
        return self._resized([images.as_levels(one) for one in values], self.frame_shape)

    def originals(self, samples: Samples) -> list[Original] | None:
        """The pictures in full detail, or the matrices if they hold a picture's levels."""
        has_levels = self.low >= 0 and (0.5 < self.high <= 1 or 127.5 < self.high <= 255)
        if samples.pictures or not (has_levels and images.is_picture_shape(self.shape)):
            return samples.in_detail()
        return samples.originals or list(map(Original.of, self.folded(samples)))

    def off_scale(self, frames: Array) -> Array | None:
        """Which samples are on another scale than training, as 0..1 is to 0..255; None if none."""
        squares, (least, most) = _sums_of_squares(frames), self._usual_squares
        # For a few samples, finding the extremes by position costs a fraction of a reduction.
        if least <= squares.item(squares.argmin()) and squares.item(squares.argmax()) <= most:
            return None
        return np.asarray((squares < np.float64(least)) | (squares > np.float64(most)))

    @cached_property
    def _usual_squares(self) -> tuple[float, float]:
        size = math.prod(self.frame_shape)
        # With few entries, a sample near zero is no surprise.
        weakest = self.weakest / _GROSS_MISMATCH if size >= 4 else 0.0
        return size * weakest**2, size * (self.strongest * _GROSS_MISMATCH) ** 2

    def conform(self, samples: Samples) -> Samples:
        """New samples in the form of the training set, so that the two can be joined."""
        if self.from_pictures and samples.pictures:
            return samples
        if self.from_pictures:
            values = self.folded(samples)
            if self.off_scale(values) is not None:
                raise DataError("The model was trained on pictures: give levels from 0 to 255.")
            levels = [images.shrink(images.as_levels(one), self.working_side) for one in values]
            return Samples(levels, pictures=True)
        values = self._pictures(samples, self.shape) if samples.pictures else self.folded(samples)
        if values.shape[1:] != self.shape:
            raise self._mismatch(values.shape[1:])
        if not samples.pictures and self._pictures_off_scale(values):
            raise DataError(
                f"The new samples run from {values.min():g} to {values.max():g}, and the model's "
                f"from {self.low:g} to {self.high:g}: bring them to its scale."
            )
        if self.shape == self.given_shape:
            return Samples(values)
        if len(self.given_shape) == 1:
            return Samples(reshape.unfold(values, self.order, self.planar), order=self.order)
        planes = np.moveaxis(values, -1, 1) if values.ndim == 4 else values
        return Samples(planes.reshape(len(values), *self.given_shape))

    def _pictures_off_scale(self, values: Array) -> bool:
        """Measurements of a new class may well be far larger, but not the levels of pictures."""
        if not (images.is_picture_shape(self.shape) and images.is_smooth(values)):
            return False
        off_scale = self.off_scale(self.frames(Samples(values)))
        return off_scale is not None and bool(off_scale.all())

    def folded(self, samples: Samples) -> Array:
        """Arrays with the axes of `shape`, not yet resized."""
        values = np.asarray(samples.values)
        shape = values.shape[1:]
        if shape == self.shape:
            return values
        may_fold = len(self.given_shape) == 1 or samples.order is not None
        if may_fold and shape == (math.prod(self.shape),):
            return reshape.fold(values, self.shape, samples.order or self.order, self.planar)
        banded = reshape.bands_last(values)
        if self.from_pictures or banded.shape[1:] == self.shape:
            values, shape = banded, banded.shape[1:]
        resizable = self.from_pictures and images.is_picture_shape(shape) and min(shape[:2]) > 1
        if not (resizable or self.accepts(shape)):
            raise self._mismatch(shape)
        return values

    def _pictures(self, samples: Samples, shape: tuple[int, ...]) -> Array:
        if not images.is_picture_shape(shape):
            cure = " Train it with `shape` to use pictures." if len(shape) == 1 else ""
            raise DataError(f"{self._mismatch(samples.values[0].shape)}{cure}")
        frames = self._resized(list(samples.values), shape)
        return frames if self.from_pictures else self._in_training_range(frames)

    def _resized(self, levels: list[Array], shape: tuple[int, ...]) -> Array:
        exact = all(one.shape == shape and one.dtype == np.uint8 for one in levels)
        frames = np.empty((len(levels), *shape), np.uint8 if exact else np.float32)
        for frame, one in zip(frames, levels, strict=True):
            if one.shape != shape:
                one = images.resize(images.shrink(one, self.working_side), *shape[:2])
            if one.ndim != len(shape):
                one = images.grey(one) if one.ndim == 3 else one[..., None]
            frame[...] = one
        return frames

    def _in_training_range(self, levels: Array) -> Array:
        """Pictures on the scale of the arrays that the model was trained on."""
        stretched = self.low + levels * np.float32((self.high - self.low) / 255)
        white = next((top for top in (1, 255, 65535) if self.high <= top), None)
        if white is None or self.low < 0:
            return np.asarray(stretched)
        scaled = levels * np.float32(white / 255)
        # Arrays that use only a part of their type's range, such as 0..16 or a sensor's 300..700,
        # may be saved as pictures with or without stretching.
        axes = tuple(range(1, levels.ndim))
        fits = (scaled.max(axes) <= 2 * self.high) & (scaled.mean(axes) >= self.level / 4)
        fits |= self.high > white / 2
        # A model with a network takes even its own matrices as pictures.
        is_own = np.expand_dims(levels.max(axes) <= 1, axes) & (white == 1)
        return np.where(is_own, levels, np.where(np.expand_dims(fits, axes), scaled, stretched))

    def _mismatch(self, shape: tuple[int, ...]) -> DataError:
        folded = f" or {show_shape(self.shape)}" if self.shape != self.given_shape else ""
        return DataError(
            f"The samples have shape {show_shape(shape)}, but the model takes samples of shape "
            f"{show_shape(self.given_shape)}{folded}."
        )


def show_shape(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "()"


@np.errstate(over="ignore", invalid="ignore")
def _sums_of_squares(frames: Array) -> Array:
    """(sample,). The same pass finds values that cannot be used."""
    rows = frames.reshape(len(frames), -1)
    squares = in_chunks(_row_squares, rows, rows.shape[1])
    if not squares.item(worst := squares.argmax()) < _LARGEST_VALUE:  # argmax prefers NaN
        raise DataError(
            f"Sample {worst} holds NaN, infinity or numbers past 1e15: replace or rescale them."
        )
    return squares


def _row_squares(rows: Array) -> Array:
    floats = rows.astype(np.float32 if rows.itemsize <= 4 else np.float64, copy=False)
    return np.asarray(np.vecdot(floats, floats))


def _is_large_picture(values: Array, side: int) -> bool:
    shape = values.shape[1:]
    if not images.is_picture_shape(shape) or not side < max(shape[:2]) <= 4 * min(shape[:2]):
        return False
    return images.is_smooth(values[:: -(-len(values) // 4)])


def _folded_shape(
    rows: Array, asked: tuple[int, ...] | None, order: Order
) -> tuple[tuple[int, ...], bool]:
    """A table row stays flat here: it is standardised before it is folded."""
    length = rows.shape[1]
    if asked is None:
        return reshape.find_picture_shape(rows, order) or ((length,), False)
    if math.prod(asked) == length:
        return asked, order == "row" and asked[2:] == (3,) and reshape.is_planar(rows, asked[1])
    if length < math.prod(asked) < length + max(asked):
        return (length,), False
    raise OptionError(
        f"`shape={show_shape(asked)}` holds {math.prod(asked)} values, but each row has {length}."
    )


def _reduced(
    shape: tuple[int, ...], asked: tuple[int, ...] | None, side: int, shrinks: bool
) -> tuple[int, ...]:
    if asked is None:
        return (*images.shrunk_size(shape[0], shape[1], side), *shape[2:]) if shrinks else shape
    if asked == shape:
        return shape
    if len(asked) < 2 or len(shape) > 3 or asked[2:] not in ((), shape[2:]):
        raise OptionError(
            f"`shape={show_shape(asked)}` does not fit samples of shape {show_shape(shape)}: "
            "give a height and a width, such as 28x23."
        )
    return (*asked[:2], *shape[2:])
