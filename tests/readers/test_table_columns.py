"""Which columns are label, features or neither, and how text and gaps are encoded."""

import json
import pickle
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tensormachines.app.readers import ModelInput, shown_row
from tensormachines.core.errors import DataError, InputError
from tests.readers.making import ask, read, refusal

N = 60
RANDOM = np.random.default_rng(5)
HEAT, LOAD = RANDOM.normal(40, 3, (2, N)).round(2).tolist()
MOMENTS = [datetime(2025, 11, 20, 6) + timedelta(hours=9 * at) for at in range(N)]
KIND = ["oak", "elm", "ash"] * 20
SOIL = ["clay", "sand", "clay", "loam"] * 15
FLAG = [0, 1, 1, 0, 1] * 12


def csv(header=True, name="t.csv", **columns):
    rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
    cells = ([f'"{cell}"' if "," in str(cell) else str(cell) for cell in row] for row in rows)
    return {name: "".join(",".join(row) + "\n" for row in cells).encode()}


def model_of(found):
    return ModelInput(
        found.samples.values.shape[1:], False, columns=found.columns, classes=found.labels or ()
    )


def question(files, **fields):
    with pytest.raises(InputError) as caught:
        read(files, **fields)
    return caught.value.field, caught.value.choices


FORMS = (
    "%d-%b-%y|%B %d, %Y|%d %b %Y %H:%M|%m/%d/%y|%Y/%m/%d|%I:%M %p|%H:%M:%S|%Y-%m|%b-%y|%A|%Y%m%d"
)
FORMS += (
    "|%Y%m%d%H%M%S|%Y-%m-%dT%H:%M:%SZ|%a, %d %b %Y %H:%M:%S GMT|%Y-W%W|%c|%d. %B %Y|%Y年%m月%d日"
)
FORMS += "|%Y_%m_%d|%Y%m%d %H:%M|%Y%m%d_%H%M|%Hh%M|%d-Okt-%y|Q1 %Y|%Y%m|0 days %H:%M:%S"
TIMES = {form: [moment.strftime(form) for moment in MOMENTS] for form in FORMS.split("|")} | {
    "unix": [int(moment.timestamp()) for moment in MOMENTS],
    "unix shuffled": [int(MOMENTS[7 * at % N].timestamp()) for at in range(N)],
    "unix ms": [int(moment.timestamp()) * 1000 for moment in MOMENTS],
    "unix fractions": [moment.timestamp() + 0.25 for moment in MOMENTS],
    "spreadsheet days": [45_600 + at // 4 for at in range(N)],
    "spreadsheet days shuffled": [45_600 + 7 * at % 9 for at in range(N)],
    "one spreadsheet day": [45_600] * N,
    "unix in 2001": [1_000_000_000 + 60 * at for at in range(N)],
    "spreadsheet times": [45_600 + at / 8 for at in range(N)],
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_times_are_neither_label_nor_feature_whatever_their_header(times):
    for header in (True, False):
        for table in (csv(header, w=times, a=HEAT, b=LOAD), csv(header, a=HEAT, b=LOAD, w=times)):
            found = read(table)
            assert_array_equal(found.samples.values, np.c_[HEAT, LOAD])
            assert found.labels is None


@pytest.mark.parametrize(
    "name, cells",
    [
        ("machine_id", [3, 4, 5] * 20),
        ("SensorID", ["a7", "b2"] * 30),
        ("serial_no", range(90_000, 0, -1500)),
        ("Time (s)", [at / 4 for at in range(N)]),
        ("userid", range(90_000, 0, -1500)),
        ("lot", [f"{at // 3:032x}a"[1:] for at in range(N)]),
        ("hour", [at % 24 for at in range(N)]),
        ("remark", [f"checked by shift {at} today" for at in range(N)]),
    ],
)
def test_ids_clocks_and_free_text_are_left_out_and_listed(name, cells):
    found = read(csv(a=HEAT, b=LOAD, **{name: cells}))
    assert (found.samples.values.shape, found.labels) == ((N, 2), None)
    assert f"Left out of t.csv: column 3 ({name}) as " in " ".join(found.notes)


@pytest.mark.parametrize(
    "name, cells",
    [
        ("cycle_time", LOAD),
        ("income", [40_000 + 977 * at % 9000 for at in range(N)]),
        ("bytes", [1_300_000_000 + at * 7 % N * 10**7 for at in range(N)]),
        ("mach_number", LOAD),
        ("humid", LOAD),
    ],
)
def test_measurements_that_resemble_times_or_ids_stay(name, cells):
    assert_array_equal(read(csv(**{name: cells}, a=HEAT)).samples.values, np.c_[cells, HEAT])


def test_times_and_ids_are_used_when_asked_for():
    table = csv(id=range(N), date=[moment.isoformat() for moment in MOMENTS], a=HEAT)
    found = read(table, keep_columns=["id", "date"])
    assert_array_equal(np.diff(found.samples.values[:, :2], axis=0), [[1, 9 * 3600]] * (N - 1))
    assert shown_row(found.columns, found.samples.values[0])["date"].startswith("2025-11-20T06:00")
    assert read(table, label_column="date").labels[0] == "2025-11-20T06:00:00"


@pytest.mark.parametrize(
    "columns, choices",
    [
        ({"sold": FLAG, "a": HEAT, "soil": SOIL, "b": LOAD}, ["sold", "soil"]),
        ({"a": HEAT, "sold": FLAG, "b": LOAD}, ["sold"]),
        ({"a": HEAT, "b": LOAD, "sold": FLAG}, ["sold"]),
        ({"soil": SOIL, "a": HEAT, "tree": KIND}, ["soil", "tree"]),
        ({"mood": FLAG, "a": HEAT, "Usage": ["Training", "PublicTest"] * 30}, ["mood"]),
        ({"class": KIND, "a": HEAT, "target": FLAG}, ["class", "target"]),
        ({"a": HEAT, "target": LOAD}, ["target"]),
        ({"person_id": [7, 8, 9] * 20, "a": HEAT, "b": LOAD}, ["person_id"]),
    ],
)
def test_an_unnamed_label_is_asked_for(columns, choices):
    assert question(csv(**columns)) == ("label_column", [*choices, "none"])
    for choice in choices:
        assert set(read(csv(**columns), label_column=choice).labels) <= set(columns[choice])
    assert read(csv(**columns), label_column="none").labels is None


def test_many_small_classes_are_not_taken_for_free_text():
    names = [f"p{7 * at % 40}" for at in range(N)]
    assert read(csv(a=HEAT, b=LOAD, who=names)).labels == names


@pytest.mark.parametrize("names", [("sun", "rain"), ("mark 1", "mark 2"), ("50:50", "70:30")])
def test_labels_that_resemble_times(names):
    assert read(csv(a=HEAT, b=LOAD, w=names * 30)).labels == list(names * 30)


def test_names_with_one_row_each_are_asked_about():
    names = [letter * 3 for letter in "abcdefghij"]
    assert question(csv(a=HEAT[:10], b=LOAD[:10], who=names)) == ("label_column", ["who", "none"])


def test_rare_categories_among_many_get_no_feature():
    towns = ["ely"] * 20 + [f"t{at // 2}" for at in range(40)]
    found = read(csv(a=HEAT, town=towns, label=KIND))
    assert found.columns["encodings"][1]["categories"] == ["ely"]


def test_a_second_spelling_of_the_label_is_no_feature():
    found = read(csv(label_name=KIND, a=HEAT, label=[0, 1, 2] * 20))
    assert (found.samples.values.shape, found.labels[:3]) == ((N, 1), [0, 1, 2])


def test_a_table_of_nothing_but_text():
    for header in (True, False):
        found = read(
            csv(header, soil=SOIL, shade=["yes", "no"] * 30, tree=KIND), label_column="last"
        )
        assert (found.samples.values.shape, found.labels) == ((N, 5), KIND)
    query = ask({"q.csv": b"sand,no\n"}, model_of(found))
    assert_array_equal(query.parts[0].values, found.samples.values[1:2])


@pytest.fixture(scope="module")
def trained():
    return read(csv(a=["", *HEAT[1:]], soil=SOIL, b=LOAD, label=KIND))


MEDIAN = float(np.median(HEAT[1:]))


def test_categories_are_one_hot_and_gaps_take_the_median(trained):
    expected = [[MEDIAN, 1, 0, 0, LOAD[0]], [HEAT[1], 0, 0, 1, LOAD[1]]]
    assert trained.samples.values[:2].tolist() == expected
    assert shown_row(trained.columns, trained.samples.values[1]) == {
        "a": HEAT[1],
        "soil": "sand",
        "b": LOAD[1],
    }
    assert json.loads(json.dumps(trained.columns, allow_nan=False)) == trained.columns


@pytest.mark.parametrize(
    "name, content",
    [
        ("q.csv", "b,soil,a\n1,SAND,\n2,peat,5\n,,6\n"),
        ("q.csv", "?,sand,1\n5,peat,2\n6,,\n"),
        ("q.json", '[{"soil": "sand", "b": 1}, {"a": 5, "soil": "peat", "b": 2}, {"a": 6}]'),
        ("q.json", '{"samples": [[null, "sand", 1], [5, "peat", 2], [6, null, null]]}'),
    ],
)
def test_queries_and_added_rows_are_encoded_as_training_was(trained, name, content):
    middle = sorted(LOAD)[N // 2 - 1]
    expected = [[MEDIAN, 0, 0, 1, 1], [5, 0, 0, 0, 2], [6, 1, 0, 0, middle]]
    before = pickle.dumps(trained.columns)
    assert ask({name: content.encode()}, model_of(trained)).parts[0].values.tolist() == expected
    added = read({name: content.encode()}, model_of(trained), labels="oak")
    assert added.samples.values.tolist() == expected
    assert "not among the model's categories" in added.notes[-1] and "peat" in added.notes[-1]
    assert pickle.dumps(trained.columns) == before


def test_one_row_whose_last_cell_is_empty(trained):
    values = ask({"q.csv": b"5,sand,\n"}, model_of(trained)).parts[0].values
    assert values.tolist() == [[5, 0, 0, 1, sorted(LOAD)[N // 2 - 1]]]


def test_a_lone_row_whose_class_is_called_target_is_no_header():
    model = model_of(read(csv(False, a=HEAT, b=LOAD, c=["target", "clutter"] * 30)))
    assert ask({"q.csv": b"1,2,target\n"}, model, labelled=True).labels == ["target"]


def test_skipped_rows_keep_their_index(trained):
    files = {"1.csv": b"a,soil,b\n,sand,1\n2,sand,3\n4,,5\n", "2.csv": b"a,soil,b\n1,loam,2\n"}
    queries = ask(files, model_of(trained), skip_incomplete=True)
    assert list(queries.indices) == [1, 3]
    assert [one["source"] for one in queries.skipped] == ["1.csv row 2", "1.csv row 4"]


def test_released_columns_still_read_and_show_rows():
    columns = {"names": ["id", "a", "b", "kind"], "width": 4, "features": [1, 2], "label": 3}
    target = ModelInput((2,), False, columns=columns, classes=["x"])
    assert ask({"q.csv": b"b,a\n1,2\n"}, target).parts[0].values.tolist() == [[2, 1]]
    assert shown_row(columns, np.array([2.0, 1.0])) == {"a": 2, "b": 1}
    with pytest.raises(DataError, match="skip_incomplete"):
        ask({"q.csv": b"b,a\n1,\n"}, target)


def test_a_split_column_holds_rows_out_of_training_and_of_the_fill():
    split = ["train", "train", "test"] * 20
    heat = ["" if at < 3 else 1000 if at % 3 == 2 else 7 for at in range(N)]
    table = csv(split=split, a=heat, b=LOAD, label=FLAG)
    found = read(table)
    assert (len(found.samples), found.test.labels) == (40, FLAG[2::3])
    assert found.test.samples.values[0].tolist() == [7, LOAD[2]]
    assert list(ask(table, model_of(found)).indices) == list(range(N))
    assert ask(table, model_of(found), labelled=True).labels == FLAG[2::3]
    assert "mixes its train and test" in refusal(table, labels=KIND)


def test_a_column_of_periods_is_never_the_label_unasked():
    weeks = [f"Week {1 + at // 15}" for at in range(N)]
    table = csv(when=weeks, heat=HEAT, load=LOAD)
    assert question(table) == ("label_column", ["when", "none"])
    assert question(csv(False, a=HEAT, b=LOAD, c=weeks)) == ("label_column", [3, "none"])
    assert read(table, label_column="when").labels == weeks
    assert read(table, label_column="none").samples.values.shape == (N, 2)
    assert read(table, label_column="none", keep_columns="when").samples.values.shape == (N, 6)
    assert read(csv(when=weeks, heat=HEAT, tree=KIND)).labels == KIND
    assert read(csv(heat=HEAT, label=weeks)).labels == weeks


def test_a_test_part_without_labels():
    labels = [kind if at < 45 else "" for at, kind in enumerate(KIND)]
    found = read(csv(a=HEAT, label=labels, set=["train"] * 45 + ["test"] * 15))
    assert (found.labels, found.test) == (KIND[:45], None)


def test_the_encoding_comes_from_every_training_file_and_no_test_file():
    files = csv(name="test.csv", a=HEAT, soil=["peat"] * N)
    files |= csv(name="train/1.csv", a=HEAT, soil=["clay"] * N, label=KIND)
    files |= csv(name="train/2.csv", a=HEAT, soil=["sand"] * N, label=KIND)
    assert read(files).columns["encodings"][1]["categories"] == ["clay", "sand"]


def test_the_answer_to_the_label_question_holds_for_a_test_table_without_it():
    files = csv(name="train.csv", Survived=FLAG, Age=HEAT, Port=SOIL, Fare=LOAD)
    files |= csv(name="test.csv", Age=HEAT, Port=SOIL, Fare=LOAD)
    assert question(files) == ("label_column", ["Survived", "Port", "none"])
    assert read(files, label_column="Survived").labels == FLAG


def test_a_nul_byte_is_named_with_its_row():
    assert "NUL byte in row 3" in refusal({"t.csv": b"a,b\n1,2\n3,\0\0\n"})
    unmarked = {"t.csv": "a,b\n1.5,2.5\n".encode("utf-16-le")}
    assert read(unmarked, encoding="utf-16-le").samples.values.tolist() == [[1.5, 2.5]]


def test_pixels_in_one_cell():
    pixels = RANDOM.integers(0, 256, (N, 9))
    found = read(csv(label=FLAG, pixels=[" ".join(map(str, row)) for row in pixels]))
    assert_array_equal(found.samples.values, pixels)


def test_signs_of_money_and_percent_are_read_and_units_are_named():
    found = read(csv(a=[f"${x}" for x in HEAT], b=[f"{x} %" for x in LOAD]))
    assert_array_equal(found.samples.values, np.c_[HEAT, LOAD])
    assert question(csv(a=HEAT, b=[f"{x} kg" for x in LOAD], label=KIND)) == (
        "ignore_columns",
        ["b"],
    )
