"""The views worth trying on a training set, the likeliest first."""

from collections.abc import Collection, Sequence

from tensormachines.core.features.inputs import Features
from tensormachines.core.features.registry import VIEWS
from tensormachines.core.features.view import Need, OneClassView, View
from tensormachines.core.samples import Array

# The values of `features` that selection is held to, beyond what the options say; None for any.
Names = Collection[str] | None


def candidate_views(need: Need, names: Names = None, costly: bool = False) -> list[View]:
    kinds = [kind for kind in _kinds(need, names) if kind.costly == costly]
    return [view for kind in kinds for view in kind.propose(need)]


def residual_views(need: Need, names: Names = None) -> list[OneClassView]:
    """Nothing says what a fault will look like, so views with different blind spots watch."""
    return [view for kind in _kinds(need, names) for view in kind.propose_for_residual(need)]


def _kinds(need: Need, names: Names) -> list[type[View]]:
    if need.options.features != "auto":
        names = [need.options.features]
    kinds = [kind for kind in VIEWS.values() if names is None or kind.name in names]
    return sorted(kinds, key=lambda kind: kind.precedence(need.features))


def tensors_of(views: Sequence[View], features: Features) -> list[Array]:
    tensors: dict[View, Array] = {}
    for kind in dict.fromkeys(type(view) for view in views):
        alike = [view for view in views if type(view) is kind]
        tensors.update(zip(alike, kind.transform_all(alike, features), strict=True))
    return [tensors[view] for view in views]
