"""What goes into the readers, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from tensormachines.app.readers.options import Columns
from tensormachines.core.faces.finder import Box
from tensormachines.core.samples import Array, Label, Samples
from tensormachines.core.samples import Skipped as Skipped

LabelSource = Literal["folders", "names", "table", "array", "field", "none"]
# For each sample, a bool array (row, column) over the whole picture that is true on its defects,
# or None if it has no mask. None if no sample has one.
Masks = list[Array | None] | None


class Upload(NamedTuple):
    """name: as the client sent it, folders included. field: the form field that it came in."""

    name: str
    content: Path | bytes
    field: Literal["files", "labels", "groups"] = "files"


@dataclass(frozen=True)
class Dataset:
    """A training set. `labels`, `groups` and `sources` have one entry a sample."""

    samples: Samples
    labels: list[Label] | None
    groups: list[Label] | None
    sources: list[str]
    labels_from: LabelSource
    columns: Columns | None = None
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    test: "Dataset | None" = None
    masks: Masks = None


class Faceless(NamedTuple):
    """An input in which a cropping model found no face."""

    input_index: int
    source: str | None


@dataclass(frozen=True)
class Queries:
    """Samples to answer, in the order of the input.

    parts: runs of samples that a model can take in one call.
    indices, sources, boxes, sizes, labels: one entry for each sample of the parts. The faces of a
        photo share an index. Boxes and sizes (height, width) are those of the upright original.
    normal: the label of the upload's training part, if it has just one.
    """

    parts: list[Samples]
    indices: Sequence[int]
    sources: Sequence[str | None]
    boxes: Sequence[Box | None]
    sizes: Sequence[tuple[int, int] | None]
    labels: list[Label] | None = None
    faceless: Sequence[Faceless] = ()
    skipped: Sequence[Skipped] = ()
    masks: Masks = None
    normal: Label | None = None
