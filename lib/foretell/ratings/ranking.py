"""The top items for each of many queries, in memory that does not grow with the number of queries."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foretell.ratings import factors
from foretell.ratings.factors import Side
from foretell.ratings.simd import Matrix

_SCORES_AT_ONCE = 1 << 21
_FEWEST_QUERIES_AT_ONCE = 32  # fewer would make the product wait on memory


class Excluded(NamedTuple):
    """For each query, the items at offsets[query]:offsets[query + 1]."""

    offsets: NDArray[np.integer]
    items: NDArray[np.integer]


class Lists(NamedTuple):
    query: NDArray[np.int64]
    rank: NDArray[np.int64]  # from 1
    item: NDArray[np.int64]
    score: NDArray[np.float32]


def top(queries: Matrix, items: Matrix, eligible: NDArray[np.bool_], excluded: Excluded, length: int) -> Lists:
    """Order by dot product, and ties by the item's place. A list is shorter where too few items are left."""
    length = min(length, len(items))
    best = np.zeros((len(queries), length), np.int64)
    best_scores = np.full(best.shape, -np.inf, np.float32)
    offsets, left_out = (np.array(values, np.int64) for values in excluded)
    step = max(_FEWEST_QUERIES_AT_ONCE, _SCORES_AT_ONCE // len(items))
    buffer = np.empty((min(step, len(queries)), len(items)), np.float32)
    for start in range(0, len(queries), step):
        some = slice(start, start + step)
        scores = np.matmul(queries[some], items.T, out=buffer[: len(queries[some])])
        _select(scores, eligible, offsets[start:], left_out, best[some], best_scores[some])
    query, place = np.nonzero(best_scores > -np.inf)
    return Lists(query, place + 1, best[query, place], best_scores[query, place])


def weighted(users: Matrix, alignment: float) -> Matrix:
    """Queries whose product with an item is (1 - alignment) × δ_m + alignment × α_u·β_m."""
    queries = np.float32(alignment) * users
    queries[:, Side.USER], queries[:, Side.ITEM] = 0, 1 - alignment
    return queries


def directions(matrix: Matrix, rank: int) -> Matrix:
    """Vectors of length 1, whose products are cosines. A zero vector stays zero."""
    vectors = factors.vectors(matrix, rank).astype(np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


@njit(cache=True)
def _select(
    scores: Matrix,
    eligible: NDArray[np.bool_],
    offsets: NDArray[np.int64],
    left_out: NDArray[np.int64],
    best: NDArray[np.int64],
    best_scores: Matrix,
) -> None:
    last = best.shape[1] - 1
    for query in range(len(scores)):
        row = scores[query]
        for at in range(offsets[query], offsets[query + 1]):
            row[left_out[at]] = -np.inf
        bar = best_scores[query, last]
        for item in range(len(row)):
            if row[item] > bar and eligible[item]:
                place = last
                while place > 0 and best_scores[query, place - 1] < row[item]:
                    best[query, place], best_scores[query, place] = (
                        best[query, place - 1],
                        best_scores[query, place - 1],
                    )
                    place -= 1
                best[query, place], best_scores[query, place] = item, row[item]
                bar = best_scores[query, last]
