"""The one solver: improve every row of one side while the other side stays fixed.

For a row x with n ratings, each with a target t, a weight w and a row y of the other side, it lowers

    Σ_ratings w (t - x·y)²  +  Σ_coordinates (base + each × n) (x - centre)²

over the free coordinates. `biased`, `choices` and `gibbs` differ only in the targets, weights, penalties and centres
that they give it. Conjugate gradients start from the row's last value and never form Σ w y yᵀ. Every step lowers
the objective, so a few steps make a valid half-step and many make an exact one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from foretell.ratings.rows import Rows
from foretell.ratings.simd import Lanes, Matrix, aligned_zeros, dot, lanes_of, load, prefetch, store

_LOOK_AHEAD = 16  # ratings; enough to cover the latency of main memory
_TOLERANCE = 1e-11  # on the squared gradient, relative to the row's loss: the limit of float32
_FREE, _BASE, _EACH = range(3)

Values = NDArray[np.float32]  # one for each rating of a block
kernel = njit(cache=True, fastmath=True, nogil=True, error_model="numpy")


class Loss(NamedTuple):
    squared_error: float
    penalty: float  # of the side that was solved


Solver = Callable[[Rows, Matrix, int | None], Loss]  # of one side's rows: their ratings, their factors, and the steps


def solve(
    rows: Rows,
    own: Matrix,
    fixed: Matrix,
    free: NDArray[np.integer],
    base: ArrayLike,
    each: ArrayLike,
    steps: int | None,
    offset: float = 0.0,
    weight: Values | None = None,
    centre: Matrix | None = None,
) -> Loss:
    """Update the `free` columns of `own` in place; exactly, without `steps`. Targets are `rows.rating` - `offset`."""
    terms = aligned_zeros(3, own.shape[1])
    terms[_FREE, free], terms[_BASE, free], terms[_EACH, free] = 1, base, each
    steps = min(steps, len(free)) if steps else 4 * len(free)
    return Loss(*_solve(*rows, weight, own, fixed, centre, np.float32(offset), terms, steps, lanes_of(own)))


def errors(rows: Rows, own: Matrix, fixed: Matrix, offset: float) -> Values:
    """rating - offset - x·y, and zero for the block's ratings that are not in `rows`."""
    found: Values = _errors(*rows, own, fixed, np.float32(offset), lanes_of(own))
    return found


@kernel
def _solve(
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    other: NDArray[np.int32],
    target: Values,
    weight: Values | None,
    own: Matrix,
    fixed: Matrix,
    centres: Matrix | None,
    offset: np.float32,
    terms: Matrix,
    steps: int,
    lanes: Lanes,
) -> tuple[float, float]:
    free, base, each = load(terms, _FREE, lanes), load(terms, _BASE, lanes), load(terms, _EACH, lanes)
    zero, one = 0 * free, np.float32(1)
    last = len(other) - 1
    total_error = total_penalty = 0.0
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        x = load(own, row, lanes)
        centre = zero if centres is None else load(centres, row, lanes)
        if start == end:
            store(own, row, x - free * x + free * centre)
            continue
        penalty = base + (end - start) * each
        gradient, diagonal = penalty * (centre - x), penalty
        loss = np.float64(dot(gradient, centre - x))
        for at in range(start, end):
            prefetch(fixed, other[min(at + _LOOK_AHEAD, last)], lanes)
            y = load(fixed, other[at], lanes)
            w = one if weight is None else weight[at]
            error = target[at] - offset - dot(x, y)
            loss += w * error * error
            gradient = gradient + w * error * y
            diagonal = diagonal + w * y * y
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
                product = product + (one if weight is None else weight[at]) * dot(direction, y) * y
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
        paid = dot(penalty * (x - centre), x - centre)
        total_penalty += paid
        total_error += max(loss - paid, 0.0)
    return total_error, total_penalty


@kernel
def _errors(
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    other: NDArray[np.int32],
    rating: Values,
    own: Matrix,
    fixed: Matrix,
    offset: np.float32,
    lanes: Lanes,
) -> Values:
    found, last = np.zeros_like(rating), len(other) - 1
    for row in range(len(starts)):
        x = load(own, row, lanes)
        for at in range(starts[row], ends[row]):
            prefetch(fixed, other[min(at + _LOOK_AHEAD, last)], lanes)
            found[at] = rating[at] - offset - dot(x, load(fixed, other[at], lanes))
    return found
