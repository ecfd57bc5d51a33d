"""The top items for each of many queries, in memory that does not grow with the number of queries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretell.ratings.factors import Side
from foretell.ratings.half_step import kernel
from foretell.ratings.rows import Rows
from foretell.ratings.simd import Matrix

_SCORES_AT_ONCE = 1 << 21
_FEWEST_QUERIES_AT_ONCE = 32  # fewer would make the product wait on memory
_NOTHING = -np.finfo(np.float32).max


class Lists(NamedTuple):
    query: NDArray[np.int64]
    rank: NDArray[np.int64]  # from 1
    item: NDArray[np.int64]
    score: NDArray[np.float32]


class Liking(NamedTuple):
    """Multiplies each positive score by σ(queries[q]·items[m] / width) ^ power."""

    queries: Matrix
    items: Matrix
    width: float
    power: float


def top(
    queries: Matrix,
    items: Matrix,
    eligible: NDArray[np.bool_],
    excluded: Rows,
    length: int,
    liking: Liking | None = None,
) -> Lists:
    """Order by dot product, and ties by the item's place. A list is shorter where too few items are left."""
    length = min(length, len(items))
    best = np.zeros((len(queries), length), np.int64)
    best_scores = np.full(best.shape, _NOTHING, np.float32)
    step = max(_FEWEST_QUERIES_AT_ONCE, _SCORES_AT_ONCE // len(items))
    buffer = np.empty((min(step, len(queries)), len(items)), np.float32)
    for start in range(0, len(queries), step):
        some = slice(start, start + step)
        scores = (np.dot if items.shape[1] == 1 else np.matmul)(queries[some], items.T, buffer[: len(queries[some])])
        _select(scores, start, eligible, *excluded[:3], liking, best, best_scores)
    query, place = np.nonzero(best_scores > _NOTHING)
    return Lists(query, place + 1, best[query, place], best_scores[query, place])


def shared(scores: NDArray[np.number], eligible: NDArray[np.bool_], excluded: Rows, length: int) -> Lists:
    """The same order for every query, less its own exclusions."""
    return top(
        np.ones((len(excluded.starts), 1), np.float32), scores.astype(np.float32)[:, None], eligible, excluded, length
    )


def weighted(users: Matrix, alignment: float) -> Matrix:
    """Queries whose product with an item is (1 - alignment) × δ_m + alignment × α_u·β_m."""
    queries = np.float32(alignment) * users
    queries[:, Side.USER], queries[:, Side.ITEM] = 0, 1 - alignment
    return queries


def directions(vectors: Matrix) -> Matrix:
    """Vectors of length 1, whose products are cosines. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


@kernel
def _select(
    scores: Matrix,
    first: int,
    eligible: NDArray[np.bool_],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    left_out: NDArray[np.int32],
    liking: Liking | None,
    best: NDArray[np.int64],
    best_scores: Matrix,
) -> None:
    last = best.shape[1] - 1
    for query in range(first, first + len(scores)):
        row, items, kept = scores[query - first], best[query], best_scores[query]
        for at in range(starts[query], ends[query]):
            row[left_out[at]] = _NOTHING
        bar = kept[last]
        for item in range(len(row)):
            score = row[item]
            if score <= bar or not eligible[item]:
                continue
            # Liking can only lower a score, so it is worked out for the few items that could still make the list.
            if liking is not None and score > 0:
                above = np.float32(0)
                for column in range(liking.items.shape[1]):
                    above += liking.queries[query, column] * liking.items[item, column]
                score = np.float32(score * (1 + np.exp(np.minimum(-above / liking.width, 50))) ** -liking.power)
                if score <= bar:
                    continue
            place = last
            while place > 0 and kept[place - 1] < score:
                items[place], kept[place] = items[place - 1], kept[place - 1]
                place -= 1
            items[place], kept[place] = item, score
            bar = kept[last]
