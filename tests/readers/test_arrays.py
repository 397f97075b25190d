import gzip
import json

import h5py
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from tensormachines.app.readers import Limits, ModelInput, ReadOptions, Upload, npy_queries
from tensormachines.core.errors import DataError, OptionError, TooLargeError
from tests.readers.making import (
    ask,
    hdf5,
    idx,
    mat,
    mat73,
    noise,
    npy_header,
    question,
    read,
    refusal,
    zipped,
)
from tests.service import npy_bytes, npz_bytes

X = noise(6, 5, 4, top=100)
ROWS = X.reshape(6, 20)
Y = np.array([1, 1, 2, 2, 3, 3], np.uint8)
NAMES = ["Zoë", "Zoë", "007", "007", "bo", "bo"]
LAST = np.moveaxis(X, 0, -1)


def check(found, samples=X, labels=Y, order=None):
    assert_array_equal(found.samples.values, samples)
    assert json.dumps(found.labels) == json.dumps(
        None if labels is None else np.array(labels).tolist()
    )
    assert (found.samples.order, found.samples.pictures) == (order, False)


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "<i4", ">i8", "<f2", ">f4", "<f8", "g", "?"])
@pytest.mark.parametrize("layout", "CF")
def test_any_numeric_type_byte_order_and_memory_order(dtype, layout):
    values = X.astype(dtype, order=layout)
    found = read({"a.npy": npy_bytes(values)}, labels=Y.tolist())
    check(found, values)
    assert found.samples.values.dtype.isnative and found.samples.values.flags.c_contiguous
    check(read({"a.npz": npz_bytes(X=values, y=Y.astype(">f4"))}), values)
    queries = npy_queries(npy_bytes(values), ReadOptions(model=ModelInput((5, 4), False)), Limits())
    assert_array_equal(queries.parts[0].values, values)


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": X, "y": Y, "weights": np.ones(6)},
        {"images": X, "labels": Y[:, None], "classes": np.arange(3)},
        {"fea": X, "gnd": Y.astype(float)},
        {"data": ROWS, "images": X, "target": Y},
        {"arr_0": Y, "arr_1": X},
        {"cube": X, "kinds": Y, "wavelengths": np.arange(4), "version": np.array(2)},
        {"x_train": X, "y_train": Y},
        {"X": LAST, "y": Y},
    ],
    ids=" ".join,
)
def test_common_keys_or_the_only_pair_that_fits(arrays):
    check(read({"a.npz": npz_bytes(**arrays)}))
    check(read({"": npz_bytes(**arrays)}))
    check(read({"a.h5": hdf5(arrays)}))


def test_text_and_one_hot_labels():
    check(read({"a.npz": npz_bytes(X=X, y=NAMES)}), labels=NAMES)
    check(read({"a.npz": npz_bytes(X=X, y=np.strings.encode(NAMES))}), labels=NAMES)
    check(read({"a.h5": hdf5({"X": X, "y": NAMES})}), labels=NAMES)
    check(read({"a.npz": npz_bytes(X=X, y=np.eye(4)[Y])}))


def test_groups_in_the_file():
    assert read({"a.npz": npz_bytes(X=X, y=Y, groups=Y + 5)}).groups == [6, 6, 7, 7, 8, 8]


def test_unclear_keys_name_the_option():
    two_labels = {"a.npz": npz_bytes(X=X, age=Y + 30, kind=Y)}
    assert "`labels_key`" in refusal(two_labels)
    check(read(two_labels, labels_key="kind"))
    check(read(two_labels, labels_from="none"), labels=None)
    two_sets = {"a.npz": npz_bytes(clean=X, noisy=X + 1, y=Y)}
    assert "`samples_key`" in refusal(two_sets)
    check(read(two_sets, samples_key="clean"))
    assert "clean (6x5x4)" in refusal(two_sets, OptionError, samples_key="dirty")


@pytest.mark.parametrize(
    "files",
    [
        {"a.npz": npz_bytes(x_train=X, y_train=Y, x_test=X[:2] + 1, y_test=Y[:2])},
        {
            "a.h5": hdf5(
                {"train/data": X, "train/target": Y, "test/data": X[:2] + 1, "test/target": Y[:2]}
            )
        },
        {"a.npz": npz_bytes(X=X, y=Y, X_test=X[:2] + 1, y_test=Y[:2])},
        {"train.npz": npz_bytes(X=X, y=Y), "test.npz": npz_bytes(X=X[:2] + 1, y=Y[:2])},
        {
            "train-images-idx3-ubyte.gz": gzip.compress(idx(X)),
            "train-labels-idx1-ubyte.gz": gzip.compress(idx(Y)),
            "t10k-images.idx3-ubyte": idx(X[:2] + 1),
            "t10k-labels.idx1-ubyte": idx(Y[:2]),
        },
    ],
    ids=lambda files: next(iter(files)),
)
def test_splits(files):
    for found in (read(files), read({"set.zip": zipped(files)})):
        check(found)
        check(found.test, X[:2] + 1, Y[:2])


def test_samples_and_labels_in_two_files():
    check(read({"X.npy": npy_bytes(X), "y.npy": npy_bytes(Y)}))
    check(read({"a.gz": gzip.compress(idx(Y)), "b.gz": gzip.compress(idx(X))}))
    check(read({"X.npy": npy_bytes(X), "labels.txt": b"1\n1\n2\n2\n3\n3\n"}))
    check(read([Upload("a.npy", npy_bytes(X)), Upload("b.npy", npy_bytes(Y), "labels")]))


def test_one_sample_a_file_or_many():
    check(read({"a.zip": zipped({f"{Y[at]}/{at}.npy": npy_bytes(X[at]) for at in range(6)})}))
    check(read({f"{at}.npy": npy_bytes(X[at]) for at in range(6)}, labels=Y.tolist()))
    check(
        read({f"class_{Y[at]}_{at}.npy": npy_bytes(ROWS[at]) for at in range(6)}),
        ROWS,
        [f"class_{y}" for y in Y],
    )
    check(read({"a.npy": npy_bytes(X)}), labels=None)
    check(read({"a.npy": npy_bytes(LAST)}, sample_axis="last"), labels=None)
    halves = {"a.npy": npy_bytes(X[:3]), "b.npy": npy_bytes(X[3:])}
    check(read(halves, labels=Y.tolist()))
    check(read(halves, labels=[1, 2], sample_axis="first"), labels=[1, 1, 1, 2, 2, 2])
    check(
        read({"1/a.npy": npy_bytes(X[:2]), "2/a.npy": npy_bytes(X[2:])}), labels=[1, 1, 2, 2, 2, 2]
    )
    assert "b.npy is 3x4 and a.npy 5x4" in refusal(
        {"a.npy": npy_bytes(X[0]), "b.npy": npy_bytes(X[0, :3])}
    )


@pytest.mark.parametrize(
    "model_shape, takes_pictures, sent, expected",
    [
        ((5, 4), False, (5, 4), (1, 5, 4)),
        ((5, 4), False, (1, 5, 4), (1, 5, 4)),
        ((5, 4), False, (20,), (1, 20)),
        ((5, 4), False, (5, 20), (5, 20)),
        ((5, 4), False, (7, 9), (1, 7, 9)),
        ((4,), False, (4, 4), (4, 4)),
        ((4,), False, (2, 2), (2, 2)),
        ((5, 4), True, (50, 40), (1, 50, 40)),
        ((5, 4), True, (50, 40, 3), (1, 50, 40, 3)),
        ((5, 4), True, (3, 50, 40), (3, 50, 40)),
    ],
)
def test_the_model_tells_one_sample_from_many(model_shape, takes_pictures, sent, expected):
    target, content = ModelInput(model_shape, takes_pictures), npy_bytes(np.ones(sent))
    assert ask({"a.npy": content}, target).parts[0].values.shape == expected
    assert (
        npy_queries(content, ReadOptions(model=target), Limits()).parts[0].values.shape == expected
    )


MATLAB = {
    "5": mat,
    "7": lambda **arrays: mat({"do_compression": True}, **arrays),
    "7.3": mat73,
}


@pytest.mark.parametrize("write", [*MATLAB.values(), lambda **a: mat({"format": "4"}, **a)])
def test_matlab_rows_are_column_major_and_samples_first_or_last(write):
    for fea in (ROWS, ROWS.T):
        check(read({"a.mat": write(fea=fea, gnd=Y * 1.0)}), ROWS, order="column")
    check(read({"a.mat": write(fea=ROWS, gnd=Y)}, order="row"), ROWS, order="row")
    [part] = ask({"a.mat": write(fea=ROWS.T)}, ModelInput((5, 4), False)).parts
    assert_array_equal(part.values, ROWS)
    assert part.order == "column"


@pytest.mark.parametrize("write", MATLAB.values(), ids=MATLAB)
def test_matlab_stacks_and_cells(write):
    def cells(items):
        array = np.empty(len(items), object)
        array[:] = list(items)
        return list(items) if write is mat73 else array

    for stack in (X, LAST, cells(X)):
        check(read({"a.mat": write(faces=stack, who=cells(NAMES))}), labels=NAMES, order="column")
    check(read({"a.mat": write(X=X, y=cells(Y * 1.0))}), order="column")
    square = {"a.mat": write(X=ROWS[:, :6], y=Y)}
    assert "`sample_axis`" in refusal(square)
    check(read(square, sample_axis="last"), ROWS[:, :6].T, order="column")
    check(read({"a.mat": write(X=LAST[:4])}), X[:, :4], None, "column")


def test_matlab_structs_char_matrices_and_sparse_rows():
    check(read({"a.mat": mat(set={"X": X, "y": NAMES})}), labels=NAMES, order="column")
    check(read({"a.mat": mat(X=scipy.sparse.csc_array(ROWS * 1.0), y=Y)}), ROWS, order="column")


def test_matlab_string_labels_are_not_taken_for_numbers():
    def fill(file):
        file["X"] = ROWS.T
        file["y"] = np.arange(6, dtype=np.uint32)[None]
        file["y"].attrs.update(MATLAB_class="string", MATLAB_object_decode=3)

    assert "cellstr" in refusal({"a.mat": hdf5(fill)})


def with_nan(value):
    values = X.astype(float)
    values[4, 1, 2] = value
    return values


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.npy", npy_bytes(with_nan(np.nan)), "NaN or infinity at [4, 1, 2]"),
        ("a.mat", mat(X=with_nan(-np.inf), y=Y), "NaN or infinity at [4, 1, 2]"),
        ("a.npz", npz_bytes(X=X, y=[1, 2, np.nan, 1, 2, 1]), "position 2"),
        ("a.npz", npz_bytes(X=X, y=Y[:3]), "3 values for 6 samples"),
        ("a.npy", npy_bytes(np.array([{}, []], object)), "never unpickled"),
        ("a.npz", npz_bytes(X=X, y=Y.astype(object)), "never unpickled"),
        ("a.npy", npy_bytes(X * 1j), "complex"),
        ("a.npy", npy_bytes(np.array([["a"]])), "text"),
        ("a.npy", npy_bytes(X[:0]), "no samples"),
        ("a.npy", npy_bytes(np.array(1)), "no samples"),
        ("a.npy", npy_bytes(Y), "single row"),
        ("a.npy", npy_bytes(X)[:-1], "cut short"),
        ("a.npy", npy_bytes(X) * 2, "goes on"),
        ("a.npz", npz_bytes(X=X, y=Y)[:-40], "cut short"),
        ("a.mat", mat(X=X, y=Y)[:-9], "cut short"),
        ("a.h5", hdf5({"X": X, "y": Y})[:-9], "cut short"),
        ("a.gz", gzip.compress(idx(X)[:-1]), "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(name, content, cause):
    message = refusal({name: content})
    assert name in message and cause in message


@pytest.mark.parametrize("content", [npy_bytes(X)[:-1], npy_bytes(X.astype(object)), b"", b"junk"])
def test_a_bad_npy_body(content):
    with pytest.raises(DataError, match="The body"):
        npy_queries(content, ReadOptions(), Limits())


def test_hdf5_cannot_point_at_other_files(tmp_path):
    (other := tmp_path / "other.h5").write_bytes(hdf5({"X": X}))
    layout = h5py.VirtualLayout(X.shape, X.dtype)
    layout[:] = h5py.VirtualSource(str(other), "X", X.shape)
    for fill in (
        {"X": h5py.ExternalLink(str(other), "X")},
        lambda file: file.create_dataset("X", X.shape, X.dtype, external=[(other, 0, X.size)]),
        lambda file: file.create_virtual_dataset("X", layout),
    ):
        assert "`X` in a.h5 links to another file" in refusal({"a.h5": hdf5(fill)})


@pytest.mark.parametrize(
    "name, content",
    [("a.npz", npz_bytes(X=X)), ("a.mat", mat(X=X)), ("a.h5", hdf5({"X": X})), ("a.idx", idx(X))],
    ids=["npz", "mat", "h5", "idx"],
)
def test_array_limits(name, content):
    assert "max_array_bytes" in refusal(
        {name: content}, TooLargeError, limits=Limits(max_array_bytes=119)
    )


def test_too_many_axes():
    assert "max_nesting" in refusal({"a.npy": npy_header((1,) * 9) + bytes(8)}, TooLargeError)


@pytest.mark.parametrize("own, sent", [((1, 9), (1, 9)), ((4, 3), (4, 3, 1))])
def test_an_axis_of_length_one_does_not_make_a_sample_many(own, sent):
    found = ask({"x.npy": npy_bytes(noise(*sent))}, ModelInput(own, False))
    assert found.parts[0].values.shape == (1, *sent)


def test_a_sparse_matrix_of_matlab_7_3():
    values = noise(6, 20) * (noise(6, 20, seed=1) > 200.0)
    found = read({"a.mat": mat73(X=scipy.sparse.csc_array(values), y=np.arange(6) % 2)})
    assert_array_equal(found.samples.values, values)
    assert found.labels == [0, 1] * 3


def test_an_unknown_hdf5_filter_is_named():
    def fill(file):
        values = file.create_dataset(
            "X", (4, 3), "f8", compression=32001, allow_unknown_filter=True
        )
        values.id.write_direct_chunk((0, 0), b"packed")

    assert "Blosc" in refusal({"a.h5": hdf5(fill)})


def test_unclear_arrays_are_questions():
    stack, vector = noise(4, 5, 4), np.arange(4)
    assert question({"a.npz": npz_bytes(a=stack, b=stack)}) == ("samples_key", ["a", "b"])
    assert question({"a.npz": npz_bytes(X=stack, a=vector, b=vector)}) == ("labels_key", ["a", "b"])
    assert question({"a.mat": mat(X=stack, y=vector)}) == ("sample_axis", ["first", "last"])
