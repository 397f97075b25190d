"""A photo as grids of DINOv2's patch features, for one-class models."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from tensormachines.core.features.inputs import Features
from tensormachines.core.features.view import View
from tensormachines.core.machines.patches import COARSE_PATCHES, FINE_PATCHES, PhotoPatches
from tensormachines.core.originals import ORIGINAL_SIDE, Extracted, Extractor, Networks, Size
from tensormachines.core.preprocessing.images import as_bytes
from tensormachines.core.priors import ViewPriors
from tensormachines.core.samples import Array

_PATCH_SIDE = 14
_OUTLINE_PIXELS_A_PATCH = 7
_LAYOUT_SIDE = 10
# In the picture's own pixels: enlarging it further shows the network nothing new.
_LEAST_PATCH_SIDE = 6
# A long picture gets more patches, by this power of its aspect ratio, but time stays bounded.
_GROWTH_WITH_ASPECT, _MOST_ASPECT = 0.3, 8


def patch_grid(size: Size, patches: float) -> Size:
    """Rows and columns in the picture's proportions, for about this many patches."""
    ratio = float(np.clip(size[0] / size[1], 1 / _MOST_ASPECT, _MOST_ASPECT))
    patches *= max(ratio, 1 / ratio) ** _GROWTH_WITH_ASPECT
    return round((patches * ratio) ** 0.5), round((patches / ratio) ** 0.5)


@dataclass(frozen=True)
class PatchExtractor(Extractor):
    """The fields of PhotoPatches: middle layers see cracks, and the last sees what things are."""

    @property
    def key(self) -> str:
        return "dinov2-patches-1"

    @property
    def side(self) -> int:
        return ORIGINAL_SIDE

    def __call__(self, picture: Array, networks: Networks) -> Extracted:
        image, size = Image.fromarray(as_bytes(picture)), picture.shape[:2]
        resolved = size[0] * size[1] / _LEAST_PATCH_SIDE**2
        fine = patch_grid(size, min(max(resolved, COARSE_PATCHES), FINE_PATCHES))
        coarse = patch_grid(size, COARSE_PATCHES)
        large, small = _resized(image, fine, _PATCH_SIDE), _resized(image, coarse, _PATCH_SIDE)
        middle = networks("dinov2-middle", np.asarray(large.convert("RGB")))[0].mean(axis=0)
        last = networks("dinov2-last", np.asarray(small.convert("RGB")))[0][0]
        return (
            _directions(middle[1:], fine),
            _directions(last[1:], coarse),
            _directions(last[:1], (1, 1)),
            _layout(small),
            np.asarray(large.convert("L").reduce(_PATCH_SIDE // _OUTLINE_PIXELS_A_PATCH)),
        )


def _resized(image: Image.Image, grid: Size, side: int) -> Image.Image:
    return image.resize((grid[1] * side, grid[0] * side), Image.Resampling.BICUBIC)


def _directions(tokens: Array, grid: Size) -> Array:
    """Only a token's direction is used, so a byte a feature is enough."""
    scaled = tokens * (127 / np.abs(tokens).max(axis=1, keepdims=True))
    return np.asarray(np.rint(scaled).astype(np.int8).reshape(*grid, -1))


def _layout(image: Image.Image) -> Array:
    """A tiny colour copy. As many constant entries follow, so that its direction tells levels."""
    tiny = image.convert("RGB").resize((_LAYOUT_SIDE, _LAYOUT_SIDE), Image.Resampling.BILINEAR)
    levels = np.asarray(tiny, np.int16).ravel() - 128
    return np.append(levels, np.full_like(levels, 127)).astype(np.int8)[None, None]


PATCH_EXTRACTOR = PatchExtractor()


def photo_patches(features: Features, index: int) -> PhotoPatches:
    """One sample's, from its cache where it is there."""
    assert features.originals is not None
    original = features.originals[index]
    return PhotoPatches(*original.extract(PATCH_EXTRACTOR, features.compute.networks))


@dataclass(frozen=True)
class Patches(View):
    """Its "tensors" are PhotoPatches, since photos differ in their grids."""

    kind: ClassVar[str] = "patches"
    name: ClassVar[str] = "photo"
    priors: ClassVar[ViewPriors] = ViewPriors({}, ridge=0.1, variant=0)
    local: ClassVar[bool] = True

    @property
    def extractors(self) -> tuple[Extractor, ...]:
        return (PATCH_EXTRACTOR,)

    def transform(self, features: Features) -> Array:
        found = features.extract(PATCH_EXTRACTOR, "looking at photos")
        return np.fromiter((PhotoPatches(*one) for one in found), object, len(found))

    def seconds(self, frame_size: int) -> float:
        return 1e-3

    def cover(self, masks: Array, frame_shape: tuple[int, ...]) -> Array:
        raise TypeError("Patches are explained by their own map.")

    def params(self) -> dict[str, Any]:
        return {"features": self.name}
