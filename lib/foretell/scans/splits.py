"""Groups of scans that belong together, and splits that never part them."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from foretell.arrays import Flags, Integers

FOLDS = 5
FEWEST = 3  # groups of each class that training needs, so that there are some to validate on and some to fit


def connected(count: int, pairs: Integers) -> Integers:
    """The group of each of `count` scans, given (n, 2) pairs that belong together. Numbered by first member."""
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1], np.int64)


def sharing(keys: Sequence[Hashable]) -> Integers:
    """Pairs that join the scans with the same key. None is no key."""
    first: dict[Hashable, int] = {}
    pairs = [(first.setdefault(key, at), at) for at, key in enumerate(keys) if key is not None]
    return np.array(pairs, np.int64).reshape(-1, 2)


def _places(groups: Integers, labels: Integers, seed: int) -> tuple[Integers, list[Integers]]:
    """Each scan's group, from 0, and the groups in lines to deal from: the clear, the mixed and the positive.

    A line runs from large groups to small, at random among like sizes, so dealing gives each hand some of every size.
    """
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    share = np.bincount(member, labels) / sizes
    order = np.argsort(-np.log2(sizes) + np.random.default_rng(seed).random(len(sizes)))
    kinds = share == 0, (share > 0) & (share < 1), share == 1
    return member, [order[kind[order]] for kind in kinds]


def hold_out(groups: Integers, labels: Integers, share: float, seed: int) -> Flags:
    """Which scans are in the `share` of each class's groups that is held out."""
    member, lines = _places(groups, labels, seed)
    held = [line[np.diff(np.floor(np.arange(len(line) + 1) * share + 0.5)) > 0] for line in lines]
    return np.isin(member, np.concatenate(held))


def folds(groups: Integers, labels: Integers, seed: int) -> Integers:
    """Each scan's fold, from 0. Fold 0 has both classes, and the others together have too, given FEWEST groups."""
    member, (clear, mixed, positive) = _places(groups, labels, seed)
    fold = np.empty(member.max() + 1, np.int64)
    fold[mixed] = np.arange(len(mixed)) % FOLDS
    for line in (clear, positive):
        fold[line] = (len(mixed) + np.arange(len(line))) % FOLDS
    return fold[member]


def sample(groups: Integers, labels: Integers, most: int, seed: int) -> Flags:
    """At most `most` scans of each label from each group, at random."""
    keys = 2 * groups + labels
    order = np.lexsort((np.random.default_rng(seed).random(len(keys)), keys))
    place = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return np.asarray(place[np.argsort(order)] < most)
