"""When the network for everyday photos is run, and what is made of its tokens."""

import io

import numpy as np
import pytest
from PIL import Image

from benchmarks import datasets
from tensormachines import AutoTSM
from tensormachines.core.compute import Compute
from tensormachines.core.errors import NetworkError, OptionError
from tensormachines.core.model.explain import explain
from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.training.train import train
from tests.selection.made_up import subjects
from tests.shared_data import shared_dinov2, shared_file

MIXING = np.random.default_rng(0).normal(size=(4, 384)).astype(np.float32)


class Network:
    """Made up: its tokens tell how much pure red and pure blue a patch holds, wherever it lies."""

    def __init__(self):
        self.calls = 0

    def __call__(self, name, picture):
        self.calls += 1
        patches = picture.reshape(len(picture) // 14, 14, -1, 14, 3).astype(np.float32) / 255
        red, green, blue = np.moveaxis(patches, -1, 0)
        seen = [red - green > 0.8, blue - green > 0.8, 0.003 * green, 0 * green + 0.1]
        tokens = np.stack([one.mean(axis=(1, 3)).ravel() for one in seen], axis=1) @ MIXING
        return [np.vstack([tokens.mean(axis=0), tokens])[None].astype(np.float32)]


def scenes(count, side=64, seed=0):
    """Colourful clutter, with a small red or blue square anywhere."""
    pictures = subjects(count, 1, (side, side, 3), seed=seed)[0]
    labels, rng = np.arange(count) % 2, np.random.default_rng(seed)
    corners = rng.integers(2, side - 10, (count, 2))
    for picture, label, (top, left) in zip(pictures, labels, corners, strict=True):
        picture[top : top + 7, left : left + 7] = (0, 0, 255) if label else (255, 0, 0)
    return pictures, labels.tolist(), corners


def trained(values, labels, network, pictures=True, progress=lambda *_: None, **options):
    compute = Compute(threads=2, networks=network, progress=progress)
    return train(Samples(values, pictures), labels, Options(**options), compute=compute)


@pytest.mark.parametrize("features", ["auto", "photo+gradients"])
def test_the_network_sees_each_photo_once_and_shows_where_it_looked(features):
    (pictures, labels, corners), network, shares = scenes(40), Network(), []
    options = {"features": features, "progress": lambda share, _: shares.append(share)}
    model = Model.from_dict(trained(pictures[:20], labels[:20], network, **options).to_dict())
    assert model.report["params"]["features"] == features.replace("auto", "photo")
    assert network.calls == 20
    assert shares == sorted(shares)
    rest = Samples(pictures[20:], pictures=True)
    rest = Samples(rest.values, True, originals=rest.in_detail())
    assert (
        model.predict(rest, compute=Compute(networks=network)).class_index.tolist() == labels[20:]
    )
    importance = explain(model, rest.take([0])).importance
    peak = np.unravel_index(importance.argmax(), importance.shape)
    assert np.abs(peak - (corners[20] + 3)).max() < 10


def test_small_pictures_and_easy_sets_pay_for_no_network():
    network = Network()
    trained(*scenes(20, side=48)[:2], network)
    easy, labels = subjects(4, 10, (64, 64), variation=0.4)
    assert trained(easy, labels.tolist(), network).report["validation"]["accuracy"] == 1
    assert network.calls == 0


def test_a_handful_that_is_right_by_luck_does_not_spare_the_network():
    pictures, labels = subjects(2, 3, (64, 64), variation=1.2)
    report = trained(pictures, labels.tolist(), network := Network()).report
    cheap = [one["accuracy"] for one in report["tried"] if "photo" not in one["params"]["features"]]
    assert (max(cheap), network.calls) == (1, 6)


def test_without_the_network_auto_warns_and_photo_fails():
    def offline(name, picture):
        raise NetworkError("Run `tensormachines networks --fetch`.")

    pictures, labels, _ = scenes(12)
    assert "--fetch" in trained(pictures, labels, offline).report["warnings"][0]
    with pytest.raises(NetworkError):
        trained(pictures, labels, offline, features="photo")


def test_a_cancelled_run_leaves_the_other_photos_alone():
    def cancel(share, stage):
        if stage == "looking at photos":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(*scenes(120)[:2], network := Network(), progress=cancel, features="photo")
    assert network.calls < 60


def test_matrices_of_levels_are_photos_and_others_are_refused():
    (pictures, labels, _), network = scenes(30), Network()
    model = trained(pictures[:10] / 255, labels[:10], network, pictures=False, features="photo")
    answers = model.predict(Samples(pictures[10:] / 255), compute=Compute(networks=network))
    assert answers.class_index.tolist() == labels[10:]
    with pytest.raises(OptionError, match="levels"):
        trained(pictures - 500.0, labels, network, pictures=False, features="photo")


def test_flowers_over_http_and_in_autotsm(service):
    shared_file("photos/flowers.zip"), shared_dinov2()
    photos, labels = datasets.photo_classes("flowers")
    learn, rest = datasets.split(labels, 4, 0)
    files = [(f"{labels[at]}/{at}.jpg", photos[at]) for at in (*learn, *rest[::14])]
    assert service.train("flowers", files[:20])["report"]["params"]["features"] == "photo"
    asked = [("files", file) for file in files[20:]]
    assert service.client.post("/evaluate?model=flowers", files=asked).json()["accuracy"] > 0.75
    arrays = np.stack([Image.open(io.BytesIO(photo)).resize((96, 96)) for _, photo in files[:30]])
    machine = AutoTSM(features="photo").fit(arrays[:20], labels[learn])
    assert machine.score(arrays[20:], labels[rest[::14]][:10]) >= 0.7
