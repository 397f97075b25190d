"""Which samples must stay together, and which are held out."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tensormachines.core.samples import Array, members_of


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
