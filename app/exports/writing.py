"""Making an export, a piece at a time, so that its size does not matter."""

import io
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import orjson

from tensormachines.app.errors import ConflictError, DamagedError
from tensormachines.app.exports import layout
from tensormachines.app.exports.tagged_json import encode
from tensormachines.app.store import Store, StoredModel
from tensormachines.app.store.blobs import Blob, blob_size, read_blob
from tensormachines.app.store.categories import Categories, categories_of
from tensormachines.app.store.gallery import Gallery, gallery
from tensormachines.app.store.packs import Pack
from tensormachines.core.model.model import Model
from tensormachines.core.samples import Array

# Small files are sent together, as each piece costs a round trip between threads.
_PIECE_BYTES = 2**20
_RUN_BYTES = 4 * 2**20
_WORKING_BYTES, _BYTES_A_SAMPLE = 10 * _RUN_BYTES, 200

Member = tuple[str, Array | bytes]


class Export(NamedTuple):
    """file: a name for the zip. memory: the bytes that making its pieces takes."""

    file: str
    pieces: Iterator[bytes]
    memory: int


def export(store: Store, reference: str, with_samples: bool) -> Export:
    """What can be refused is refused before the first piece."""
    listed = gallery(store, reference) if with_samples else None
    ref = listed.ref if listed else store.resolve(reference)
    stored, kept = store.read(ref), store.models.kept_threshold(ref)
    if listed is None:
        stored = replace(stored, model=_without_sources(stored.model))
    elif not listed.has_samples:
        raise ConflictError(
            f"Version {ref.version} of {ref.name!r} came without its samples: leave `samples` out."
        )
    members = _members(store, stored, kept and kept.asked, listed)
    memory = stored.model.nbytes
    memory += _WORKING_BYTES + _BYTES_A_SAMPLE * len(listed.held) if listed else 0
    return Export(f"{ref.name}-v{ref.version}.zip", _zipped(members), memory)


def _without_sources(model: Model) -> Model:
    """Only the notes of selection are sure to name no file."""
    report = _unnamed(model.report) | {"notes": model.recipe.get("notes", [])}
    return replace(model, report=report, left_out=[])


def _unnamed(part: Any) -> Any:
    """Without the entries of any list that are about one sample."""
    if isinstance(part, dict):
        return {key: _unnamed(value) for key, value in part.items()}
    if isinstance(part, list):
        return [_unnamed(one) for one in part if not (isinstance(one, dict) and "source" in one)]
    return part


def _members(
    store: Store, stored: StoredModel, threshold: dict[str, float] | None, listed: Gallery | None
) -> Iterator[Member]:
    count = None
    if listed:
        runs = _sample_runs(store, listed, categories_of(stored.columns))
        for count, (table, values) in enumerate(runs, 1):
            yield layout.sample_file(count, "json"), orjson.dumps(table)
            yield layout.sample_file(count, "zst" if table["lengths"] else "npy"), values
        suspects = [one | {"id": sample} for sample, one in listed.suspects.items()]
        stored.report["suspects"] = suspects
    arrays: dict[str, Array] = {}

    def named(array: Array) -> str:
        arrays[name := f"arrays/{len(arrays) + 1}.npy"] = array
        return name

    manifest = layout.Manifest(
        kind=layout.KIND,
        format=layout.EXPORT_FORMAT,
        name=stored.name,
        version=stored.version,
        options=stored.options,
        crop=stored.crop,
        had_classes=stored.had_classes,
        columns=stored.columns,
        threshold=threshold,
        sample_files=count,
        model=stored.model.to_dict(),
    )
    yield layout.MANIFEST_FILE, orjson.dumps(encode(manifest, named), option=orjson.OPT_INDENT_2)
    yield from arrays.items()


def _sample_runs(
    store: Store, listed: Gallery, categories: Categories | None
) -> Iterator[tuple[layout.SampleTable, Array | bytes]]:
    """Each run is from one pack, and is compressed pictures or else of one shape and type."""
    name, left = listed.ref.name, set(listed.held.ids.tolist())
    while paths := store.models.samples.packs_holding(name, left):
        before = len(left)
        for path in paths:
            try:
                for table, values in _runs_of(path, left, listed, categories):
                    left.difference_update(table["ids"])
                    yield table, values
            except DamagedError:
                # A job may have rewritten the pack meanwhile, under another name.
                if path in _packs_once_settled(store, name, left):
                    raise
                before += 1
                break
        if len(left) == before:
            break
    if left:
        raise ConflictError(f"Samples of {name!r} were erased during its export: export it again.")


def _packs_once_settled(store: Store, name: str, ids: set[int]) -> list[Path]:
    with store.database.lock():
        return store.models.samples.packs_holding(name, ids)


def _runs_of(
    path: Path, wanted: set[int], listed: Gallery, categories: Categories | None
) -> Iterator[tuple[layout.SampleTable, Array | bytes]]:
    """A picture in full detail goes as it is stored, which spares both ends most of their work."""
    pack = Pack.read(path)
    places = {sample: place for place, sample in enumerate(pack.ids) if sample in wanted}
    pictures = {one: blob for one, (_, blob) in pack.originals.items() if blob and one in places}

    def table(form: layout.SampleForm, ids: list[int], lengths: list[int]) -> layout.SampleTable:
        entries, in_use = listed.held.entries(ids)
        labels, groups, sources, no_face = map(list, zip(*entries, strict=True))
        return layout.SampleTable(
            form=form,
            ids=ids,
            labels=labels,
            groups=groups,
            sources=sources,
            in_use=in_use,
            no_face=no_face,
            digests=[pack.digests[places[sample]].hex() for sample in ids],
            lengths=lengths,
        )

    for ids in _picture_runs(pictures):
        contents = [read_blob(pictures[sample]) for sample in ids]
        yield table("compressed pictures", ids, list(map(len, contents))), b"".join(contents)
    if rest := [sample for sample in places if sample not in pictures]:
        values = pack.values_at([places[sample] for sample in rest], categories)
        for run in _array_runs(zip(rest, values, strict=True)):
            ids, arrays = map(list, zip(*run, strict=True))
            yield table(_form(pack), ids, []), np.array(arrays)


def _picture_runs(pictures: dict[int, Blob]) -> Iterator[list[int]]:
    largest = max(map(blob_size, pictures.values()), default=1)
    length, ids = min(max(1, _RUN_BYTES // largest), layout.MOST_COMPRESSED_PICTURES), [*pictures]
    return (ids[start : start + length] for start in range(0, len(ids), length))


def _array_runs(samples: Iterator[tuple[int, Array]]) -> Iterator[list[tuple[int, Array]]]:
    for (shape, dtype), alike in groupby(samples, lambda pair: (pair[1].shape, pair[1].dtype)):
        length = max(1, _RUN_BYTES // (math.prod(shape) * dtype.itemsize))
        while run := list(islice(alike, length)):
            yield run


def _form(pack: Pack) -> layout.SampleForm:
    if pack.side is None:
        return "arrays"
    return "pictures" if pack.originals else "faces" if pack.are_faces else "reduced pictures"


class _Outbox(io.BytesIO):
    """A file whose start has been sent away.

    zipfile can still go back to a member's header. Otherwise it would put each size after its
    data, which Java's ZipInputStream refuses for members that are not compressed.
    """

    _sent = 0

    def tell(self) -> int:
        return self._sent + super().tell()

    def seek(self, position: int, whence: int = 0, /) -> int:
        return self._sent + super().seek(position - self._sent)

    def take(self, least: int = 0) -> Iterator[bytes]:
        if super().tell() >= least:
            piece = self.getvalue()
            self._sent += len(piece)
            super().seek(0)
            self.truncate()
            yield from (piece[at : at + _PIECE_BYTES] for at in range(0, len(piece), _PIECE_BYTES))


def _zipped(members: Iterator[Member]) -> Iterator[bytes]:
    """Deflate would slow arrays of weights and pixels many times, and hardly shrink them."""
    outbox, now = _Outbox(), time.localtime()[:6]
    with ZipFile(outbox, "w") as archive:
        for name, content in members:
            info = ZipInfo(name, now)
            if isinstance(content, bytes):
                method = ZIP_DEFLATED if name.endswith(".json") else ZIP_STORED
                archive.writestr(info, content, method, 1)
            else:
                info.file_size = content.nbytes  # tells it whether Zip64 is needed
                with archive.open(info, "w") as file:
                    np.lib.format.write_array(file, content, allow_pickle=False)
            yield from outbox.take(_PIECE_BYTES)
    yield from outbox.take()
