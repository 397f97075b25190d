"""What an upload holds, once each file has been through the reader of its format."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.formats.archives import Unpacking
from tensormachines.app.readers.formats.format import File
from tensormachines.app.readers.formats.registry import FORMATS
from tensormachines.app.readers.formats.walk import walk
from tensormachines.app.readers.guards import Allowance, blaming, damage_question
from tensormachines.app.readers.images.files import PictureFile, PictureFiles
from tensormachines.app.readers.images.masks import Masks
from tensormachines.app.readers.labels.words import split_of
from tensormachines.app.readers.options import ReadOptions
from tensormachines.app.readers.results import Upload
from tensormachines.core.errors import DataError
from tensormachines.core.model.preprocessor import Prepared
from tensormachines.core.samples import Array, Skipped

NOT_DECODED = [Prepared((0, 0), [], [], None, 0)]


class TableFile(NamedTuple):
    """A table or JSON, which may be samples, labels or neither. kind: the name of its format."""

    path: str
    kind: str
    content: bytes
    archive: str | None


@dataclass
class Contents:
    """in_order: as `samples`, and as empty ones the damaged files, which count in `labels`.

    lone_arrays: as they were saved; each may be one sample, many, or labels.
    picture_tables: the other columns of tables that hold pictures, by the table's name.
    unread: files that could not be read, and whether their format is one for samples.
    legacy_names: the bytes of the paths whose encoding had to be assumed.
    skips_training: pictures under a folder called train are listed, with the values NOT_DECODED.
    """

    options: ReadOptions
    allowance: Allowance
    samples: list[FileSamples] = field(default_factory=list)
    in_order: list[FileSamples] = field(default_factory=list)
    lone_arrays: list[tuple[FileSamples, Array]] = field(default_factory=list)
    tables: list[TableFile] = field(default_factory=list)
    picture_tables: list[tuple[str, list[list[str]]]] = field(default_factory=list)
    unread: dict[str, bool] = field(default_factory=dict)
    legacy_names: dict[str, bytes] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    names: str = "`files`"
    skips_training: bool = False

    def __post_init__(self) -> None:
        self.masks = Masks(self.options, self.allowance)

    def read(
        self, uploads: Sequence[Upload], *, progress: Callable[[float], None] | None = None
    ) -> None:
        if len(uploads) == 1 and uploads[0].name:
            self.names = uploads[0].name
        unpacking = Unpacking(self.allowance, self.options.fields.encoding, self.legacy_names)
        self._pictures = PictureFiles(self.options, self.allowance, self._damaged)
        with closing(self._pictures), closing(walk(uploads, unpacking)) as files:
            for file in files:
                read = FORMATS[file.kind].read
                assert read is not None
                with blaming(file.path):
                    read(file, self)
                if progress is not None:
                    progress(file.done)
            self._settle_masks()
            self._pictures.finish()
        del self._pictures  # it refers back to this, which would keep the samples in memory

    def add_picture(self, file: File) -> None:
        picture = PictureFile(file.path, file.kind, file.read(self.allowance))
        self.samples.append(samples := FileSamples(file.path, [], file.archive))
        if not self.masks.hold(picture, samples):
            self._decode(picture, samples)

    def _decode(self, picture: PictureFile, samples: FileSamples) -> None:
        if self.skips_training and "train" in map(split_of, samples.folders):
            samples.values, samples.single = NOT_DECODED, True
        else:
            self._pictures.start(picture, samples)

    def add_array(self, file: File, values: Array) -> None:
        self.samples.append(FileSamples(file.path, [], file.archive))
        self.lone_arrays.append((self.samples[-1], values))

    def add_table(self, file: File, content: bytes | None = None) -> None:
        content = file.read(self.allowance) if content is None else content
        self.allowance.keep(file.path, len(content))
        self.tables.append(TableFile(file.path, file.kind, content, file.archive))

    def add_damaged(self, path: str, error: DataError) -> None:
        self._damaged(path, error)
        self.samples.append(FileSamples(path, []))

    def skip(self, source: str, reason: str) -> None:
        self.skipped.append(Skipped(source=source, reason=reason))

    def _damaged(self, path: str, error: DataError) -> None:
        if self.options.fields.skip_damaged:
            self.unread[path] = True
            self.skip(path, str(error))
        elif self.allowance.files > 1:
            raise damage_question(error) from error
        else:
            raise error

    def _settle_masks(self) -> None:
        for picture, samples in self.masks.release(self.samples):
            self._decode(picture, samples)
        if paths := self.masks.paths:
            self.samples = [file for file in self.samples if file.path not in paths]
            self.notes.append(
                f"{len(paths):,} pictures such as {next(iter(paths))} are masks, and no samples; "
                "`masks=false` reads them as samples."
            )
