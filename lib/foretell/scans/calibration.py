"""From a model's scores to probabilities and a decision, both fitted on validation data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from foretell.arrays import Floats, Integers

_LEAST_SLOPE = 1e-3  # for each deviation of the scores. Above 0, so that calibration never changes their order.


@dataclass(frozen=True)
class Calibration:
    """probability = sigmoid(slope × score + intercept), and a scan is flagged from `threshold` up."""

    slope: float
    intercept: float
    threshold: float

    def probability(self, scores: Floats) -> Floats:
        return np.asarray(expit(self.slope * scores.astype(np.float64) + self.intercept))

    def decide(self, scores: Floats) -> dict[str, Floats | Integers]:
        probability = self.probability(scores)
        return {"probability": probability, "predicted": (probability >= self.threshold).astype(np.int64)}


def fit(
    scores: Floats, labels: Integers, rule: Literal["sensitivity", "youden"], sensitivity: float, shift: float = 0
) -> Calibration:
    """Platt's scaling. Its targets stop short of 0 and 1, so classes that do not overlap still get a finite slope.

    `shift` is added to the log odds, where the scores are of a sample with another share of positives.
    """
    scores = scores.astype(np.float64)
    centre, spread = scores.mean(), scores.std() or 1.0
    negatives, positives = np.bincount(labels)
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    line = LogisticRegression(C=np.inf).fit(
        np.tile((scores - centre) / spread, 2)[:, None], np.repeat([1, 0], len(scores)), np.r_[targets, 1 - targets]
    )
    slope = float(max(line.coef_[0, 0], _LEAST_SLOPE) / spread)
    intercept = float(line.intercept_[0] - slope * centre + shift)
    return Calibration(slope, intercept, threshold(expit(slope * scores + intercept), labels, rule, sensitivity))


def threshold(probability: Floats, labels: Integers, rule: Literal["sensitivity", "youden"], least: float) -> float:
    """The best specificity at a sensitivity of `least` or more, or the greatest sum of the two.

    Between equals the more sensitive wins, and the threshold lies halfway to the next scan below.
    """
    false, true, cuts = roc_curve(labels, probability, drop_intermediate=False)
    merit = true - false if rule == "youden" else np.where(true >= least, -false, -np.inf)
    best = np.flatnonzero(merit >= merit.max() - 1e-12)[-1]
    return float(cuts[best] + np.append(cuts, 0)[best + 1]) / 2
