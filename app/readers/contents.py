"""Reading every file of an upload with the reader for its kind."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tensormachines.app.readers.batches import Batch
from tensormachines.app.readers.formats.archives import File, Walk
from tensormachines.app.readers.formats.kinds import DATA_SUFFIX, PICTURE_KINDS, PICTURE_SUFFIX
from tensormachines.app.readers.formats.matlab import matlab_arrays
from tensormachines.app.readers.formats.named_arrays import bundle_batches
from tensormachines.app.readers.formats.npy import npz_arrays, read_idx, read_npy
from tensormachines.app.readers.guards import Allowance, blaming
from tensormachines.app.readers.images.files import PictureFiles
from tensormachines.app.readers.options import ReadOptions
from tensormachines.app.readers.results import Upload
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array, Skipped

_BUNDLE_KINDS = ("npz", "matlab", "matlab_hdf5", "hdf5")
_FORMATS = "a picture, a zip or tar, a NumPy, MATLAB, HDF5 or IDX array, a CSV table or JSON"


class Text(NamedTuple):
    path: str
    kind: str
    content: bytes
    archive: str | None


@dataclass
class Contents:
    """What an upload holds.

    bare: lone arrays as they were saved, each of which may be one sample, many, or labels.
    texts: tables and JSON, which may be samples, labels or neither.
    turns: the batches and, as empty ones, the damaged files, which keep their turn in `labels`.
    """

    options: ReadOptions
    allowance: Allowance
    batches: list[Batch] = field(default_factory=list)
    turns: list[Batch] = field(default_factory=list)
    bare: list[tuple[Batch, Array]] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    names: str = "`files`"

    def skip(self, source: str, reason: str) -> None:
        self.skipped.append(Skipped(source=source, reason=reason))

    def read(
        self,
        uploads: Sequence[Upload],
        *,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        if len(uploads) == 1 and uploads[0].name:
            self.names = uploads[0].name
        walk = Walk(self.allowance, self.options.fields.encoding)
        pictures = PictureFiles(self.options, self.allowance, self._damaged)
        with closing(pictures), closing(walk.files(uploads)) as files:
            for file in files:
                with blaming(file.path):
                    if file.kind in PICTURE_KINDS:
                        self.batches.append(pictures.start(file))
                    else:
                        self._read_other(file, walk)
                if progress is not None:
                    progress(file.done)
            pictures.finish()

    def _read_other(self, file: File, walk: Walk) -> None:
        if file.kind in ("npy", "idx"):
            read = read_npy if file.kind == "npy" else read_idx
            batch = Batch(file.path, [], file.archive)
            self.bare.append((batch, read(file.path, file.stream, file.size, self.allowance)))
            self.batches.append(batch)
        elif file.kind in _BUNDLE_KINDS:
            batches = self._read_bundle(file, walk)
            self.batches += [replace(batch, archive=file.archive) for batch in batches]
        elif file.kind in ("text", "json"):
            content = file.read(self.allowance)
            self.allowance.keep(file.path, len(content))
            self.texts.append(Text(file.path, file.kind, content, file.archive))
        elif file.kind in ("system", "document"):
            self.skip(file.path, "A system file." if file.kind == "system" else "A document.")
        elif file.kind == "empty":
            self._unreadable(file, "is empty: send it again")
        else:
            self._unreadable(file, f"is damaged or in an unknown format: send {_FORMATS}")

    def _unreadable(self, file: File, cause: str) -> None:
        """A folder may hold other things than samples; a file sent by itself is meant as one."""
        path = file.path
        in_folder = "/" in path or file.archive is not None
        if in_folder and not (PICTURE_SUFFIX.search(path) or DATA_SUFFIX.search(path)):
            self.skip(path, "Empty." if file.kind == "empty" else "Not in a known format.")
        else:
            self._damaged(path, DataError(f"{path} {cause}."))
            self.batches.append(Batch(path, []))

    def _damaged(self, path: str, error: DataError) -> None:
        if not self.options.fields.skip_damaged:
            hint = ", or give `skip_damaged=true`." if self.allowance.files > 1 else "."
            raise DataError(str(error).removesuffix(".") + hint) from error
        self.skip(path, str(error))

    def _read_bundle(self, file: File, walk: Walk) -> list[Batch]:
        name, options, allowance = file.path, self.options, self.allowance
        stream = file.random_access(allowance)
        if file.kind == "npz":
            with walk.open_zip(name, stream) as archive:
                return bundle_batches(name, npz_arrays(name, archive, allowance), options)
        if file.kind == "matlab":
            return bundle_batches(
                name, matlab_arrays(name, stream, allowance), options, matlab=True
            )
        import h5py

        from tensormachines.app.readers.formats.hdf5 import hdf5_arrays

        with h5py.File(stream, "r") as opened:
            arrays = hdf5_arrays(name, opened, allowance)
            return bundle_batches(name, arrays, options, matlab=file.kind == "matlab_hdf5")
