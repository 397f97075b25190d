"""Parquet files with a column of pictures, as Hugging Face keeps them. Others are tables."""

import io
import re
from contextlib import suppress
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.formats.format import File
from tensormachines.app.readers.formats.registry import HEAD_BYTES, is_picture, kind_of
from tensormachines.app.readers.images.files import PictureFile
from tensormachines.app.readers.images.masks import MASK_WORD
from tensormachines.app.readers.tables.grid import CELL_BYTES, cell_text
from tensormachines.app.readers.tables.parquet import parquet_table
from tensormachines.core.errors import DataError

_NO_LABEL = -1  # as Hugging Face marks a test part whose labels are secret


def read(file: File, contents: Contents) -> None:
    content, allowance = file.read(contents.allowance), contents.allowance
    binary = [
        one.name for one in pq.read_schema(pa.BufferReader(content)) if _holds_files(one.type)
    ]
    if not binary:
        contents.add_table(file, content)
        return
    allowance.check_room(file.path, len(content))
    table = parquet_table(file.path, content, allowance)
    allowance.count_files(file.path, table.num_rows)
    masks = [name for name in binary if re.fullmatch(rf"(.*_)?{MASK_WORD}(_path)?", name, re.I)]
    key = _picture_column(
        file.path, [one for one in binary if one not in masks] or binary, contents
    )
    paths = [f"{file.path}[{row}]" for row in range(table.num_rows)]
    _add_pictures(contents, file, paths, table[key], key)
    for name in set(masks) - {key}:
        _add_masks(contents, paths, table[name], name)
    _add_other_columns(contents, file.path, paths, table.drop_columns(binary), key)


def _add_pictures(contents: Contents, file: File, paths: list[str], cells: Any, key: str) -> None:
    for path, cell in zip(paths, cells, strict=True):
        if picture := _picture(path, cell):
            size = len(picture.content)
            contents.add_picture(
                File(path, io.BytesIO(picture.content), size, picture.kind, file.archive)
            )
        else:
            message = f"{path} has no picture in `{key}`: put the bytes of a PNG or JPEG there."
            contents.add_damaged(path, DataError(message))


def _add_masks(contents: Contents, paths: list[str], cells: Any, key: str) -> None:
    for path, cell in zip(paths, cells, strict=True):
        if mask := _picture(f"{path}:{key}", cell):
            contents.allowance.keep(path, len(mask.content))
            contents.masks.paths[mask.path] = mask, path


def _add_other_columns(
    contents: Contents, name: str, paths: list[str], table: Any, key: str
) -> None:
    """As a table of labels. pandas saves its index as a column."""
    others = [one for one in table.column_names if not one.startswith("__index_level_")]
    contents.allowance.keep(name, len(paths) * len(others) * CELL_BYTES)
    rows = zip(paths, *(_cells(table, one) for one in others), strict=True)
    contents.picture_tables.append((name, [[key, *others], *map(list, rows)]))


def _holds_files(kind: Any) -> bool:
    """Bytes, or a record {bytes, path}."""
    if pa.types.is_struct(kind):
        return bool(kind.get_field_index("bytes") >= 0)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _picture_column(name: str, columns: list[str], contents: Contents) -> str:
    wanted = contents.options.fields.samples_key or (columns[0] if len(columns) == 1 else "image")
    if wanted not in columns:
        message = (
            f"{name} has pictures in {', '.join(columns)}: choose a column with `samples_key`."
        )
        raise DataError(message, field="samples_key", choices=columns)
    return wanted


def _picture(path: str, cell: Any) -> PictureFile | None:
    value = cell.as_py()
    content = (value["bytes"] if isinstance(value, dict) else value) or b""
    kind = kind_of("", content[:HEAD_BYTES])
    return PictureFile(path, kind, content) if is_picture(kind) else None


def _cells(table: Any, column: str) -> list[str]:
    """A column as text, with the names that Hugging Face keeps for its numbered classes."""
    values, names = table[column].to_pylist(), {}
    with suppress(KeyError, TypeError, ValueError):
        features = orjson.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
        names = dict(enumerate(features[column]["names"])) | {_NO_LABEL: ""}
    return [cell_text(names.get(value, value)) for value in values]
