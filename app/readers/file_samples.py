"""The samples of one file, on their way into a set."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tensormachines.app.readers.images.levels import could_be_picture
from tensormachines.app.readers.options import Columns, ModelInput, ReadOptions
from tensormachines.core.errors import DataError
from tensormachines.core.model.preprocessor import Prepared
from tensormachines.core.samples import Array, Label, Order


@dataclass(slots=True)
class FileSamples:
    """values: an array (sample, *modes), or pictures.

    single: the file is the sample. rows: where a table's samples stand in its file.
    positions: the same among its `inputs`, which include the rows that were left out, from 0.
    split: "train", "val" or "test". key: the name of the array, in a file of several.
    folders: those of its path, but for the one that stands for its `split`.
    """

    path: str
    values: Array | list[Prepared]
    archive: str | None = None
    single: bool = False
    labels: list[Label] | None = None
    groups: list[Label] | None = None
    order: Order | None = None
    split: str | None = None
    key: str | None = None
    columns: Columns | None = None
    rows: Sequence[int] | None = None
    positions: Sequence[int] | None = None
    inputs: int | None = None
    folders: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.folders = self.path.split("/")[:-1]

    def __len__(self) -> int:
        return len(self.values)

    def sources(self) -> list[str]:
        if self.single:
            return [self.path]
        if self.rows is not None:
            return [f"{self.path} row {row}" for row in self.rows]
        name = f"{self.path}:{self.key}" if self.split and self.key else self.path
        return [f"{name}[{index}]" for index in range(len(self))]


def real_numbers(name: str, values: Array) -> Array:
    """The same numbers in a type that BLAS and Pillow can take."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind not in "biuf":
        what = {"c": "complex numbers", "V": "records"}.get(kind, "text or dates")
        raise DataError(f"{name} holds {what}: save the samples as real numbers.")
    if values.size == 0 or values.ndim == 0:
        raise DataError(f"{name} holds no samples: its shape is {values.shape}.")
    if kind == "b":
        return values.astype(np.uint8)
    if kind == "f" and size not in (4, 8):
        return values.astype(np.float32 if size < 4 else np.float64)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def check_finite(name: str, values: Array) -> None:
    if values.dtype.kind == "f" and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        position = np.unravel_index(np.isfinite(values).argmin(), values.shape)
        raise DataError(
            f"{name} holds NaN or infinity at {list(map(int, position))}: replace it, or leave "
            "that sample out."
        )


def is_one_sample(shape: tuple[int, ...], model: ModelInput) -> bool:
    """Is an array that was sent to a model one sample, rather than a stack of them?"""
    if len(shape) == 1 or shape == model.sample_shape:
        return True
    if model.accepts(shape[1:]):
        return False
    if model.accepts(shape):
        return True
    if model.takes_pictures:
        return could_be_picture(shape)
    return len(shape) <= len(model.sample_shape)


def samples_first(values: Array, options: ReadOptions, *, single: bool) -> tuple[Array, bool]:
    """Obeys `sample_axis`, else the guess `single`. Also tells whether the array was one sample."""
    axis = options.fields.sample_axis
    if axis == "none" or (axis is None and single):
        return values[np.newaxis], True
    stack = np.moveaxis(values, -1, 0) if axis == "last" else values
    return (stack[:, np.newaxis] if stack.ndim == 1 else stack), False


def share_out(values: list[Label], files: list[FileSamples]) -> list[list[Label]]:
    """One value a sample, cut into one list a file."""
    ends = np.cumsum([len(file) for file in files]).tolist()
    return [values[end - len(file) : end] for file, end in zip(files, ends, strict=True)]
