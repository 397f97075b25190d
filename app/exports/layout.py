"""What an export holds, and under which names. docs/moving.md describes it for users."""

from typing import Any, Literal, TypedDict

from tensormachines.app.readers import Columns
from tensormachines.app.store.files import Crop
from tensormachines.core.samples import Label

KIND, EXPORT_FORMAT = "tensormachines model", 1
MANIFEST_FILE = "manifest.json"
SAMPLES_FOLDER = "samples"

# Format 1 of the store kept pictures only reduced, and of a cropping model's only the faces.
SampleForm = Literal["arrays", "pictures", "compressed pictures", "reduced pictures", "faces"]
MOST_COMPRESSED_PICTURES = 64  # in one file


class Manifest(TypedDict):
    """model: `Model.to_dict()`, its arrays as references to files.

    threshold: what was asked for when a threshold was kept, if one was.
    sample_files: how many files samples/N.json there are, each with its samples/N.npy or .zst.
    """

    kind: str
    format: int
    name: str
    version: int
    options: dict[str, Any]
    crop: Crop
    had_classes: bool
    columns: Columns | None
    threshold: dict[str, float] | None
    sample_files: int | None
    model: dict[str, Any]


class SampleTable(TypedDict):
    """samples/N.json. Each list has one entry for each sample of samples/N.npy or .zst.

    digests: in hexadecimal, by which a store knows a sample that is sent again.
    lengths: in bytes, of each compressed picture; empty for the other forms.
    """

    form: SampleForm
    ids: list[int]
    labels: list[Label | None]
    groups: list[Label | None]
    sources: list[str]
    in_use: list[bool]
    no_face: list[bool]
    digests: list[str]
    lengths: list[int]


def sample_file(number: int, suffix: Literal["json", "npy", "zst"]) -> str:
    return f"{SAMPLES_FOLDER}/{number}.{suffix}"
