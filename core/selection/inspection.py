"""Whether a one-class model judges patches or the frames."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tensormachines.core.errors import NetworkError, OptionError
from tensormachines.core.features.patches import Patches, photo_patches
from tensormachines.core.features.photo import no_photos
from tensormachines.core.machines.losses import ONE_CLASS_HINGE
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Family, Recipe
from tensormachines.core.selection.refining import given_settings
from tensormachines.core.selection.views import Names

_SHORTEST_SIDE = 64
# Whitened patches have about unit length. A wide kernel keeps far ones apart from one another,
# and with most patches as support vectors no few of them decide the plane.
_OCSTM_SIGMA, _OCSTM_NU = 4.0, 0.5


def select_one_class(
    family: Family,
    data: TrainingSet,
    options: Options,
    names: Names,
    on_frames: Callable[[TrainingSet, Options, Names], tuple[Recipe, None]],
) -> Recipe:
    """on_frames: selects for this family without a network."""
    is_asked = options.features == Patches.name
    if is_asked and data.features.originals is None:
        raise no_photos()
    if not (is_asked or _suits(data, options, names)):
        return on_frames(data, options, names)[0]
    try:
        photo_patches(data.features, 0)
    except NetworkError as error:
        if is_asked or names is not None:
            raise
        warning = f"The pictures are judged as a whole, so small defects may pass. {error}"
        return replace(on_frames(data, options, names)[0], warnings=[warning])
    # `residual` also judges the whole picture and its layout, each in a part of its own.
    parts = [Candidate(Patches(), _spec(family, options))] * (3 if family == "residual" else 1)
    return Recipe(family, parts, len(data), 1, bool(data.testable.any()))


def _suits(data: TrainingSet, options: Options, names: Names) -> bool:
    # A shape, a σ or a linear kernel describes a machine on the frames.
    describes_frames = options.shape or options.sigma or options.kernel == "linear"
    is_open = options.features == "auto" and (names is None or Patches.name in names)
    sides = [min(one.size) for one in data.features.originals or ()] or [0]
    return bool(is_open and not describes_frames and np.median(sides) >= _SHORTEST_SIDE)


def _spec(family: Family, options: Options) -> MachineSpec:
    if family == "residual":
        if options.sigma:
            raise OptionError("`sigma` does not apply to `residual` on photos: leave it out.")
        return MachineSpec(rank=None, ridge=options.ridge or Patches.priors.ridge)
    rank = options.rank or 1
    sigma = None if options.kernel == "linear" else _OCSTM_SIGMA
    spec = MachineSpec(
        ONE_CLASS_HINGE, rank if isinstance(rank, int) else None, sigma, nu=_OCSTM_NU
    )
    return replace(spec, **given_settings(options))
