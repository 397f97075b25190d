import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits

from tensormachines.core.features.gradients import Gradients
from tensormachines.core.preprocessing.reshape import find_picture_shape, fold, unfold
from tests.selection.made_up import blobs, seen, subjects


@pytest.mark.parametrize("direction", range(12))
def test_a_ramp_lands_in_its_own_direction(direction):
    rows, columns = np.mgrid[:32, :32]
    angle = direction * np.pi / 6
    ramp = 100 + columns * np.cos(angle) + rows * np.sin(angle)
    assert seen(Gradients((4, 4)), ramp[None]).sum(axis=(0, 2, 3)).argmax() == direction


@pytest.mark.parametrize("shape", [(40, 32), (21, 33, 3)])
def test_mirroring_a_tensor_is_mirroring_its_picture(shape):
    pictures, view = subjects(2, 2, shape)[0], Gradients((5, 4), colour=len(shape) == 3)
    np.testing.assert_allclose(
        view.mirror(seen(view, pictures)), seen(view, pictures[:, :, ::-1]), atol=2e-4
    )


def test_gradients_ignore_exposure_and_survive_blank_pictures():
    pictures, view = subjects(2, 2)[0], Gradients((5, 4))
    np.testing.assert_allclose(seen(view, pictures / 255), seen(view, pictures), atol=2e-4)
    blanks = seen(view, np.array([0, 7, 255], np.uint8)[:, None, None] + 0 * pictures[:3])
    np.testing.assert_allclose(blanks, (12 * 5 * 4) ** -0.5, rtol=1e-4)


@pytest.mark.parametrize("shape", [(28, 23), (16, 40), (32, 32), (112, 92), (24, 30)])
@pytest.mark.parametrize("order", ["row", "column"])
def test_flattened_pictures_find_their_shape(shape, order):
    pictures = subjects(3, 2, shape)[0]
    rows = np.array([one.ravel("F" if order == "column" else "C") for one in pictures])
    assert find_picture_shape(rows, order) == (shape, False)
    np.testing.assert_array_equal(fold(rows, shape, order), pictures)
    np.testing.assert_array_equal(unfold(pictures, order), rows)


@pytest.mark.parametrize(("order", "planar"), [("row", False), ("row", True), ("column", True)])
def test_flattened_colour_pictures_find_their_shape(order, planar):
    tints = subjects(3, 2, (20, 28, 3), seed=1)[0]
    pictures = 0.85 * subjects(3, 2, (20, 28))[0][..., None] + 0.15 * tints + [20, 0, -20]
    rows = unfold(pictures, order, planar)
    assert find_picture_shape(rows, order) == ((20, 28, 3), planar)
    np.testing.assert_array_equal(fold(rows, (20, 28, 3), order, planar), pictures)


def test_digits_are_pictures_and_tables_are_not():
    assert find_picture_shape(load_digits().data, "row") == ((8, 8), False)
    curves = blobs(2, 30, 144)[0].cumsum(axis=1)
    for rows in (load_breast_cancer().data, blobs(3, 20, 64)[0], curves):
        assert find_picture_shape(rows, "row") is None
