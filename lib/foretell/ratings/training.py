"""Tune, fit, predict the held-out pairs, and write the model."""

import textwrap
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import SparkContext

from foretell import console, tasks
from foretell.errors import DataError
from foretell.ratings import als, blocks, factors, model, scores, tuning
from foretell.ratings.als import Fit, Problem, State
from foretell.ratings.blocks import Blocks, Moments
from foretell.ratings.factors import Side
from foretell.ratings.half_step import Penalty
from foretell.ratings.model import Factors, Terms
from foretell.ratings.rows import Fold
from foretell.ratings.settings import RatingsSettings
from foretell.run import Draft
from foretell.tables import Table

_TRIAL_SWEEPS = 6
_BASELINE_SWEEPS = 3
_FEWEST_VALIDATION_RATINGS = 200


@dataclass(frozen=True)
class Trainer:
    context: SparkContext
    blocks: Blocks
    folds: list[Moments]
    settings: RatingsSettings

    def problem(self, last: Fold, penalty: Penalty, rank: int | None = None) -> Problem:
        rank = self.settings.rank if rank is None else rank
        return Problem(self.blocks, last, sum(self.folds[: last + 1], Moments()), rank, penalty)

    def fit(self, last: Fold, penalty: Penalty, label: str) -> Fit:
        fit = als.fit(self.context, self.problem(last, penalty), self.settings.sweeps, label)
        count, final = fit.state.problem.ratings.count, fit.points[-1].objective
        console.say(f"  {label}: {count:,} ratings, {len(fit.sweeps)} sweeps, objective {final:,.1f} ({fit.stop})")
        objectives = "  ".join(f"{point.objective:,.1f}" for point in fit.sweeps)
        console.say(textwrap.fill(f"by sweep: {objectives}", 100, initial_indent=" " * 4, subsequent_indent=" " * 14))
        return fit

    def choose_penalty(self) -> tuple[Penalty, list[dict[str, float]]]:
        """The penalty, and the trials that chose it."""
        reg, base = self.settings.reg, self.settings.reg_base
        if reg != "auto":
            return Penalty(base or 0, reg, base or 0, reg), []
        spread, validation = self.folds[Fold.FITTED].spread or 1, self.folds[Fold.VALIDATION].count
        if validation < _FEWEST_VALIDATION_RATINGS or not self.settings.rank:
            return tuning.default(spread, base), []

        trials = []
        with console.progress("choosing the penalty") as show:

            def error_of(penalty: Penalty) -> float:
                sweeps = min(_TRIAL_SWEEPS, self.settings.sweeps or _TRIAL_SWEEPS)
                trial = als.fit(self.context, self.problem(Fold.FITTED, penalty), sweeps, "trial", trial=True)
                trial.state.delete()
                rmse = (trial.validation_error / validation) ** 0.5
                trials.append({"base": penalty.base, "each": penalty.each, "rmse": rmse})
                show(len(trials), max(tuning.USUAL_TRIALS, len(trials) + 1))
                return float(rmse)

            best = tuning.search(error_of, spread, base)
        console.say(f"  penalty: {best.base:g} + {best.each:g} × count, the best of {len(trials)} on validation rows")
        return best, trials


def train(draft: Draft, ratings: Path, test: Path | None, settings: RatingsSettings) -> None:
    context = draft.spark.sparkContext
    trainer = Trainer(context, *blocks.build(context, ratings, test, draft.scratch, settings), settings)
    if not trainer.folds[Fold.FITTED].count:
        raise DataError("No rating is left to train on: --test has every pair of the input.")
    penalty, trials = trainer.choose_penalty()
    fit = trainer.fit(Fold.VALIDATION, penalty, "fit")
    baseline = als.fit(context, trainer.problem(Fold.VALIDATION, tuning.BIASES_ONLY, 0), _BASELINE_SWEEPS, "baseline")

    numbers, scored = range(len(trainer.blocks)), _terms(fit.state.problem)
    predictions = draft.table("predictions")
    hands = tasks.per_core(context, numbers)
    held = sum(tasks.each(context, partial(_predict_held_out, fit.state, baseline.state, predictions), hands))
    draft.accept(predictions, held, low=scored.scale[0], high=scored.scale[1])
    scores.require_sound(scores.of(context, predictions.folder, scored.mean), tested=bool(test))
    draft.counts |= {"trained": fit.state.problem.ratings.count, "held_out": held}
    draft.details |= {"trials": trials, "mean": scored.mean, "tested": bool(test), "fit": _history(fit)}

    if not test and held:
        fit.state.delete()
        fit = trainer.fit(Fold.TEST, penalty, "refit on everything")
        draft.details["refit"] = _history(fit)
    for side in Side:
        table = draft.table(f"{side.column}_factors")
        with tasks.watched(context, "writing the model"):
            rows = tasks.each(context, partial(_write_factors, fit.state, side, table), numbers)
        draft.accept(table, sum(rows))
    (draft.folder / model.FILE).write_text(_terms(fit.state.problem).model_dump_json(indent=1))
    draft.outputs["model"] = model.FILE
    draft.metrics |= {"objective": fit.points[-1].objective, "reg": penalty.each, "reg_base": penalty.base}
    draft.counts["sweeps"] = len(fit.sweeps)


def _history(fit: Fit) -> dict[str, object]:
    return {"sweeps": [asdict(point) for point in fit.sweeps], "stop": fit.stop}


def _terms(problem: Problem) -> Terms:
    low, high = blocks.as_written(np.array([problem.ratings.low, problem.ratings.high], np.float32))
    return Terms(mean=problem.ratings.mean, rank=problem.rank, scale=(low, high), penalty=problem.penalty)


def _counts(problem: Problem, side: Side, block: int) -> NDArray[np.int64]:
    return problem.blocks.rows(side, block).folds(Fold.FITTED, problem.last).counts


def _predict_held_out(fitted: State, baseline: State, table: Table, hand: list[int]) -> int:
    problem, terms = fitted.problem, _terms(fitted.problem)
    layout = problem.blocks
    items = [state.whole(Side.ITEM) for state in (fitted, baseline)]
    item_counts = np.concatenate([_counts(problem, Side.ITEM, block) for block in range(len(layout))])
    rows = 0
    for block in hand:
        pairs = layout.held_out(block)
        user, item = pairs["user"] - layout.span(Side.USER, block).start, pairs["item"]
        columns = {side.column: layout.index(side)["id"].take(pairs[side.column]) for side in Side}
        for name, state, matrix in zip(("prediction", "baseline"), (fitted, baseline), items, strict=True):
            columns[name] = terms.clip(factors.predict(terms.mean, state.block(Side.USER, block), user, matrix, item))
        columns["known"] = (_counts(problem, Side.USER, block)[user] > 0) & (item_counts[item] > 0)
        rows += table.write(f"{block:05}", columns | {"rating": pa.array(pairs["rating"], from_pandas=True)})
    return rows


def _write_factors(state: State, side: Side, table: Table, block: int) -> int:
    problem, layout = state.problem, state.problem.blocks
    own = layout.own_ids(side, block)
    matrix, counts = state.block(side, block)[: len(own)], _counts(problem, side, block)[: len(own)]
    columns = Factors(side, own, counts, matrix).columns(problem.rank)
    if side is Side.USER:
        rows = layout.rows(side, block)
        columns["rated"] = pa.ListArray.from_arrays(rows.bounds[:: len(Fold)][: len(own) + 1], rows.other)
    return table.write(f"{block:05}", columns)
