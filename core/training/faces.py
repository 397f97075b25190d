"""Whether a training set is cut down to its faces, and doing so."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from tensormachines.core.compute import Compute
from tensormachines.core.errors import DataError
from tensormachines.core.faces.crop import PROBE_COUNT, SEARCH_SIDE, could_hide_face, wants_crop
from tensormachines.core.faces.finder import FaceFinder
from tensormachines.core.faces.registry import FINDERS
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array, Label, LabelledSamples, Samples, Skipped


@dataclass(frozen=True)
class Cropping:
    """may_drop_classes: a class none of whose pictures shows a face is left out, not refused."""

    crop: Literal["face", "none", "auto"] = "none"
    may_drop_classes: bool = False


class CutSet(NamedTuple):
    """indices: where the usable samples stood among all."""

    usable: LabelledSamples
    indices: Array
    skipped: list[Skipped]
    notes: list[str]


def choose_finder(samples: Samples, cropping: Cropping) -> FaceFinder | None:
    wanted = cropping.crop == "face" or (cropping.crop == "auto" and _has_small_faces(samples))
    return FINDERS["cascade"] if wanted else None


def _has_small_faces(samples: Samples) -> bool:
    """Goes by a few pictures, chosen by content so that their order does not matter."""
    originals = samples.in_detail() or []
    roomy = [at for at, original in enumerate(originals) if could_hide_face(*original.size)]
    if 2 * len(roomy) <= len(samples):
        return False
    roomy.sort(key=lambda at: zlib.crc32(samples.values[at].tobytes()))
    return wants_crop([shrink(originals[at].picture(), SEARCH_SIDE) for at in roomy[:PROBE_COUNT]])


def cut_to_faces(
    whole: LabelledSamples, finder: FaceFinder | None, cropping: Cropping, compute: Compute
) -> CutSet:
    """A picture with no face is left out and listed, unless a whole class would go with it."""
    if finder is None:
        return CutSet(whole, np.arange(len(whole.samples)), [], [])
    found = compute.map(
        lambda photo: finder.faces(photo, compute.networks, largest_only=True),
        whole.samples.in_detail() or [],
        "finding faces",
    )
    kept = [at for at, faces in enumerate(found) if faces]
    skipped = _faceless(whole, kept, cropping.may_drop_classes)
    cuts = [found[at][0].cut for at in kept]
    samples = Samples([cut.picture() for cut in cuts], pictures=True, originals=cuts)
    notes = ["Each picture was cut down to its largest face."]
    return CutSet(replace(whole.take(kept), samples=samples), np.array(kept), skipped, notes)


def _faceless(whole: LabelledSamples, kept: list[int], may_drop_classes: bool) -> list[Skipped]:
    labels: Sequence[Label | None] = whole.labels or [None] * len(whole.samples)
    classes, skipped = {labels[at] for at in kept}, []
    for at in sorted(set(range(len(labels))) - set(kept)):
        source = whole.sources[at] if whole.sources else f"sample {at}"
        if not kept or not (labels[at] in classes or may_drop_classes):
            others = "picture" if labels[at] is None else f"picture of {labels[at]}"
            raise DataError(
                f"No face was found in {source} or any other {others}: send clearer pictures, or "
                "train with `crop=none`."
            )
        skipped.append(Skipped(source=source, reason="No face was found."))
    return skipped
