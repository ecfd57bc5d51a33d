"""How biases and vectors are laid out, so that one dot product gives all of f(u, m) - μ.

    user  [ δ_u   1    α_u ...  0 ... ]
    item  [  1   δ_m   β_m ...  0 ... ]

A row that has learned nothing is all zero but for its 1, so a prediction with it falls back to the terms
that are known.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from foretell.ratings.hashing import mix
from foretell.ratings.simd import Matrix, aligned_zeros

VECTOR = 2  # the first column of the vector
_START = 0.1
_PAIRS_AT_ONCE = 4096


class Side(IntEnum):
    """The value is the column of that side's bias."""

    USER = 0
    ITEM = 1

    @property
    def other(self) -> "Side":
        return Side(1 - self)

    @property
    def column(self) -> str:
        return self.name.lower()


def blank(side: Side, rows: int, rank: int) -> Matrix:
    factors = aligned_zeros(rows, VECTOR + rank)
    factors[:, side.other] = 1
    return factors


def vectors(factors: Matrix, rank: int) -> Matrix:
    return factors[:, VECTOR : VECTOR + rank]


def randomise(factors: Matrix, keys: NDArray[np.uint64], rank: int, spread: float) -> None:
    """Set small vectors that depend on each row's key alone, and so not on its place or its block.

    An alignment is a product of two vectors, so they grow with the root of the ratings' `spread`.
    """
    for column in range(rank):
        uniform = mix(keys + np.uint64(column)) / 2.0**64
        factors[:, VECTOR + column] = _START * spread**0.5 * (2 * uniform - 1)


def predict(
    mean: float, users: Matrix, user: NDArray[np.integer], items: Matrix, item: NDArray[np.integer]
) -> NDArray[np.float64]:
    """f(u, m) for each pair of rows (user[i], item[i]), without clipping."""
    predictions = np.empty(len(user))
    for start in range(0, len(user), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        predictions[some] = np.einsum("ij,ij->i", users[user[some]], items[item[some]])
    return predictions + mean
