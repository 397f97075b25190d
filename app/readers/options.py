"""What steers reading: the operator's limits, the user's fields and the model's needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveInt,
    TypeAdapter,
    field_validator,
)

from tensormachines.core.model.preprocessor import Preparer, Preprocessor
from tensormachines.core.samples import Label, Order

GIB = 1 << 30

Bytes = Annotated[PositiveInt, BeforeValidator(TypeAdapter(ByteSize).validate_python)]  # As 4GiB.


class Limits(BaseModel):
    """Bounds on one upload. Each is checked from headers, before the memory is taken."""

    max_unpacked_bytes: Bytes = Field(
        default=32 * GIB, description="Most bytes that the archives of one upload may unpack to."
    )
    max_files: PositiveInt = Field(
        default=500_000, description="Most files in one upload, counting those in archives."
    )
    max_pixels: PositiveInt = Field(default=150_000_000, description="Most pixels in one picture.")
    max_array_bytes: Bytes = Field(
        default=8 * GIB, description="Most bytes that one array or table may take once read."
    )
    max_nesting: PositiveInt = Field(
        default=8,
        description="Most axes of an array, levels of JSON lists, or archives inside archives.",
    )


class ReadFields(BaseModel):
    """The request fields that say how to read the data."""

    labels: list[Label] | Label | None = Field(
        default=None,
        description="One label a sample or file, or a single label for all. In a form: repeat the "
        "field, or give a JSON list, a comma-separated list or a file.",
    )
    labels_from: Literal["folders", "names", "table", "none"] | None = Field(
        default=None, description="Where the labels of files are. Left out, it is worked out."
    )
    label_file: str | None = Field(
        default=None,
        description="The path of the file that holds the labels, where an upload has several.",
    )
    masks: bool = Field(
        default=True,
        description="Take flat pictures that are named as masks, as in `ground_truth`, for the "
        "masks of defects. With `false` they are samples.",
    )
    folder_level: PositiveInt | None = Field(
        default=None,
        description="Which folder of each path is the class, from 1 for the outermost. Needed only "
        "where two levels of folders could be.",
    )
    groups: list[Label] | Label | None = Field(
        default=None,
        description="One value a sample, written like `labels`, or the name of a table's column. "
        "A group stays on one side of every validation split.",
    )
    order: Order | None = Field(
        default=None,
        description="How flat rows were flattened. Left out: `column` for MATLAB files, "
        "else `row`.",
    )
    crop: Literal["face", "none", "auto"] = Field(
        default="auto",
        description="Cut the face out of each picture. `auto` does so where most training "
        "pictures show a face that fills a small part of the frame.",
    )
    skip_damaged: bool = Field(
        default=False,
        description="Leave out and list the pictures that cannot be used, instead of failing.",
    )
    label_column: int | str | None = Field(
        default=None,
        description="A table's label column: its name, its number from 1, `first`, `last` or "
        "`none`. Left out, it is worked out.",
    )
    ignore_columns: list[int | str] | int | str | None = Field(
        default=None,
        description="Columns of a table to leave out, such as an id: names or numbers from 1.",
    )
    keep_columns: list[int | str] | int | str | None = Field(
        default=None,
        description="Columns of a table to use as features although they look like times, ids or "
        "free text: names or numbers from 1.",
    )
    sheet: str | None = Field(
        default=None, description="The sheet to read, in a workbook with several tables."
    )
    header: bool | None = Field(
        default=None,
        description="Whether a table's first row names the columns. Left out, it is worked out.",
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None,
        description="A table's decimal mark. Needed only where 1,234 could be read both ways.",
    )
    encoding: str | None = Field(
        default=None,
        description="The encoding of a table, or of the names in an old zip, such as `cp1252`. "
        "Left out: UTF-8, or UTF-16 with a byte order mark.",
    )
    skip_incomplete: bool = Field(
        default=False,
        description="Leave out and list a table's rows that lack a value, rather than fill it.",
    )
    samples_key: str | None = Field(
        default=None, description="The array that holds the samples, in a file of several arrays."
    )
    labels_key: str | None = Field(
        default=None, description="The array that holds the labels, in a file of several arrays."
    )
    sample_axis: Literal["first", "last", "none"] | None = Field(
        default=None,
        description="The axis of an array that counts its samples; `none` if each file is one "
        "sample. Left out, it is worked out.",
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("it names no text encoding; try cp1252") from None
        return name


class Encoding(TypedDict):
    """How a table's column becomes numbers: one, one for each category, or a vector's.

    fill: what a missing cell stands for: its numbers, or its position among the categories.
    """

    kind: Literal["number", "time", "vector", "category"]
    fill: list[float]
    categories: NotRequired[list[str]]


class Columns(TypedDict):
    """The layout of a training table, stored with its model. Positions count from 0.

    encodings: one for each feature. Without them, all are numbers and none may be missing.
    """

    names: list[str] | None
    width: int
    features: list[int]
    label: int | None
    encodings: NotRequired[list[Encoding]]


@dataclass(frozen=True)
class ModelInput:
    """What an existing model takes, where the samples are for one."""

    sample_shape: tuple[int, ...]
    takes_pictures: bool
    columns: Columns | None = None
    classes: Sequence[Label] = ()

    def accepts(self, shape: tuple[int, ...]) -> bool:
        """Could this be one sample as it stands, flattened, or with one band?"""
        own = self.sample_shape
        return shape in (own, (math.prod(own),)) or (len(own) == 2 and shape == (*own, 1))


@dataclass(frozen=True)
class ReadOptions:
    """prepare: what is kept of each picture. shape: the training option.

    memory: the bytes that reading may take.
    gains_categories: a table's new categories are added to the columns of `model`.
    """

    fields: ReadFields = field(default_factory=ReadFields)
    model: ModelInput | None = None
    prepare: Preparer = field(default_factory=Preprocessor)
    shape: tuple[int, ...] | None = None
    memory: int = 4 * GIB
    threads: int = 1
    gains_categories: bool = False
