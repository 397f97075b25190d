"""A change of samples refits the recipe that was selected, until the set has outgrown it."""

import numpy as np
import pytest

from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.training import train as training
from tensormachines.core.training.train import Previous, train
from tests.selection.made_up import blobs, named, subjects, trained


def refitted(model, values, labels, keeps_view=False, **options):
    previous = Previous(Model.from_dict(model.to_dict()), keeps_view)
    labels = None if labels is None else labels.tolist()
    return train(Samples(values), labels, Options(**options), previous=previous)


@pytest.mark.parametrize("data", [subjects(4, 4), blobs(3, 12, 6)], ids=["pictures", "rows"])
@pytest.mark.parametrize("algorithm", ["auto", "lls-tstm", "stm", "ocstm", "residual"])
def test_the_recipe_gives_the_same_model_without_selecting(data, algorithm, monkeypatch):
    values, labels = data[0], None if algorithm in ("ocstm", "residual") else data[1]
    first = trained(values, labels, algorithm=algorithm)
    monkeypatch.delattr(training, "select")
    again = refitted(first, values, labels, algorithm=algorithm)
    assert again.report["params"] == first.report["params"]
    answers = [model.predict(Samples(values[::-1] + 1)) for model in (first, again)]
    np.testing.assert_allclose(answers[0].anomaly_score, answers[1].anomaly_score, atol=0.02)


def test_a_recipe_serves_a_new_class_but_not_twice_as_many():
    pictures, labels = subjects(8, 4)
    first = trained(pictures[:16], labels[:16])
    grown = refitted(first, pictures[:20], labels[:20])
    assert (grown.recipe["n_samples"], named(grown, pictures[19:20])[0]) == (16, 4)
    assert refitted(grown, pictures, labels).recipe["n_samples"] == 32


def test_an_outgrown_recipe_can_be_held_to_its_kind_of_view():
    pictures, labels = subjects(8, 4)
    first = trained(pictures[:8], labels[:8], features="raw")
    assert refitted(first, pictures, labels).report["params"]["features"] == "gradients"
    assert refitted(first, pictures, labels, True).report["params"]["features"] == "raw"
