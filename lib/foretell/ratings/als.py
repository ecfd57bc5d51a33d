"""Alternating least squares on Spark: one job for each half-step.

A task reads the other side's factors from the scratch folder, solves the rows of its blocks and writes
them under a new name. It changes nothing that it read, so a retried task gives the same result.
"""

import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pyspark import SparkContext

from foretell import console, tasks
from foretell.ratings import factors
from foretell.ratings.blocks import Blocks, Moments
from foretell.ratings.factors import Side
from foretell.ratings.half_step import Penalty, half_step, squared_error
from foretell.ratings.rows import Fold
from foretell.ratings.simd import Matrix

_SETTLED = 5e-4  # of the objective, in one sweep
_FEWEST_SWEEPS, _USUAL_SWEEPS, _MOST_SWEEPS = 5, 12, 50


@dataclass(frozen=True)
class Problem:
    blocks: Blocks
    last: Fold  # it is fitted on the folds up to this one
    ratings: Moments  # of those folds
    rank: int
    penalty: Penalty


@dataclass(frozen=True)
class State:
    """Where the factors of each side are. A side that has not been solved yet is at its start."""

    problem: Problem
    folders: tuple[Path | None, ...] = (None, None)

    def block(self, side: Side, block: int) -> Matrix:
        span = self.problem.blocks.span(side, block)
        return self._fill(side, factors.blank(side, span.stop - span.start, self.problem.rank), block)

    def whole(self, side: Side) -> Matrix:
        blocks = self.problem.blocks
        matrix = factors.blank(side, blocks.edges[side][-1], self.problem.rank)
        for block in range(len(blocks)):
            self._fill(side, matrix[blocks.span(side, block)], block)
        return matrix

    def _fill(self, side: Side, matrix: Matrix, block: int) -> Matrix:
        problem = self.problem
        if folder := self.folders[side]:
            matrix[:] = np.load(folder / f"{block}.npy", mmap_mode="r")
        elif side is Side.ITEM:
            keys = problem.blocks.index(side)["key"].to_numpy()[problem.blocks.span(side, block)]
            factors.randomise(matrix, keys, problem.rank, problem.ratings.spread)
        return matrix

    def delete(self) -> None:
        for folder in filter(None, self.folders):
            shutil.rmtree(folder)


@dataclass(frozen=True)
class Point:
    """Where a fit stood after one half-step."""

    objective: float
    rmse: float  # on the ratings that it is fitted on


@dataclass(frozen=True)
class Fit:
    state: State
    points: Sequence[Point]  # after each half-step but the first, in which the items' penalty is not yet counted
    stop: str
    validation_error: float  # a trial's sum of squares

    @property
    def sweeps(self) -> Sequence[Point]:
        return self.points[::2]


def fit(context: SparkContext, problem: Problem, sweeps: int | None, label: str, trial: bool = False) -> Fit:
    """Run `sweeps`, or until the objective settles, then solve the users exactly.

    A `trial` skips that last solve, and is scored on the validation fold.
    """
    state, penalties = State(problem), [0.0, 0.0]
    points: list[Point] = []
    validation_error = 0.0

    def solve(side: Side, exact: bool = False) -> None:
        nonlocal state, validation_error
        folder = problem.blocks.folder / f"{side.column}s-{secrets.token_hex(6)}"
        folder.mkdir()
        hands = tasks.per_core(context, range(len(problem.blocks)))
        sums = tasks.each(context, partial(_solve_blocks, state, side, folder, exact, trial), hands)
        error, penalties[side], validation_error = np.sum(sums, axis=0).tolist()
        if outdated := state.folders[side]:
            shutil.rmtree(outdated)
        state = replace(state, folders=tuple(folder if each is side else state.folders[each] for each in Side))
        points.append(Point(error + sum(penalties), (error / problem.ratings.count) ** 0.5))

    stop = "ran the sweeps that were set" if sweeps else f"had not settled after {_MOST_SWEEPS} sweeps"
    with console.progress(label) as show:
        for sweep in range(1, (sweeps or _MOST_SWEEPS) + 1):
            solve(Side.USER)
            solve(Side.ITEM)
            show(sweep, sweeps or max(_USUAL_SWEEPS, sweep + 1))
            if not sweeps and sweep >= _FEWEST_SWEEPS and points[-1].objective >= (1 - _SETTLED) * points[-3].objective:
                stop = "settled"
                break
        if not trial:
            solve(Side.USER, exact=True)
    return Fit(state, points[1:], stop, validation_error)


def _solve_blocks(state: State, side: Side, folder: Path, exact: bool, trial: bool, hand: list[int]) -> list[float]:
    problem, fixed = state.problem, state.whole(side.other)
    mean, scale = problem.ratings.mean, (problem.ratings.low, problem.ratings.high)
    sums = np.zeros(3)
    for block in hand:
        rows, own = problem.blocks.rows(side, block), state.block(side, block)
        fitted = rows.folds(Fold.FITTED, problem.last)
        sums[:2] += half_step(side, fitted, own, fixed, mean, problem.rank, problem.penalty, exact)
        if trial:
            sums[2] += squared_error(rows.folds(Fold.VALIDATION, Fold.VALIDATION), own, fixed, mean, scale)
        np.save(folder / f"{block}.npy", own)
    return list(sums)
