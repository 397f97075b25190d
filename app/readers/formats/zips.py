"""Zip archives, and telling them from the formats that are zips inside."""

import copy
import io
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from tensormachines.app.readers.formats.archives import Unpacking, link_error, member_file
from tensormachines.app.readers.formats.format import File
from tensormachines.app.readers.formats.name_encodings import ZIP_ENCODING, encoding_question
from tensormachines.app.readers.guards import Allowance
from tensormachines.core.errors import DataError

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_UNICODE_PATH_FIELD = 0x7075
_DEFLATE64 = 9
_DEFLATE64_STEP = 512  # bytes, which can unpack to 15 MB at most
_MEMORY_PER_DIRECTORY_BYTE = 12
_MOST_NPZ_ARRAYS = 8
_WORKBOOK_MEMBERS = frozenset({"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"})


def unzip(file: File, unpacking: Unpacking) -> Iterator[File]:
    allowance = unpacking.allowance
    stream = file.random_access(allowance)
    with open_zip(file.path, stream, allowance) as archive:
        if not file.path.lower().endswith(".zip") and (kind := _inner_format(archive.namelist())):
            size = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            yield File(file.path, stream, size, kind)
            return
        for info in archive.infolist():
            name, legacy = _member_name(file.path, info, unpacking.encoding)
            if not name.endswith(("/", "\\")):
                with _open_member(file.path, archive, info, allowance) as opened:
                    member = member_file(file, name, opened, info.file_size)
                    if legacy:
                        unpacking.legacy_names[member.path] = legacy
                    yield member


def open_zip(name: str, stream: IO[bytes], allowance: Allowance) -> zipfile.ZipFile:
    count, directory_bytes = zip_directory(stream)
    allowance.check_files(name, count)
    allowance.check_room(name, directory_bytes * _MEMORY_PER_DIRECTORY_BYTE)
    archive = zipfile.ZipFile(stream)
    members = archive.infolist()
    allowance.count_files(name, sum(not info.is_dir() for info in members))
    allowance.count_unpacked(name, sum(info.file_size for info in members))
    for info in members:
        if info.flag_bits & _ENCRYPTED:
            raise DataError(f"{name} is encrypted: pack it again without a password.")
        if stat.S_ISLNK(info.external_attr >> 16):
            raise link_error(name, info.filename)
        # zipfile cannot bound the memory of the other methods.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _DEFLATE64):
            raise DataError(f"{name} uses a rare compression method: pack it with deflate.")
    return archive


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


def _inner_format(names: list[str]) -> str | None:
    if 0 < len(names) <= _MOST_NPZ_ARRAYS and all(
        name.endswith(".npy") and "/" not in name for name in names
    ):
        return "npz"
    return None if _WORKBOOK_MEMBERS.isdisjoint(names) else "workbook"


def _member_name(archive: str, info: zipfile.ZipInfo, encoding: str | None) -> tuple[str, bytes]:
    """Its name and, if the encoding had to be assumed, the bytes of it.

    macOS writes UTF-8 without saying so; Windows a code page, at times with UTF-8 too.
    """
    if info.flag_bits & _UTF8_NAME or info.filename.isascii():
        return info.filename, b""
    extra = info.extra
    while len(extra) >= 4:
        tag, length = struct.unpack_from("<HH", extra)
        if tag == _UNICODE_PATH_FIELD:
            return extra[9 : 4 + length].decode(), b""
        extra = extra[4 + length :]
    raw = info.orig_filename.encode(ZIP_ENCODING)
    for codec in ("utf-8", encoding or ZIP_ENCODING):
        try:
            return raw.decode(codec), b"" if codec in ("utf-8", encoding) else raw
        except UnicodeDecodeError:
            continue
    raise encoding_question(archive, raw)


def _open_member(
    path: str, archive: zipfile.ZipFile, info: zipfile.ZipInfo, allowance: Allowance
) -> IO[bytes]:
    """Windows packs large folders with Deflate64, which zipfile can only hand over as it is."""
    if info.compress_type != _DEFLATE64:
        return archive.open(info)
    import inflate64

    allowance.check_room(f"{info.filename} in {path}", info.file_size)
    packed = copy.copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC  # it is that of the unpacked bytes
    inflater, content = inflate64.Inflater(), io.BytesIO()
    with archive.open(packed) as stream:
        while content.tell() <= info.file_size and (chunk := stream.read(_DEFLATE64_STEP)):
            content.write(inflater.inflate(chunk))
    if content.tell() != info.file_size or zlib.crc32(content.getbuffer()) != info.CRC:
        raise zipfile.BadZipFile(f"{info.filename} does not match its checksum")
    content.seek(0)
    return content
