"""Alternating least squares over the blocks, for either objective: `biased` or `choices`.

A task reads the other side's factors from the scratch folder, solves the rows of its blocks and writes
them under a new name. It changes nothing that it read, so a retried task gives the same result.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from foretell.ratings.biased import Biased
from foretell.ratings.blocks import Blocks
from foretell.ratings.choices import Choices
from foretell.ratings.crew import Crew
from foretell.ratings.factors import Side
from foretell.ratings.half_step import Solver
from foretell.ratings.rows import Fold
from foretell.ratings.saved import Arrays, Needed, Saved
from foretell.simd import Matrix

QUICK_STEPS = 2
_SETTLED = 5e-4  # of the objective, in one sweep
_FEWEST_SWEEPS, _USUAL_SWEEPS, _MOST_SWEEPS = 5, 12, 50


@dataclass(frozen=True)
class Point:
    """Where a fit stood after one half-step."""

    objective: float
    squared_error: float


@dataclass(frozen=True)
class Fit:
    blocks: Blocks
    last: Fold  # it is fitted on the folds up to this one
    objective: Biased | Choices
    wanted: int | None  # sweeps; None runs until the objective settles
    exact_end: bool = True  # it ends by solving the users exactly
    saved: tuple[Saved | None, ...] = (None, None)  # a side that has not been solved yet is at its start
    fewest: int = _FEWEST_SWEEPS  # before it can have settled
    penalties: tuple[float, ...] = (0, 0)
    points: tuple[Point, ...] = ()
    stop: str | None = None

    @property
    def sweeps(self) -> tuple[Point, ...]:
        return self.points[1::2]

    @property
    def progress(self) -> tuple[int, int]:
        done = len(self.points)
        if self.stop:
            return done, 2 * len(self.sweeps) + self.exact_end
        return done, max(2 * (self.wanted or _USUAL_SWEEPS), done) + 1

    @property
    def changing(self) -> list[Saved]:
        return [each for each in self.saved if each]

    @property
    def numbers(self) -> dict[str, Any]:
        return {"penalties": self.penalties, "points": [*map(astuple, self.points)], "stop": self.stop or ""}

    def resumed(self, changing: Sequence[Saved], numbers: Arrays) -> "Fit":
        points, penalties = tuple(Point(*each) for each in numbers["points"].tolist()), numbers["penalties"].tolist()
        stop = str(numbers["stop"]) or None
        return replace(self, saved=tuple(changing), penalties=tuple(penalties), points=points, stop=stop)

    def matrix(self, side: Side, block: int | None = None, rows: Needed = None) -> Matrix:
        """One block's factors, or the whole side's, or some `rows` of that."""
        if saved := self.saved[side]:
            return saved.read("matrix", block=block, rows=rows)[0]
        keys = self.blocks.keys(side, block)
        return self.objective.start(side, keys if rows is None else keys[rows])

    def advance(self, crew: Crew) -> "Fit":
        """One half-step."""
        fit = self.solve(crew, Side(len(self.points) % 2), None if self.stop else QUICK_STEPS)
        return fit if self.stop or len(fit.points) % 2 else replace(fit, stop=fit._reason_to_stop())

    def solve(self, crew: Crew, side: Side, steps: int | None) -> "Fit":
        saved, gram = self.blocks.new_saved(), None
        if isinstance(self.objective, Choices) and self.blocks.sparse[side]:
            gram = np.sum(crew.each(partial(_gram, self, side.other)), axis=0)
        error, paid = np.sum(crew.each(partial(_solve_blocks, self, side, saved, steps, gram)), axis=0).tolist()
        penalties = side.among(self.penalties, paid)
        points = (*self.points, Point(error + sum(penalties), error))
        return replace(self, saved=side.among(self.saved, saved), penalties=penalties, points=points)

    def _reason_to_stop(self) -> str | None:
        sweeps = self.sweeps
        if self.wanted:
            return "ran the sweeps that were set" if len(sweeps) == self.wanted else None
        if len(sweeps) >= self.fewest and sweeps[-1].objective >= (1 - _SETTLED) * sweeps[-2].objective:
            return "settled"
        return f"had not settled after {_MOST_SWEEPS} sweeps" if len(sweeps) == _MOST_SWEEPS else None


def _gram(fit: Fit, side: Side, hand: list[int]) -> Matrix:
    return np.asarray(sum(own.T @ own for own in map(partial(fit.matrix, side), hand)))


def _solve_blocks(
    fit: Fit, side: Side, saved: Saved, steps: int | None, gram: Matrix | None, hand: list[int]
) -> list[float]:
    def solver(needed: Needed) -> Solver:
        return fit.objective.against(side, fit.matrix(side.other, rows=needed), gram)

    sums = np.zeros(2)
    for block, rows, solve in fit.blocks.facing(side, hand, fit.last, solver):
        own = fit.matrix(side, block)
        sums += solve(rows, own, steps)
        saved.write(block, matrix=own)
    return list(sums)
