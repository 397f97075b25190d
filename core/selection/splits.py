"""Which samples must stay together, and which are held out."""

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from tensormachines.core import priors
from tensormachines.core.samples import Array, members_of

_BLOCK = 500


def sums_by(codes: Array, rows: Array) -> Array:
    """(code, entry): the sum of the rows (sample, entry) of each code."""
    picks = coo_array((np.ones(len(codes), rows.dtype), (codes, np.arange(len(codes)))))
    return np.asarray(picks.tocsr() @ rows)


def near_duplicates(sketches: Array, classes: Array, photos: bool) -> Array:
    """A group for each sample (sample, entry); copies of one sample, or a burst, share theirs."""
    usual = 2 * float(sketches.var(axis=0).sum())
    # In few dimensions, independent samples come close by chance.
    strictness = (
        1.0 if photos else min(1.0, (sketches.shape[1] / priors.ENTRIES_TO_TRUST_A_COPY) ** 2)
    )
    groups = np.arange(len(sketches))
    for members in members_of(classes):
        rows = sketches[members] - sketches[members].mean(axis=0)
        within = 2 * float(np.square(rows).sum()) / max(1, len(rows) - 1)
        limit = strictness * priors.COPY_SHARE_OF_CLASS * min(within, usual)
        if photos and len(members) <= priors.LONGEST_BURST:
            limit = max(limit, priors.COPY_SHARE_OF_ALL * usual)
        for block in _blocks(rows, np.arange(len(rows))):
            groups[members[block]] = members[block][_clusters(rows[block], limit)]
    return np.unique(groups, return_inverse=True)[1]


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


def merged(first: Array, second: Array) -> Array:
    """The finest groups that keep together whatever either grouping does."""
    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), shape=(size, size))
    components = connected_components(links, directed=False)[1][first]
    _, starts, codes = np.unique(components, return_index=True, return_inverse=True)
    return np.unique(starts[codes], return_inverse=True)[1]


def can_be_held_out(classes: Array, groups: Array) -> Array:
    """Whether each sample's class would still be there without the sample's group."""
    pairs = np.unique(np.stack([classes, groups]), axis=1)
    return np.asarray(np.bincount(pairs[0])[classes] > 1)


def _dealt_groups(classes: Array, groups: Array, seed: int) -> Array:
    """Each sample's group's place in a line that is sorted by class and shuffled within it."""
    class_of_group = np.empty(groups.max() + 1, int)
    class_of_group[groups] = classes
    luck = np.random.default_rng(seed).random(len(class_of_group))
    return np.argsort(np.lexsort((luck, class_of_group)))[groups]


def make_folds(classes: Array, groups: Array, count: int, seed: int) -> Array:
    """A fold for each sample, with every class spread over the folds; -1 is never held out."""
    folds = _dealt_groups(classes, groups, seed) % count
    held = np.zeros(groups.max() + 1, bool)
    held[groups[can_be_held_out(classes, groups)]] = True
    renumbered = np.full(len(folds), -1)
    renumbered[held[groups]] = np.unique(folds[held[groups]], return_inverse=True)[1]
    return renumbered


def subset(classes: Array, size: int, seed: int) -> Array:
    """About `size` indices. With many classes, fewer classes rather than one sample of each."""
    if len(classes) <= size:
        return np.arange(len(classes))
    rng = np.random.default_rng(seed)
    everyone, chosen, total = members_of(classes), [], 0
    for index in rng.permutation(len(everyone)):
        members = everyone[index]
        share = min(size // 2, max(10, round(len(members) * size / len(classes))))
        chosen.append(rng.permutation(members)[: share if len(everyone) > 1 else size])
        if (total := total + len(chosen[-1])) >= size + 20:
            break
    return np.sort(np.concatenate(chosen))
