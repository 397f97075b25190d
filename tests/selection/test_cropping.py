import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tensormachines.app.readers import (
    Faceless,
    Limits,
    ReadOptions,
    Upload,
    json_queries,
    read_queries,
    read_training,
)
from tensormachines.core.compute import Compute
from tensormachines.core.errors import DataError
from tensormachines.core.faces.registry import FINDERS
from tensormachines.core.model.preprocessor import Preprocessor
from tensormachines.core.options import Options
from tensormachines.core.samples import LabelledSamples, Samples
from tensormachines.core.training.face_sets import Cropping, FacePlan
from tensormachines.core.training.faces import cut_to_faces
from tensormachines.core.training.train import train
from tests.product.test_faces import centre, photo
from tests.readers.making import picture
from tests.service import npy_bytes

SIZE = (400, 300)
PHOTOS = [photo((60 * at, 30 * at, 0.7), size=SIZE)[0] for at in range(3)]
WALL = photo(size=SIZE)[0]
PAIR, NOSES = photo((10, 40, 0.6), (200, 30, 0.9), size=SIZE)
FINDING = ReadOptions(prepare=Preprocessor(finder=FINDERS["cascade"]))


def cropped(pictures, labels=None, crop="face", **more):
    sources = [f"{at}.png" for at in range(len(pictures))]
    samples, cropping = Samples(pictures, pictures=True), Cropping(crop)
    return train(samples, labels, Options(), sources=sources, cropping=cropping, **more)


def test_auto_crops_small_faces_and_leaves_other_pictures_whole():
    assert cropped(PHOTOS, crop="auto").sample_shape == (112, 92, 3)
    assert cropped(PHOTOS, crop="none").input_spec.frame_shape == (96, 128, 3)
    assert cropped([WALL, WALL[::-1], PHOTOS[0]], crop="auto").finder is None


def test_a_training_picture_with_no_face_is_left_out_unless_its_class_would_go():
    model = cropped([WALL, PHOTOS[0], PAIR], ["a", "a", "b"], groups=[1, 2, 3])
    assert (model.left_out, model.report["class_counts"]) == ([0], [1, 1])
    assert model.report["skipped"] == [{"source": "0.png", "reason": "No face was found."}]
    with pytest.raises(DataError, match=r"1\.png or any other picture of b"):
        cropped([PHOTOS[0], WALL], ["a", "b"])


@pytest.mark.parametrize(("pictures", "accuracy"), [([WALL, PHOTOS[2]], 1), ([WALL], None)])
def test_a_test_part_without_faces_never_fails_the_training(pictures, accuracy):
    test = LabelledSamples(Samples(pictures, pictures=True), ["b", "a"][: len(pictures)])
    report = cropped([PHOTOS[2], PHOTOS[0][:, ::-1]], ["a", "b"], test=test).report
    assert len(report["skipped"]) == 1
    assert (report["test"] and report["test"]["accuracy"]) == accuracy


def test_training_takes_the_largest_face_as_prediction_cuts_it():
    whole = LabelledSamples(Samples([PAIR, PAIR], pictures=True), None)
    plan, is_learned = FacePlan(FINDERS["cascade"]), np.full(2, True)
    cut = cut_to_faces(whole, plan, Cropping(), Compute(threads=2), is_learned)
    assert_array_equal(cut.usable.samples.values[1], FINDING.prepare(PAIR, SIZE[::-1]).reduced[0])


@pytest.mark.parametrize("stack", [np.stack(PHOTOS), np.stack(PHOTOS) / 255], ids=["uint8", "0..1"])
def test_arrays_are_cropped_as_their_pictures_are(stack):
    expected = [FINDING.prepare(one, SIZE[::-1]).reduced[0] for one in PHOTOS]
    found = read_training([Upload("a.npy", npy_bytes(stack))], FINDING, Limits()).samples
    assert found.pictures
    assert_array_equal(found.values, expected)
    assert_array_equal(json_queries(stack, FINDING).parts[0].values, expected)


def test_rows_cannot_be_cropped():
    with pytest.raises(DataError, match="crop=none"):
        read_training([Upload("a.npy", npy_bytes(np.ones((4, 9))))], FINDING, Limits())


def test_queries_give_each_face_or_say_that_there_is_none():
    uploads = [Upload("wall.png", picture(WALL)), Upload("pair.png", picture(PAIR))]
    queries = read_queries(uploads, FINDING, Limits())
    assert (queries.indices, queries.faceless) == ([1, 1], [Faceless(0, "wall.png")])
    assert_allclose([centre(box) for box in queries.boxes], NOSES[::-1], atol=15)
