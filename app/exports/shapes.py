"""What types cannot say of an imported model: whether its parts fit, and what they will take.

This comes before anything is computed, as arrays that do not fit may broadcast to any size.
"""

import math
from collections.abc import Callable
from functools import singledispatch

import numpy as np

from tensormachines.app.exports.typecheck import is_finite, members
from tensormachines.core.machines.machine import Machine
from tensormachines.core.machines.patch_distances import Mahalanobis, NearestPatch
from tensormachines.core.machines.patches import PatchScorer
from tensormachines.core.machines.people import PeopleScorer
from tensormachines.core.machines.planes import ExplicitPlanes, KernelPlanes
from tensormachines.core.machines.residual import Residual
from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.heads import Classifier, Detector
from tensormachines.core.model.model import Model
from tensormachines.core.model.people import PeopleClassifier
from tensormachines.core.model.strangers import RATES, StrangerCurve
from tensormachines.core.preprocessing.images import is_picture_shape
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Array, label_key

# Each is several times what training makes.
_MOST_PARTS, _MOST_TERMS, _MOST_MODES = 16, 32, 32
_BYTES_A_VALUE = 16  # float64, and a working copy

Reserve = Callable[[int], None]


def check_shapes(model: Model) -> int:
    """Raises ValueError. Returns about the bytes that its first answer will take."""
    parts = list(members([model.head, model.anomaly, model.mean_tensors]))
    largest = max(one.size for one in parts if isinstance(one, np.ndarray))
    for part in parts:
        require(is_finite(part), "a number is NaN or infinite")
        if isinstance(part, tuple) and part and all(isinstance(one, int) for one in part):
            require(min(part) > 0 and math.prod(part) <= largest, "a shape does not fit the arrays")
    sizes: list[int] = []
    for part in members(model):
        _check(part, sizes.append)
    return sum(sizes)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _agree(what: str, *arrays: tuple[Array | None, str]) -> dict[str, int]:
    """Each array comes with the names of its axes. Axes of one name must be of one length."""
    lengths: dict[str, int] = {}
    for array, names in arrays:
        if array is not None:
            require(array.ndim == len(names.split()), f"an array of {what} has the wrong axes")
            for name, length in zip(names.split(), array.shape, strict=True):
                fits = name == "_" or lengths.setdefault(name, length) == length
                require(fits and length, f"the arrays of {what} do not fit each other")
    return lengths


@singledispatch
def _check(part: object, reserve: Reserve) -> None:
    """Most parts have no rule of their own: the trial shows whether they work."""


@_check.register
def _model(model: Model, reserve: Reserve) -> None:
    rates = (model.false_alarm_rate, model.stranger_rate)
    require(all(rate is None or 0 < rate < 1 for rate in rates), "a rate is not between 0 and 1")
    require(is_finite(model.kept_threshold), "its threshold is not finite")
    require(model.patterns.ndim == 3, "its patterns have the wrong axes")
    require(all(map(is_finite, [*model.classes, model.normal])), "a label is not finite")
    require(len({*map(label_key, model.classes)}) == len(model.classes), "two classes are alike")
    for cells in filter(None, (getattr(view, "cells", None) for view, _ in model.head.parts)):
        require(np.less_equal(cells, model.input_spec.frame_shape[:2]).all(), "cells are too many")
    finder = model.finder and model.finder.kind
    require(model.hides_strangers == (finder == "sface"), "its face finder does not suit its view")


@_check.register
def _input_spec(spec: InputSpec, reserve: Reserve) -> None:
    shapes = (spec.given_shape, spec.shape, spec.frame_shape)
    require(all(0 < len(one) <= _MOST_MODES and min(one) > 0 for one in shapes), "a shape is empty")
    given, size, frame = map(math.prod, shapes)
    is_whole = spec.frame_shape == spec.shape and not spec.from_pictures
    is_reduced = len(spec.shape) > 1 and max(spec.frame_shape[:2]) <= spec.working_side
    alike = len(spec.shape) == len(spec.frame_shape) and spec.shape[2:] == spec.frame_shape[2:]
    require(given == size and alike and (is_whole or is_reduced), "its shapes do not fit")
    require(is_picture_shape(spec.shape) or not spec.from_pictures, "its shape is no picture's")
    levels = (spec.low, spec.high, spec.level, spec.weakest)
    require(all(map(is_finite, levels)) and spec.strongest >= 0, "its range is not finite")
    reserve(_BYTES_A_VALUE * frame + size)


@_check.register
def _anomaly_scale(scale: AnomalyScale, reserve: Reserve) -> None:
    _agree("its threshold", (scale.centre, "signal"), (scale.spread, "signal"))
    _agree("its threshold", (scale.ordinary, "_"))
    require((scale.spread > 0).all() and (np.diff(scale.ordinary) >= 0).all(), "its scale is off")


@_check.register
def _strangers(curve: StrangerCurve, reserve: Reserve) -> None:
    _agree("its strangers", (curve.thresholds, "rate"), (RATES, "rate"))


@_check.register
def _classifier(head: Classifier, reserve: Reserve) -> None:
    count = _agree("its classes", (head.centres, "class _"))["class"]
    require(count == head.machine.scheme.n_classes > 1, "its machine has other classes")
    require(head.sharpness > 0, "its sharpness is not positive")
    if isinstance(head, PeopleClassifier):
        _agree("its people", (head.centres, "person _"), (head.owners, "person"))
        require(np.isin(np.diff(head.owners), (0, 1)).all(), "its people are out of order")


@_check.register
def _detector(head: Detector, reserve: Reserve) -> None:
    require(0 < len(head.parts) <= _MOST_PARTS, "it has too many parts")
    machines = (one for one in members(head) if isinstance(one, Machine))
    require(all(one.scheme.n_classes == 1 for one in machines), "its machine has other classes")


@_check.register
def _machine(machine: Machine, reserve: Reserve) -> None:
    scheme = machine.scheme
    count = _agree("a machine", (machine.norms, "plane"), (machine.planes.bias, "plane"))["plane"]
    require(scheme.n_classes > 0 and count == scheme.n_planes, "a machine lacks planes")
    require(machine.norms.dtype.kind == "f", "a machine's numbers are whole")
    if scheme.pairwise:
        reserve(4 * scheme.n_classes * count)  # the votes of WinnerSearch


@_check.register
def _explicit_planes(planes: ExplicitPlanes, reserve: Reserve) -> None:
    require(0 < len(planes.factors) <= _MOST_MODES, "a machine has too many modes")
    factors = ((factor, "plane rank _") for factor in planes.factors)
    axes = _agree("a machine", (planes.bias, "plane"), (planes.landmarks, "_ _ _"), *factors)
    require(planes.sigma is None or planes.sigma > 0, "sigma is not positive")
    size = math.prod(factor.shape[2] for factor in planes.factors)
    reserve(planes.factors[0].itemsize * axes["plane"] * axes["rank"] * size)


@_check.register
def _kernel_planes(planes: KernelPlanes, reserve: Reserve) -> None:
    axes = _agree(
        "a machine",
        (planes.bias, "plane"),
        (planes.support, "column sample _"),
        (planes.coefficients, "plane sample"),
        (planes.column_factor, "plane rank column"),
    )
    require(planes.sigma > 0, "sigma is not positive")
    if planes.column_factor is not None:
        kernel = axes["column"] ** 2 * axes["sample"]
        reserve(planes.support.itemsize * (planes.column_factor.size * axes["sample"] + kernel))


@_check.register
def _residual(scorer: Residual, reserve: Reserve) -> None:
    modes = " ".join(map(str, range(scorer.centre.ndim)))
    support = (scorer.support, f"sample {modes}")
    _agree("its residual", support, (scorer.centre, modes), (scorer.whitening, "sample _"))
    require(scorer.sigma is None or scorer.sigma > 0, "sigma is not positive")


@_check.register
def _people(scorer: PeopleScorer, reserve: Reserve) -> None:
    count = _agree("its people", (scorer.centres, "person _"))["person"]
    require(count == len(scorer.machines), "a person has no machine")


@_check.register
def _patches(scorer: PatchScorer, reserve: Reserve) -> None:
    require(0 < len(scorer.terms) <= _MOST_TERMS, "it has too many terms")


@_check.register
def _mahalanobis(distance: Mahalanobis, reserve: Reserve) -> None:
    _agree("its patches", (distance.centre, "feature"), (distance.whitening, "feature _"))


@_check.register
def _nearest_patch(distance: NearestPatch, reserve: Reserve) -> None:
    _agree("its patches", (distance.bank, "_ _"))
    reserve(_BYTES_A_VALUE * distance.bank.size)
