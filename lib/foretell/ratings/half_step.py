"""One half of a sweep: improve every row of one side while the other side stays fixed.

With f(u, m) = μ + δ_u + δ_m + α_u·β_m, and n the number of ratings of a row, the objective is

    Σ_ratings (r - f(u, m))²  +  Σ_users, items  (bias_base + bias_each × n) δ²  +  (base + each × n) |vector|²

For one row x, with Y the rows of the other side that it shares a rating with and Λ its penalties, the
minimum solves (YᵀY + Λ) x = Yᵀ(r - μ), over all coordinates but the constant 1. Conjugate gradients
start from the row's last value and never form YᵀY. Every step lowers the objective, so a few steps make
a valid half-step and many make an exact one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foretell.ratings.factors import VECTOR, Side
from foretell.ratings.rows import Rows
from foretell.ratings.simd import Lanes, Matrix, aligned_zeros, dot, lanes_of, load, prefetch, store

QUICK_STEPS = 3
_LOOK_AHEAD = 16  # ratings; enough to cover the latency of main memory
_TOLERANCE = 1e-11  # on the squared gradient, relative to the row's loss: the limit of float32
_FREE, _BASE, _EACH = range(3)


@dataclass(frozen=True)
class Penalty:
    """The constant part of each row's penalty, and the part for each of its ratings."""

    base: float
    each: float
    bias_base: float
    bias_each: float


class Loss(NamedTuple):
    squared_error: float
    penalty: float  # of the side that was solved


def half_step(
    side: Side, rows: Rows, own: Matrix, fixed: Matrix, mean: float, rank: int, penalty: Penalty, exact: bool = False
) -> Loss:
    """Update `own` in place."""
    terms = aligned_zeros(3, VECTOR + rank)
    terms[:, side] = 1, penalty.bias_base, penalty.bias_each
    terms[:, VECTOR : VECTOR + rank] = np.array([[1], [penalty.base], [penalty.each]])
    steps = 4 * (rank + 1) if exact else min(QUICK_STEPS, rank + 1)
    return Loss(*_solve(*rows, own, fixed, np.float32(mean), terms, steps, lanes_of(own)))


def squared_error(rows: Rows, own: Matrix, fixed: Matrix, mean: float, scale: tuple[float, float]) -> float:
    """The sum over `rows`, with predictions clipped to the scale."""
    return float(_squared_error(*rows, own, fixed, mean, *scale, lanes_of(own)))


@njit(cache=True, fastmath=True, error_model="numpy")
def _solve(
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    other: NDArray[np.int32],
    rating: NDArray[np.float32],
    own: Matrix,
    fixed: Matrix,
    mean: np.float32,
    terms: Matrix,
    steps: int,
    lanes: Lanes,
) -> tuple[float, float]:
    free, base, each = load(terms, _FREE, lanes), load(terms, _BASE, lanes), load(terms, _EACH, lanes)
    zero = 0 * free
    last = len(other) - 1
    total_error = total_penalty = 0.0
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        x = load(own, row, lanes)
        if start == end:
            store(own, row, x - free * x)
            continue
        penalty = base + (end - start) * each
        loss = np.float64(dot(penalty * x, x))
        gradient, diagonal = zero - penalty * x, penalty
        for at in range(start, end):
            prefetch(fixed, other[min(at + _LOOK_AHEAD, last)], lanes)
            y = load(fixed, other[at], lanes)
            error = rating[at] - mean - dot(x, y)
            loss += error * error
            gradient = gradient + error * y
            diagonal = diagonal + y * y
        # The bias is far stiffer than the vector; scaling by the diagonal evens that out.
        scaling = free / (1e-6 + diagonal)
        direction = scaling * gradient
        size = dot(gradient, direction)
        enough = _TOLERANCE * loss
        for _ in range(steps):
            if size <= enough:
                break
            product = penalty * direction
            for at in range(start, end):
                prefetch(fixed, other[min(at + _LOOK_AHEAD, last)], lanes)
                y = load(fixed, other[at], lanes)
                product = product + dot(direction, y) * y
            curvature = dot(direction, product)
            if curvature <= 0:
                break
            length = size / curvature
            loss -= length * size
            x = x + length * direction
            gradient = gradient - length * product
            scaled = scaling * gradient
            previous, size = size, dot(gradient, scaled)
            direction = scaled + size / previous * direction
        store(own, row, x)
        paid = dot(penalty * x, x)
        total_penalty += paid
        total_error += max(loss - paid, 0.0)
    return total_error, total_penalty


@njit(cache=True, fastmath=True)
def _squared_error(
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    other: NDArray[np.int32],
    rating: NDArray[np.float32],
    own: Matrix,
    fixed: Matrix,
    mean: float,
    low: float,
    high: float,
    lanes: Lanes,
) -> float:
    total = 0.0
    for row in range(len(starts)):
        x = load(own, row, lanes)
        for at in range(starts[row], ends[row]):
            prediction = mean + dot(x, load(fixed, other[at], lanes))
            total += (rating[at] - min(max(prediction, low), high)) ** 2
    return total
