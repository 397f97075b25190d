"""Walking through uploads and the archives among them. Nothing is written to disk."""

import gzip
import io
import re
import stat
import struct
import tarfile
import unicodedata
import zipfile
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Self, cast

from tensormachines.app.readers.formats.kinds import HEAD_BYTES, is_system_file, kind_of
from tensormachines.app.readers.guards import Allowance, blaming, past_limit
from tensormachines.app.readers.results import Upload
from tensormachines.core.errors import DataError

_CHUNK_BYTES = 1 << 20
_ZIP_ENCRYPTED, _ZIP_UTF8_NAME = 0x1, 0x800
_ZIP_UNICODE_PATH_FIELD = 0x7075
_MEMORY_PER_DIRECTORY_BYTE = 12
_BEST_DEFLATE_RATIO = 1032
_MOST_NPZ_ARRAYS = 8


@dataclass(slots=True)
class File:
    """An open file, valid until the walk moves on.

    size: None inside gzip. archive: the upload that it was packed in. done: share of the walk.
    """

    path: str
    stream: IO[bytes]
    size: int | None
    kind: str = "system"
    archive: str | None = None
    done: float = 0.0

    def read(self, allowance: Allowance) -> bytes:
        if self.size is not None:
            allowance.check_room(self.path, self.size)
            return self.stream.read(self.size)
        content = io.BytesIO()
        while chunk := self.stream.read(_CHUNK_BYTES):
            allowance.check_room(self.path, content.tell() + len(chunk))
            content.write(chunk)
        return content.getvalue()

    def random_access(self, allowance: Allowance) -> IO[bytes]:
        """Seeking back in compressed data starts over, so such a file is taken into memory."""
        if self.archive is None and self.size is not None:
            return self.stream
        return io.BytesIO(self.read(allowance))


@dataclass
class Walk:
    allowance: Allowance
    encoding: str | None = None

    def files(self, uploads: Sequence[Upload]) -> Generator[File]:
        self.allowance.count_files("`files`", len(uploads))
        for position, upload in enumerate(uploads):
            content = upload.content
            with (
                io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as stream
            ):
                size = stream.seek(0, io.SEEK_END)
                stream.seek(0)
                for file in self._expand(File(clean_path(upload.name) or "body", stream, size), 0):
                    file.done = (position + stream.tell() / max(size, 1)) / len(uploads)
                    yield file

    def _expand(self, file: File, depth: int) -> Iterator[File]:
        if is_system_file(file.path):
            yield file
            return
        with blaming(file.path):
            name = file.path.removesuffix(".gz") if file.size is None else file.path
            file.kind = kind_of(name, file.stream.read(HEAD_BYTES))
            file.stream.seek(0)
            unpack = {"zip": self._unzip, "tar": self._untar, "gzip": self._gunzip}.get(file.kind)
            if unpack is None or (file.path.lower().endswith(".npz") and file.kind == "zip"):
                yield replace(file, kind="npz") if unpack else file
                return
            if depth >= self.allowance.limits.max_nesting:
                fact = f"lies {depth + 1} archives deep"
                raise past_limit(file.path, fact, self.allowance.limits, "max_nesting")
            for member in unpack(file):
                known = member.kind in ("npz", "unknown")
                yield from [member] if known else self._expand(member, depth + 1)

    def open_zip(self, name: str, stream: IO[bytes]) -> zipfile.ZipFile:
        count, directory_bytes = zip_directory(stream)
        self.allowance.check_files(name, count)
        self.allowance.check_room(name, directory_bytes * _MEMORY_PER_DIRECTORY_BYTE)
        archive = zipfile.ZipFile(stream)
        members = archive.infolist()
        self.allowance.count_files(name, sum(not info.is_dir() for info in members))
        self.allowance.count_unpacked(name, sum(info.file_size for info in members))
        for info in members:
            if info.flag_bits & _ZIP_ENCRYPTED:
                raise DataError(f"{name} is encrypted: pack it again without a password.")
            if stat.S_ISLNK(info.external_attr >> 16):
                raise _link_error(name, info.filename)
            # zipfile cannot bound the memory of the other methods.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise DataError(f"{name} uses a rare compression method: pack it with deflate.")
        return archive

    def _unzip(self, file: File) -> Iterator[File]:
        if file.path.lower().endswith((".xlsx", ".ods", ".docx", ".pptx", ".pt", ".pth")):
            yield replace(file, kind="unknown")
            return
        stream = file.random_access(self.allowance)
        with self.open_zip(file.path, stream) as archive:
            if not file.path.lower().endswith(".zip") and _looks_like_npz(archive.namelist()):
                yield File(file.path, stream, stream.seek(0, io.SEEK_END), "npz")
                return
            for info in archive.infolist():
                name = self._zip_name(info)
                if not name.endswith(("/", "\\")):
                    with archive.open(info) as member:
                        yield _member(file, name, member, info.file_size)

    def _zip_name(self, info: zipfile.ZipInfo) -> str:
        """macOS writes UTF-8 without saying so; Windows a code page, at times with UTF-8 too."""
        if info.flag_bits & _ZIP_UTF8_NAME or info.filename.isascii():
            return info.filename
        extra = info.extra
        while len(extra) >= 4:
            tag, length = struct.unpack_from("<HH", extra)
            if tag == _ZIP_UNICODE_PATH_FIELD:
                return extra[9 : 4 + length].decode()
            extra = extra[4 + length :]
        raw = info.filename.encode("cp437")
        try:
            return raw.decode()
        except UnicodeDecodeError:
            return raw.decode(self.encoding or "cp437")

    def _untar(self, file: File) -> Iterator[File]:
        try:
            with tarfile.TarFile(
                fileobj=file.stream,
                tarinfo=_StrictTarInfo,
                encoding=self.encoding or "utf-8",
                errors="strict",
            ) as archive:
                for info in archive:
                    self.allowance.count_files(file.path, 1)
                    self.allowance.count_unpacked(file.path, info.size)
                    if info.isreg():
                        stream = cast("IO[bytes]", archive.extractfile(info))
                        yield _member(file, info.name, stream, info.size)
                    elif not info.isdir():
                        raise _link_error(file.path, info.name)
        except UnicodeDecodeError:
            raise DataError(
                f"{file.path} has names that are not UTF-8: give their `encoding`, such as cp1252."
            ) from None

    def _gunzip(self, file: File) -> Iterator[File]:
        if file.size is not None and file.archive is None and file.size > 4:
            # The trailer holds the size modulo 4 GiB, or noise if the file was cut.
            file.stream.seek(-4, io.SEEK_END)
            stated = int.from_bytes(file.stream.read(4), "little")
            file.stream.seek(0)
            if stated <= file.size * _BEST_DEFLATE_RATIO:
                self.allowance.check_unpacked(file.path, stated)
        with _BoundedGzip(file, self.allowance) as stream:
            yield File(file.path, cast("IO[bytes]", stream), None, archive=file.archive)
            stream.read(_CHUNK_BYTES)  # reaches the checksum, which follows a tar's padding
            self.allowance.unpacked = max(self.allowance.unpacked, stream.start + stream.tell())


class _BoundedGzip(gzip.GzipFile):
    def __init__(self, file: File, allowance: Allowance) -> None:
        super().__init__(fileobj=file.stream, mode="rb")
        self.path, self.allowance, self.start = file.path, allowance, allowance.unpacked

    def read(self, size: int | None = -1) -> bytes:
        self.allowance.check_room(self.path, size or 0)
        content = super().read(size)
        self.allowance.check_unpacked(self.path, self.start + self.tell() - self.allowance.unpacked)
        return content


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


def zip_directory(stream: IO[bytes]) -> tuple[int, int]:
    """The entries and bytes of a zip's directory, from its end record, without loading it."""
    stream.seek(max(0, stream.seek(0, io.SEEK_END) - 66_000))
    tail = stream.read()
    end = tail.rfind(b"PK\x05\x06")
    if end < 0 or len(tail) < end + 22:
        raise zipfile.BadZipFile("its directory is missing")
    if end >= 76 and tail.startswith(b"PK\x06\x06", end - 76):
        return struct.unpack_from("<QQ", tail, end - 44)
    return struct.unpack_from("<HI", tail, end + 10)


def clean_path(name: str) -> str:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def _member(archive: File, name: str, stream: IO[bytes], size: int) -> File:
    path = clean_path(name)
    if archive.archive is not None:
        path = f"{archive_stem(archive.path)}/{path}"
    if size <= _CHUNK_BYTES:
        with blaming(f"{path} in {archive.path}"):
            stream = io.BytesIO(stream.read(size))
    return File(path, stream, size, archive=archive.archive or archive.path)


def archive_stem(path: str) -> str:
    return re.sub(r"(\.(zip|tar|t?gz))+$", "", path, flags=re.I)


def _looks_like_npz(names: list[str]) -> bool:
    return 0 < len(names) <= _MOST_NPZ_ARRAYS and all(
        name.endswith(".npy") and "/" not in name for name in names
    )


def _link_error(archive: str, member: str) -> DataError:
    return DataError(
        f"{member} in {archive} is a link or device, which is never followed: pack the file itself."
    )
