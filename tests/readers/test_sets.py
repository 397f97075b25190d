import gzip
import json
import struct
import tarfile
import unicodedata
import zipfile

import numpy as np
import pytest

from tensormachines.app.readers import Limits, ModelInput, Upload, typed_form
from tensormachines.core.errors import DataError, OptionError, TooLargeError
from tests.readers.making import (
    ask,
    deflate64_zip,
    pictures,
    question,
    read,
    refusal,
    tarred,
    zipped,
)
from tests.service import npy_bytes

TWO_CLASSES = ("a/1.png", "a/2.png", "b/1.png")
KNOWN = ModelInput((4, 3), True, classes=["s1", "s2"])
PACKINGS = {
    "loose": lambda files: files,
    "zip": lambda files: {"set.zip": zipped(files)},
    "unnamed zip": lambda files: {"": zipped(files)},
    "tar": lambda files: {"set.tar": tarred(files)},
    "tar.gz": lambda files: {"set.tar.gz": tarred(files, "w:gz")},
    "tar.xz": lambda files: {"set.tar.xz": tarred(files, "w:xz", preset=0)},
    "tar.bz2": lambda files: {"set.tbz2": tarred(files, "w:bz2")},
    "deflate64": lambda files: {"set.zip": deflate64_zip(files)},
    "zip in tar": lambda files: {"set.tar": tarred({"inner.zip": zipped(files)})},
}


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
@pytest.mark.parametrize("top", ["", "./", "faces/", "C:\\Users\\me\\faces\\", "../../"])
def test_class_folders(pack, top):
    found = read(pack(pictures(*(top + name for name in TWO_CLASSES))))
    assert (found.labels, found.labels_from) == (["a", "a", "b"], "folders")
    assert [one[0, 0] for one in found.samples.values] == [0, 1, 2]


def test_thousands_of_loose_files(tmp_path):
    (path := tmp_path / "0").write_bytes(pictures("a")["a"])
    found = read([Upload(f"set/{at % 7}/{at}.png", path) for at in range(3000)])
    assert found.labels == [at % 7 for at in range(3000)]


def test_labels_keep_their_type_and_unicode_forms_are_one_class():
    decomposed = unicodedata.normalize("NFD", "Zoë")
    names = ["7", "007", "1.10", "0.5", "Zoë", decomposed]
    found = read(pictures(*(f"{name}/{at}.png" for at, name in enumerate(names))))
    assert json.dumps(found.labels) == json.dumps([7, "007", "1.10", 0.5, "Zoë", "Zoë"])
    given = read(pictures(*"abcde"), labels=[7.0, "7", "8", True, decomposed])
    assert json.dumps(given.labels) == json.dumps([7, 7, "8", True, "Zoë"])


def zip_with_raw_name(raw, extra=b""):
    """zipfile would mark any name that is not ASCII as UTF-8."""
    info = zipfile.ZipInfo("#" * len(raw) + "\\1.png")
    info.extra = extra
    return zipped(pictures(info, "b\\1.png")).replace(b"#" * len(raw) + b"\\", raw + b"\\")


@pytest.mark.parametrize(
    "raw, fields, label",
    [
        (unicodedata.normalize("NFD", "Zoë").encode(), {}, "Zoë"),
        ("Zoë".encode("cp437"), {}, "Zoë"),
        ("Иван".encode("cp866"), {"encoding": "cp866"}, "Иван"),
    ],
)
def test_zip_names_from_macos_and_windows(raw, fields, label):
    assert read({"a.zip": zip_with_raw_name(raw)}, **fields).labels == [label, "b"]


@pytest.mark.parametrize(
    "name, encoding", [("苹果", "gbk"), ("りんご", "cp932"), ("사과", "cp949"), ("Иван", "cp866")]
)
def test_garbled_class_names_are_a_question(name, encoding):
    files = {"a.zip": zip_with_raw_name(name.encode(encoding))}
    field, choices = question(files)
    assert field == "encoding" and encoding in choices and name in refusal(files)
    assert read(files, encoding=encoding).labels == [name, "b"]
    assert read(files, labels=[1, 2]).labels == [1, 2]


@pytest.mark.parametrize(
    "name, content, words",
    [
        ("IM0001", bytes(128) + b"DICM", "DICOM"),
        ("a.dcm", b"\x08\0\5\0", "DICOM"),
        ("a.nii.gz", gzip.compress(b"\x5c\1" + bytes(342) + b"n+1\0"), "NIfTI"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c\0\4", "pack it as zip"),
        ("a.feather", b"ARROW1\0\0", "save it as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_formats_that_are_not_read_are_named(name, content, words):
    for files in ({name: content}, {"s.zip": zipped({"README": b"hi", f"a/{name}": content})}):
        assert words in refusal(files) and "is damaged" not in refusal(files)


def test_labels_that_differ_by_unseen_spaces_are_one_class():
    labels = ["red rose", " red rose ", "red\u00a0rose", "\ufeffred rose\u00a0"]
    assert read(pictures(*"abcd"), labels=labels).labels == ["red rose"] * 4
    assert read(pictures("a /1.png", "a/1.png", "7 /1.png")).labels == ["a", "a", 7]


def test_the_unicode_name_beside_a_code_page_wins():
    name = "Иван\\1.png".encode()
    extra = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, 0) + name
    assert read({"a.zip": zip_with_raw_name("Иван".encode("cp866"), extra)}).labels[0] == "Иван"


def test_tar_names_in_a_code_page_need_its_name():
    files = pictures("Zoë/1.png", "Zoé/1.png")
    old = {"a.tar": tarred(files, format=tarfile.GNU_FORMAT, encoding="cp1252")}
    assert "`encoding`" in refusal(old)
    assert read(old, encoding="cp1252").labels == ["Zoë", "Zoé"]


def test_clutter_is_skipped_and_listed():
    clutter = {
        "__MACOSX/a/._1.png": b"\0\5\x16\7",
        "a/.DS_Store": b"\0\0\0\1Bud1",
        "b/Thumbs.db": b"\xd0\xcf\x11\xe0",
        "README": b"Faces, 1, 2\nby me",
        "a/notes.txt": "café, 1".encode("cp1252"),
        "info.json": b'{"size": 3}',
        "sheet.xlsx": zipped({"a.xml": b"<a/>"}),
        "paper.pdf": b"%PDF-1.4",
    }
    found = read({"set.zip": zipped(pictures(*TWO_CLASSES, "b/license_plate.png") | clutter)})
    assert found.labels == ["a", "a", "b", "b"]
    assert {one["source"] for one in found.skipped} == set(clutter)


@pytest.mark.parametrize(
    "names, labels",
    [
        ("y/subject01.happy y/subject01.sad y/subject02.sad", "subject01 subject01 subject02"),
        ("subject01.happy.gif subject02.happy.gif", "subject01 subject02"),
        ("s1_03.png s1_04.png s10_03.png", "s1 s1 s10"),
        ("s1_happy_1.png s1_sad_1.png s2_sad_1.png", "s1 s1 s2"),
        ("Ann_Lee_0001.jpg Ann_Lee_0002.jpg Ann_Ray_0001.jpg", "Ann_Lee Ann_Lee Ann_Ray"),
        ("cat.0.jpg cat.1.jpg dog.0.jpg", "cat cat dog"),
        ("ann1.png ann2.png sam1.png sam2.png", "ann ann sam sam"),
        ("sam_1.png sam_2.png eve_1.png", "sam sam eve"),
        ("ann_up.png ann_down.png bob_up.png bob_left.png", "ann ann bob bob"),
        ("001_ann.png 002_ann.png 003_bo.png 004_bo.png", "ann ann bo bo"),
        ("1_ann.png 2_ann.png 1_bo.png 2_bo.png", "ann ann bo bo"),
        ("Doris_Day_0001.jpg Al_Gore_0001.jpg", "Doris_Day Al_Gore"),
        ("bus_1.png car_1.png train_1.png train_2.png", "bus car train train"),
        (
            "ann_2024-01-05.jpg ann_2024-02-05.jpg bo_2024-01-05.jpg bo_2024-03-01.jpg",
            "ann ann bo bo",
        ),
    ],
)
def test_labels_from_names(names, labels):
    found = read(pictures(*names.split()))
    assert (list(map(str, found.labels)), found.labels_from) == (labels.split(), "names")


@pytest.mark.parametrize(
    "names",
    [
        "s1/1.pgm|s1/2.pgm|s1/10.pgm",
        "IMG_0412.jpg|IMG_0413.jpg|DSC_0001.jpg|DSC_0002.jpg",
        "IMG_0412.jpg|IMG_E0412.jpg|IMG_0413 (1).jpg|IMG_0413 (2).jpg",
        "cam1_007.png|cam1_008.png|cam2_007.png|cam2_008.png",
        "20240105_101500.jpg|20240105_101501.jpg|20240106_090000.jpg|20240106_090001.jpg",
        "2023-12-31 10.15.00.jpg|2023-12-31 10.15.01.jpg|2024-01-05 1.jpg|2024-01-05 2.jpg",
        "IMG_20240105_1.jpg|IMG_20240105_2.jpg|PXL_20240106_1.jpg|PXL_20240106_2.jpg",
        "WIN_20240105_10_15_00_Pro.jpg|WIN_20240106_10_15_00_Pro.jpg",
        "Screenshot 2024-01-05 at 10.15.00.png|Screenshot 2024-01-06 at 11.15.00.png",
        "Photo on 1-5-24 at 10.15.jpg|Photo on 1-6-24 at 10.16.jpg",
        "100_0412.jpg|100_0413.jpg|101_0001.jpg|101_0002.jpg",
        "P1010001.jpg|P1010002.jpg|DSCN0001.jpg|DSCN0002.jpg",
        "DCIM/100APPLE/IMG_0412.jpg|DCIM/101APPLE/IMG_1001.jpg",
        "2024-01-05/1.jpg|2024-01-05/2.jpg|2024-01-06/1.jpg",
        "IMG_0412.jpg|beach_1.jpg|party_1.jpg",
        "train_1.png|train_2.png|val_1.png",
        "good_001.png|good_002.png",
        "front.png|left.png|right.png",
    ],
)
def test_photos_named_by_camera_date_or_number_have_no_labels(names):
    found = read(pictures(*names.split("|")))
    assert (found.labels, found.labels_from) == (None, "none")


def test_labels_from_is_obeyed():
    files = pictures("a/cam1_1.png", "a/cam2_1.png", "b/cam2_2.png")
    assert read(files, labels_from="names").labels == ["cam1", "cam2", "cam2"]
    assert read(files, labels_from="none").labels is None
    assert read(pictures("ann.png", "bob.png"), labels_from="names").labels == ["ann", "bob"]
    assert read(pictures("a/s1_1.png", "a/s2_1.png"), labels_from="folders").labels == ["a", "a"]
    assert "1.png" in refusal(pictures("1.png"), OptionError, labels_from="folders")
    assert "CSV" in refusal(files, OptionError, labels_from="table")
    assert "`labels`" in refusal(files, OptionError, labels_from="names", labels="x")


def test_folders_inside_class_folders():
    assert read(pictures("a/old/1.png", "a/2.png", "b/1.png")).labels == ["a", "a", "b"]
    assert read(pictures("a/images/1.png", "b/images/1.png")).labels == ["a", "b"]
    both = pictures("set/day1/ann/1.png", "set/day1/bob/1.png", "set/day2/ann/1.png")
    assert "`folder_level=3`" in refusal(both)
    assert read(both, folder_level=3).labels == ["ann", "bob", "ann"]
    assert "cover.png lies outside" in refusal(pictures(*TWO_CLASSES, "cover.png"))


def test_an_archive_for_each_class():
    archives = {name: zipped(pictures("1.png", "2.png")) for name in ("ann.zip", "bob.zip")}
    assert (
        read(archives).labels
        == read({"all.zip": zipped(archives)}).labels
        == ["ann"] * 2 + ["bob"] * 2
    )


@pytest.mark.parametrize(
    "name, table",
    [
        ("labels.csv", b"file,label\n2.png,007\n1.png,7\n3.png,x y\n"),
        ("any.csv", b"1.png,7\n2.png,007\n3.png,x y\ngone.png,9\n"),
        (
            "any.csv",
            "My set\r\n\r\nclass;age;id\r\n7;30;1\r\n007;31;2\r\nx y;32;3\r\n".encode("utf-16"),
        ),
        ("any.tsv", b"D:\\set\\img\\1.png\t7\nimg/2.png\t007\n3.png\tx y\n"),
        ("labels.txt", b"7\n007\nx y\n"),
        ("labels.json", b'{"1.png": 7, "2.png": "007", "3.png": "x y"}'),
    ],
)
def test_labels_from_a_table(name, table):
    files = pictures("img/1.png", "img/2.png", "img/3.png")
    packed = read({"set.zip": zipped({name: table} | files)})
    beside = read([Upload("set.zip", zipped(files)), Upload(name, table, "labels")])
    for found in (packed, beside):
        assert (found.labels, found.labels_from, found.skipped) == ([7, "007", "x y"], "table", [])


def test_each_side_of_a_split_may_have_its_own_table():
    tables = {"train.csv": b"1.png,a\n2.png,b", "test.csv": b"1.png,b"}
    found = read(pictures("train/1.png", "train/2.png", "test/1.png") | tables)
    assert (found.labels, found.test.labels) == (["a", "b"], ["b"])


def test_labels_after_a_space():
    assert read(pictures("1.png", "2.png") | {"train.txt": b"2.png cat\n1.png dog\n"}).labels == [
        "dog",
        "cat",
    ]


def test_faults_of_a_labels_table():
    files = pictures("a/1.png", "b/2.png", "b/1.png")
    assert "b/2.png has no row" in refusal(files | {"labels.csv": b"a/1.png,x\nb/1.png,y"})
    assert "could be a/1.png or b/1.png" in refusal(files | {"labels.csv": b"1.png,x\n2.png,y"})
    assert "two different" in refusal(files | {"labels.csv": b"2.png,x\n2.png,y"})
    wide = pictures("1.png", "2.png") | {"meta.csv": b"file,age,mood\n1.png,30,sad\n2.png,31,glad"}
    assert "`label_column`" in refusal(wide)
    assert read(wide, label_column="mood").labels == ["sad", "glad"]


def test_a_table_of_other_facts_leaves_class_folders_alone():
    files = pictures("a/1.png", "b/2.png") | {"sizes.csv": b"file,bytes\n1.png,30\n2.png,31"}
    assert read(files).labels == ["a", "b"]


def test_labels_and_groups_from_fields():
    files = pictures(*TWO_CLASSES)
    found = read(files, labels=[3, 2, 1], groups=["x", "x", "y"])
    assert (found.labels, found.groups, found.labels_from) == ([3, 2, 1], ["x", "x", "y"], "field")
    assert read(files, labels="ann").labels == ["ann"] * 3
    assert "`labels` has 2 values for 3 samples" in refusal(files, labels=[1, 2])
    assert "`labels` has 1 values for 3 samples" in refusal(files, labels=[1])
    assert "`groups` has 4 values for 3 samples" in refusal(files, groups=[1, 2, 3, 4])
    assert read(files | {"labels.npy": npy_bytes(np.array([5, 6, 7]))}).labels == [5, 6, 7]


@pytest.mark.parametrize(
    "texts, value",
    [
        (["7", "007", "a,b"], [7, "007", "a,b"]),
        (['["7", 7]'], ["7", 7]),
        (["7, 007,x"], [7, "007", "x"]),
        (['"Lee, Ann",Bob'], ["Lee, Ann", "Bob"]),
        (['"Lee, Ann"'], "Lee, Ann"),
        (["a\r\nb\r\n"], ["a", "b"]),
        (["ann"], "ann"),
    ],
)
def test_labels_in_a_form(texts, value):
    assert typed_form({"labels": texts, "name": ["7"], "crop": [""]}) == {
        "labels": value,
        "name": "7",
    }


@pytest.mark.parametrize("form", [{"labels": ["[a,"]}, {"crop": ["face", "none"]}])
def test_faults_of_a_form(form):
    with pytest.raises(OptionError, match=next(iter(form))):
        typed_form(form)


@pytest.mark.parametrize(
    "train, test", [("train", "test"), ("set/Training", "set/Testing"), ("train", "val")]
)
def test_split_folders(train, test):
    files = pictures(f"{test}/b/1.png", f"{train}/a/1.png", f"{train}/b/1.png")
    found = read({"set.zip": zipped(files)})
    assert (found.labels, found.test.labels) == (["a", "b"], ["b"])
    assert found.test.samples.values[0][0, 0] == 0
    assert ask(files, KNOWN, labelled=True).labels == ["b"]
    assert list(ask(files, KNOWN).indices) == [0, 1, 2]


def test_other_splits():
    good_only = read(pictures("train/good/1.png", "test/good/1.png", "test/crack/1.png"))
    assert (good_only.labels, good_only.test.labels) == (["good"], ["good", "crack"])
    assert read({f"{side}.zip": zipped(pictures(*TWO_CLASSES)) for side in ("train", "test")}).test
    assert read(pictures("train/1.png", "car/1.png")).labels == ["train", "car"]
    assert read(pictures("test/a/1.png", "test/b/1.png")).labels == ["a", "b"]
    for train in (("train/a/1.png", "train/b/1.png"), ("train/a_1.png", "train/b_1.png")):
        unlabelled_test = read(pictures(*train, "test/1.png"))
        assert (unlabelled_test.labels, unlabelled_test.test) == (["a", "b"], None)


def test_labels_of_samples_added_to_a_model():
    assert read(pictures("s41/1.pgm", "s41/2.pgm"), KNOWN).labels == ["s41", "s41"]
    assert read(pictures("s41_1.png", "s41_2.png"), KNOWN).labels == ["s41", "s41"]
    assert read(pictures("more/s1_7.png"), KNOWN).labels == ["s1"]
    assert read(pictures("s1/left_1.png", "s1/right_1.png"), KNOWN).labels == ["s1", "s1"]
    assert read(pictures("1.png", "2.png"), KNOWN, labels=["eve"]).labels == ["eve", "eve"]
    assert read(pictures("1.png", "2.png"), KNOWN).labels is None


def test_queries_keep_their_order_across_kinds():
    files = pictures("z.png") | {"m.npy": npy_bytes(np.ones((2, 4, 3)))} | pictures("a.png")
    queries = ask(files, KNOWN)
    assert list(map(len, queries.parts)) == [1, 2, 1]
    assert queries.sources == ["z.png", "m.npy[0]", "m.npy[1]", "a.png"]
    assert queries.indices == [0, 1, 2, 3]
    assert "m.npy is an array among pictures" in refusal(files)
    with pytest.raises(DataError, match="no labels"):
        ask(pictures("1.png"), KNOWN, labelled=True)
    with pytest.raises(DataError, match="junk"):
        ask(pictures("1.png") | {"junk": b"hello"}, KNOWN)


def test_links_are_refused():
    link = tarfile.TarInfo("a/3.png")
    for link.type in (tarfile.SYMTYPE, tarfile.LNKTYPE):
        link.linkname = "a/1.png"
        assert "a/3.png in s.tar is a link" in refusal(
            {"s.tar": tarred(pictures(*TWO_CLASSES) | {link: b""})}
        )
    info = zipfile.ZipInfo("a/3.png")
    info.external_attr = 0o120777 << 16
    assert "a/3.png in s.zip is a link" in refusal({"s.zip": zipped({info: b"1.png"})})


def test_an_encrypted_zip_is_refused():
    content = bytearray(zipped(pictures("a/1.png")))
    content[content.index(b"PK\1\2") + 8] |= 1
    assert "s.zip is encrypted" in refusal({"s.zip": bytes(content)})


@pytest.mark.parametrize(
    "name, content",
    [
        ("s.zip", zipped(pictures(*TWO_CLASSES))[:-30]),
        ("s.tar", tarred(pictures(*TWO_CLASSES))[:2048]),
        ("s.tar", tarred(pictures(*TWO_CLASSES))[:2100]),
        ("s.tar", tarred(pictures(*TWO_CLASSES))[:2600]),
        ("s.tgz", gzip.compress(tarred(pictures(*TWO_CLASSES)))[:-9]),
        ("s.txz", tarred(pictures(*TWO_CLASSES), "w:xz", preset=0)[:-9]),
        ("s.tbz2", tarred(pictures(*TWO_CLASSES), "w:bz2")[:-9]),
        ("s.zip", deflate64_zip({"a.npy": npy_bytes(np.eye(9))}).replace(b"a.npy", b"a.npy\0", 1)),
        ("s.zip", zipped({})),
        ("s.zip", b""),
        ("s.7z", b"7z\xbc\xaf\x27\x1c\0\4"),
        ("s.pkl", b"\x80\x04K\x01."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_cut_empty_and_unknown_files_are_refused_by_name(name, content):
    assert name in refusal({name: content})
    assert name in refusal({name: content}, skip_damaged=True)


@pytest.mark.parametrize("pack", list(PACKINGS.values())[1:], ids=list(PACKINGS)[1:])
@pytest.mark.parametrize("limit, value", [("max_files", 2), ("max_unpacked_bytes", 150)])
def test_limits_of_archives(pack, limit, value):
    assert limit in refusal(
        pack(pictures(*TWO_CLASSES)), TooLargeError, limits=Limits(**{limit: value})
    )


def test_archives_inside_archives_end():
    content = zipped(pictures(*TWO_CLASSES))
    for _ in range(8):
        content = zipped({"again.zip": content})
    assert "max_nesting" in refusal({"a.zip": content}, TooLargeError)


def test_folders_named_by_date_are_classes_on_request():
    found = read(pictures("2024-01-05/1.jpg", "2024-01-06/1.jpg"), labels_from="folders")
    assert found.labels == ["2024-01-05", "2024-01-06"]


def test_the_test_part_alone_may_have_labels():
    found = read(pictures("train/1.png", "train/2.png", "test/good/3.png", "test/bad/4.png"))
    assert (found.labels, found.test.labels) == (None, ["good", "bad"])
    arrays = {"x_train": np.ones((3, 2)), "x_test": np.ones((2, 2)), "y_test": np.arange(2)}
    found = read({f"{key}.npy": npy_bytes(values) for key, values in arrays.items()})
    assert (found.labels, found.test.labels) == (None, [0, 1])
