import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tensormachines.app.readers import Faceless, ReadOptions, Target, json_queries
from tests.product.test_faces import centre, photo
from tests.readers.making import ask, picture, read, refusal
from tests.service import npy_bytes

SIZE = (400, 300)
PHOTOS = [photo((60 * at, 30 * at, 0.7), size=SIZE)[0] for at in range(3)]
WALL = photo(size=SIZE)[0]
PAIR, NOSES = photo((10, 40, 0.6), (200, 30, 0.9), size=SIZE)
CROPPING = Target((112, 92, 3), True, cropped=True)


def files(**folders):
    return {
        f"{name}/{at}.png": picture(one)
        for name, some in folders.items()
        for at, one in enumerate(some)
    }


def test_auto_crops_small_faces_and_leaves_other_pictures_whole():
    assert read(files(a=PHOTOS)).samples.values[0].shape == (112, 92, 3)
    assert read(files(a=PHOTOS), crop="none").samples.values[0].shape == (96, 128, 3)
    assert not read(files(a=[WALL, WALL[::-1], PHOTOS[0]])).cropped


def test_training_pictures_with_no_face_or_several():
    found = read(files(a=[WALL, PHOTOS[0]], b=[PAIR]), crop="face", groups=[1, 2, 3], threads=2)
    assert (found.labels, found.groups, found.sources) == (
        ["a", "b"],
        [2, 3],
        ["a/1.png", "b/0.png"],
    )
    assert found.skipped == [{"source": "a/0.png", "reason": "No face was found."}]
    larger = ask(files(b=[PAIR]), CROPPING).parts[0].values[0]
    assert_array_equal(found.samples.values[1], larger)
    assert "b/0.png or any other picture of b" in refusal(
        files(a=PHOTOS[:1], b=[WALL]), crop="face"
    )


@pytest.mark.parametrize("stack", [np.stack(PHOTOS), np.stack(PHOTOS) / 255], ids=["uint8", "0..1"])
def test_arrays_are_cropped_as_their_pictures_are(stack):
    expected = read(files(a=PHOTOS), crop="face").samples.values
    found = read({"a.npy": npy_bytes(stack)}, crop="face").samples
    assert found.pictures
    assert_array_equal(found.values, expected)
    assert_array_equal(json_queries(stack, ReadOptions(target=CROPPING)).parts[0].values, expected)


def test_rows_cannot_be_cropped():
    assert "crop=none" in refusal({"a.npy": npy_bytes(np.ones((4, 9)))}, crop="face")


def test_queries_give_each_face_or_say_that_there_is_none():
    queries = ask(files(a=[WALL, PAIR]), CROPPING)
    assert (queries.indices, queries.faceless) == ([1, 1], [Faceless(0, "a/0.png")])
    assert_allclose([centre(box) for box in queries.boxes], NOSES[::-1], atol=15)
    assert ask(files(a=[WALL], b=[PAIR]), CROPPING, labelled=True).labels == ["b"]
