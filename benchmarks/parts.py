"""Sets for inspection, as files: good photos to learn from, and good and faulty ones to test."""

import io
import zipfile
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.datasets import DATA

PEERS = {"anomaly_dino": "AnomalyDINO", "patchcore": "PatchCore"}
POOL = 20
# Five draws of four photos, and all twenty.
SPLITS = [*np.arange(POOL).reshape(-1, 4).tolist(), list(range(POOL))]


class Parts(NamedTuple):
    """masks: for each faulty photo, True on its defect; None if the set has none."""

    pool: list[bytes]
    good: list[bytes]
    faulty: list[bytes]
    masks: list[np.ndarray] | None = None


def opened(photo):
    return Image.open(io.BytesIO(photo))


def saved(levels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(file, kind)
    return file.getvalue()


def _files(archive):
    with zipfile.ZipFile(DATA / archive) as files:
        names = sorted(name for name in files.namelist() if name.endswith(("png", "jpg", "bmp")))
        return {PurePosixPath(name): files.read(name) for name in names}


def _shuffled(items):
    return [items[at] for at in np.random.default_rng(0).permutation(len(items))]


def with_masks(name):
    """A set in MVTec's layout."""
    files = _files(f"photos/{name}.zip")
    pool = [photo for path, photo in files.items() if path.parts[0] == "train"]
    good = [photo for path, photo in files.items() if path.parts[:2] == ("test", "good")]
    faulty = [path for path in files if path.parts[0] == "test" and path.parts[1] != "good"]
    masks = (files[PurePosixPath("ground_truth", p.parts[1], f"{p.stem}_mask.png")] for p in faulty)
    masks = [np.asarray(opened(mask).convert("L")) > 127 for mask in masks]
    return Parts(_shuffled(pool)[:POOL], good, [files[path] for path in faulty], masks)


def one_folder(archive, normal, count=40):
    """One folder is good, and the others are faulty."""
    files = _shuffled(list(_files(archive).items()))
    own = [photo for path, photo in files if path.parent.name == normal]
    others = [photo for path, photo in files if path.parent.name != normal]
    return Parts(own[:POOL], own[POOL : POOL + count], others[:count])


def planted(archive, normal):
    """A texture, and copies of its test photos with a fault drawn in."""
    parts, rng = one_folder(archive, normal, 32), np.random.default_rng(1)
    drawn = [with_fault(opened(photo), at % 4, rng) for at, photo in enumerate(parts.good)]
    return parts._replace(faulty=[saved(one[0]) for one in drawn], masks=[one[1] for one in drawn])


def with_fault(picture, kind, rng):
    """Levels and a mask. The kinds are a crack, a pit, a stain and a worn spot."""
    picture = picture.convert("RGB")
    mask, side = Image.new("L", picture.size), min(picture.size)
    centre, levels = rng.uniform(0.15, 0.85, 2) * picture.size, np.asarray(picture, float)
    if kind == 0:
        angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.4, 7).cumsum()
        path = centre + 0.035 * side * np.c_[np.cos(angles), np.sin(angles)].cumsum(axis=0)
        ImageDraw.Draw(mask).line(path.ravel().tolist(), 255, max(1, side // 200))
    else:
        radius = side * (0.016 if kind == 1 else 0.08)
        ImageDraw.Draw(mask).ellipse([*(centre - radius), *(centre + radius)], 255)
    worn = np.asarray(picture.filter(ImageFilter.GaussianBlur(side / 100)))
    fault = (0.5 * levels, 0.35 * levels, levels * (0.85, 0.8, 0.7), worn)[kind]
    share = np.asarray(mask.filter(ImageFilter.GaussianBlur(0.6 if kind < 2 else 2))) / 255
    return levels + share[..., None] * (fault - levels), np.asarray(mask) > 0


def moved(photos, count):
    """Each is a photo turned, shifted and lit a little differently."""
    rng = np.random.default_rng(0)
    for at in range(count):
        picture = opened(photos[at % len(photos)])
        shift = rng.integers(-40, 40, 2).tolist()
        turned = picture.rotate(rng.uniform(-15, 15), Image.Resampling.BILINEAR, translate=shift)
        yield saved(np.asarray(turned) * np.float32(rng.uniform(0.8, 1.1)), "JPEG")
