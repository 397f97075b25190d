"""One-class models of patches in the core, with random features in the network's place."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import gumbel_r
from sklearn.metrics import roc_auc_score

from tensormachines.core.compute import Compute
from tensormachines.core.errors import NetworkError, OptionError
from tensormachines.core.features.patches import patch_grid
from tensormachines.core.machines.scorer import PatchMap
from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.defect_maps import DefectMap, pixel_auc
from tensormachines.core.model.explain import deviating_regions
from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.training.train import Previous, train
from tests.inspection.made_up import (
    COMPUTE,
    FAULT,
    SIZE,
    answers,
    fault_mask,
    textures,
    trained,
    with_fault,
)

GOOD, OTHERS = textures(20, 0), textures(40, 1)
FAULTY = list(map(with_fault, OTHERS[:8]))


@pytest.fixture(scope="module")
def model():
    return trained(GOOD)


def holds_fault(region):
    top, left, height, width = FAULT
    row, column = (top + height / 2) / SIZE[0], (left + width / 2) / SIZE[1]
    return region.top < row < region.bottom and region.left < column < region.right


@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "ocstm"}, {"algorithm": "ocstm", "rank": "full", "nu": 0.3}]
)
def test_a_small_fault_is_flagged_and_found(options):
    model = Model.from_dict(trained(GOOD, **options).to_dict())
    assert model.report["params"]["features"] == "photo"
    assert model.report["algorithm"] == options.get("algorithm", "residual")
    assert answers(model, OTHERS).is_anomaly.mean() < 0.2
    found = answers(model, FAULTY)
    assert found.is_anomaly.all()
    for one, score in zip(found.maps, found.anomaly_score, strict=True):
        region = one.regions(score, model.threshold)[0]
        assert holds_fault(region)
        assert (region.right - region.left) * (region.bottom - region.top) < 0.06


def test_an_answer_depends_on_neither_the_batch_nor_the_order_of_training(model):
    mixed = [OTHERS[0], textures(1, 2, (200, 70))[0], FAULTY[0]]
    alone = [answers(model, [one]).anomaly_score[0] for one in mixed]
    assert answers(trained(GOOD[::-1]), mixed).anomaly_score == pytest.approx(alone)


def test_a_suspect_does_not_set_the_threshold():
    model = trained([*GOOD, np.zeros(SIZE, np.uint8)])
    assert [one["index"] for one in model.report["suspects"]] == [len(GOOD)]
    assert answers(model, FAULTY).is_anomaly.all()


@pytest.mark.parametrize(("count", "most"), [(10, 0.09), (20, 0.08), (60, 0.06), (500, 0.06)])
def test_a_shrunk_threshold_is_steadier_and_nears_its_rate_on_skewed_scores(model, count, most):
    # A hard case: unlike the held-out scores of a few photos, these draws do not run high.
    draws = np.random.default_rng(0).gumbel(0, 0.25, (200, count, 1))
    scales = [AnomalyScale.fit(one, np.zeros(1), np.full(1, 0.5)) for one in draws]
    plain, shrunk = (
        [one.centre + one.spread * replace(one, shrunk=shrunk).threshold(0.05) for one in scales]
        for shrunk in (False, model.anomaly.shrunk)
    )
    assert 0.03 < gumbel_r.sf(shrunk, 0, 0.25).mean() < most
    assert np.std(shrunk) < np.std(plain)


def test_a_tint_is_flagged_by_the_layout_even_where_the_network_is_blind_to_it():
    def blind(name, picture):
        return COMPUTE.networks(name, picture[..., [1, 1, 1]])

    compute = Compute(networks=blind)
    model = trained([np.dstack([one] * 3) for one in GOOD], compute=compute)
    tinted = np.dstack([OTHERS[0], OTHERS[0], OTHERS[0] // 2])
    assert model.predict(Samples([tinted], True), compute=compute).is_anomaly.all()


def test_the_model_stops_growing():
    many = textures(120, 3)
    sizes = [trained(many[:count]).head.parts[0][1].flops_per_sample for count in (4, 40, 120)]
    assert sizes[0] < sizes[1] == sizes[2]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("algorithm", ["auto", "ocstm"])
def test_one_or_two_photos_are_enough(count, algorithm):
    model = trained(GOOD[:count], algorithm=algorithm)
    assert answers(model, FAULTY).is_anomaly.all()
    assert not answers(model, GOOD[:1]).is_anomaly.any()


@pytest.mark.parametrize("algorithm", ["auto", "ocstm"])
def test_flat_pictures_give_finite_scores(algorithm):
    model = trained([np.full(SIZE, 90, np.uint8)] * 3, algorithm=algorithm)
    found = answers(model, [np.full(SIZE, 90, np.uint8), FAULTY[0]])
    assert np.isfinite([one.values() for one in found.maps]).all()
    assert found.is_anomaly.tolist() == [False, True]


def test_faulty_samples_steer_nothing_and_suggest_a_threshold(model):
    labelled = trained(GOOD + FAULTY, ["good"] * len(GOOD) + ["bad"] * len(FAULTY), normal="good")
    assert labelled.threshold == model.threshold
    suggested = labelled.report["validation"]["suggested_threshold"]
    assert model.anomaly.ordinary[-1] < suggested < answers(model, FAULTY).anomaly_score.min()


def test_added_photos_are_learned(model):
    more = Samples([*GOOD, *FAULTY], True)
    again = train(more, None, Options(), previous=Previous(model), compute=COMPUTE)
    assert again.has_maps
    assert not answers(again, FAULTY).is_anomaly.any()


def test_small_pictures_and_settings_for_frames_need_no_network():
    for pictures, options in [
        (textures(6, 0, (63, 100)), {}),
        (GOOD, {"features": "gradients"}),
        (GOOD, {"shape": (24, 36)}),
        (GOOD, {"algorithm": "ocstm", "sigma": 2.0}),
    ]:
        model = trained(pictures, compute=Compute(), **options)
        assert not model.has_maps and not model.report["warnings"]


def test_without_the_network_the_report_warns_and_regions_are_still_given():
    model = trained(GOOD, compute=Compute())
    assert "not available" in model.report["warnings"][0]
    found = deviating_regions(model, Samples(FAULTY, True), [5.0] * len(FAULTY))
    assert all(
        holds_fault(regions[0]) and regions[0].score == pytest.approx(5) for regions in found
    )
    with pytest.raises(NetworkError):
        trained(GOOD, compute=Compute(), features="photo")
    with pytest.raises(OptionError, match="needs pictures"):
        train(Samples(np.random.default_rng(0).random((9, 5))), None, Options(features="photo"))


@pytest.mark.parametrize("size", [(512, 512), (1260, 500), (64, 1024), (1, 1000)])
def test_grids_keep_proportions_at_a_bounded_cost(size):
    rows, columns = patch_grid(size, 576)
    assert 500 < rows * columns < 1150
    assert rows / columns == pytest.approx(np.clip(size[0] / size[1], 1 / 8, 8), rel=0.06)


def test_a_map_is_sharpened_onto_a_crack_that_is_thinner_than_a_patch():
    outline, grid = np.full((70, 70), 150, np.uint8), np.zeros((10, 10))
    outline[28:42, 36], grid[4:6, 5] = 60, 2
    values = DefectMap(PatchMap(2.0, [grid], outline), 0, 0.5).values()
    assert outline.flat[values.argmax()] == 60
    assert values.max() == pytest.approx(4)


def test_the_pixel_auc_is_scikit_learns(model):
    maps = answers(model, [*FAULTY[:3], *OTHERS[:3]]).maps
    shape = maps[0].values().shape
    masks = [np.roll(np.resize(fault_mask(), shape), 500 * at) for at in range(3)]
    values = np.ravel([one.values() for one in maps])
    wanted = roc_auc_score(np.ravel(masks + [np.zeros(shape, bool)] * 3), values)
    assert pixel_auc(zip(maps, masks + [None] * 3, strict=True)) == pytest.approx(wanted, abs=1e-3)
    assert pixel_auc([(maps[0], None)]) is None
