"""On made-up embeddings and planted classes, so with no network."""

import numpy as np
import pytest

from benchmarks.speed.people import made_up_people, made_up_photos, train_made_up
from tensormachines.core.errors import OptionError
from tensormachines.core.faces import identities
from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.training.train import train


def trained(people, labels, rng, **options):
    model = train_made_up(made_up_photos(people, rng), labels and list(labels), **options)
    return Model.from_dict(model.to_dict())


def share_named(model, people, rng):
    return 1 - model.predict(made_up_photos(people, rng)).is_anomaly.mean()


@pytest.mark.parametrize("count", [1, 3, 300])
@pytest.mark.parametrize("rate", [None, 0.3])
def test_the_stranger_rate_holds_for_any_team(count, rate):
    rng = np.random.default_rng(count)
    team, who = made_up_people(count, rng), np.arange(3 * count) % count
    model = trained(team[who], who.tolist(), rng, stranger_rate=rate)
    named = share_named(model, made_up_people(2000, rng), rng)
    assert (rate or 0) / 20 <= named <= (rate or 0.01)
    assert share_named(model, team[who], rng) > 0.99
    assert model.report["anomaly"]["threshold"] == model.threshold


def test_a_team_of_look_alikes_gets_a_stricter_threshold():
    rng = np.random.default_rng(0)
    alike = identities.unit(made_up_people(1020, rng) + 0.6 * made_up_people(1, rng))
    who = np.arange(60) % 20
    assert share_named(trained(alike[who], who.tolist(), rng), alike[20:], rng) <= 0.01


@pytest.mark.parametrize("algorithm", ["auto", "lls-tstm", "nls-tstm", "tstm", "stm"])
def test_one_photo_is_not_outweighed_by_many(algorithm):
    rng = np.random.default_rng(0)
    team, who = made_up_people(140, rng), [*range(140), *[0, 1] * 100]
    model = trained(team[who], who, rng, algorithm=algorithm)
    assert model.report["algorithm"] == algorithm.replace("auto", "lls-tstm")
    assert (model.predict(made_up_photos(team, rng)).class_index == np.arange(140)).all()


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"sigma": 0.3, "nu": 0.1}])
def test_one_class_may_hold_several_people(options):
    rng = np.random.default_rng(0)
    team = made_up_people(4, rng)
    model = trained(team.repeat(3, axis=0), None, rng, algorithm="ocstm", **options)
    assert share_named(model, team.repeat(20, axis=0), rng) > 0.98
    assert share_named(model, made_up_people(1000, rng), rng) <= 0.01


def test_a_stray_photo_is_suspected_and_gives_its_owner_no_name():
    rng = np.random.default_rng(0)
    people = made_up_people(4, rng)
    model = trained(people[[0, 0, 3, 1, 1, 1, 2, 2, 2]], "aaabbbccc", rng)
    assert share_named(model, people[[3] * 50], rng) == 0
    assert [one["index"] for one in model.report["suspects"]] == [2]
    assert [one["index"] for one in model.report["suspects"]] == [2]


def test_which_classes_are_people():
    rng = np.random.default_rng(0)
    people, thirds = made_up_people(12, rng), np.arange(12) // 4

    def are_people(who, classes):
        noise = 0.7 * identities.unit(rng.standard_normal((len(who), people.shape[1])))
        return identities.are_people(identities.unit(people[who] + noise), classes)

    assert are_people(thirds, thirds) and are_people(np.arange(12), np.arange(12))
    assert are_people(thirds, 0 * thirds)
    assert not are_people(np.arange(12), thirds)  # each class is many people
    assert not are_people(0 * thirds, thirds)  # one person in three states
    assert not are_people(np.arange(12), 0 * thirds)


def test_any_classifier_reports_its_strangers_and_takes_a_rate():
    rng = np.random.default_rng(0)
    centres, classes = rng.standard_normal((1000, 6, 5)), np.arange(120) % 12

    def draw(which):
        return Samples(centres[which] + 0.9 * rng.standard_normal((len(which), 6, 5)))

    strangers = draw(np.arange(100, 1000))
    for rate in (None, 0.02, 0.2):
        sets, options = [draw(classes + 12 * at) for at in range(4)], Options(stranger_rate=rate)
        models = [train(known, classes.tolist(), options) for known in sets]
        expected = np.mean([one.report["anomaly"]["expected_stranger_rate"] for one in models])
        named = np.mean([~one.predict(strangers).is_anomaly for one in models])
        assert expected == pytest.approx(rate or expected)
        assert expected / 4 < named < 1.5 * expected
    with pytest.raises(OptionError, match="three or more classes"):
        train(sets[0], (classes % 2).tolist(), Options(stranger_rate=0.1))
    with pytest.raises(OptionError, match="only one"):
        Options(stranger_rate=0.1, false_alarm_rate=0.1)
