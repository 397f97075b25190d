"""Workbooks, Parquet, JSON records, ARFF, LIBSVM and .ts series."""

import datetime
import io
import json
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from tensormachines.app.readers import Limits, ModelInput
from tensormachines.core.errors import DataError, TooLargeError
from tests.readers.making import ask, noise, read, refusal, saved, zipped

VALUES = noise(12, 2, top=900, dtype=int) / 7
LABELS = ["Zoë", "a b", "007"] * 4
DAYS = [datetime.date(2025, 3, 1 + at // 2) for at in range(12)]
COLUMNS = {"seen": DAYS, "a": VALUES[:, 0].tolist(), "b": VALUES[:, 1].tolist(), "tree": LABELS}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def ods(rows):
    space = "urn:oasis:names:tc:opendocument:xmlns"
    content = (
        f'<office:document-content xmlns:office="{space}:office:1.0" '
        f'xmlns:table="{space}:table:1.0">'
        f'<office:body><office:spreadsheet><table:table table:name="s">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": content})


def ods_row(*values, rows=1, columns=1):
    cell = '<table:table-cell table:number-columns-repeated="{}" '
    cell += 'office:value-type="float" office:value="{}"/>'
    cells = "".join(cell.format(columns, value) for value in values)
    padding = '<table:table-cell table:number-columns-repeated="1000"/>'
    return (
        f'<table:table-row table:number-rows-repeated="{rows}">{cells}{padding}</table:table-row>'
    )


def parquet(columns):
    return saved(lambda buffer: pq.write_table(pa.table(columns), buffer, compression="zstd"))


def dumps(document, **settings):
    return json.dumps(document, default=str, **settings).encode()


ARFF = (
    "% trees\n@RELATION some trees\n@attribute seen date 'yyyy-MM-dd'\n@ATTRIBUTE\ta\tREAL\n"
    "@attribute 'b' integer\n@attribute tree {Zoë, 'a b', 007}\n\n@data\n% first\n"
    + "".join(f"{day}, {a},{b},'{label}'\n" for day, a, b, label in ROWS)
)
FILES = {
    "t.xlsx": workbook(notes=[["Measured in March"]], data=[["Trees"], [], [*COLUMNS], *ROWS]),
    "t.parquet": parquet(COLUMNS),
    "records.json": dumps(RECORDS, indent=1),
    "wrapped.json": dumps({"version": 2, "rows": RECORDS}),
    "samples.json": dumps({"samples": RECORDS}),
    "columns.json": dumps(COLUMNS),
    "split.json": dumps({"columns": [*COLUMNS], "index": [*range(12)], "data": ROWS}),
    "pandas.json": dumps({key: dict(enumerate(cells)) for key, cells in COLUMNS.items()}),
    "t.jsonl": b"\r\n".join(map(dumps, RECORDS)) + b"\n\n",
    "wide.jsonl": b"\n".join(map(dumps, RECORDS)).decode().encode("utf-16"),
    "t.arff": ARFF.encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(name):
    for files in ({name: FILES[name]}, {"set.zip": zipped({name: FILES[name]})}):
        found = read(files)
        np.testing.assert_allclose(found.samples.values, VALUES, rtol=1e-15)
        assert (found.labels, found.columns["names"]) == (LABELS, [*COLUMNS])


@pytest.mark.parametrize("name", FILES)
def test_every_format_keeps_to_the_limits_and_names_damage(name):
    files = {name: FILES[name]}
    assert "max_array_bytes" in refusal(files, TooLargeError, limits=Limits(max_array_bytes=100))
    assert name in refusal({name: FILES[name][:-30]})


def test_several_sheets_are_asked_about():
    files = {"t.xlsx": workbook(march=[[*COLUMNS], *ROWS], april=[[*COLUMNS], *ROWS[:9]])}
    with pytest.raises(DataError) as caught:
        read(files)
    assert (caught.value.field, caught.value.choices) == ("sheet", ["march", "april"])
    assert len(read(files, sheet="april").samples) == 9


def test_a_workbooks_error_cell_is_named_by_its_row():
    rows = [[*COLUMNS], *ROWS, [DAYS[0], "#DIV/0!", 1, "a b"]]
    assert "'#DIV/0!' in row 14, column 2 (a)" in refusal({"t.xlsx": workbook(s=rows)})


def test_an_opendocument_sheet_with_its_usual_padding():
    rows = ods_row(1.5, 2.5) + ods_row(3.5, 4.5) + ods_row(rows=1_000_000)
    assert read({"t.ods": ods(rows)}).samples.values.tolist() == [[1.5, 2.5], [3.5, 4.5]]


def far_corner():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    return saved(book.save)


def repeated_string():
    with zipfile.ZipFile(io.BytesIO(workbook(s=[[1]]))) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    cells = "".join(f'<row><c r="A{at}" t="s"><v>0</v></c></row>' for at in range(1, 3000))
    parts["xl/worksheets/sheet2.xml"] = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
    return zipped(parts | {"xl/sharedStrings.xml": f"<sst><si><t>{'x' * 10**5}</t></si></sst>"})


SMALL_BUT_VAST = {
    "corner.xlsx": far_corner,
    "strings.xlsx": repeated_string,
    "repeats.ods": lambda: ods(ods_row(1, rows=10**6, columns=10**4)),
    "zeros.parquet": lambda: parquet({"a": pa.nulls(20_000_000, pa.int8())}),
    "strings.parquet": lambda: parquet(
        {"a": pa.DictionaryArray.from_arrays(np.zeros(5000, np.int32), ["x" * 10**5])}
    ),
    "wide.txt": lambda: b"1 1:1\n2 2000000000:1\n",
    "sparse.jsonl": lambda: b"\n".join(dumps({f"k{at}": 1}) for at in range(5000)),
    "sparse.arff": lambda: (
        "@relation r\n"
        + "".join(f"@attribute a{at} real\n" for at in range(3000))
        + "@data\n"
        + "{0 1}\n" * 9000
    ).encode(),
}


@pytest.mark.parametrize("name", SMALL_BUT_VAST)
def test_a_small_file_that_unfolds_past_the_memory_is_refused(name):
    assert name in refusal({name: SMALL_BUT_VAST[name]()}, TooLargeError, memory=100 << 20)


def test_lists_objects_and_truth_values():
    records = [{"v": row.tolist(), "at": {"x": 1.5}, "label": bool(row[0] > 50)} for row in VALUES]
    columns = {key: [record[key] for record in records] for key in records[0]}
    for files in ({"t.json": dumps(records)}, {"t.parquet": parquet(columns)}):
        found = read(files)
        assert_array_equal(found.samples.values, np.c_[VALUES, [1.5] * 12])
        assert repr(found.labels) == repr(columns["label"])


def test_records_need_a_model_with_named_columns():
    with pytest.raises(DataError, match="no names"):
        ask({"q.json": dumps([{"b": 1, "a": 2}])}, ModelInput((2,), False))


def test_the_last_nominal_attribute_of_sparse_arff_is_the_class():
    text = (
        "@relation r\n@attribute soil {clay,sand}\n@attribute a real\n@attribute ill {0,1}\n@data\n"
    )
    found = read({"t.arff": (text + "{1 2.5}\n{0 sand, 2 1}\n").encode()})
    assert (found.samples.values.tolist(), found.labels) == ([[1, 0, 2.5], [0, 1, 0]], [0, 1])


@pytest.mark.parametrize("base", [0, 1])
def test_libsvm_keeps_its_width_and_first_index(base):
    text = f"# made up\n-1\n+1 {base}:0.5 {base + 2}:3 # a remark\n-1 {base + 1}:2\n"
    found = read({"train.txt": text.encode(), "test.txt": f"1 {base + 1}:4\n".encode()})
    assert found.samples.values.tolist() == [[0, 0, 0], [0.5, 0, 3], [0, 2, 0]]
    assert (found.labels, found.test.samples.values.tolist()) == ([-1, 1, -1], [[0, 4, 0]])
    target = ModelInput((3,), False, columns=found.columns)
    query = ask({"q": f"0 {base + 1}:7 9:1\n".encode()}, target)
    assert query.parts[0].values.tolist() == [[0, 7, 0]]


@pytest.mark.parametrize(
    "names", ["a1a a1a.t", "d.scale d.scale.t", "x.tr x.val", "s.data s.test", "s.txt s_test.txt"]
)
@pytest.mark.parametrize("row", ["{} 1:{} 2:1\n", "{1},1,c{0}\n"])
def test_a_test_file_is_told_by_its_ending(names, row):
    train, test = names.split()
    rows = [row.format(at % 2, at + 0.5).encode() for at in range(9)]
    found = read({test: b"".join(rows[6:]), train: b"".join(rows[:6])})
    assert found.samples.values[:, 0].tolist() == [at + 0.5 for at in range(6)]
    assert found.test.samples.values[:, 0].tolist() == [6.5, 7.5, 8.5]


def test_other_files_are_not_split_by_their_endings():
    row = b"1 1:2\n0 1:3\n"
    for names in ("blood_test.txt urine.txt", "a1a.t a2a", "a1a.t a2a.t"):
        assert read(dict.fromkeys(names.split(), row)).labels == [1, 0, 1, 0]


def series(*lines, head="@classLabel true up down"):
    return {"s.ts": "\r\n".join(["#About", "@problemName s", head, "@data", *lines]).encode()}


def test_series():
    found = read(series("1,?,3:4,5,6:up", "3,2,1:0,0,NaN:down"))
    assert found.samples.values.tolist() == [[[1, 2, 3], [4, 5, 6]], [[3, 2, 1], [0, 0, 0]]]
    assert found.labels == ["up", "down"]
    plain = read(series("1,2", "3,4", head="@classLabel false"))
    assert (plain.samples.values.tolist(), plain.labels) == ([[1, 2], [3, 4]], None)
    assert "Row 6 of s.ts has a series of another length" in refusal(series("1,2:up", "1:up"))
    assert "@timestamps" in refusal(series("(0,1):up", head="@timeStamps true"))
    assert "max_array_bytes" in refusal(
        series("1,2:up"), TooLargeError, limits=Limits(max_array_bytes=8)
    )
