"""From samples, labels and options to a trained model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.heads import viewed_by
from tensormachines.core.model.metrics import auc, label_keys, show_labels
from tensormachines.core.model.model import Model
from tensormachines.core.options import ONE_CLASS_ALGORITHMS, Options
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Array, Label, Samples, label_key, plain_label
from tensormachines.core.selection.dataset import Progress, Task, TrainingSet
from tensormachines.core.solvers.cost import DEFAULT_MEMORY_BUDGET
from tensormachines.core.training.class_images import response_patterns
from tensormachines.core.training.classifier import train_classifier
from tensormachines.core.training.ocstm import train_ocstm
from tensormachines.core.training.report import write_report
from tensormachines.core.training.residual import train_residual


def train(
    samples: Samples,
    labels: Sequence[Label] | None,
    options: Options,
    *,
    groups: Sequence[Label] | None = None,
    sources: Sequence[str] | None = None,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
    progress: Progress = lambda share, stage: None,
) -> Model:
    """The same samples and options give the same model, in whatever order they come."""
    if not len(samples):
        raise DataError("There are no samples: send at least one.")
    names, classes = _encode(labels, len(samples))
    normal = _normal_class(names, options)
    algorithm = _algorithm(options, one_class=normal is not None)
    kept = np.arange(len(samples)) if normal is None else np.flatnonzero(classes == normal)
    rest = np.setdiff1d(np.arange(len(samples)), kept)

    progress(0.0, "choosing features")
    input_spec, frames = InputSpec.fit(samples.take(kept) if len(rest) else samples, options.shape)
    group_codes = None if groups is None else _encode(groups, len(samples), "groups")[1][kept]
    classes = classes if normal is None else np.zeros(len(kept), int)
    data = TrainingSet.arrange(frames, classes, group_codes, flat=len(input_spec.given_shape) == 1)
    data = replace(data, origin=kept[data.origin])
    del frames
    trainer = {"residual": train_residual, "ocstm": train_ocstm}.get(algorithm, train_classifier)
    outcome = trainer(data, Task(options, memory_budget, progress))

    known = names if normal is None else []
    shown = data.frames[:: -(-len(data) // 64)]
    model = Model(
        input_spec,
        outcome.head,
        outcome.anomaly,
        options.false_alarm_rate,
        known,
        names[normal] if names and normal is not None else options.normal,
        [tensors.mean(axis=0) for tensors in viewed_by(outcome.head, shown)],
        response_patterns(outcome, data),
        write_report(outcome, data, input_spec, known, sources, options.false_alarm_rate),
    )
    if len(rest) and len(outcome.tested):
        model.report["validation"] |= _against_other_labels(
            model, outcome.strangeness, samples.take(rest)
        )
    return model


def _encode(
    labels: Sequence[Label] | None, count: int, field: str = "labels"
) -> tuple[list[Label], Array]:
    """The distinct labels in order, numbers first, and each sample's place among them."""
    if labels is None:
        return [], np.zeros(count, int)
    keys = label_keys(labels, count, field)
    first = dict(zip(keys[::-1], list(labels)[::-1], strict=True))
    names = sorted(map(plain_label, first.values()), key=lambda name: (isinstance(name, str), name))
    places = {label_key(name): place for place, name in enumerate(names)}
    return names, np.array([places[key] for key in keys])


def _normal_class(names: list[Label], options: Options) -> int | None:
    """The class that a one-class model learns; None for a classifier."""
    keys = [label_key(name) for name in names]
    if options.normal is not None and names:
        if label_key(options.normal) not in keys:
            raise OptionError(
                f"`normal={options.normal}` is not among the labels: {show_labels(keys)}."
            )
        return keys.index(label_key(options.normal))
    if options.algorithm in ONE_CLASS_ALGORITHMS and len(names) > 1:
        raise OptionError(
            f"{options.algorithm} learns one class, but there are {len(names)} labels: give "
            f"`normal` as one of {show_labels(keys)}, or `labels_from=none` to use every sample."
        )
    if options.algorithm not in ("auto", *ONE_CLASS_ALGORITHMS) and len(names) < 2:
        raise DataError(
            f"{options.algorithm} needs at least two classes, but the samples have "
            f"{'one label' if names else 'no labels'}: put them in class folders, give `labels`, "
            "or use `algorithm=ocstm`."
        )
    return 0 if len(names) < 2 else None


def _algorithm(options: Options, one_class: bool) -> str:
    """For `auto`, the family that its other options belong to."""
    if options.algorithm != "auto":
        return options.algorithm
    if not one_class:
        family = "lls-tstm" if options.kernel == "linear" else "nls-tstm"
    else:
        family = (
            "ocstm" if options.nu or options.rank or options.tol or options.max_iter else "residual"
        )
    options.check_applies_to(family)
    return family


def _against_other_labels(
    model: Model, held_out: Array, others: Samples
) -> dict[str, float | None]:
    """Held-out normal samples against those with other labels, which steered nothing."""
    answers = model.predict(others)
    scores = np.concatenate([held_out, answers.anomaly_score])
    return {
        "auc": auc(scores, np.arange(len(scores)) >= len(held_out)),
        "detection_rate": float(answers.is_anomaly.mean()),
    }
