"""Layouts of well-known public sets, each with something that can lead a reader astray."""

import json

import pytest

from tests.readers.making import pictures, question, read, refusal, zipped
from tests.readers.test_layouts import csv, mask, photos, rows_of


def lines(key, *values):
    records = ({"file_name": f"{at}.png", key: one} for at, one in enumerate(values))
    return {"metadata.jsonl": csv(*map(json.dumps, records))}


@pytest.mark.parametrize("masks_first", [True, False])
def test_magnetic_tile_names_a_mask_like_its_photo(masks_first):
    names = ["MT_Free/Imgs/exp1_num_7", "MT_Crack/Imgs/exp2_num_8"]
    masks = {f"{name}.png": mask(at + 3) for at, name in enumerate(names)}
    shots = photos(*(f"{name}.jpg" for name in names))
    found = read({"s.zip": zipped(masks | shots if masks_first else shots | masks)})
    assert (found.labels, rows_of(found.masks)) == (["MT_Free", "MT_Crack"], [3, 4])


def test_drawings_and_photos_saved_twice_are_no_masks():
    files = {"a/1.png": mask(1)} | photos("b/1.jpg", "b/1.png") | {"b/2.png": mask(2)}
    assert read(files).sources == [*files]


@pytest.mark.parametrize("path", ["bad/mask_0.png", "mask_bad/0.png"])
def test_the_word_mask_may_come_first(path):
    found = read(photos("good/0.png", "bad/0.png") | {path: mask(5)})
    assert (found.labels, rows_of(found.masks)) == (["good", "bad"], [None, 5])


def test_anomalib_with_normal_pictures_to_test_on():
    found = read(pictures("normal/1.png", "normal_test/1.png", "abnormal/1.png"))
    assert (found.labels, found.test.labels) == (["normal"], ["normal", "abnormal"])


def test_several_objects_of_visa_are_a_question():
    kinds = ("Normal", "Anomaly")
    files = pictures(*(f"{one}/Data/Images/{kind}/1.JPG" for one in "ab" for kind in kinds))
    assert question(files) == ("folder_level", [1, 4])
    assert read(files, folder_level=4).labels == [*kinds] * 2


def test_a_second_copy_inside_a_set_is_no_class():
    tops = ("xray", "xray/xray")
    names = [
        f"{top}/{part}/{one}/1.png" for top in tops for part in ("train", "test") for one in "ab"
    ]
    assert "one copy" in refusal(pictures(*names))


def test_roboflow_has_columns_of_any_name_and_number():
    files = pictures("train/a.jpg", "train/b.jpg", "train/c.jpg", "valid/d.jpg")
    files["train/_classes.csv"] = csv(
        "filename, Unlabeled, rock, target", "a.jpg, 0, 1, 0", "b.jpg, 0, 0, 1", "c.jpg, 1, 0, 0"
    )
    files["valid/_classes.csv"] = csv("filename, rock", "d.jpg, 1")
    found = read(files)
    assert (found.labels, found.test.labels) == (["rock", "target"], ["rock"])
    assert read(files, labels_from="table").labels[-1] == "Unlabeled"


@pytest.mark.parametrize(
    "names",
    ["train/x/1 train/y/1 train/Unlabeled/1 test/x/1", "x/1 y/1 pred/1", "x/1 y/1 unlabelled/1"],
)
def test_a_folder_that_says_it_has_no_labels_is_no_class(names):
    found = read(pictures(*(f"{name}.png" for name in names.split())))
    assert found.labels == ["x", "y"] and "not used" in str(found.notes)


def test_names_of_a_detection_set_are_a_question():
    files = pictures("images/cat_1.jpg", "images/dog_1.jpg") | {"labels/cat_1.txt": b"0 1 1 1 1"}
    assert question(files) == ("labels_from", ["names", "none"])


def test_a_list_is_a_label_only_if_it_holds_one():
    files = pictures("0.png", "1.png")
    assert read(files | lines("labels", ["x"], ["y"])).labels == ["x", "y"]
    for cell in (["x", "y"], [{"label": "x", "box": [1, 2]}]):
        assert question(files | lines("labels", ["x"], cell)) == ("labels_from", ["none"])


@pytest.mark.parametrize("key, cell", [("text", "a red cup"), ("taken", "2024-01-05")])
def test_captions_and_dates_that_repeat_are_no_labels(key, cell):
    files = pictures("0.png", "1.png") | lines(key, cell, cell)
    assert question(files) == ("label_column", [key])


KAGGLE = pictures("train/a.png", "train/b.png", "test/c.png")
TRAIN = {"train.csv": csv("image,sex,target", "a,m,0", "b,f,1")}


@pytest.mark.parametrize(
    "other",
    [
        {"test.csv": csv("image,sex", "c,m")},
        {"test.csv": csv("image,sex,age", "c,m,40")},
        {"label_num_to_name_map.json": b'{"a": "mole", "z": "spot"}'},
    ],
)
def test_tables_of_other_facts_give_way_to_the_one_with_labels(other):
    for fields in ({}, {"label_column": "target"}):
        found = read(KAGGLE | TRAIN | other, **fields)
        assert (found.labels, found.test) == ([0, 1], None)


def test_class_folders_beside_tables():
    files = pictures("train/x/a.png", "train/y/b.png", "test/c.png")
    drivers = {"list.csv": csv("subject,img", "p1,a.png", "p1,b.png")}
    assert question(files | drivers) == ("labels_from", ["folders", "table"])
    assert read(files | drivers, labels_from="folders").labels == ["x", "y"]
    assert read(files | {"list.csv": csv("category,img", "x,a.png", "y,b.png")}).labels == [
        "x",
        "y",
    ]
    found = read(files | {"Test.csv": csv("Width,ClassId,Path", "30,y,test/c.png")})
    assert (found.labels, found.test.labels) == (["x", "y"], ["y"])


def test_a_split_column_may_mark_files_as_unused():
    rows = ("a,x,train", "b,y,train", "c,x,test", "d,y,unused")
    found = read(pictures(*(f"{one}.png" for one in "abcd")) | {"m.csv": csv("f,label,at", *rows)})
    assert (found.labels, found.test.labels) == (["x", "y"], ["x"])


def test_tables_may_share_the_files_among_them():
    tables = {"labels.csv": csv("file,label", "a,x"), "more.csv": csv("b,y")}
    assert read(pictures("a.png", "b.png") | tables).labels == ["x", "y"]


def test_classes_that_sound_like_something_else():
    table = {"m.csv": csv("file,vehicle", "a,train", "b,train", "c,car")}
    assert read(pictures("a.png", "b.png", "c.png") | table).labels == ["train", "train", "car"]
    assert read(pictures("pred/1.png", "prey/1.png")).labels == ["pred", "prey"]
    assert read(pictures("train/dev/1.png", "train/al/1.png", "test/dev/1.png")).test
    assert read({"gt/1.png": mask(1), "lt/1.png": mask(2)}).labels == ["gt", "lt"]


@pytest.mark.parametrize("name", ["data_description.txt", "dataset_info.json"])
def test_the_description_of_a_table_is_no_table(name):
    files = {"train.csv": csv("a,label", "1.5,x", "2.5,y"), name: b'{"a": "Its width"}'}
    assert read({"set.zip": zipped(files)}).labels == ["x", "y"]


def test_only_the_test_part_has_a_table():
    found = read(KAGGLE | {"test_labels.csv": csv("file,label", "c,bad")})
    assert (len(found.samples), found.labels, found.test.labels) == (2, None, ["bad"])


def test_teachable_machine_samples_that_were_downloaded_twice():
    names = ("up-samples.zip", "down-samples (1).zip")
    assert read({name: zipped(pictures("0.jpg")) for name in names}).labels == ["up", "down"]


@pytest.mark.parametrize("words", ["regular overexposed", "monday friday", "rgb depth"])
def test_names_of_exposures_and_days_are_a_question(words):
    files = pictures(*(f"00{at}_{word}.png" for word in words.split() for at in (1, 2)))
    assert question(files) == ("labels_from", ["names", "none"])
