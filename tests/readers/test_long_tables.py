"""Long tables are read in blocks, which must give just what reading row by row gives."""

import io
import json
import random
import re

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tensormachines.app.readers.tables import blocks, table
from tensormachines.app.readers.tables.grid import Grid
from tensormachines.app.readers.tables.rows import RowReader
from tensormachines.core.errors import InputError
from tests.readers.making import read

NAMES = ["note", "a", "b", "soil", "c", "label"]
ODD_CELLS = ["", "?", "nan", "inf", "1_0", " 7 ", "12%", "1e3", "true", "x", "1,5", "1.234", "٣"]
ODD_CELLS += ['"8"', ' "clay"', '"a\nb"', '"a\n1,2,3,4,5,6\nb"', '5" nail', '"open', "Total", "# x"]
ODD_VALUES = [None, "", "?", " 7 ", True, [1, 2], "x", 10**30, float("inf"), "Total"]


@pytest.fixture(autouse=True)
def short_batches(monkeypatch):
    monkeypatch.setattr(table, "PROBE_ROWS", 20)
    monkeypatch.setattr(blocks, "_CELLS_A_BATCH", 1)


def rows_of(rng, odd, count=90):
    rows = [
        [f"n{at}", rng.gauss(0, 9), rng.randrange(900), rng.choice("ps"), at / 8, at % 3]
        for at in range(count)
    ]
    for _ in range(rng.randrange(4) if odd else 0):
        rng.choice(rows[20:])[rng.randrange(len(NAMES))] = rng.choice(odd)
    return rows


def as_text(rng):
    delimiter, mark = rng.choice([",.", ",.", ";,", "\t.", " ."])
    rows = [NAMES, *rows_of(rng, ODD_CELLS)]
    cells = [
        [str(one).replace(".", mark) if type(one) is float else str(one) for one in row]
        for row in rows
    ]
    odd_rows = [
        [],
        [""] * 6,
        NAMES,
        ["# a remark"],
        cells[3][:4],
        [*cells[3], ""],
        [*cells[3], "9"],
    ]
    odd_rows += [["Total", *cells[3][1:]]] * 2
    for _ in range(rng.randrange(3)):
        cells.insert(rng.choice([rng.randrange(30, 90), len(cells)]), rng.choice(odd_rows))
    return "".join(delimiter.join(row) + rng.choice(["\n", "\r\n"]) for row in cells).encode()


def as_records(rng):
    records = [dict(zip(NAMES, row, strict=True)) for row in rows_of(rng, ODD_VALUES)]
    return json.dumps(records).encode()


def as_workbook(rng):
    book = openpyxl.Workbook()
    for row in [NAMES, *rows_of(rng, [None, "?", True, "x", "Total"], 50), ["Sum", 1, 2]]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(rng):
    columns = dict(zip(NAMES, map(pa.array, zip(*rows_of(rng, [None]), strict=True)), strict=True))
    columns["a"] = columns["a"].cast(rng.choice([pa.float32(), pa.float64(), pa.string()]))
    columns["soil"] = columns["soil"].dictionary_encode()
    pq.write_table(pa.table(columns), file := io.BytesIO(), row_group_size=40)
    return file.getvalue()


def outcome(content, **fields):
    try:
        found = read({"t": content}, **fields)
    except InputError as error:
        return str(error)
    values = found.samples.values.tolist()
    skipped = sorted(map(str, found.skipped))
    return values, found.labels, found.groups, found.sources, found.notes, skipped


def fault_row(message):
    return re.search(r"in row (\d+)", message)[1]


@pytest.mark.parametrize(
    ("write", "count"), [(as_text, 150), (as_records, 40), (as_workbook, 10), (as_parquet, 15)]
)
def test_blocks_give_what_rows_give(write, count, monkeypatch):
    taken, unlike, read_block = set(), 0, RowReader._read_block
    for seed in range(count):
        rng = random.Random(seed)
        content = write(rng)
        fields = rng.choice([{}, {}, {"skip_incomplete": True}, {"groups": "b"}])
        with monkeypatch.context() as patch:
            patch.setattr(
                RowReader, "_read_block", lambda *a, s=seed: (taken.add(s), read_block(*a))
            )
            in_blocks = outcome(content, **fields)
            patch.setattr(Grid, "batches", property(lambda _: None, lambda *_: None))
            by_rows = outcome(content, **fields)
        if in_blocks != by_rows:  # Of two faults, either may be met first.
            assert fault_row(in_blocks) != fault_row(by_rows), seed
            unlike += 1
    assert len(taken) > count / 2 > 4 * unlike
