"""Making an imported model answer before anyone relies on it."""

import numpy as np

from tensormachines.app import networks
from tensormachines.app.exports.shapes import require
from tensormachines.core.compute import Compute
from tensormachines.core.faces.aligned import EMBEDDING_SIZE, embedded
from tensormachines.core.faces.alignment import SIDE
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.photo import FEATURES
from tensormachines.core.model.heads import Classifier, viewed_by
from tensormachines.core.model.model import Model
from tensormachines.core.samples import Array

_LONGEST_ANSWER = 5.0  # seconds, by the model's own estimate; a trained one takes a hundredth
_PATCH_SIDE = 14
_TOKEN_NETWORKS = ("dinov2-middle", "dinov2-last")


@np.errstate(all="ignore")
def try_model(model: Model) -> None:
    """Raises whatever answering would."""
    require(model.work(1) < _LONGEST_ANSWER, "it would take too long to answer")
    features = _made_up_sample(model)
    viewed = viewed_by(model.head, features)
    shapes = [tensors.shape[1:] for tensors in viewed]
    means = [mean.shape for mean in model.mean_tensors]
    require(means == ([] if model.has_maps else shapes), "its views do not fit its arrays")
    _check_answers(model, viewed)
    # Machines take other paths for several samples than for one.
    _check_answers(model, [np.concatenate([tensors] * 3) for tensors in viewed])
    model.input_spec.off_scale(features.frames)
    require(np.isfinite(model.threshold), "its threshold is not finite")


def _made_up_sample(model: Model) -> Features:
    spec, random = model.input_spec, np.random.default_rng(0)
    frames = spec.low + (spec.high - spec.low) * random.random((1, *spec.frame_shape), np.float32)
    picture = random.integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)
    embedding = np.full(EMBEDDING_SIZE, EMBEDDING_SIZE**-0.5, np.float32)
    return Features(frames, [embedded(embedding, picture.view)], Compute(networks=_made_up_network))


def _made_up_network(name: str, values: Array) -> list[Array]:
    """Noise in the shape of its output, so that an import needs no download. Any other is run."""
    if name not in _TOKEN_NETWORKS:
        return networks.run(name, values)
    tokens = 1 + values.shape[0] * values.shape[1] // _PATCH_SIDE**2
    return [np.random.default_rng(0).standard_normal((1, tokens, FEATURES), np.float32)]


def _check_answers(model: Model, viewed: list[Array]) -> None:
    scores, signals, _ = model.head.outputs(viewed)
    count = len(viewed[0])
    require(signals.shape == (count, len(model.anomaly.centre)), "its signals do not fit its scale")
    require(np.isfinite(model.anomaly.score(signals)).all(), "its scores are not finite")
    if isinstance(model.head, Classifier):
        assert scores is not None
        require(scores.shape == (count, len(model.classes)), "its machine has other classes")
        require(np.isfinite(scores).all(), "its scores are not finite")
        require(model.head.centres.shape[1] == viewed[0][0].size, "its centres do not fit its view")
