"""Errors of held-out predictions and the quality of lists, beside the baselines'. `training` is train's details."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyspark import SparkContext

from foretell import tables, tasks
from foretell.errors import DataError, ModelError
from foretell.ratings.relevance import LENGTH
from foretell.storage import Location

CINEMATCH_RMSE = 0.9525  # published by Netflix, on the contest's test set
PROBE_PAIRS = 1_408_395
PREDICTORS = {"": "foretell", "_biases": "biases only", "_mean": "global mean"}  # by the suffix of their metrics
LISTS = {"": "foretell", "_most_liked": "most liked"}
_CLEARLY_WORSE = 1.1
_FEWEST_TO_JUDGE = 200


@dataclass(frozen=True)
class Scores:
    counts: dict[str, int]
    metrics: dict[str, float]  # without those that no pair allows


class Sheet(NamedTuple):
    """A small table for people, whose first row is its header."""

    rows: list[tuple[str, ...]]
    remarks: list[str]


def of(context: SparkContext, predictions: Location, training: Mapping[str, Any]) -> Scores:
    hands = tasks.per_core(context, tables.parts(predictions))
    sums = np.sum(tasks.each(context, partial(_sums, training["mean"]), hands), axis=0).tolist()
    (pairs, scored, unknown, covered), errors = sums[:4], sums[4:]
    metrics: dict[str, float] = {}
    if scored and training["model"] != "implicit":
        for suffix, squared, absolute in zip(PREDICTORS, errors[::2], errors[1::2], strict=True):
            metrics |= {f"rmse{suffix}": (squared / scored) ** 0.5, f"mae{suffix}": absolute / scored}
    if scored and training["model"] == "bayes":
        metrics["interval_coverage"] = covered / scored
    return Scores({"held_out": int(pairs), "scored": int(scored), "unknown": int(unknown)}, metrics | training["lists"])


def _sums(mean: float, parts: list[Location]) -> NDArray[np.float64]:
    total = np.zeros(4 + 2 * len(PREDICTORS))
    for part in parts:
        table = tables.read([part], ["rating", "prediction", "baseline", "known", "q10", "q90"])
        rating, prediction, baseline, known, low, high = (column.to_numpy() for column in table.columns)
        errors = [np.abs(rating - predictor) for predictor in (prediction, baseline, mean)]
        sums = [np.nansum(error**power) for error in errors for power in (2, 1)]
        covered = (low <= rating) & (rating <= high)
        total += [len(rating), np.isfinite(rating).sum(), (~known).sum(), covered.sum(), *sums]
    return total


def require_sound(scores: Scores, training: Mapping[str, Any]) -> None:
    """Stop where the score would mean nothing, or shows that the model should not be used."""
    counts, metrics = scores.counts, scores.metrics
    if training["tested"] and not counts["scored"]:
        raise DataError("No pair of --test has a rating, there or in the input. To predict such pairs, use `predict`.")
    if training["tested"] and counts["unknown"] == counts["held_out"] >= _FEWEST_TO_JUDGE:
        raise DataError("No pair of --test has a user and an item that the input has. Do both spell their ids alike?")
    advice = "It was not published.\nThe usual cause is the penalty: leave ratings.reg at auto."
    if "rmse" in metrics and counts["scored"] >= _FEWEST_TO_JUDGE:
        rmse, baseline = metrics["rmse"], metrics["rmse_biases"]
        if rmse > _CLEARLY_WORSE * baseline + 1e-3 * metrics["rmse_mean"]:
            raise ModelError(
                f"The model's held-out RMSE is {rmse:.4f}, against {baseline:.4f} from biases alone. {advice}"
            )
    if training["model"] == "implicit" and metrics:
        ndcg, baseline = metrics["ndcg"], metrics["ndcg_most_liked"]
        if ndcg < baseline / 2 and baseline * training["judged"]["users"] >= _FEWEST_TO_JUDGE / 4:
            raise ModelError(
                f"The lists' NDCG is {ndcg:.4f}, against {baseline:.4f} from the most chosen items. {advice}"
            )


def sheets(scores: Scores, training: Mapping[str, Any]) -> list[Sheet]:
    only_new = training.get("warm") and not training["tested"]
    if not scores.metrics:
        cause = "The earlier model has seen the latest ratings" if only_new else "No user has rated two items"
        return [Sheet([], [f"{cause}, so nothing could be held out and there is no score."])]
    found = [_of_ratings(scores, training["probe"])] if "rmse" in scores.metrics else []
    found += [_of_lists(scores.metrics, training)] if "ndcg" in scores.metrics else []
    if only_new:
        few = ": too few to hold it to its baseline" * (scores.counts["scored"] < _FEWEST_TO_JUDGE)
        found[0].remarks.append(f"Only pairs that the earlier model never saw were held out{few}.")
    return found


def _of_ratings(scores: Scores, probe: bool) -> Sheet:
    metrics, counts = scores.metrics, scores.counts
    rows = [(name, f"{metrics[f'rmse{key}']:.4f}", f"{metrics[f'mae{key}']:.4f}") for key, name in PREDICTORS.items()]
    remarks = [f"{counts['scored']:,} held-out ratings were scored."]
    if "interval_coverage" in metrics:
        remarks.append(f"{metrics['interval_coverage']:.1%} of them were inside their 80% intervals.")
    if counts["unknown"]:
        remarks.append(f"{counts['unknown']:,} pairs have a user or an item with no training rating.")
    if unscored := counts["held_out"] - counts["scored"]:
        remarks.append(f"{unscored:,} pairs have a prediction, but no rating to score it by.")
    if probe:
        rows.append(("Cinematch (published)", f"{CINEMATCH_RMSE}", ""))
        remarks.append("Cinematch's figure is from the contest's test set, after training on all of Netflix's data.")
        if counts["scored"] != PROBE_PAIRS:
            remarks.append(f"These are not the {PROBE_PAIRS:,} pairs of the real probe, so the two do not compare.")
    return Sheet([("Ratings", "RMSE", "MAE"), *rows], remarks)


def _of_lists(metrics: Mapping[str, float], training: Mapping[str, Any]) -> Sheet:
    rows = [
        (name, f"{metrics[f'ndcg{key}']:.4f}", f"{metrics[f'recall{key}']:.4f}", f"{metrics[f'coverage{key}']:.1%}")
        for key, name in LISTS.items()
    ]
    users, stride, liked = (training["judged"][name] for name in ("users", "stride", "liked"))
    hit = "a held-out item" if liked is None else f"a held-out rating of {math.ceil(liked * 1000) / 1000:g} or more"
    sample = f", from one user in {stride:,}" if stride > 1 else ""
    remark = f"Every unseen item was ranked for the {users:,} users with {hit}{sample}."
    return Sheet([(f"Lists of {LENGTH}", "NDCG", "Recall", "Coverage"), *rows], [remark])
