import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tensormachines.app.readers import Limits, ModelInput
from tensormachines.core.errors import DataError, OptionError, TooLargeError
from tests.readers.making import ask, noise, read, refusal, saved

VALUES = noise(12, 3, top=900, dtype=int) / 100 - 1
VALUES = VALUES.round(2)
LABELS = ["Zoë", "007", 7] * 4
NUMBERS = [1, 2, 3] * 4
A, B, C = VALUES.T.tolist()
IDS = [1000 + 37 * at for at in range(12)]


def table(*columns, header=None, delimiter=","):
    rows = [header.split(",")] * bool(header) if header else []
    return "".join(
        delimiter.join(map(str, row)) + "\n" for row in [*rows, *zip(*columns, strict=True)]
    )


def files(text):
    return {"t.csv": text if isinstance(text, bytes) else text.encode()}


PLAIN = table(A, B, C, LABELS)
HEADED = table(A, B, C, LABELS, header="a,b,c,kind")
SAVED_AS = {
    "plain": PLAIN,
    "header": HEADED,
    "label first": table(LABELS, A, B, C),
    "label named": table(A, LABELS, B, C, header="a,Class,b,c"),
    "tabs": HEADED.replace(",", "\t"),
    "spaces": PLAIN.replace(",", "   "),
    "semicolons": HEADED.replace(",", ";"),
    "decimal commas": HEADED.replace(",", ";").replace(".", ","),
    "quoted decimal commas": table(
        *([f'"{x}"'.replace(".", ",") for x in c] for c in (A, B, C)), LABELS
    ),
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "BOM": PLAIN.encode("utf-8-sig"),
    "UTF-16": HEADED.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "CRLF": HEADED.replace("\n", "\r\n"),
    "CR": HEADED.replace("\n", "\r"),
    "empty rows": "\n" + HEADED.replace("\n", "\n,,,\n\n"),
    "title": "Survey; second round\nMade 2024-01-05,,,\n\n" + HEADED,
    "title without header": "Survey 2024\n" + PLAIN,
    "padding": HEADED.replace(",", " , ").replace("\n", ",\n"),
    "empty first column": table([""] * 12, A, B, C, LABELS),
    "pandas index": table(range(12), A, B, C, LABELS, header=",0,1,2,label"),
    "pandas numbers": table(A, B, C, LABELS, header="0,1,2,3"),
    "R row names": table(range(1, 13), A, B, C, LABELS, header="a,b,c,kind"),
    "id column": table(IDS, A, B, C, LABELS, header="ID,a,b,c,kind"),
    "text ids": table([f"p{one}" for one in IDS], A, B, C, LABELS),
    "row of totals": table(LABELS, A, B, C) + "Total,1,2,3",
    "totals below ids": table(IDS, A, B, C, LABELS, header="id,a,b,c,kind") + "Total,1,2,3,",
    "comments": "# made by hand, 1, 2, 3\n" + PLAIN + "# the end",
    "row of units": HEADED.replace("\n", "\ncm,cm,kg,-\n-,-,-,-\n", 1),
    "two files joined": HEADED.replace("\n", "\na,b,c,kind\n", 3),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(text):
    found = read(files(text))
    assert_array_equal(found.samples.values, VALUES)
    assert (found.labels, found.labels_from) == (LABELS, "table")


@pytest.mark.parametrize(
    "text",
    [
        table(A, B, C, NUMBERS),
        table(NUMBERS, A, B, C),
        table(A, NUMBERS, B, C, header="a,target,b,c"),
        table(A, B, C, NUMBERS, header="400,410,420,fruit"),
        saved(lambda b: np.savetxt(b, np.c_[VALUES, NUMBERS], header="a b c class")),
    ],
)
def test_numbers_as_labels(text):
    found = read(files(text))
    assert_array_equal(found.samples.values, VALUES)
    assert repr(found.labels) == repr(NUMBERS)


def test_label_before_pixels():
    pixels, digits = noise(200, 6), list(range(10)) * 20
    pixels[:, [0, -1]] = 0
    assert read(files(table(digits, *pixels.T))).labels == digits


@pytest.mark.parametrize("classes", [2, 1000])
def test_labels_of_a_long_sorted_table(classes):
    labels = np.repeat(np.arange(classes), 5000 // classes).tolist()
    found = read(files(table(range(5000), *(noise(2, 5000) / 8), labels)))
    assert (found.labels, found.samples.values.shape) == (labels, (5000, 2))


def test_a_table_without_labels():
    found = read(files(table(A, B, C, header="x,y,z")))
    assert (found.labels, found.labels_from) == (None, "none")
    assert read(files(table(A, B, NUMBERS)), label_column="none").samples.values.shape == (12, 3)
    assert read(files(table(A, B, NUMBERS)), labels=LABELS).samples.values.shape == (12, 3)


def test_columns_by_option():
    text = files(table(IDS, NUMBERS, A, B, C, [0, 1] * 6, header="key,site,a,b,c,sick"))
    found = read(text, ignore_columns="key", label_column="last", groups="site")
    assert_array_equal(found.samples.values, VALUES)
    assert (found.labels, found.groups) == ([0, 1] * 6, NUMBERS)
    assert read(text, ignore_columns=[1, 6], label_column=2).labels == NUMBERS
    assert "key, site" in refusal(text, OptionError, label_column="kind")


@pytest.mark.parametrize(
    "text, option, value, first",
    [
        (table(NUMBERS, A, [0, 1] * 6), "label_column", "first", [A[0], 0]),
        (table(LABELS, A, list("mf") * 6), "label_column", 1, [A[0], 0, 1]),
        ("1,234\t5\ta\n2,500\t6\ta\n", "decimal", "point", [1234, 5]),
        ("1,234\t5\ta\n2,500\t6\ta\n", "decimal", "comma", [1.234, 5]),
        (PLAIN.encode("cp1252"), "encoding", "cp1252", VALUES[0]),
        (table(A, B, C, C, LABELS, header="4,5,6,7,fruit"), "header", True, [*VALUES[0], C[0]]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(text, option, value, first):
    assert f"`{option}" in refusal(files(text))
    assert_array_equal(read(files(text), **{option: value}).samples.values[0], first)


def test_grouped_digits():
    assert read(files('"1,234.5",−2,a\n"2,000",3,a')).samples.values.tolist() == [
        [1234.5, -2],
        [2000, 3],
    ]
    assert read(files("1.234,5;2;a\n2.000;3;a")).samples.values.tolist() == [[1234.5, 2], [2000, 3]]


@pytest.mark.parametrize("gap", ["?", "", "NaN", "NA"])
@pytest.mark.parametrize("at", [0, 5])
def test_a_missing_value_is_filled_or_its_row_is_skipped(gap, at):
    column = [*B[:at], gap, *B[at + 1 :]]
    filled = VALUES.copy()
    filled[at, 1] = np.median(np.delete(B, at))
    assert_array_equal(read(files(table(A, column, C, LABELS))).samples.values, filled)
    headed = files("Title\n\n" + table(A, column, C, LABELS, header="a,b,c,kind"))
    assert "filled in t.csv: 1." in read(headed).notes[-1]
    found = read(headed, skip_incomplete=True)
    assert_array_equal(found.samples.values, np.delete(VALUES, at, axis=0))
    assert [one["source"] for one in found.skipped] == [f"t.csv row {at + 4}"]


@pytest.mark.parametrize(
    "text, cause",
    [
        (PLAIN + "1,2,3,\n", "row 13, column 4"),
        (PLAIN + ",,,a\n", "row 13, column 1"),
        (PLAIN + "1,2", "row 13, column 3"),
        (PLAIN + "1,2,3,4,a\n", "5 cells in row 13"),
        (PLAIN + "1,inf,3,a\n", "'inf' in row 13, column 2"),
        ("1,2o,3,7\n" + PLAIN, "'2o' in row 1, column 2"),
        ("#DIV/0!,2,3,7\n" + PLAIN, "row 1, column 1"),
        ("1,2\n" + PLAIN, "row 1, column 3"),
        (PLAIN + "1,1_0,3,a\n", "'1_0'"),
        ("a,b,c\n", "no rows of numbers"),
        ("\n \n", "no rows of numbers"),
    ],
)
def test_refusals(text, cause):
    message = refusal(files(text))
    assert "t.csv" in message and cause in message


def test_rows_past_those_that_settle_the_layout():
    text = table(A, B, C, LABELS) * 200
    assert_array_equal(read(files(text)).samples.values, np.tile(VALUES, (200, 1)))
    assert "row 2401" in refusal(files(text + "1,x,3,a"))
    assert "max_array_bytes" in refusal(
        files(text), TooLargeError, limits=Limits(max_array_bytes=9999)
    )


def test_a_second_table_is_read_by_the_names_of_the_first():
    found = read(
        {
            "train.csv": HEADED.encode(),
            "test.csv": table(LABELS, C, A, B, header="kind,c,a,b").encode(),
        }
    )
    assert_array_equal(found.test.samples.values, VALUES)
    assert found.test.labels == LABELS


def trained_on(text, **fields):
    found = read(files(text), **fields)
    return ModelInput((3,), False, columns=found.columns, classes=found.labels)


@pytest.mark.parametrize("labels", [LABELS, NUMBERS])
@pytest.mark.parametrize("rows", [1, 12])
@pytest.mark.parametrize("names", ["id a b c kind", "a b c kind", "id a b c", "a b c"])
@pytest.mark.parametrize("headed", [True, False])
def test_queries_with_or_without_label_and_id(labels, rows, names, headed):
    columns = {"id": IDS, "a": A, "b": B, "c": C, "kind": labels}
    target = trained_on(table(*columns.values(), header=",".join(columns)), label_column="kind")
    sent = table(
        *(columns[name][:rows] for name in names.split()), header=headed and names.replace(" ", ",")
    )
    queries = ask(files(sent), target, labelled="kind" in names)
    assert_array_equal(queries.parts[0].values, VALUES[:rows])
    assert queries.labels == (labels[:rows] if "kind" in names else None)


@pytest.mark.parametrize("labels", [LABELS, NUMBERS])
def test_a_label_that_has_moved(labels):
    queries = ask(files(table(labels, A, B, C)), trained_on(table(A, B, C, labels)), labelled=True)
    assert_array_equal(queries.parts[0].values, VALUES)
    assert queries.labels == labels


def test_named_columns_in_another_order():
    target = trained_on(HEADED)
    shuffled = table(C, IDS, [""] * 12, A, B, header="C,extra,kind,A,B")
    assert_array_equal(ask(files(shuffled), target).parts[0].values, VALUES)
    with pytest.raises(DataError, match="column named `b`"):
        ask(files(table(A, B, C, header="a,other,c")), target)


def test_a_table_sent_to_a_model_trained_on_arrays():
    for text in (
        table(NUMBERS, A, B),
        table(NUMBERS, A, B, LABELS),
        table(NUMBERS, A, B, LABELS, header="a,b,c,d"),
    ):
        assert_array_equal(
            ask(files(text), ModelInput((3,), False)).parts[0].values, np.c_[NUMBERS, A, B]
        )


@pytest.mark.parametrize(
    "name, cells",
    [
        ("PatientId", IDS),
        ("sample", range(1001, 1013)),
        ("day", ["2024-01-05", "2024-01-06"] * 6),
        ("when", [f"5/1/2024 10:{minute:02}" for minute in range(12)]),
    ],
)
def test_ids_and_dates_are_neither_features_nor_labels(name, cells):
    found = read(files(table(cells, A, B, C, NUMBERS, header=f"{name},a,b,c,class")))
    assert_array_equal(found.samples.values, VALUES)
    assert found.labels == NUMBERS


def test_a_column_of_text_is_not_taken_over_classes_in_the_last_column():
    text = files(table("MF" * 6, A, B, C, NUMBERS, header="sex,a,b,c,disease"))
    assert "column 1 (sex) or column 5 (disease)" in refusal(text)
    assert read(text, label_column="disease", ignore_columns="sex").labels == NUMBERS


def test_samples_in_columns_are_refused_rather_than_read_as_rows():
    assert "t.csv" in refusal(files(table(A, B, C)), OptionError, sample_axis="last")
