"""Parquet files."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from tensormachines.app.readers.guards import Allowance, array_bytes
from tensormachines.app.readers.tables.grid import (
    PROBE_ROWS,
    Batch,
    Block,
    Grid,
    Row,
    Wanted,
    cell_text,
)
from tensormachines.core.errors import DataError

_LEAST_ROWS_A_BATCH = 2000  # Each column of each batch costs a call.


def parquet_table(name: str, content: bytes, allowance: Allowance) -> Any:
    """A pyarrow table. The footer gives its size before any of it is unpacked."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    footer = pq.read_metadata(pa.BufferReader(content))
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
    allowance.count_unpacked(name, unpacked)
    values = array_bytes(name, [sum(chunk.num_values for chunk in chunks)], 8, allowance.limits)
    allowance.check_room(name, 2 * unpacked + values)
    # Text stays in its dictionary until it is known what the copies would take.
    texts = list({one.path_in_schema for one in chunks if one.physical_type == "BYTE_ARRAY"})
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts)
    tables = [file.read_row_group(index, use_threads=False) for index in range(len(groups))]
    table = pa.concat_tables(tables) if tables else file.read()
    copies = sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks)
    allowance.check_room(name, table.nbytes + copies)
    return table


def _text_bytes(array: Any) -> int:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _text_bytes(array.values)
    if not pa.types.is_dictionary(array.type) or pa.types.is_primitive(array.type.value_type):
        return 0
    return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)


def parquet_grid(name: str, content: bytes, allowance: Allowance) -> Grid:
    table = parquet_table(name, content, allowance).flatten()
    height = table.num_rows
    if not height or not table.num_columns:
        raise DataError(f"{name} holds no rows: send a table with one sample a row.")
    # pandas saves its index as a column, which has no name in a CSV.
    names = ["" if one.startswith("__index_level_") else one for one in table.column_names]
    step = height // PROBE_ROWS + 1
    later = table.take(list(range(PROBE_ROWS, height, step))) if height > PROBE_ROWS else None
    probed = [] if later is None else list(_rows(later, count(PROBE_ROWS + 1, step)))
    return Grid(
        name,
        _rows(table, count(1)),
        height,
        names,
        probed,
        typed=True,
        batches=partial(_batches, table),
    )


def _batches(table: Any, above: int, size: int) -> Iterator[Batch]:
    size = max(size, _LEAST_ROWS_A_BATCH)
    for start in range(above, table.num_rows, size):
        part = table.slice(start, size)
        lines = range(start + 1, start + 1 + part.num_rows)
        yield Batch(_rows(part, iter(lines)), partial(_block, part, lines))


def _block(table: Any, lines: range, wanted: Wanted) -> Block | None:
    import pyarrow as pa

    if wanted.decimal_comma:
        return None
    columns, numbers = table.columns, np.empty((len(wanted.numbers), len(lines)))
    try:
        for values, column in zip(numbers, (columns[at] for at in wanted.numbers), strict=True):
            if not (pa.types.is_integer(column.type) or pa.types.is_float64(column.type)):
                column = column.cast(pa.string()).cast(pa.float64())  # so a float32's 0.1 stays 0.1
            values[:] = column.to_numpy()
    except pa.ArrowException:
        return None
    texts = {at: _texts(columns[at]) for at in wanted.texts}
    return Block(lines, wanted.numbers, numbers.T, texts)


def _rows(table: Any, numbers: Iterator[int]) -> Iterator[Row]:
    for batch in table.to_batches(PROBE_ROWS):
        rows = map(list, zip(*map(_texts, batch.columns), strict=True))
        yield from ((number, row) for row, number in zip(rows, numbers, strict=False))


def _texts(column: Any) -> list[str]:
    import pyarrow as pa

    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    if is_text or (pa.types.is_primitive(column.type) and not pa.types.is_interval(kind)):
        texts = column.cast(pa.string()).fill_null("").to_numpy(zero_copy_only=False)
        return list(map(str.strip, texts))  # to_pylist takes several times as long
    return list(map(cell_text, column.to_pylist()))
