import numpy as np
import pytest

from tensormachines.core.model.explain import explain
from tensormachines.core.samples import Samples
from tests.selection.made_up import blobs, subjects, trained


def peak(importance):
    return np.array(np.unravel_index(importance.argmax(), importance.shape))


@pytest.mark.parametrize("algorithm", ["residual", "ocstm"])
@pytest.mark.parametrize("features", ["raw", "gradients", "auto"])
@pytest.mark.parametrize("corner", [(8, 40), (44, 10)])
def test_the_anomaly_map_peaks_on_a_planted_patch(algorithm, features, corner):
    pictures = subjects(1, 21, (64, 56), variation=0.3)[0]
    model = trained(pictures[1:], algorithm=algorithm, features=features)
    faulty = pictures[:1].copy()
    faulty[0, corner[0] : corner[0] + 9, corner[1] : corner[1] + 9] = 255
    importance = explain(model, Samples(faulty)).importance
    assert importance.shape == (64, 56)
    assert np.abs(peak(importance) - corner - 4).max() <= 5


@pytest.mark.parametrize("algorithm", ["auto", "lls-tstm", "nls-tstm", "tstm", "stm"])
def test_a_label_is_explained_by_the_part_that_differs(algorithm):
    pictures, labels = subjects(1, 20, (64, 56))[0], np.arange(20) % 2
    pictures[labels == 1, 40:50, 12:22] = 255
    model = trained(list(pictures[2:]), labels[2:], pictures=True, algorithm=algorithm)
    twice_as_large = np.kron(pictures[1], np.ones((2, 2), np.uint8))
    importance = explain(model, Samples([twice_as_large], pictures=True)).importance
    assert np.abs(peak(importance) - (90, 34)).max() <= 13


def test_a_row_is_explained_by_its_odd_column():
    rows = blobs(1, 101, 11)[0]
    rows[0, 7] += 8
    importance = explain(trained(rows[1:]), Samples(rows[:1])).importance
    assert importance.shape == (11,)
    assert importance.argmax() == 7
