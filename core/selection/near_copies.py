"""Finding samples that are nearly the same, such as a burst of photos, within each class."""

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import squareform

from tensormachines.core import priors
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.pooling import grid
from tensormachines.core.features.raw import Raw, Standardised
from tensormachines.core.samples import Array, members_of

_BLOCK = 500
_SKETCH_SIDE, _SKETCH_ENTRIES = 12, 512
# The blurs, in pixels, between which a picture's detail lies: above noise and below shading.
_FINE_BLUR, _COARSE_BLUR = 1.5, 4.5
_PAIRS_TO_COMPARE = 3


def near_copies(features: Features, classes: Array) -> Array:
    """A group for each sample; copies of one sample, or a burst, share theirs."""
    sketches, photos = sketches_of(features), features.pictorial
    usual = 2 * float(sketches.var(axis=0).sum())
    strictness = (
        1.0 if photos else min(1.0, (sketches.shape[1] / priors.ENTRIES_TO_TRUST_A_COPY) ** 2)
    )
    groups, squares = np.arange(len(sketches)), np.vecdot(sketches, sketches)
    for members in members_of(classes):
        limit = strictness * priors.COPY_SHARE_OF_CLASS * min(_spread(sketches[members]), usual)
        if photos and len(members) <= priors.LONGEST_BURST:
            limit = max(limit, priors.COPY_SHARE_OF_ALL * usual)
        groups[members] = _clustered(sketches, members, limit)
        leaders = members[groups[members] == members]
        if not photos or len(leaders) > min(priors.MOST_VARIANTS, len(members) - 1):
            continue
        for cluster in (members[groups[members] == leader] for leader in leaders):
            if _is_variant(features.frames, sketches, squares, classes, cluster, limit):
                inner = priors.COPY_SHARE_OF_CLASS * _spread(sketches[cluster])
                groups[cluster] = _clustered(sketches, cluster, inner)
    return np.unique(groups, return_inverse=True)[1]


def sketches_of(features: Features) -> Array:
    """Short vectors on which a copy stays near its original."""
    if features.pictorial:
        # Blurred and without exposure: blind to noise, a small shift and a change of light.
        rows = Raw(grid(features.shape, _SKETCH_SIDE)).transform(features)
        rows = rows.reshape(len(rows), -1)
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30
        return rows
    rows = Standardised.fit(features.frames, (features.frames[0].size,)).transform(features)
    if rows.shape[1] > _SKETCH_ENTRIES:
        rng = np.random.default_rng(0)
        rows = rows[:, rng.choice(rows.shape[1], _SKETCH_ENTRIES, replace=False)]
    return rows


def _spread(rows: Array) -> float:
    """The mean squared distance between two different rows."""
    return 2 * float(np.square(rows - rows.mean(axis=0)).sum()) / max(1, len(rows) - 1)


def _clustered(sketches: Array, members: Array, limit: float) -> Array:
    """For each of the members, the first member of its cluster."""
    rows, leaders = sketches[members] - sketches[members].mean(axis=0), members.copy()
    for block in _blocks(rows, np.arange(len(rows))):
        leaders[block] = members[block][_clusters(rows[block], limit)]
    return leaders


def _blocks(rows: Array, indices: Array) -> Iterator[Array]:
    """Halves a large class along its widest direction, so that the search stays linear."""
    if len(indices) <= _BLOCK:
        yield indices
        return
    some = rows[indices] - rows[indices].mean(axis=0)
    along = some @ (some.T @ (some @ some[np.vecdot(some, some).argmax()] > 0).astype(some.dtype))
    for half in np.array_split(indices[np.argsort(along, kind="stable")], 2):
        yield from _blocks(rows, half)


def _clusters(rows: Array, limit: float) -> Array:
    """For each row, the first row of its cluster. Average linkage: a slow drift does not chain."""
    products = rows.astype(np.float64) @ rows.T
    distances = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
    if np.count_nonzero(distances <= limit) <= len(rows):
        return np.arange(len(rows))
    tree = linkage(squareform(distances, checks=False), "average")
    clusters = fcluster(tree, limit, "distance")
    _, first, codes = np.unique(clusters, return_index=True, return_inverse=True)
    return np.asarray(first[codes])


def _is_variant(
    frames: Array, sketches: Array, squares: Array, classes: Array, cluster: Array, limit: float
) -> bool:
    """Whether a cluster shows different parts of one kind, such as one colour of a product.

    From afar they are as alike as a burst, but their detail differs. So does that of a moving
    subject: among classes, a cluster counts only if it is as near to a sample of another class.
    squares: (sample,), the sketches' squared lengths.
    """
    if len(cluster) < 2:
        return False
    if classes.any():
        centre = sketches[cluster].mean(axis=0)
        distances = squares - 2 * (sketches @ centre) + centre @ centre
        if distances[classes != classes[cluster[0]]].min() > limit:
            return False
    details = [_detail(frame) for frame in frames[cluster[: _PAIRS_TO_COMPARE + 1]]]
    changes = list(map(_change_beyond_motion, details, details[1:]))
    return bool(np.median(changes) > priors.LEAST_CHANGE_OF_PART)


def _detail(frame: Array) -> Array:
    levels = frame.reshape(*frame.shape[:2], -1).mean(axis=2, dtype=np.float64)
    detail = gaussian_filter(levels, _FINE_BLUR) - gaussian_filter(levels, _COARSE_BLUR)
    edge = min(levels.shape) // 16  # what a shift brings into the picture is no change
    return np.asarray(detail[edge : len(detail) - edge, edge : detail.shape[1] - edge])


def _change_beyond_motion(first: Array, second: Array) -> float:
    """The share of detail that neither exposure nor a small affine motion explains."""
    mean, change = (first + second) / 2, (first - second).ravel()
    rows, columns = np.indices(mean.shape)
    motions = [slope * reach for slope in np.gradient(mean) for reach in (1, rows, columns)]
    causes = np.stack([mean, *motions], axis=-1).reshape(len(change), -1)
    left = change - causes @ np.linalg.lstsq(causes, change)[0]
    return float(left @ left / (np.square(mean).sum() + 1e-30))
