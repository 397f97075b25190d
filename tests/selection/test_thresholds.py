"""Thresholds hold with odd samples, product variants and few samples."""

import numpy as np
import pytest
from scipy import ndimage

from tensormachines.core.samples import Samples
from tests.selection.made_up import subjects, trained


@pytest.mark.parametrize("algorithm", ["residual", "ocstm"])
def test_a_black_frame_is_a_suspect_and_does_not_set_the_threshold(algorithm):
    pictures, labels = subjects(2, 40)
    good, faulty = pictures[:18], Samples(pictures[labels == 1])
    assert trained(good, algorithm=algorithm).predict(faulty).is_anomaly.mean() > 0.9
    model = trained(np.concatenate([good, 0 * good[:1]]), algorithm=algorithm)
    if algorithm == "residual":  # OCSTM sees only gradients, of which these have few anyway
        assert [suspect["index"] for suspect in model.report["suspects"]] == [18]
    assert model.predict(faulty).is_anomaly.mean() > 0.9


def variants(detail):
    """Three kinds of 15 parts, which differ in `detail`, each photographed with some noise."""
    rng = np.random.default_rng(0)
    kinds = np.repeat(subjects(3, 1, (56, 56))[0], 15, axis=0)
    fine = ndimage.gaussian_filter(rng.normal(size=kinds.shape), (0, 1.2, 1.2))
    return kinds + detail * fine / fine.std() + rng.normal(0, 2, kinds.shape)


def test_variants_of_a_product_are_not_copies_but_repeated_shots_are():
    assert trained(variants(detail=8)).report["validation"]["n_groups"] == 45
    assert trained(variants(detail=0)).report["validation"]["n_groups"] == 3


def test_given_groups_replace_the_search_but_identical_samples_stay_together():
    shots = variants(detail=0)
    shots[1] = shots[0]
    assert trained(shots, groups=list(range(45))).report["validation"]["n_groups"] == 44
