"""Fitting a face model. Its settings follow fixed rules, so adding a person selects nothing.

A classifier trains on each person's mean embedding, so that many photos of one never outweigh a
single photo of another.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tensormachines.core.errors import OptionError
from tensormachines.core.faces import identities
from tensormachines.core.faces.alignment import SIDE
from tensormachines.core.features.face import FaceView
from tensormachines.core.machines.losses import loss_of
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.people import PeopleScorer
from tensormachines.core.model.calibration import AnomalyScale, fit_sharpness, softmax
from tensormachines.core.model.heads import Classifier, Detector
from tensormachines.core.model.metrics import show_labels
from tensormachines.core.model.people import PeopleClassifier
from tensormachines.core.model.strangers import RATES, StrangerCurve
from tensormachines.core.options import Options
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Array, Label, label_key, members_of
from tensormachines.core.selection import splits
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Family, Recipe
from tensormachines.core.selection.refining import given_settings
from tensormachines.core.solvers.fit import Fit, fit
from tensormachines.core.solvers.sums import sums_by
from tensormachines.core.training.result import Result
from tensormachines.core.training.suspects import MOST_SUSPECTS, Mislabelled, mislabelled

# Embeddings are trained to be told apart by their angle, so smooth machines suit them best.
SIGMA, RIDGE, RELATIVE_C, NU = 2.0, 1.0, 1.0, 1.0
FOLDS = 3
MOST_FOR_ALL_FOLDS = 1500  # photos; a larger set holds out one part
MOST_HELD_OUT = 500
MADE_UP_PHOTOS = 200
TAIL = 0.05
_LEAST_BYTES, _BYTES_A_PHOTO = 96 << 20, 16 << 10


def people_bytes(n_samples: int, n_people: int) -> int:
    """The peak beside the samples: thumbnails and their copies, targets, and held-out scores."""
    held_out = min(n_samples, MOST_FOR_ALL_FOLDS)
    return _LEAST_BYTES + _BYTES_A_PHOTO * n_samples + 12 * n_people * (n_people + 2 * held_out)


def face_spec(spec: InputSpec) -> InputSpec:
    """Its frames are thumbnails of the faces, and a dark photo is on no other scale."""
    shape = (SIDE, SIDE, 3)
    return replace(spec, given_shape=shape, shape=shape, weakest=0.0, strongest=math.inf)


def people_recipe(data: TrainingSet, options: Options, one_class: bool) -> Recipe:
    if options.algorithm == "residual":
        raise OptionError("`features=face` does not apply to residual: use `algorithm=ocstm`.")
    linear = "ocstm" if one_class else "lls-tstm"
    kernel = options.sigma or options.kernel == "rbf" or options.algorithm == "nls-tstm"
    algorithm: str = options.algorithm
    if algorithm == "auto":
        algorithm = "nls-tstm" if kernel and not one_class else linear
        options.check_applies_to(algorithm)
    rank = None if options.rank == "full" else options.rank if isinstance(options.rank, int) else 1
    spec = MachineSpec(
        loss_of(algorithm),
        rank,
        SIGMA if kernel else None,
        relative_c=RELATIVE_C,
        nu=NU,
        ridge=RIDGE,
    )
    part = Candidate(FaceView(), replace(spec, **given_settings(options)))
    family: Family = "ocstm" if one_class else "classifier"
    return Recipe(family, [part], len(data), data.n_classes, bool(data.testable.any()))


def fit_people(recipe: Recipe, data: TrainingSet, seed: int) -> tuple[Result, StrangerCurve]:
    (part,), compute = recipe.parts, data.features.compute
    tensors = part.view.transform(data.features)
    people = identities.people_of(tensors[..., 0], data.classes)

    def fit_without(held: Array) -> tuple[Classifier | Detector, Array, Fit]:
        used = ~held & (people >= 0)
        codes = np.unique(people[used], return_inverse=True)[1]
        return _fit_head(part, tensors[used], codes, data.classes[used], compute.memory_budget)

    compute.progress(0.0, "fitting")
    head, centres, fitted = fit_without(np.zeros(len(data), bool))
    compute.progress(0.5, "calibrating")
    folds, method = _folds(data, people, seed)
    parts = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    tested = np.concatenate([np.empty(0, int), *parts])
    outputs = [
        fit_without(folds == fold)[0].outputs([tensors[held]]) for fold, held in enumerate(parts)
    ]
    classes = data.classes[tested]
    if not outputs:
        some = np.resize(np.flatnonzero(people >= 0), MADE_UP_PHOTOS)
        made_up = identities.second_photos(centres[people[some]], seed)[..., None]
        outputs, classes = [head.outputs([made_up])], data.classes[some]

    distances = np.concatenate([output.signals[:, 0] for output in outputs])
    scores = None
    if isinstance(head, Classifier):
        scores = np.concatenate([output.scores for output in outputs])
        head = replace(head, sharpness=fit_sharpness(scores, classes))
        scores = scores[: len(tested)]
    ordinary = distances[people[tested] >= 0] if (people[tested] >= 0).any() else distances
    anomaly = AnomalyScale(np.zeros(1), np.ones(1), np.sort(ordinary), TAIL)
    held_out = distances[: len(tested)]
    result = Result(head, anomaly, part.params(), method, tested, held_out, scores, fitted)
    shared = np.diff([-1, *(people[members].max() for members in members_of(data.classes))]) > 1
    result = replace(
        result,
        strays=np.flatnonzero(people[tested] < 0).tolist(),
        shared_classes=np.flatnonzero(shared).tolist(),
    )
    if result.strays and scores is not None and isinstance(head, Classifier):
        result = replace(result, mislabelled=_suspects(result, scores, classes, head.sharpness))
    return result, StrangerCurve(1 - identities.stranger_cosines(centres, RATES))


def _suspects(result: Result, scores: Array, classes: Array, sharpness: float) -> list[Mislabelled]:
    """A stray face is suspect even if its own class is the nearest."""
    strays, chances = result.tested[result.strays], softmax(scores[result.strays], sharpness)
    columns = strays, chances.argmax(axis=1), chances.max(axis=1)
    first = list(map(Mislabelled, *(column.tolist() for column in columns)))
    others = mislabelled(result.tested, scores, classes, sharpness)
    return [*first, *(one for one in others if one[0] not in strays)][:MOST_SUSPECTS]


def people_notes(result: Result, classes: list[Label]) -> Iterator[str]:
    if result.strays:
        yield (
            "Faces that look nothing like the rest of their class were not enrolled, and come "
            f"first among the suspects: {len(result.strays)}."
        )
    if result.shared_classes and classes:
        shared = show_labels([label_key(classes[at]) for at in result.shared_classes])
        yield f"The photos of {shared} seem to show several people, who all get that name."
    elif result.shared_classes:
        yield "The photos seem to show several people, and each of them counts as normal."


def _fit_head(
    part: Candidate, tensors: Array, people: Array, classes: Array, memory_budget: int
) -> tuple[Classifier | Detector, Array, Fit]:
    """Also each person's centre."""
    centres = identities.unit(sums_by(people, tensors[..., 0]))
    if part.spec.loss.one_class:
        fits = [
            fit(tensors[own], None, part.spec, memory_budget=memory_budget)
            for own in members_of(people)
        ]
        scorer = PeopleScorer(centres, [one.machine for one in fits], part.spec.sigma)
        return Detector([(part.view, scorer)]), centres, fits[0]
    owners = np.empty(len(centres), int)
    owners[people] = classes
    fitted = fit(
        centres[..., None], np.arange(len(centres)), part.spec, memory_budget=memory_budget
    )
    return PeopleClassifier(part.view, fitted.machine, centres, 1.0, owners), centres, fitted


def _folds(data: TrainingSet, people: Array, seed: int) -> tuple[Array, str]:
    """No fold takes all of anyone's photos. Stray photos are held out too, to be suspected."""
    usable, folds = people >= 0, np.zeros(len(data), int)
    is_small = len(data) <= MOST_FOR_ALL_FOLDS or data.n_folds is not None
    count = (data.n_folds or FOLDS) if is_small else -(-len(data) // MOST_HELD_OUT)
    groups = np.unique(data.groups[usable], return_inverse=True)[1]
    folds[usable] = splits.make_folds(people[usable], groups, count, seed)
    for fold in range(folds.max() + 1 if is_small else 1):
        is_left = np.bincount(people[usable], folds[usable] != fold) > 0
        folds[usable & (folds == fold) & ~is_left[people]] = -1
    if not is_small:
        folds[folds > 0] = -1
    folds[folds >= 0] = np.unique(folds[folds >= 0], return_inverse=True)[1]
    return folds, {0: "none", 1: "hold-out"}.get(folds.max() + 1, f"{folds.max() + 1}-fold")
