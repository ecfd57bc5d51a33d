"""Choose penalties by hill-climbing on a validation score, over a grid of two coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

from foretell.ratings.biased import Penalty
from foretell.ratings.choices import Choices

# The noise of a rating over the variance of the biases, which hardly differs between data sets. Sharing
# the vectors' penalty would shrink the biases too, wherever the data is too sparse to support vectors.
BIASES_ONLY = Penalty(base=0, each=0, bias_base=4, bias_each=0)
USUAL_TRIALS = 8
LIKINGS = (0.0, 0.25, 0.5, 1.0, 2.0)
USUAL_LIKING = 0.5

_BASE, _EACH = 18, 0.075  # each part when it stands alone at strength 0, for ratings of spread 1
_STRENGTH_STEP = 2**0.25
_FARTHEST = 24, 4  # from the start, in each coordinate
_CONFIDENCE, _CHOICE_BASE, _CHOICE_EACH = 4, 0.6, 0.15

Place = tuple[int, int]
Setting = TypeVar("Setting")


def penalty(error_of: Callable[[Penalty], float] | None, spread: float, base: float | None) -> Penalty:
    """Good penalties lie along a narrow valley in which the constant part trades against the part for each rating.

    So the search moves across the valley (strength) and along it (the constant part's share, in tenths). `base`, if
    given, is kept as the constant part.
    """

    def at(place: Place) -> Penalty:
        size, share = spread * _STRENGTH_STEP ** place[0], 0.5 + place[1] / 10
        constant = _rounded(size * share * _BASE) if base is None else base
        return replace(BIASES_ONLY, base=constant, each=_rounded(size * (1 - share) * _EACH))

    return _climb(error_of, at, [(2, 0), (0, 2), (1, 0)] if base is None else [(4, 0), (2, 0), (1, 0)], 1e-4)


def choices(
    error_of: Callable[[Choices], float] | None,
    form: Choices,
    noise: float,
    confidence: float | None,
    base: float | None,
    each: float | None,
) -> Choices:
    """The search moves in strength and in confidence, and keeps whichever of the last three are given.

    The penalty removes the directions whose singular value is below it, so it starts near `noise`, the largest
    that choices made at random would have.
    """

    def at(place: Place) -> Choices:
        weight = confidence or _CONFIDENCE * 2.0 ** place[1]
        size = _STRENGTH_STEP ** place[0] * (1 + weight) / (1 + _CONFIDENCE)
        return replace(
            form,
            confidence=weight,
            base=_rounded(size * _CHOICE_BASE * noise) if base is None else base,
            each=_rounded(size * _CHOICE_EACH) if each is None else each,
        )

    moves = [(2, 0)] * (None in (base, each)) + [(0, 1)] * (not confidence)
    return _climb(error_of, at, moves + moves[:1], 2e-3)


def _climb(
    error_of: Callable[[Setting], float] | None, at: Callable[[Place], Setting], moves: Sequence[Place], least: float
) -> Setting:
    """Repeat each move, either way, while it gains a share of `least`. Without `error_of`, stay at the start."""
    if not error_of:
        return at((0, 0))

    @cache
    def error_at(place: Place) -> float:
        inside = all(abs(own) <= farthest for own, farthest in zip(place, _FARTHEST, strict=True))
        return error_of(at(place)) if inside else float("inf")

    best = 0, 0
    for move in moves:
        for sign in (1, -1):
            before = best
            while error_at(best) - least * abs(error_at(best)) > error_at(
                step := (best[0] + sign * move[0], best[1] + sign * move[1])
            ):
                best = step
            if best != before:
                break
    return at(best)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
