"""Find the scans that are copies of each other, in rounds of Spark tasks.

In a round, each scan looks among the most similar signatures outside its own group. A picture with forty copies would
otherwise see only those, and never the copy that lies further off.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from pyspark import SparkContext

from foretell import tasks
from foretell.arrays import Flags, Floats, Integers, Pixels
from foretell.scans import likeness, splits
from foretell.scans.stack import PART, Stack
from foretell.storage import Location

_CANDIDATES, _FITTED = 48, 2  # for each scan in a round: compared at every turn, and under a fitted warp
_WORTH_FITTING = 0.55
_MOST_ROUNDS = 5
_BLOCK = 32


@dataclass(frozen=True)
class Index:
    """What the search needs of each scan."""

    sketches: Stack
    rings: Stack
    signatures: Stack

    @classmethod
    def at(cls, folder: Location) -> "Index":
        return cls(*(Stack(folder / name) for name in ("sketches", "rings", "signatures")))

    def write(self, part: int, images: list[Pixels]) -> None:
        sketches = [likeness.sketch(image) for image in images]
        rings = np.concatenate([likeness.rings(drawn, likeness.VIEWS[:1]) for drawn in sketches])
        self.sketches.write(part, sketches)
        self.rings.write(part, rings)
        self.signatures.write(part, likeness.signature(rings))


def find(context: SparkContext, index: Index, ids: Integers, threshold: float) -> Integers:
    """For each of `ids`, a number that it shares with its copies."""
    pairs, groups, searching = np.empty((0, 2), np.int64), np.arange(len(ids)), np.arange(len(ids))
    for _ in range(_MOST_ROUNDS):
        search = partial(_search, index, ids, groups, threshold)
        with tasks.watched(context, "finding copies"):
            found = tasks.each(context, search, tasks.per_core(context, searching.tolist(), most=4 * PART))
        new = np.array([pair for hand in found for pair in hand], np.int64).reshape(-1, 2)
        if not len(new):
            break
        pairs = np.vstack([pairs, new])
        groups = splits.connected(len(ids), pairs)
        searching = np.flatnonzero(np.isin(groups, groups[new[:, 0]]))  # the others have seen their candidates
    return groups


def _search(index: Index, ids: Integers, groups: Integers, threshold: float, hand: list[int]) -> list[tuple[int, int]]:
    everyone, pairs = index.signatures[ids], []
    for start in range(0, len(hand), _BLOCK):
        block = np.array(hand[start : start + _BLOCK])
        sketches = index.sketches[ids[block]]
        views = np.array([likeness.rings(drawn, likeness.VIEWS) for drawn in sketches])
        nearest = _nearest(likeness.signature(views), everyone, groups[block, None] == groups)
        rings = index.rings[ids[nearest.ravel()]].reshape(*nearest.shape, *views.shape[2:])
        for scan, drawn, ours, near, theirs in zip(block, sketches, views, nearest, rings, strict=True):
            correlations, warps = likeness.best_turns(ours, theirs)
            order = np.argsort(-correlations)
            order = order[(groups[near[order]] != groups[scan]) & (correlations[order] >= _WORTH_FITTING)]
            for at in order[np.sort(np.unique(groups[near[order]], return_index=True)[1])][:_FITTED]:  # one a group
                if likeness.same(drawn, index.sketches[ids[near[[at]]]][0], warps[at], threshold):
                    pairs.append((int(scan), int(near[at])))
    return pairs


def _nearest(views: Floats, everyone: Floats, grouped: Flags) -> Integers:
    similarity = np.full(grouped.shape, -1, np.float32)
    for view in views.swapaxes(0, 1):
        np.maximum(similarity, view @ everyone.T, out=similarity)
    similarity[grouped] = -np.inf
    return np.argpartition(-similarity, min(_CANDIDATES, len(everyone) - 1))[:, :_CANDIDATES]
