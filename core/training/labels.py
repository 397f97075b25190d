"""What the labels and options make of a training set: its classes, and the kind of model."""

from collections.abc import Sequence

import numpy as np

from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.metrics import label_keys, show_labels
from tensormachines.core.options import ONE_CLASS_ALGORITHMS, Options
from tensormachines.core.samples import Array, Label, label_key, plain_label
from tensormachines.core.selection.recipe import Family


def encode(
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


def normal_class(names: list[Label], options: Options) -> int | None:
    """The class that a one-class model learns; None for a classifier."""
    keys = [label_key(name) for name in names]
    if options.normal is not None and names:
        if label_key(options.normal) not in keys:
            raise OptionError(
                f"`normal={options.normal}` is not among the labels: {show_labels(keys)}.",
                field="normal",
                choices=keys,
            )
        return keys.index(label_key(options.normal))
    if options.algorithm in ONE_CLASS_ALGORITHMS and len(names) > 1:
        raise OptionError(
            f"{options.algorithm} learns one class, but there are {len(names)} labels: give "
            f"`normal` as one of {show_labels(keys)}, or `labels_from=none` to use every sample.",
            field="normal",
            choices=keys,
        )
    if options.algorithm not in ("auto", *ONE_CLASS_ALGORITHMS) and len(names) < 2:
        raise DataError(
            f"{options.algorithm} needs at least two classes, but the samples have "
            f"{'one label' if names else 'no labels'}: put them in class folders, give `labels`, "
            "or use `algorithm=ocstm`."
        )
    return 0 if len(names) < 2 else None


def family_of(options: Options, one_class: bool) -> Family:
    """For `auto`, the family that its other options belong to."""
    algorithm: str = options.algorithm
    if algorithm == "auto":
        alternates = options.nu or options.rank or options.tol or options.max_iter
        if one_class:
            algorithm = "ocstm" if alternates else "residual"
        else:
            algorithm = "lls-tstm" if options.kernel == "linear" else "nls-tstm"
        options.check_applies_to(algorithm)
    if not one_class:
        return "classifier"
    if options.features == "photo+gradients":
        raise OptionError(
            "`features=photo+gradients` needs classes: for one class, use `features=photo`.",
            "features",
        )
    return "ocstm" if algorithm == "ocstm" else "residual"
