"""Choose the penalty by hill-climbing on validation error.

Good penalties lie along a narrow valley in which the constant part trades against the part for each
rating. So the search moves across the valley (strength) and along it (the constant part's share).
"""

from collections.abc import Callable
from functools import cache

from foretell.ratings.half_step import Penalty

# The noise of a rating over the variance of the biases, which hardly differs between data sets. Sharing
# the vectors' penalty would shrink the biases too, wherever the data is too sparse to support vectors.
BIASES_ONLY = Penalty(base=0, each=0, bias_base=4, bias_each=0)
USUAL_TRIALS = 8

_BASE, _EACH = 18, 0.075  # each part when it stands alone at strength 0, for ratings of spread 1
_STRENGTH_STEP = 2**0.25
_STRENGTHS, _SHARES = range(-24, 25), range(1, 10)  # the share is in tenths
_START = 0, 5


def penalty_at(place: tuple[int, int], spread: float, base: float | None) -> Penalty:
    size, share = spread * _STRENGTH_STEP ** place[0], place[1] / 10
    base = float(f"{size * share * _BASE:.3g}") if base is None else base
    return Penalty(base, float(f"{size * (1 - share) * _EACH:.3g}"), BIASES_ONLY.bias_base, BIASES_ONLY.bias_each)


def default(spread: float, base: float | None) -> Penalty:
    return penalty_at(_START, spread, base)


def search(error_of: Callable[[Penalty], float], spread: float, base: float | None) -> Penalty:
    """`base`, if given, is kept as the constant part."""

    @cache
    def error_at(place: tuple[int, int]) -> float:
        inside = place[0] in _STRENGTHS and place[1] in _SHARES
        return error_of(penalty_at(place, spread, base)) if inside else float("inf")

    best = _START
    for move in [(2, 0), (0, 2), (1, 0)] if base is None else [(4, 0), (2, 0), (1, 0)]:
        for sign in (1, -1):
            before = best
            while error_at(best) * (1 - 1e-4) > error_at(step := (best[0] + sign * move[0], best[1] + sign * move[1])):
                best = step
            if best != before:
                break
    return penalty_at(best, spread, base)
