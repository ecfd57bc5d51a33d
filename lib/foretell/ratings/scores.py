"""Errors of held-out predictions, beside the baselines'."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pyspark import SparkContext

from foretell import tables, tasks
from foretell.errors import DataError, ModelError

CINEMATCH_RMSE = 0.9525  # published by Netflix, on the contest's test set
PROBE_PAIRS = 1_408_395
PREDICTORS = {"": "foretell", "_biases": "biases only", "_mean": "global mean"}  # by the suffix of their metrics
_CLEARLY_WORSE = 1.1
_FEWEST_TO_JUDGE = 200


@dataclass(frozen=True)
class Scores:
    counts: dict[str, int]
    metrics: dict[str, float]  # empty where no pair has a rating


def of(context: SparkContext, predictions: Path, mean: float) -> Scores:
    hands = tasks.per_core(context, tables.parts(predictions))
    pairs, scored, unknown, *errors = np.sum(tasks.each(context, partial(_sums, mean), hands), axis=0).tolist()
    metrics: dict[str, float] = {}
    for suffix, squared, absolute in zip(PREDICTORS if scored else [], errors[::2], errors[1::2], strict=False):
        metrics |= {f"rmse{suffix}": (squared / scored) ** 0.5, f"mae{suffix}": absolute / scored}
    return Scores({"held_out": int(pairs), "scored": int(scored), "unknown": int(unknown)}, metrics)


def _sums(mean: float, parts: list[Path]) -> NDArray[np.float64]:
    total = np.zeros(3 + 2 * len(PREDICTORS))
    for part in parts:
        table = tables.read([part], ["rating", "prediction", "baseline", "known"])
        rating, prediction, baseline, known = (column.to_numpy() for column in table.columns)
        errors = [np.abs(rating - predictor) for predictor in (prediction, baseline, mean)]
        sums = [np.nansum(error**power) for error in errors for power in (2, 1)]
        total += [len(rating), np.isfinite(rating).sum(), (~known).sum(), *sums]
    return total


def require_sound(scores: Scores, tested: bool) -> None:
    """Stop where the score would mean nothing, or shows that the model should not be used."""
    if tested and not scores.counts["scored"]:
        raise DataError("No pair of --test has a rating, there or in the input. To predict such pairs, use `predict`.")
    if tested and scores.counts["unknown"] == scores.counts["held_out"] >= _FEWEST_TO_JUDGE:
        raise DataError("No pair of --test has a user and an item that the input has. Do both spell their ids alike?")
    if scores.counts["scored"] >= _FEWEST_TO_JUDGE:
        rmse, baseline = scores.metrics["rmse"], scores.metrics["rmse_biases"]
        if rmse > _CLEARLY_WORSE * baseline + 1e-3 * scores.metrics["rmse_mean"]:
            raise ModelError(
                f"The model's held-out RMSE is {rmse:.4f}, against {baseline:.4f} from biases alone. "
                "It was not published.\nThe usual cause is the penalty: leave ratings.reg at auto."
            )


def table(scores: Scores, probe: bool) -> tuple[list[tuple[str, str, str]], list[str]]:
    """Rows of name, RMSE and MAE, and the remarks that go under them."""
    if not scores.metrics:
        return [], ["No user has rated two items, so nothing could be held out and there is no score."]
    metrics, counts = scores.metrics, scores.counts
    rows = [(name, f"{metrics[f'rmse{key}']:.4f}", f"{metrics[f'mae{key}']:.4f}") for key, name in PREDICTORS.items()]
    remarks = [f"{counts['scored']:,} held-out ratings were scored."]
    if counts["unknown"]:
        remarks.append(f"{counts['unknown']:,} pairs have a user or an item with no training rating.")
    if unscored := counts["held_out"] - counts["scored"]:
        remarks.append(f"{unscored:,} pairs have a prediction, but no rating to score it by.")
    if probe:
        rows.append(("Cinematch (published)", f"{CINEMATCH_RMSE}", ""))
        remarks.append("Cinematch's figure is from the contest's test set, after training on all of Netflix's data.")
        if counts["scored"] != PROBE_PAIRS:
            remarks.append(f"These are not the {PROBE_PAIRS:,} pairs of the real probe, so the two do not compare.")
    return rows, remarks
