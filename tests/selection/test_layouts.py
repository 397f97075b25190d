"""The same pictures give the same model, however their arrays are laid out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tensormachines.core.errors import DataError
from tensormachines.core.model.explain import explain
from tensormachines.core.preprocessing.reshape import find_picture_shape
from tensormachines.core.samples import Samples
from tests.selection.made_up import named, subjects, trained

GREY, LABELS = subjects(3, 4)
COLOUR = subjects(3, 4, (40, 32, 3))[0]
PLANES = np.moveaxis(COLOUR, -1, 1)


@pytest.mark.parametrize(
    "pictures, arrays, shape",
    [
        (GREY, GREY[..., None], None),
        (GREY, GREY[:, None], None),
        (COLOUR, PLANES, None),
        (COLOUR, PLANES.reshape(12, -1), (40, 32, 3)),
        (COLOUR, COLOUR.reshape(12, -1), (40, 32, 3)),
    ],
)
def test_bands_may_come_first_last_or_alone(pictures, arrays, shape):
    model, sent = trained(arrays, LABELS, shape=shape), Samples(list(pictures), pictures=True)
    assert_array_equal(model.input_spec.frames(Samples(arrays)), pictures)
    assert_array_equal(named(model, list(pictures), pictures=True), LABELS)
    assert_array_equal(model.conform(sent).values, arrays)
    assert explain(model, Samples(arrays[:1])).importance.shape == (40, 32)


def test_a_model_of_pictures_takes_arrays_with_one_band():
    model = trained(list(GREY), LABELS, pictures=True)
    assert_array_equal(named(model, GREY[..., None]), LABELS)


def test_a_tensor_that_is_no_picture_keeps_its_modes():
    tensors = np.random.default_rng(0).normal(size=(12, 3, 8, 9))
    assert trained(tensors, LABELS).sample_shape == (3, 8, 9)


def test_levels_on_another_scale_are_not_added():
    with pytest.raises(DataError, match="bring them to its scale"):
        trained(GREY / 255, LABELS).conform(Samples(GREY))


def test_red_things_on_blue_are_found_to_be_colour_planes():
    planes = np.stack([GREY, GREY // 2, 255 - GREY], axis=1)
    assert find_picture_shape(planes.reshape(12, -1), "row") == ((40, 32, 3), True)


def test_stripes_do_not_make_a_grey_picture_colour_planes():
    striped = subjects(3, 4, (48, 32))[0] + 60.0 * np.sin(np.arange(32) / 1.5)
    assert find_picture_shape(striped.reshape(12, -1), "row") == ((48, 32), False)


def test_a_faint_pattern_in_a_wide_background_is_not_colour():
    pictures = np.tile([0.0, 0.0, 1.0], (12, 48, 16))
    window = np.outer(np.hanning(20), np.hanning(20))
    pictures[:, 14:34, 14:34] += window * subjects(3, 4, (20, 20))[0]
    assert find_picture_shape(pictures.reshape(12, -1), "row") == ((48, 48), False)
