import base64
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tensormachines.app.readers import (
    Limits,
    ReadFields,
    ReadOptions,
    json_queries,
    read_json,
)
from tensormachines.core.errors import DataError, TooLargeError
from tests.readers.making import noise, picture, read, refusal

X = noise(3, 4, 2) / 7


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_samples_and_fields(encoding, indent):
    fields = {"labels": [7, "007", "[Zoë"], "name": "a", "top_k": 2}
    body = json.dumps({"samples": X.tolist()} | fields, indent=indent).encode(encoding)
    samples, found = read_json(body, Limits())
    assert_array_equal(samples, X)
    assert found == fields
    training = read({"a.json": body})
    assert_array_equal(training.samples.values, X)
    assert training.labels == fields["labels"]


def test_matrices_of_different_sizes_may_be_asked_about_but_not_trained_on():
    body = json.dumps({"samples": [X[0].tolist(), X[1, :3].tolist()]}).encode()
    queries = json_queries(read_json(body, Limits())[0], ReadOptions())
    assert [part.values.shape for part in queries.parts] == [(1, 4, 2), (1, 3, 2)]
    assert "ragged" in refusal({"a.json": body})


@pytest.mark.parametrize(
    "samples, cause",
    [
        ("[[1, 2], [3], [4, 5, 6]]", "ragged: [1] is a list of 1"),
        ("[[[1, 2], [3, 4]], [[5], [6, 7, 8]]]", "ragged: [1][1]"),
        ("[[1, 2], [3, [4]]]", "ragged: [1][1]"),
        ("[[1, 2], [[3, 4], []]]", "[1][0]"),
        ("[[1, 2], 3]", "ragged: [1]"),
        ("[3, [1, 2]]", "ragged: [0]"),
        ("[[1, null]]", "null at [0][1]"),
        ('[[1, "2"]]', '"2" at [0][1]'),
        ("[[1, true]]", "true at [0][1]"),
        ("[[1, NaN]]", "NaN or infinity"),
        ("[[1, 1e999]]", "not valid JSON"),
        ('["photos/ann.png"]', "samples[0] is text, but neither base64"),
        ('["AAAA", {"a": 1}]', "all of one kind"),
        ("[[]]", "empty list"),
        ("[]", "one or more samples"),
        ("[1, 2]", "list of samples"),
        ("[[1, 2]", "not valid JSON"),
        ('[[1]], "samples": [[2]]', "twice"),
    ],
)
def test_refusals(samples, cause):
    assert cause in refusal({"a.json": b'{"samples": %s}' % samples.encode()})


def test_pictures_in_base64_and_data_urls():
    levels = noise(4, 20, 30)
    files = [picture(one) for one in levels]
    samples = [
        base64.b64encode(files[0]).decode(),
        base64.encodebytes(files[1]).decode(),
        base64.urlsafe_b64encode(files[2]).decode().rstrip("="),
        "data:image/png;base64," + base64.b64encode(files[3]).decode(),
    ]
    found = read({"a.json": json.dumps({"samples": samples, "labels": [1, 2, 1, 2]}).encode()})
    assert_array_equal(found.samples.values, levels)
    assert found.labels == [1, 2, 1, 2]
    unlabelled = {"a.json": json.dumps(samples).encode()}
    assert read(unlabelled).labels is None
    assert "max_pixels" in refusal(unlabelled, TooLargeError, limits=Limits(max_pixels=100))
    assert "max_files" in refusal(unlabelled, TooLargeError, limits=Limits(max_files=3))


def test_label_counts():
    body = json.dumps({"samples": X.tolist(), "labels": [1, 2]}).encode()
    assert "2 values for 3 samples" in refusal({"a.json": body})
    with pytest.raises(DataError, match="2 values for 3 samples"):
        json_queries(X, ReadOptions(ReadFields(labels=[1, 2])), labelled=True)


def test_nesting():
    with pytest.raises(TooLargeError, match="max_nesting"):
        read_json(b"[" * 9 + b"1" + b"]" * 9, Limits())
    with pytest.raises((DataError, TooLargeError)):
        read_json(b"[" * 10**5 + b"]" * 10**5, Limits())


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    st.lists(
        st.recursive(st.integers(0, 9), lambda inner: st.lists(inner, max_size=2), max_leaves=6),
        max_size=3,
    )
)
def test_whatever_is_accepted_is_what_was_sent(lists):
    try:
        samples, _ = read_json(json.dumps({"samples": lists}).encode(), Limits())
    except DataError:
        try:
            values = np.array(lists, float)
        except ValueError:
            return
        assert values.ndim < 2 or values.size == 0
    else:
        assert [one.tolist() for one in samples] == lists
