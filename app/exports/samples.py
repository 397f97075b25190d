"""The samples of an export, checked, and a file at a time."""

from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from tensormachines.app.errors import DamagedError
from tensormachines.app.exports.archive import Archive, refusing
from tensormachines.app.exports.layout import (
    MOST_COMPRESSED_PICTURES,
    SampleForm,
    SampleTable,
    sample_file,
)
from tensormachines.app.exports.shapes import require
from tensormachines.app.exports.typecheck import check_type
from tensormachines.app.store.blobs import LONGEST_PICTURE_HEADER, decode_picture
from tensormachines.app.store.identity import digest_of
from tensormachines.app.store.listing import Entry
from tensormachines.core.compute import Compute
from tensormachines.core.model.model import Model
from tensormachines.core.originals import ORIGINAL_SIDE, Size
from tensormachines.core.preprocessing.images import is_picture_shape, shrink
from tensormachines.core.samples import Array, Samples


class ExportedSample(NamedTuple):
    """id: in the store that it came from."""

    id: int
    entry: Entry
    in_use: bool
    digest: bytes


class SampleFile(NamedTuple):
    number: int
    form: SampleForm
    samples: list[ExportedSample]
    lengths: list[int]


class CompressedPicture(NamedTuple):
    """content: as a store keeps it. size: in full detail."""

    content: bytes
    size: Size
    reduced: Array


def list_samples(archive: Archive, count: int) -> list[SampleFile]:
    with refusing(archive.name, archive.allowance):
        files = [_listed(archive, number) for number in range(1, count + 1)]
        samples = [sample for file in files for sample in file.samples]
        require(len({one.id for one in samples}) == len(samples), "two samples have one id")
        labelled = {one.entry.label is not None for one in samples if one.in_use}
        require(len(labelled) == 1, "no sample is in use, or only some have labels")
    return files


def _listed(archive: Archive, number: int) -> SampleFile:
    table: SampleTable = archive.json(name := sample_file(number, "json"))
    check_type(table, SampleTable, name)
    columns = zip(table["labels"], table["groups"], table["sources"], table["no_face"], strict=True)
    digests = list(map(bytes.fromhex, table["digests"]))
    require({*map(len, digests)} == {len(digest_of(np.empty(0)))}, f"{name} has a wrong digest")
    rows = zip(table["ids"], map(Entry._make, columns), table["in_use"], digests, strict=True)
    samples = list(map(ExportedSample._make, rows))
    return SampleFile(number, table["form"], samples, table["lengths"])


def read_samples(archive: Archive, file: SampleFile, model: Model) -> Array:
    """(sample, *modes), of a file of any form but compressed pictures."""
    with refusing(archive.name, archive.allowance):
        values = archive.array(name := sample_file(file.number, "npy"), kept=False)
        require(values.ndim > 1 and values.size, f"{name} is empty")
        require(len(values) == len(file.samples), f"{name} has other samples than are listed")
        if file.form != "arrays":
            _check_pictures(name, values, max(ORIGINAL_SIDE, model.working_side))
        if any(sample.in_use for sample in file.samples):
            model.conform(Samples(values, pictures=file.form != "arrays"))
    return values


def read_compressed(
    archive: Archive, file: SampleFile, model: Model, threads: int
) -> list[CompressedPicture]:
    with refusing(archive.name, archive.allowance):
        content, lengths = archive.content(name := sample_file(file.number, "zst")), file.lengths
        is_whole = len(lengths) == len(file.samples) <= MOST_COMPRESSED_PICTURES
        is_whole = is_whole and min(lengths) > 0 and sum(lengths) == len(content)
        require(is_whole, f"{name} has other samples than are listed")
        frames = [content[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
        decode = partial(_decoded, name, model.working_side)
        pictures = Compute(threads=threads).map(decode, frames, "checking pictures")
        archive.allowance.count_unpacked(archive.name, sum(one.reduced.nbytes for one in pictures))
        if any(sample.in_use for sample in file.samples):
            model.conform(Samples([one.reduced for one in pictures], pictures=True))
    return pictures


def _decoded(name: str, working_side: int, content: bytes) -> CompressedPicture:
    import zstandard

    side = max(ORIGINAL_SIDE, working_side)
    most = 3 * np.float32().itemsize * side**2 + 2 * LONGEST_PICTURE_HEADER
    require(0 < zstandard.frame_content_size(content) <= most, f"{name} has too large a picture")
    try:
        levels = decode_picture(content)
    except DamagedError:
        raise ValueError(f"a picture in {name} cannot be decoded") from None
    _check_pictures(name, levels[None], side)
    return CompressedPicture(content, levels.shape[:2], shrink(levels, working_side))


def _check_pictures(name: str, levels: Array, side: int) -> None:
    shape = levels.shape[1:]
    require(is_picture_shape(shape) and max(shape) <= side, f"{name} has no picture's shape")
    is_deep = levels.dtype == np.float32 and -1 < levels.min() <= levels.max() < 256
    require(levels.dtype == np.uint8 or is_deep, f"{name} holds no levels from 0 to 255")
