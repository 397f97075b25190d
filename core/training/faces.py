"""Cutting a training set down to its faces."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tensormachines.core.compute import Compute
from tensormachines.core.errors import DataError
from tensormachines.core.faces.aligned import FRAME_SIDE, FaceEmbedding, embedded
from tensormachines.core.faces.finder import Face
from tensormachines.core.faces.subjects import subjects
from tensormachines.core.features.inputs import Features
from tensormachines.core.originals import Original
from tensormachines.core.preprocessing.images import WORKING_SIDE, resize
from tensormachines.core.samples import Array, Label, LabelledSamples, Samples, Skipped, label_key
from tensormachines.core.training.face_sets import PORTRAITS, Cropping, FacePlan

_MOST_NAMED = 5
_CUT_DOWN = (
    "Each picture was cut down to its largest face.",
    "Tight crops of faces are used whole, and any other picture is cut down to its largest face.",
)


class FacelessClassError(DataError):
    """No picture of a class that is to be learned shows a face."""


class CutSet(NamedTuple):
    """indices: where the usable samples stood among all. several_faces: for the report."""

    usable: LabelledSamples
    indices: Array
    skipped: Sequence[Skipped] = ()
    notes: Sequence[str] = ()
    several_faces: Sequence[dict[str, Any]] = ()


def cut_to_faces(
    whole: LabelledSamples,
    plan: FacePlan,
    cropping: Cropping,
    compute: Compute,
    is_learned: Array,
) -> CutSet:
    """A picture with no face is left out and listed, unless a learned class would go with it.

    is_learned: (sample,). In a test none is, and no label may say which of several faces is meant.
    """
    finder, photos = plan.finder, whole.samples.in_detail() or []
    if finder is None:
        return CutSet(whole, np.arange(len(whole.samples)))
    if plan.embeds and cropping.crop == "none":
        return CutSet(
            replace(whole, samples=_as_faces(whole.samples, compute)), np.arange(len(photos))
        )
    chooses = plan.embeds and is_learned.any()
    found = compute.map(
        lambda photo: finder.faces(photo, compute.networks, largest_only=not chooses),
        photos,
        "finding faces",
    )
    kept = [at for at, faces in enumerate(found) if faces]
    skipped = _faceless(whole, kept, is_learned, cropping.may_drop_classes)
    usable, found = whole.take(kept), [found[at] for at in kept]
    chosen = [0] * len(kept)
    if chooses:
        keys = [label_key(label) for label in usable.labels or [""] * len(kept)]
        classes = np.unique(keys, return_inverse=True)[1]
        chosen = subjects(found, [photos[at].size for at in kept], classes)
    faces = [some[at] for some, at in zip(found, chosen, strict=True)]
    frames = [face.reduced(WORKING_SIDE) for face in faces]
    samples = Samples(frames, pictures=True, originals=[face.cut for face in faces])
    several = [
        _choice(whole, at, some, face, photos[at])
        for at, some, face in zip(kept, found, chosen, strict=True)
        if len(some) > 1
    ]
    notes = _notes(several) if plan.embeds else [_CUT_DOWN[finder is PORTRAITS]]
    return CutSet(replace(usable, samples=samples), np.array(kept), skipped, notes, several)


def _as_faces(samples: Samples, compute: Compute) -> Samples:
    """Pictures that are cut to the face already."""
    found = Features(np.empty(0), samples.in_detail(), compute).extract(
        FaceEmbedding(), "embedding faces"
    )
    frames = [resize(one, FRAME_SIDE, FRAME_SIDE) for one in samples.values]
    return Samples(frames, pictures=True, originals=[embedded(one) for (one,) in found])


def _choice(
    whole: LabelledSamples, at: int, faces: list[Face], chosen: int, photo: Original
) -> dict[str, Any]:
    return {
        "index": at,
        "source": whole.sources[at] if whole.sources else None,
        "faces": len(faces),
        "face": chosen,
        "box": faces[chosen].box_in(*photo.size)._asdict(),
    }


def _notes(several: list[dict[str, Any]]) -> list[str]:
    if not several:
        return []
    names = [one["source"] or f"sample {one['index']}" for one in several[:_MOST_NAMED]]
    more = f" and {len(several) - _MOST_NAMED} more" if len(several) > _MOST_NAMED else ""
    return [
        f"Several faces were found in {', '.join(names)}{more}. The one that best matches the "
        "person's other photos was used, or else the most prominent: see `several_faces`."
    ]


def _faceless(
    whole: LabelledSamples, kept: list[int], is_learned: Array, may_drop_classes: bool
) -> list[Skipped]:
    labels: Sequence[Label | None] = whole.labels or [None] * len(whole.samples)
    classes, skipped = {labels[at] for at in kept if is_learned[at]}, []
    for at in sorted(set(range(len(labels))) - set(kept)):
        source = whole.sources[at] if whole.sources else f"sample {at}"
        if is_learned[at] and not (labels[at] in classes or (classes and may_drop_classes)):
            others = "picture" if labels[at] is None else f"picture of {labels[at]}"
            raise FacelessClassError(
                f"No face was found in {source} or any other {others}: send clearer pictures, or "
                "train with `crop=none`."
            )
        skipped.append(Skipped(source=source, reason="No face was found."))
    return skipped
