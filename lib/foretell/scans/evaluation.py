"""The held-out scores of the model, of the perceptron, and of a model that never sees a pixel."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from foretell import roc, tables
from foretell.arrays import Floats
from foretell.scans import scores
from foretell.store import Publication

MEASURES = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}
NOTICE = "This is a research tool, not a medical device. It must not be used to diagnose or to rule out disease."


def held_out(data: Publication, trained: Publication) -> pd.DataFrame:
    """The predictions that count, with each scan's `id`, and the probability from `metadata` alone."""
    scans = tables.read(data["scans"]).to_pandas()
    predictions = tables.read(trained["predictions"]).to_pandas()
    held = (scans["split"] == "test").to_numpy()
    predictions["id"], predictions["metadata"] = scans["id"][held].to_numpy(), _from_metadata(scans)
    return predictions[predictions["scored"]].reset_index(drop=True)


def _from_metadata(scans: pd.DataFrame) -> Floats:
    """Where this does well, the classes came from different sources, and a model may be reading the source."""
    facts = pd.get_dummies(scans[["width", "height", "bytes", "format", "mode"]])
    facts = facts.assign(
        shape=facts["width"] / facts["height"], density=facts["bytes"] / facts["width"] / facts["height"]
    )
    training = scans["split"] == "train"
    forest = RandomForestClassifier(min_samples_leaf=3, random_state=0).fit(facts[training], scans["label"][training])
    return np.asarray(forest.predict_proba(facts[~training])[:, 1])


def metrics(rows: pd.DataFrame) -> dict[str, float]:
    """Without those that have no meaning, as where the test scans are all of one class."""
    labels, groups = rows["label"].to_numpy(), rows["group"].to_numpy()
    negatives, positives = (len(set(groups[labels == label])) for label in (0, 1))
    trials = {"auc": min(negatives, positives), "sensitivity": positives, "specificity": negatives}
    statistics = {("auc", "_metadata"): roc.area(rows["metadata"].to_numpy(), labels)}
    for suffix, prefix in (("", ""), ("_perceptron", "baseline_")):
        predicted = rows[f"{prefix}predicted"].to_numpy()
        statistics["auc", suffix] = roc.area(rows[f"{prefix}probability"].to_numpy(), labels)
        statistics["sensitivity", suffix] = scores.recall(predicted, labels, 1)
        statistics["specificity", suffix] = scores.recall(predicted, labels, 0)
    found = {
        measure + suffix + end: value
        for (measure, suffix), statistic in statistics.items()
        for end, value in zip(("", "_low", "_high"), scores.proportion(statistic, groups, trials[measure]), strict=True)
    }
    found["auc_by_group"] = statistics["auc", ""](scores.once_each(groups))
    found["accuracy"] = float(np.mean(rows["predicted"] == labels))
    found["brier"] = float(np.mean((rows["probability"] - labels) ** 2))
    return {name: value for name, value in found.items() if not np.isnan(value)}


def table(found: Mapping[str, float], kind: str) -> list[list[str]]:
    """A heading, then a row for each predictor."""

    def cell(name: str) -> str:
        return f"{found[name]:.3f} ({found[f'{name}_low']:.3f}-{found[f'{name}_high']:.3f})" if name in found else ""

    predictors = {kind: ""} | {"perceptron": "_perceptron", "file metadata alone": "_metadata"}
    return [["", *MEASURES.values()]] + [
        [name, *(cell(measure + suffix) for measure in MEASURES)] for name, suffix in predictors.items()
    ]
