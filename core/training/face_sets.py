"""What a training set is, as far as faces go, and so which finder it is trained through."""

import math
import zlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tensormachines.core.compute import Compute
from tensormachines.core.errors import NetworkError, OptionError
from tensormachines.core.faces import crop
from tensormachines.core.faces.aligned import EmbeddingFinder, embedding_of, try_networks
from tensormachines.core.faces.finder import FaceFinder
from tensormachines.core.faces.identities import are_people
from tensormachines.core.faces.registry import FINDERS
from tensormachines.core.faces.subjects import subjects
from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.originals import Original
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array, Samples, members_of

LEAST_SIDE = 64  # smaller pictures are not searched for faces unless that is asked for
LEAST_FACE = 1 / 25  # of the longest side; a smaller face is not what a picture is of
MOST_CLASSES, MOST_OF_A_CLASS = 24, 5  # that are embedded to see whether classes are people
MOST_FACELESS_CLASSES = 0.2

_FALLEN_BACK = (
    "These look like photos of people, but they were trained without the face networks, so expect "
    "many more errors, and `label` is given to strangers too."
)
_FACELESS_AMONG_PEOPLE = (
    "Most classes look like people, but at least one shows no face. So the whole pictures were "
    "learned, backgrounds included, and strangers may get a name. To recognise faces, remove that "
    "class and retrain."
)

EMBEDDINGS, HEADS = FINDERS["sface"], FINDERS["yunet"]
CASCADE, PORTRAITS = FINDERS["cascade"], FINDERS["portrait"]


@dataclass(frozen=True)
class Cropping:
    """may_drop_classes: a class none of whose pictures shows a face is left out, not refused."""

    crop: Literal["face", "none", "auto"] = "none"
    may_drop_classes: bool = False


class FacePlan(NamedTuple):
    finder: FaceFinder | None = None
    of_people: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def embeds(self) -> bool:
        return isinstance(self.finder, EmbeddingFinder)


def plan_faces(
    samples: Samples,
    classes: Array,
    options: Options,
    cropping: Cropping,
    previous: Model | None,
    compute: Compute,
) -> list[FacePlan]:
    """One plan, or two for validation to choose between. classes: (sample,) codes."""
    originals = samples.in_detail()
    if previous:
        return [_continued(samples, previous, cropping)]
    if options.features == "face":
        _check_face_options(samples, options, compute)
        return [FacePlan(EMBEDDINGS, True)]
    if cropping.crop == "none" or not originals or not samples.pictures:
        return [FacePlan()]
    must_crop = cropping.crop == "face"
    if 2 * sum(min(one.size) >= LEAST_SIDE for one in originals) <= len(originals):
        return [FacePlan(CASCADE if must_crop else None)]
    order = _by_content(samples)
    probes = [originals[at] for at in order[: crop.PROBE_COUNT]]
    if options.features != "auto" or options.shape or options.algorithm == "residual":
        return [_by_cascade(probes, must_crop)]
    try:
        try_networks(compute.networks, embeds=False)
        shares = _face_shares(probes, compute)
    except NetworkError as error:
        plan = _by_cascade(probes, must_crop)
        return [plan._replace(warnings=(_fallen_back(error),)) if plan.of_people else plan]
    if not must_crop and 2 * np.count_nonzero(shares) <= len(probes):
        return [FacePlan()]
    try:
        try_networks(compute.networks)
        kind = _kind_of_classes([originals[at] for at in order], classes[order], compute)
    except NetworkError as error:
        return [FacePlan(HEADS, True, (_fallen_back(error),))]
    return _plans_for(kind, must_crop, bool(np.median(shares) < crop.SMALL_SHARE), classes)


def best_validated(models: list[Model]) -> Model:
    """Of the whole pictures and their faces. Cutting may lose all that matters, as with a gesture,
    so the faces must win clearly or be faultless.
    """
    if len(models) == 1 or any(one.report["validation"]["accuracy"] is None for one in models):
        return models[0]
    whole, cut = map(_errors, models)
    whole_loss, cut_loss = (
        min((one["loss"] for one in model.report["tried"]), default=1) for model in models
    )
    wins = whole - cut > math.sqrt(whole + cut) or (cut == 0 and cut_loss < whole_loss)
    return models[int(wins)]


def _errors(model: Model) -> int:
    """A picture that was left out counts as one."""
    report = model.report
    return int(
        round(report["n_samples"] * (1 - report["validation"]["accuracy"])) + len(model.left_out)
    )


Kind = Literal["people", "people and faceless", "faces", "partly faceless"]


def _plans_for(
    kind: Kind, must_crop: bool, faces_are_small: bool, classes: Array
) -> list[FacePlan]:
    if kind == "people":
        return [FacePlan(EMBEDDINGS, True)]
    if must_crop:
        return [FacePlan(HEADS)]
    if kind == "people and faceless":
        return [FacePlan(warnings=(_FACELESS_AMONG_PEOPLE,))]
    if kind == "partly faceless" or not faces_are_small:
        return [FacePlan()]
    # A smile is best seen in the face alone, and a gesture only in the whole picture.
    return [FacePlan(), FacePlan(HEADS)] if classes.any() else [FacePlan(HEADS)]


def _check_face_options(samples: Samples, options: Options, compute: Compute) -> None:
    if not samples.pictures:
        raise OptionError(
            "`features=face` needs pictures, or matrices of their levels.", "features"
        )
    if options.shape:
        raise OptionError("`shape` does not apply to `features=face`: leave it out.", "shape")
    try:
        try_networks(compute.networks)
    except NetworkError as error:
        raise OptionError(f"`features=face` cannot be used. {error}", "features") from None


def _fallen_back(error: NetworkError) -> str:
    return f"{_FALLEN_BACK} {error} Then retrain."


def _continued(samples: Samples, previous: Model, cropping: Cropping) -> FacePlan:
    """A model keeps its finder. One of tight crops that has none gets one with its first scene."""
    earlier = previous.report.get("warnings", ())
    warnings = tuple(one for one in earlier if one.startswith(_FALLEN_BACK))
    plan = FacePlan(previous.finder, previous.of_people, warnings)
    if previous.finder or cropping.crop != "auto" or not samples.pictures:
        return plan
    originals = samples.in_detail() or []
    small = [one for one in originals if not crop.could_hide_face(*one.size)]
    scenes = [one for one in originals if crop.could_hide_face(*one.size)]
    if not (small and scenes) or min(small[0].size) < LEAST_SIDE:
        return plan
    tight, wide = (_by_cascade(some[: crop.PROBE_COUNT], False) for some in (small, scenes))
    return FacePlan(PORTRAITS) if tight.of_people and wide.finder is CASCADE else plan


def _by_content(samples: Samples) -> Array:
    """A shuffled order that does not depend on the order of upload. Sparse, so as to be quick."""
    return np.argsort([zlib.crc32(one[::4].tobytes()) for one in samples.values], kind="stable")


def _by_cascade(probes: list[Original], must_crop: bool) -> FacePlan:
    """With no embeddings to ask, classes of faces are taken for people."""
    pictures = [shrink(one.picture(), crop.SEARCH_SIDE) for one in probes]
    roomy = [one for one in pictures if crop.could_hide_face(*one.shape[:2])]
    if must_crop or (2 * len(roomy) > len(pictures) and crop.wants_crop(roomy)):
        return FacePlan(CASCADE, True)
    return FacePlan(PORTRAITS, True) if crop.are_portraits(pictures) else FacePlan()


def _face_shares(probes: list[Original], compute: Compute) -> list[float]:
    """How much of each picture its largest face fills. It stops once most have shown none."""
    shares: list[float] = []
    for probe in probes:
        faces = HEADS.faces(probe, compute.networks, largest_only=True)
        width, height = faces[0].box[2:] if faces else (0, 0)
        shares.append(width * height * max(probe.size) / min(probe.size) * (width > LEAST_FACE))
        if 2 * shares.count(0) > len(probes):
            break
    return shares


def _kind_of_classes(photos: list[Original], classes: Array, compute: Compute) -> Kind:
    everyone = sorted(members_of(classes), key=min)[:MOST_CLASSES]
    each = MOST_OF_A_CLASS if len(everyone) > 1 else MOST_CLASSES * MOST_OF_A_CLASS
    some = np.concatenate([members[:each] for members in everyone])
    found = compute.map(
        lambda at: EMBEDDINGS.faces(photos[at], compute.networks, largest_only=False),
        list(some),
        "finding faces",
    )
    shown, found = some[[bool(faces) for faces in found]], [faces for faces in found if faces]
    present, codes = np.unique(classes[shown], return_inverse=True)
    # One photo without a face is a mishap, but several are a class such as "nobody".
    faceless = sum(len(members) > 1 and classes[members[0]] not in present for members in everyone)
    is_partly_faceless = faceless >= MOST_FACELESS_CLASSES * len(everyone)
    if not found or (is_partly_faceless and len(present) < 2):
        return "partly faceless"
    chosen = subjects(found, [photos[at].size for at in shown], codes)
    embeddings = np.array(
        [embedding_of(faces[at]) for faces, at in zip(found, chosen, strict=True)]
    )
    if are_people(embeddings, codes):
        return "people and faceless" if is_partly_faceless else "people"
    return "partly faceless" if is_partly_faceless else "faces"
