"""Sets as their authors and tools lay them out."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from openpyxl import Workbook

from tensormachines.app.readers import Limits, ModelInput
from tensormachines.core.errors import TooLargeError
from tests.readers.making import (
    ask,
    noise,
    picture,
    pictures,
    question,
    read,
    refusal,
    saved,
    zipped,
)

ONE_CLASS = ModelInput((20, 16), True)


def photos(*names):
    return {name: picture(noise(20, 16, seed=at)) for at, name in enumerate(names)}


def defect(row):
    marked = np.zeros((20, 16), bool)
    marked[row : row + 3, 2:9] = True
    return marked


def mask(row, level=255, kind="PNG"):
    return picture(defect(row) * np.uint8(level), kind, quality=95)


def csv(*rows):
    return "\n".join(rows).encode()


def rows_of(masks):
    return [None if one is None else int(one.any(axis=1).argmax()) for one in masks]


def test_mvtec_masks_come_beside_their_test_pictures():
    tested = ["good/000", "cut/000", "cut/001", "dent/000"]
    files = photos("nut/train/good/000.png", *(f"nut/test/{name}.png" for name in tested))
    files |= {f"nut/ground_truth/{name}_mask.png": mask(at) for at, name in enumerate(tested) if at}
    found = read({"nut.zip": zipped(dict(sorted(files.items())))})
    assert (found.labels, found.masks) == (["good"], None)
    assert (found.test.labels, rows_of(found.test.masks)) == (
        ["cut", "cut", "dent", "good"],
        [1, 2, 3, None],
    )
    queries = ask(files, ONE_CLASS, labelled=True)
    assert (queries.labels, rows_of(queries.masks)) == (
        ["good", "cut", "cut", "dent"],
        [None, 1, 2, 3],
    )
    assert_array_equal(queries.masks[1], defect(1), strict=True)
    assert len(ask(files, ONE_CLASS).indices) == 5


def test_loco_joins_the_masks_of_a_picture():
    files = photos("train/good/000.png", "validation/good/000.png", "test/good/000.png")
    files |= photos("test/logical/000.png", "test/logical/001.png")
    for name, row in {"000/000": 1, "000/001": 9, "001/000": 5}.items():
        files[f"ground_truth/logical/{name}.png"] = mask(row, 240)
    masks = read(files | {"defects_config.json": b'[{"defect_name": "a"}]'}).test.masks
    assert masks[0] is None
    assert_array_equal(masks[1:], [defect(1) | defect(9), defect(5)])


def test_visa_by_its_folders_or_by_a_split_table():
    names = [f"pcb/Data/Images/{name}.JPG" for name in ("Normal/0", "Normal/1", "Anomaly/0")]
    files = photos(*names) | {"pcb/Data/Masks/Anomaly/0.png": mask(4, level=2)}
    files["pcb/image_anno.csv"] = csv(
        "image,label,mask", f"{names[0]},normal,", f"{names[1]},normal,", f"{names[2]},melt,x"
    )
    found = read(files)
    assert (found.labels, rows_of(found.masks)) == (
        ["Normal", "Normal", "Anomaly"],
        [None, None, 4],
    )

    def split(*parts):
        rows = map("{},{},{}".format, parts, ("normal", "normal", "anomaly"), names)
        return csv("split,label,image", "test,anomaly,gum/Data/Images/Normal/0.JPG", *rows)

    files |= {
        "1cls.csv": split("train", "test", "test"),
        "2cls.csv": split("train", "test", "train"),
    }
    assert question(files) == ("label_file", ["1cls.csv", "2cls.csv"])
    found = read(files, label_file="1cls.csv")
    assert (found.labels, found.test.labels) == (["normal"], ["normal", "anomaly"])


@pytest.mark.parametrize(
    "path", ["mask/crack/0.png", "masks/0.png", "crack/0_mask.png", "crack/0_GT.jpg"]
)
def test_without_a_split_folders_are_classes_and_masks_are_not(path):
    files = photos("good/0.png", "crack/0.png") | {
        path: mask(8, kind="JPEG" if "jpg" in path else "PNG")
    }
    found = read(files)
    assert (found.labels, rows_of(found.masks)) == (["good", "crack"], [None, 8])
    assert not found.skipped and f"{path} are masks" in found.notes[0]
    assert len(read(files, masks=False, folder_level=1).labels) == 3


def test_a_class_may_be_called_mask():
    assert read(photos("mask/0.png", "no_mask/0.png")).labels == ["mask", "no_mask"]
    files = {"mask/0.png": mask(1)} | photos("mask/1.png", "mask/2.png", "bare/0.png")
    assert read(files).labels == ["mask"] * 3 + ["bare"]
    assert read({"masks/a/0.png": mask(1), "masks/b/0.png": mask(2)}).labels == ["a", "b"]


def test_the_good_part_under_other_names():
    assert read(pictures("train/good/1.png", "test/cut/1.png")).test.labels == ["cut"]
    found = read(pictures("train/normal/1.png", "test/ok/1.png", "test/ko/1.png"))
    assert (found.labels, found.test.labels) == (["normal"], ["normal", "ko"])
    named = pictures("train/good/top_1.png", "train/good/side_1.png", "test/bad/top_2.png")
    assert read(named).labels == ["good", "good"]


def test_several_inspected_objects_are_a_question():
    parts = ("train/good", "test/good", "test/bad")
    files = pictures(*(f"{one}/{part}/1.png" for one in ("nut", "pill") for part in parts))
    assert question(files) == ("folder_level", [1, 3])


THREE = pictures("img/a.png", "img/b.png", "img/c.png")
RECORDS = [
    {"file_name": f"{name}.png", "label": label} for name, label in zip("abc", "xyx", strict=True)
]


def workbook(records):
    book = Workbook()
    for row in [records[0], *(one.values() for one in records)]:
        book.active.append(list(row))
    return saved(book.save)


def parquet(records, **metadata):
    table = pa.Table.from_pylist(records).replace_schema_metadata(metadata)
    return saved(lambda buffer: pq.write_table(table, buffer))


LABEL_FILES = {
    "img/metadata.jsonl": "\n".join(map(json.dumps, RECORDS)).encode(),
    "rows.json": json.dumps(RECORDS).encode(),
    "by_class.json": b'{"x": ["a.png", "c.png"], "y": ["b.png"]}',
    "by_column.json": b'{"file": ["a.png", "b.png", "c.png"], "label": ["x", "y", "x"]}',
    "sheet.xlsx": workbook(RECORDS),
    "metadata.parquet": parquet(RECORDS),
    "img/_classes.csv": csv("filename, x, y", "a.png, 1, 0", "b.png, 0, 1", "c.png, 1, 0"),
    "truth.csv": csv("image,x,y,z", "a,1.0,0.0,0.0", "b,0.0,1.0,0.0", "c,1.0,0.0,0.0"),
    "indexed.csv": csv(",id,breed", "0,a,x", "1,b,y", "2,c,x"),
    "spaces.csv": csv("file,label", "a.png,x\u00a0", "b.png,\u200by", "c.png, x"),
    "_annotations.csv": csv(
        "filename,class,xmin", "a.png,x,1", "a.png,x,9", "b.png,y,2", "c.png,x,3"
    ),
}


@pytest.mark.parametrize("name", LABEL_FILES)
def test_label_files_of_every_kind(name):
    found = read({"set.zip": zipped(THREE | {name: LABEL_FILES[name]})})
    assert (found.labels, found.labels_from, found.skipped) == (["x", "y", "x"], "table", [])


@pytest.mark.parametrize(
    "table, field, choices",
    [
        (csv("file,x,y", "a,1,1", "b,0,1", "c,1,0"), "label_column", ["x", "y"]),
        (csv("file,text", "a,A cat", "b,A dog", "c,Two cats"), "label_column", ["text"]),
        (
            csv("file,subject,person", "a,x,k", "b,y,k", "c,x,l"),
            "label_column",
            ["subject", "person"],
        ),
        (csv("file,subject,mood", "a,k,x", "b,k,y", "c,l,x"), "label_column", ["subject", "mood"]),
        (csv("file,label", "a,", "b,", "c,"), "labels_from", ["none"]),
        (csv("file,label", "a,x", "b,y", "c,"), "skip_incomplete", [True]),
    ],
)
def test_an_unclear_table_is_a_question_that_its_choices_settle(table, field, choices):
    files = THREE | {"table.csv": table}
    assert question(files) == (field, choices)
    assert read(files, **{field: choices[0]}).samples


@pytest.mark.parametrize(
    "tables",
    [
        {"m.csv": csv("file,label,split", "a,x,train", "b,y,train", "c,x,test")},
        {"m.csv": csv("file,kind,data set", "a,x,Training", "b,y,Training", "c,x,valid")},
        {"m.csv": csv("file,label,is_valid", "a,x,False", "b,y,False", "c,x,True")},
        {"train.csv": csv("id,label", "a,x", "b,y"), "test.csv": csv("id,label", "c,x")},
        {"labels.csv": csv("a,x", "b,y", "c,x"), "train.txt": csv("a", "b"), "test.txt": b"c"},
    ],
)
def test_a_split_in_tables(tables):
    found = read(THREE | tables)
    assert (found.labels, found.test.sources, found.test.labels) == (
        ["x", "y"],
        ["img/c.png"],
        ["x"],
    )


def test_a_submission_form_is_no_truth():
    files = pictures("train/1.png", "train/2.png", "test/1.png")
    files["trainLabels.csv"] = csv("id,label", "1,x", "2,y")
    files["sampleSubmission.csv"] = csv("id,label", "1,x")
    found = read(files)
    assert (found.labels, found.test) == (["x", "y"], None)


@pytest.mark.parametrize(
    "names",
    [
        "train/x.0.png train/y.0.png test1/1.png",
        "seg_train/seg_train/x/1.png seg_train/seg_train/y/1.png seg_pred/seg_pred/1.png",
        "train/x/1.png train/y/1.png test/unknown/1.png",
        "x/1.png y/1.png unlabeled/1.png",
        "x/1.png y/1.png test/1.png",
    ],
)
def test_an_extra_folder_without_labels_is_left_out_with_a_note(names):
    found = read(pictures(*names.split()))
    assert (found.labels, found.test) == (["x", "y"], None)
    assert any("not used" in note for note in found.notes)


def test_folders_that_only_sound_like_a_split():
    assert read(pictures("control/1.png", "test/1.png")).labels == ["control", "test"]
    vehicles = pictures(*(f"{a}/{b}/1.png" for a in ("train", "test") for b in ("car", "train")))
    assert read(vehicles).labels == read(vehicles).test.labels == ["car", "train"]
    three = pictures("train/1.png", "test/1.png", "car/1.png")
    assert question(three) == ("folder_level", [1])
    assert read(three, folder_level=1).labels == ["train", "test", "car"]
    assert "more/a/1.png lies outside" in refusal(
        pictures("train/a/1.png", "train/b/1.png", "test/a/1.png", "more/a/1.png")
    )


def test_teachable_machine():
    project = pictures("Class 1-!-0.jpg", "Photo-!-0.jpg") | {"manifest.json": b'{"type": "image"}'}
    assert read({"project.tm": zipped(project)}).labels == ["Class 1", "Photo"]
    samples = {f"{name}-samples.zip": zipped(pictures("0.jpg")) for name in ("up", "down")}
    assert read(samples).labels == ["up", "down"]


@pytest.mark.parametrize(
    "name, content",
    [
        ("labels/a.txt", b"0 0.5 0.5 0.2 0.2\n"),
        ("img/a.xml", b"<annotation/>"),
        ("img/a.json", b'{"shapes": []}'),
        (
            "instances.json",
            b'{"images": [{"file_name": "a.png"}], "categories": [{"id": 1}, {"id": 2}]}',
        ),
        ("labels.pkl", b"\x80\x04K\x01."),
    ],
)
def test_what_looks_like_labels_never_gives_a_one_class_model(name, content):
    files = {"set.zip": zipped(THREE | {name: content})}
    assert name in refusal(files) and question(files) == ("labels_from", ["none"])
    assert read(files, labels_from="none").labels is None
    assert read({"set.zip": zipped(pictures("x/a.png", "y/b.png") | {name: content})}).labels == [
        "x",
        "y",
    ]


@pytest.mark.parametrize(
    "form",
    ["exp{}_num_19{}.jpg", "run_{}_{}.png", "Batch{}-{}.png", "{}_00{}.png", "part_{}ms_{}.png"],
)
def test_names_of_runs_are_a_question(form):
    files = pictures(*(form.format(run, at) for run in (1, 2) for at in (1, 2)))
    assert question(files) == ("labels_from", ["names", "none"])
    assert len(set(read(files, labels_from="names").labels)) == 2


@pytest.mark.parametrize(
    "names",
    [
        "left_1 left_2 right_1 right_2",
        "cat.1 cat.2 dog.1 dog.2 cover",
        "partA_1 partA_2 partB_1 partB_2",
        "gear-a-1 gear-a-2 gear-b-1 gear-b-2",
    ],
)
def test_names_that_may_be_classes_are_a_question(names):
    assert question(pictures(*(f"{name}.png" for name in names.split())))[0] == "labels_from"


@pytest.mark.parametrize("classes", ["ann ana", "annB bobC", "A B", "classA classB", "sA sB"])
def test_a_last_letter_alone_is_no_question(classes):
    files = pictures(*(f"{name}_{at}.png" for name in classes.split() for at in (1, 2)))
    assert read(files).labels[::2] == classes.split()


def test_no_class_is_dropped_in_silence():
    dicom, unknown = bytes(128) + b"DICM", b"\1\2\3"
    two = pictures("ann/1.png", "bob/1.png")
    for files in (
        two | {"eve/1.dcm": dicom},
        pictures("ann/1.png") | {"eve/1.xyz": unknown},
        pictures("s/ann_1.png", "s/bob_1.png") | {"s/eve_1.dcm": dicom},
    ):
        assert question(files) == ("skip_damaged", [True]) and "class eve" in refusal(files)
        assert "class eve" in str(read(files, skip_damaged=True).notes)
    assert "class eve" in str(read(two | {"eve/1.xyz": unknown}).notes)
    assert "class eve" in str(read(two | {"eve/1.png": b""}, skip_damaged=True).notes)
    assert "class" not in str(read(two | {"ann/raw/1.dcm": dicom}).notes)
    table = csv("file,label", "a,x", "b,y", "c,x", "d,z")
    assert "these labels: z" in str(read(THREE | {"labels.csv": table}).notes)


def test_parquet_of_pictures():
    def part(*labels):
        cells = [{"bytes": picture(noise(5, 4)), "path": None}] * len(labels)
        features = {"info": {"features": {"label": {"names": ["cat", "dog"]}}}}
        records = [
            {"image": one, "label": label, "mask": mask(2) if label else None}
            for one, label in zip(cells, labels, strict=True)
        ]
        return parquet(records, huggingface=json.dumps(features))

    files = {"train-00000-of-00001.parquet": part(0, 1), "test-00000-of-00001.parquet": part(-1)}
    found = read(files | {"validation-00000-of-00001.parquet": part(1)})
    assert (found.labels, found.test.labels) == (["cat", "dog"], ["dog"])
    assert rows_of(found.masks) == [None, 2]
    assert_array_equal(found.samples.values[1], noise(5, 4))
    assert len(ask(files, ONE_CLASS).indices) == 3
    assert "max_files" in refusal(files, TooLargeError, limits=Limits(max_files=3))
    assert "max_pixels" in refusal(files, TooLargeError, limits=Limits(max_pixels=19))
    assert "p.parquet[0] has no picture" in refusal({"p.parquet": parquet([{"image": b"?"}])})


def test_evaluating_does_not_decode_the_training_part():
    cut = {"train/good/1.png": picture(noise(9, 9))[:50]}
    queries = ask(cut | pictures("test/dent/1.png"), ONE_CLASS, labelled=True)
    assert (queries.labels, queries.normal) == (["dent"], "good")
    vehicles = ask(pictures("car/1.png", "train/1.png"), ONE_CLASS, labelled=True)
    assert [one[0, 0] for one in vehicles.parts[0].values] == [0, 1]
    assert (vehicles.labels, vehicles.normal) == (["car", "train"], None)


def test_labels_are_spelled_as_a_stored_model_has_them():
    model = ModelInput((4, 3), True, classes=["red\u00a0rose", "lily"])
    files = pictures("red rose/1.png", "lily/1.png")
    assert read(files, model).labels == ask(files, model, labelled=True).labels == model.classes


def test_a_damaged_mask_is_still_a_mask():
    files = photos("good/0.png", "cut/0.png", "cut/1.png")
    files |= {"masks/cut/0.png": mask(1)[:50], "masks/cut/1.png": mask(2)}
    assert question(files) == ("skip_damaged", [True])
    assert rows_of(read(files, skip_damaged=True).masks) == [None, None, 2]


def test_faults_of_a_label_file_are_told():
    numbered = csv("file,label,split", "a,x,0", "b,y,1", "c,x,2")
    assert "`split` of m.csv was not used" in str(read(THREE | {"m.csv": numbered}).notes)
    assert "not valid JSON" in refusal(THREE | {"m.json": b'[{"file": "a.png", "label": 1},]'})
    assert "`encoding`" in refusal(THREE | {"m.csv": "a.png,café".encode("cp1252")})


def test_the_lack_of_labels_is_noted_only_for_a_new_model():
    assert "count as normal" in str(read(photos("a.png", "b.png")).notes)
    assert read(photos("a.png", "b.png"), ONE_CLASS).notes == []
