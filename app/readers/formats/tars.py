"""Tar archives."""

import tarfile
from collections.abc import Iterator
from typing import IO, Self, cast

from tensormachines.app.readers.formats.archives import Unpacking, link_error, member_file
from tensormachines.app.readers.formats.format import File
from tensormachines.app.readers.formats.name_encodings import encoding_question


def untar(file: File, unpacking: Unpacking) -> Iterator[File]:
    try:
        with tarfile.TarFile(
            fileobj=file.stream,
            tarinfo=_StrictTarInfo,
            encoding=unpacking.encoding or "utf-8",
            errors="strict",
        ) as archive:
            for info in archive:
                unpacking.allowance.count_files(file.path, 1)
                unpacking.allowance.count_unpacked(file.path, info.size)
                if info.isreg():
                    stream = cast("IO[bytes]", archive.extractfile(info))
                    yield member_file(file, info.name, stream, info.size)
                elif not info.isdir():
                    raise link_error(file.path, info.name)
    except UnicodeDecodeError as error:
        raise encoding_question(file.path, error.object) from None


class _StrictTarInfo(tarfile.TarInfo):
    """tarfile takes a cut or damaged header for the end of the archive, which would lose files."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from error
