"""Small pictures whose classes are known: stripes that run three ways."""

import io

import numpy as np
from PIL import Image

CLASSES = ["across", "down", "Zoë's slant"]


def stripes(per_class, seed, shape=(24, 20)):
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape) * 24 / shape[0]
    waves = np.repeat([rows, columns, (rows + columns) / 1.4], per_class, axis=0)
    phases = rng.normal(0, 0.2, (len(waves), 1, 1))
    levels = 128 + 70 * np.sin(waves + phases) + rng.normal(0, 8, waves.shape)
    return levels.clip(0, 255).astype(np.uint8), np.repeat(CLASSES, per_class).tolist()


def noise(count, shape=(24, 20)):
    return np.random.default_rng(7).integers(0, 256, (count, *shape), dtype=np.uint8)


def encoded(levels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(levels).save(file, kind)
    return file.getvalue()


def in_folders(pictures, labels):
    pairs = enumerate(zip(pictures, labels, strict=True))
    return [(f"{label}/{index}.png", encoded(picture)) for index, (picture, label) in pairs]


def form(files):
    return [("files", file) for file in files]


def detail(response, status):
    """The sentence of a problem document, which must have this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["title"]
    return problem["detail"]
